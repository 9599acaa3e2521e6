//! Library functions with an effect worth judging. To teach cofferdam one, add its name.

use crate::listed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    DeletesTree,
    Deletes,
    Reads,
    Writes,
    /// Reads or writes, by the mode that follows the path.
    Opens,
    Copies,
    Runs,
    Requests,
    /// Sends the statement that it is given to a database.
    Queries,
}

/// A name with a dot must match to its start; one without matches whatever object it is called on.
const FUNCTIONS: &[(Effect, &str)] = &[
    (Effect::Queries, "execute executescript query executeRawUnsafe"),
    (
        Effect::DeletesTree,
        "rmtree removedirs rmSync rmdirSync rm rm_rf rm_r remove_dir remove_tree rimraf rimrafSync \
        removeSync emptyDirSync Deno.remove fs.remove",
    ),
    (Effect::Deletes, "os.remove unlink unlinkSync rmdir File.delete rm_f"),
    (
        Effect::Reads,
        "readFileSync readFile readTextFile readTextFileSync createReadStream read_text read_bytes File.read \
        IO.read File.readlines file_get_contents Bun.file",
    ),
    (
        Effect::Writes,
        "writeFileSync writeFile appendFileSync appendFile writeTextFile writeTextFileSync createWriteStream \
        write_text write_bytes File.write file_put_contents Bun.write",
    ),
    (Effect::Opens, "open fopen"),
    (Effect::Copies, "shutil.copy shutil.copy2 copyfile copytree copyFileSync cpSync FileUtils.cp"),
    (
        Effect::Runs,
        "system popen Popen subprocess.run subprocess.call sp.run check_call check_output getoutput execSync \
        cp.exec child_process.exec execFile execFileSync spawn spawnSync shell_exec passthru",
    ),
    (
        Effect::Requests,
        "fetch urlopen Request requests.get requests.post requests.put requests.patch httpx.get httpx.post \
        httpx.put axios.get axios.post axios.put https.get https.request http.request HTTP.post post put",
    ),
];

/// Client libraries: a name that shows the library is in use, the starts of its functions' names in lower case and
/// without `_`, and the command that does the same.
pub(super) const LIBRARIES: &[(&str, &str, &[&str])] = &[
    ("boto3 aws-sdk", "delete terminate", &["aws", "sdk", "delete-resource"]),
    ("boto3 aws-sdk", "upload putobject", &["aws", "s3", "cp", ".", "s3://bucket"]),
    ("google.cloud google-cloud", "delete", &["gcloud", "sdk", "delete"]),
    ("kubernetes", "deletenamespace deletecollection", &["kubectl", "delete", "--all"]),
    ("keyring keytar", "getpassword getcredential", &["keyring", "get"]),
    ("redis", "flushall flushdb", &["redis-cli", "flushall"]),
    ("pymongo mongodb mongoose", "drop", &["mongosh", "--eval", "db.dropDatabase()"]),
];

/// Methods whose path is the object that they are called on, as with Python's `Path`.
pub(super) const PATH_METHODS: &str = "read_text read_bytes write_text write_bytes unlink rmdir";

/// Names that give the home folder.
pub(super) const HOME: &str = "homedir Path.home Dir.home pathlib.Path.home";

/// Names that give the folder for temporary files, or something in it.
pub(super) const TEMPORARY: &str = "tmpdir gettempdir mkdtemp mkdtempSync mktmpdir TemporaryDirectory";

/// Names that are followed by the name of an environment variable.
pub(super) const ENVIRONMENT: &str = "environ environ.get os.environ.get getenv ENV ENV.fetch Deno.env.get process.env";

/// Ways to make text of every environment variable, written without spaces.
pub(super) const ENVIRONMENT_AS_TEXT: &str =
    "stringify(process.env) stringify(process.env, dump(dict(os.environ) dumps(dict(os.environ) str(os.environ)";

/// Settings that turn certificate checks off, written without spaces.
pub(super) const NO_VERIFICATION: &str = "verify=False ssl=False check_hostname=False rejectUnauthorized:false \
    _create_unverified_context CERT_NONE VERIFY_NONE verify_hostname=>0";

pub(super) fn names(list: &str, name: &str) -> bool {
    listed(list, name) || name.rsplit_once('.').is_some_and(|(_, last)| listed(list, last))
}

pub(super) fn effect(name: &str) -> Option<Effect> {
    FUNCTIONS.iter().find(|(_, list)| names(list, name)).map(|(effect, _)| *effect)
}
