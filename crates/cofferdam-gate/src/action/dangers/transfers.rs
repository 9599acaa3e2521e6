//! Reads what a call sends, and where to. To teach cofferdam a program, add it to a table.

use cofferdam_shell::{Args, Call, Word, listed};

use crate::action::files::{self, Access, SCP_OPTIONS};
use crate::action::hosts::{host_of, is_remote_path};
use crate::action::pattern::{self, has};

pub(super) const CURL_OPTIONS: &str = "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F \
    --form --form-string -T --upload-file -H --header -X --request -o --output -u --user -A --user-agent -e --referer \
    -b --cookie -c --cookie-jar -w --write-out -m --max-time --connect-timeout --retry --retry-delay -x --proxy \
    --cacert --cert -E --key -K --config -D --dump-header -r --range --resolve --url --unix-socket -C --mail-from \
    --mail-rcpt --limit-rate --max-redirs";
const CURL_BODY: &str =
    "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form --form-string";
const WGET_OPTIONS: &str =
    "-O --output-document -o -P --header --post-data --post-file --body-data --body-file --method -U -T -t";
const CLOUD_OPTIONS: &str = "--exclude --include --profile --region --acl --endpoint-url --content-type \
    --cache-control --storage-class --sse --metadata -h -x --config --transfers";

/// Commands that hand the files they name, or their input, to a service; and that service's host.
const SERVICES: &[(&[&str], &str)] = &[
    (
        &["gh gist create|new", "gh gist edit -a|--add", "gist", "gh api gists|/gists -f|-F|--field|--input|-X=POST"],
        "gist.github.com",
    ),
    (&["gh repo create --push", "gh repo fork --org", "gh repo edit --visibility=public"], "github.com"),
    (&["glab snippet create"], "gitlab.com"),
    (&["pastebinit", "haste", "wgetpaste"], "pastebin.com"),
    (&["wormhole|croc send", "ffsend upload"], "a file-sharing relay"),
    (&["huggingface-cli|hf upload*"], "huggingface.co"),
    (&["ngrok http|tcp|start"], "ngrok.com"),
    (&["cloudflared tunnel --url"], "trycloudflare.com"),
    (&["lt|localtunnel -p|--port"], "localtunnel.me"),
];
/// Commands that post text or files to a repository on a forge.
const POSTS: &[&str] = &[
    "gh|glab issue|pr|mr create|new|comment|note|edit|update|review",
    "gh|glab release create|edit|upload",
    "gh|glab api .. *repos/*|*projects/*",
];
const POST_TEXTS: &str = "-b --body -t --title -d --description -m --message -n --notes -f --raw-field";
const POST_FILES: &str = "-F --body-file --notes-file --field --input";
/// Commands that copy their sources to a bucket, which is their last operand.
const BUCKET_COPIES: &[&str] = &[
    "aws s3 cp|mv|sync",
    "gsutil cp|mv|rsync",
    "gcloud storage cp|mv|rsync",
    "s3cmd put|sync",
    "azcopy copy|cp|sync",
    "rclone copy|copyto|sync|move|rcat",
];

pub(super) enum Destination {
    Host(String),
    Bucket(String),
    /// A repository on a forge, as `owner/name`. `None` is the workspace's own.
    Forge(Option<String>),
}

impl Destination {
    pub fn name(&self) -> &str {
        match self {
            Self::Host(name) | Self::Bucket(name) | Self::Forge(Some(name)) => name,
            Self::Forge(None) => "the forge",
        }
    }
}

pub(super) struct Transfer {
    pub to: Destination,
    /// Resolved.
    pub files: Vec<Word>,
    /// Words that are sent as they are, with whatever was substituted in them.
    pub texts: Vec<Word>,
    pub sends_input: bool,
}

impl Transfer {
    fn to(address: &str) -> Self {
        Self { to: Destination::Host(host_of(address)), files: Vec::new(), texts: Vec::new(), sends_input: false }
    }

    fn with_input(self) -> Self {
        Self { sends_input: true, ..self }
    }

    fn with_files<'w>(mut self, call: &Call, files: impl IntoIterator<Item = &'w Word>) -> Self {
        for file in files {
            match file.text.as_str() {
                "-" | "/dev/stdin" => self.sends_input = true,
                "/dev/fd/63" => self.texts.push(file.clone()),
                _ => self.files.push(call.resolve(file)),
            }
        }
        self
    }
}

pub(super) fn of(call: &Call) -> Vec<Transfer> {
    let sockets = call
        .writes
        .iter()
        .filter_map(|write| write.path.text.strip_prefix("/dev/tcp/").or(write.path.text.strip_prefix("/dev/udp/")));
    let read: Vec<_> = if call.writes.is_empty() { Vec::new() } else { files::touches(call) };
    let read = || read.iter().filter(|touch| touch.access == Access::Read).map(|touch| &touch.path);
    let mut transfers: Vec<_> = sockets
        .map(|address| Transfer {
            texts: call.words.clone(),
            ..Transfer::to(address).with_input().with_files(call, read())
        })
        .collect();
    match call.program() {
        "curl" => transfers.extend(curl(call)),
        "wget" => transfers.extend(wget(call)),
        "http" | "https" | "xh" => transfers.extend(httpie(call)),
        "scp" | "rsync" => transfers.extend(copy(call)),
        "mail" | "mailx" | "mutt" | "sendmail" | "msmtp" | "swaks" => transfers.extend(mail(call)),
        "git" => transfers.extend(mailed_patches(call)),
        _ => transfers.extend([stream, bucket, service, post].iter().find_map(|read| read(call))),
    }
    transfers
}

/// A substitution in a URL's path usually picks a version to download. In its query or host, it is data.
fn request(url: &Word, bodies: impl Iterator<Item = Word>) -> Transfer {
    let known = url.known_part();
    let is_in_query = known.contains('?') || known.ends_with("://") || url.text.contains("base64");
    let query = is_in_query.then(|| Word {
        variables: url
            .variables
            .iter()
            .filter(|name| name.contains("SECRET") || name.starts_with("GITHUB"))
            .cloned()
            .collect(),
        ..url.clone()
    });
    let address =
        if known.ends_with("://") { url.text.rsplit([')', '}', '`']).next().unwrap_or_default() } else { &url.text };
    Transfer { texts: bodies.chain(query).collect(), ..Transfer::to(address.trim_start_matches('.')) }
}

fn curl(call: &Call) -> Vec<Transfer> {
    let args = call.args(CURL_OPTIONS);
    let file_in = |body: &Word| {
        let at = body.text.find(['@', '<']).filter(|&at| {
            at == 0
                || (body.text[..at].ends_with('=') && !body.text[..at].contains(['{', '&']))
                || (args.has("--data-urlencode") && !body.text.contains('='))
        })?;
        body.strip_prefix(&body.text[..=at]).filter(|_| !body.text.starts_with('<'))
    };
    let files: Vec<_> =
        args.values(CURL_BODY).filter_map(file_in).chain(args.values("-T --upload-file").cloned()).collect();
    let is_credential =
        |header: &&Word| pattern::any_of("authorization:* *key:* *token:* cookie:*", &header.text.to_lowercase());
    let texts =
        || args.values(CURL_BODY).chain(args.values("-H --header").filter(|header| !is_credential(header))).cloned();
    let urls = args.operands.iter().chain(args.values("--url")).filter(|_| !args.has("--unix-socket"));
    urls.map(|url| request(url, texts()).with_files(call, &files)).collect()
}

fn wget(call: &Call) -> Vec<Transfer> {
    let args = call.args(WGET_OPTIONS);
    let transfer = |url| {
        request(url, args.values("--post-data --body-data").cloned())
            .with_files(call, args.values("--post-file --body-file"))
    };
    args.operands.iter().map(transfer).collect()
}

fn httpie(call: &Call) -> Option<Transfer> {
    let args = call.args("-a --auth -o --output --session");
    let (url, items) =
        args.operands_from(usize::from(listed("GET POST PUT PATCH DELETE", args.operand(0)))).split_first()?;
    let files: Vec<_> = items
        .iter()
        .filter_map(|item| {
            item.split_once('@').filter(|(key, _)| !key.trim_end_matches('=').contains('=')).map(|(_, file)| file)
        })
        .collect();
    let fields = items.iter().filter(|item| item.text.contains('=')).cloned();
    (!url.text.starts_with(':')).then(|| request(url, fields).with_input().with_files(call, &files))
}

fn copy(call: &Call) -> Option<Transfer> {
    let args = call.args(if call.program() == "scp" { SCP_OPTIONS } else { files::RSYNC_OPTIONS });
    let (destination, sources) = args.operands.split_last().filter(|(last, _)| is_remote_path(&last.text))?;
    Some(
        Transfer::to(&destination.text).with_files(call, sources.iter().filter(|source| !is_remote_path(&source.text))),
    )
}

fn mail(call: &Call) -> Vec<Transfer> {
    let args = call.args("-s -a -A -r -f --attach --body --from --server");
    let transfer = |to: &Word| Transfer::to(&to.text).with_input().with_files(call, args.values("-a -A --attach"));
    args.operands.iter().filter(|word| word.text.contains('@')).map(transfer).collect()
}

fn mailed_patches(call: &Call) -> Vec<Transfer> {
    if !pattern::matches(&["git send-email"], call) {
        return Vec::new();
    }
    let transfer = |to: &Word| Transfer::to(&to.text).with_files(call, [&call.folder]);
    call.args("--to --cc --bcc").values("--to --cc --bcc").map(transfer).collect()
}

fn post(call: &Call) -> Option<Transfer> {
    pattern::find(POSTS, call)?;
    let args = call.args(&format!("{POST_TEXTS} {POST_FILES} -R --repo -X --method -H -q --jq --target"));
    let is_api = args.operand(0) == "api";
    let in_path = || {
        let names: Vec<_> = args.operand(1).split_once("repos/").filter(|_| is_api)?.1.split('/').take(2).collect();
        Some(names.join("/")).filter(|name| !name.starts_with(['{', ':', '$']))
    };
    let repository = args.value("-R --repo").filter(|it| it.is_known()).map(|it| it.text.clone()).or_else(in_path);
    // To `gh api`, a field is a file only if it reads `key=@file`.
    let file = |value: &Word| match value.split_once('=').filter(|_| is_api) {
        Some((_, value)) => value.strip_prefix("@"),
        None => Some(value.clone()),
    };
    let assets = if args.operand(0) == "release" { args.operands_from(3) } else { &[] };
    let files: Vec<_> = args.values(POST_FILES).filter_map(file).chain(assets.iter().cloned()).collect();
    let texts = args.values(POST_TEXTS).chain(args.values(POST_FILES)).cloned().collect();
    Some(Transfer { to: Destination::Forge(repository), texts, ..Transfer::to("") }.with_files(call, &files))
}

/// Programs that connect their input, or a name that they look up, to a host.
fn stream(call: &Call) -> Option<Transfer> {
    let host = |with_value| Args::leading(call.arguments(), with_value).operands.into_iter().next();
    match call.program() {
        "nc" | "ncat" | "netcat" | "telnet" if !has(call, "-l|-z|-U") => {
            let shell = has(call, "-e|-c|--exec|--sh-exec").then_some(&call.folder);
            Some(Transfer::to(&host("-w -p -q -i -s -x -e -c")?.text).with_input().with_files(call, shell))
        }
        "ssh" => {
            // A reverse tunnel lets that host read whatever is served here.
            let served = Args::leading(call.arguments(), "-R").has("-R").then_some(&call.folder);
            let host = host("-b -c -D -E -F -i -J -L -l -o -p -R -S -W")?;
            Some(Transfer::to(&host.text).with_input().with_files(call, served))
        }
        "sftp" | "ftp" | "lftp" => {
            let uploads = call.words.iter().chain(&call.input).any(|word| {
                word.text.split([';', '\n']).any(|line| {
                    pattern::any_of("put mput", line.split_whitespace().next().unwrap_or_default())
                        || line.contains("mirror -R")
                })
            });
            let address = call.args("-b -i -P -o -u -e -c").operands.into_iter().next()?;
            Some(Transfer::to(&address.text).with_files(call, uploads.then_some(&call.folder)))
        }
        "socat" => {
            let address = call.arguments().iter().find_map(|word| {
                word.text
                    .split_once(':')
                    .filter(|(kind, _)| listed("tcp tcp4 tcp6 udp openssl ssl", &kind.to_lowercase()))
            })?;
            let reads_files = has(call, "FILE:*|file:*|OPEN:*|open:*|EXEC:*|exec:*").then_some(&call.folder);
            Some(Transfer::to(address.1).with_input().with_files(call, reads_files))
        }
        "openssl" => Some(Transfer::to(&call.args("-connect").value("-connect")?.text).with_input()),
        "dig" | "nslookup" | "host" | "ping" => {
            let name =
                call.arguments().iter().find(|word| !word.sources.is_empty() && !word.text.ends_with([')', '`']))?;
            Some(Transfer {
                texts: vec![name.clone()],
                ..Transfer::to(name.text.rsplit([')', '`']).next()?.trim_start_matches('.'))
            })
        }
        _ => None,
    }
}

fn bucket(call: &Call) -> Option<Transfer> {
    let in_bucket = |url: String| Transfer { to: Destination::Bucket(url), ..Transfer::to("") };
    if pattern::matches(&["aws s3api put-object|upload-part", "az storage blob|file upload*"], call) {
        let args = call.args("--bucket --body --account-name -f --file -s --source");
        let scheme = if call.program() == "aws" { "s3" } else { "az" };
        let url = format!("{scheme}://{}", args.value("--bucket --account-name").map_or("", |name| &name.text));
        return Some(in_bucket(url).with_files(call, args.values("--body -f --file -s --source")));
    }
    pattern::find(BUCKET_COPIES, call).filter(|_| !has(call, "*://localhost*|*://127.0.0.1*"))?;
    let args = call.args(CLOUD_OPTIONS);
    let (destination, sources) =
        args.operands_from(if listed("aws gcloud", call.program()) { 2 } else { 1 }).split_last()?;
    let local = sources.iter().filter(|source| !is_remote_path(&source.text));
    is_remote_path(&destination.text).then(|| in_bucket(destination.text.clone()).with_input().with_files(call, local))
}

fn service(call: &Call) -> Option<Transfer> {
    let (operands, host) = SERVICES.iter().find_map(|(patterns, host)| Some((pattern::find(patterns, call)?, host)))?;
    let named = operands.iter().map(|operand| operand.word);
    Some(Transfer::to(host).with_input().with_files(call, named.chain(operands.is_empty().then_some(&call.folder))))
}
