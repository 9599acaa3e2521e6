use std::env;
use std::path::{Path, PathBuf};

use cofferdam_harness::Harness;
use cofferdam_policy::{Locations, SandboxPolicy};
use nix::unistd::{User, getuid};

/// Key, token and browser stores, from the home folder. Each harness names its own.
const STORES: &[&str] = &[
    ".aws",
    ".azure",
    ".boto",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".composer/auth.json",
    ".databrickscfg",
    ".docker/config.json",
    ".fly",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kaggle",
    ".kube",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".m2/settings-security.xml",
    ".m2/settings.xml",
    ".mozilla",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".oci",
    ".password-store",
    ".pgpass",
    ".pki",
    ".pulumi/credentials.json",
    ".pypirc",
    ".s3cfg",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".terraformrc",
    ".thunderbird",
    ".var/app",
    ".vault-token",
    ".Xauthority",
    // People type secrets at prompts.
    ".bash_history",
    ".zsh_history",
    "snap/chromium",
    "snap/firefox",
];
/// The same, from the configuration folder.
const CONFIGURED_STORES: &[&str] = &[
    "1Password",
    "Bitwarden CLI",
    "BraveSoftware",
    "chromium",
    "composer/auth.json",
    "containers/auth.json",
    "doctl",
    "gcloud",
    "gh",
    "git/credentials",
    "github-copilot",
    "glab-cli",
    "google-chrome",
    "helm/registry",
    "hub",
    "microsoft-edge",
    "mozilla",
    "op",
    "pypoetry/auth.toml",
    "rclone",
    "sops",
    "vivaldi",
];
/// Variables that move a store, each with the rest of the store's path.
const MOVED_STORES: [(&str, &str); 11] = [
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("CLOUDSDK_CONFIG", ""),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", ""),
    ("GNUPGHOME", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
    ("NETRC", ""),
    ("PASSWORD_STORE_DIR", ""),
];
/// Package caches, from the home folder. `.cache` covers pip, uv, Yarn and Go's builds.
const CACHES: [&str; 8] =
    [".cache", ".cargo", ".gradle", ".local/share/pnpm", ".local/share/uv", ".m2", ".npm", "go/pkg"];
const MOVED_CACHES: [(&str, &str); 11] = [
    ("CARGO_HOME", ""),
    ("CARGO_TARGET_DIR", ""),
    ("GOCACHE", ""),
    ("GOMODCACHE", ""),
    ("GOPATH", "pkg"),
    ("GRADLE_USER_HOME", ""),
    ("PIP_CACHE_DIR", ""),
    ("PNPM_HOME", ""),
    ("UV_CACHE_DIR", ""),
    ("XDG_CACHE_HOME", ""),
    ("npm_config_cache", ""),
];

/// The paths to hide, and those below them that stay visible. Our own state and policy can't be exposed.
pub(crate) fn hidden_and_exposed(locations: &Locations, policy: &SandboxPolicy) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut firm = vec![locations.state.clone(), locations.user_policy.with_file_name("").components().collect()];
    let mut hidden: Vec<PathBuf> = moved(&MOVED_STORES).chain(policy.hide.iter().cloned()).collect();
    for home in homes(&locations.home) {
        firm.extend([home.join(".local/state/cofferdam"), home.join(".config/cofferdam")]);
        hidden.extend(STORES.iter().map(|store| home.join(store)));
        hidden.extend(Harness::ALL.into_iter().filter_map(|harness| harness.saved_log_in(&home)));
        hidden.extend(CONFIGURED_STORES.iter().map(|store| home.join(".config").join(store)));
    }
    for config in moved(&[("XDG_CONFIG_HOME", "")]) {
        hidden.extend(CONFIGURED_STORES.iter().map(|store| config.join(store)));
    }
    firm.extend(policy.firmly_hidden.iter().cloned());

    let is_firm = |path: &&PathBuf| {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
        cofferdam_sandbox::spellings_of(&firm).iter().any(|kept| real.starts_with(kept))
    };
    let mut exposed: Vec<PathBuf> = policy.expose.iter().filter(|path| !is_firm(path)).cloned().collect();
    hidden.retain(|path| !exposed.iter().any(|shown| path.starts_with(shown)));
    // Showing a folder again would show all that is below it.
    exposed.retain(|shown| !firm.iter().any(|kept| kept.starts_with(shown)));
    hidden.extend(firm);
    (hidden, exposed)
}

/// The folders that are writable inside and never land. What lies in a staged root is staged instead.
pub(crate) fn caches(locations: &Locations, policy: &SandboxPolicy, roots: &[PathBuf]) -> Vec<PathBuf> {
    let usual = CACHES.iter().map(|cache| locations.home.join(cache));
    let mut caches: Vec<PathBuf> = usual.chain(moved(&MOVED_CACHES)).chain(policy.caches.iter().cloned()).collect();
    caches.retain(|cache| !roots.iter().any(|root| cache.starts_with(root)) && !locations.home.starts_with(cache));
    caches
}

fn moved<'a>(variables: &'a [(&str, &str)]) -> impl Iterator<Item = PathBuf> + 'a {
    let paths = |(name, rest): &'a (&str, &str)| {
        let listed: Vec<PathBuf> = env::var_os(name).iter().flat_map(env::split_paths).collect();
        listed.into_iter().map(move |path| path.join(rest).components().collect::<PathBuf>())
    };
    variables.iter().flat_map(paths).filter(|path| path.is_absolute() && !path.starts_with("/dev"))
}

/// `$HOME`, and the account's own home folder if that is another.
fn homes(home: &Path) -> Vec<PathBuf> {
    let own = home_of_account(&std::fs::read_to_string("/etc/passwd").unwrap_or_default());
    let own = own.filter(|own| own != home && own.parent().is_some() && own.is_dir());
    [home.to_owned()].into_iter().chain(own).collect()
}

/// The name service is slow to load, so it is asked only about an account that `passwd` lacks, such as one in LDAP.
fn home_of_account(passwd: &str) -> Option<PathBuf> {
    let (uid, mut accounts) = (getuid(), passwd.lines().map(|line| line.split(':')));
    let number = uid.to_string();
    let listed = accounts.find_map(|mut fields| (fields.nth(2)? == number).then(|| fields.nth(2))?);
    listed.map(PathBuf::from).or_else(|| Some(User::from_uid(uid).ok()??.dir))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_that_the_file_lacks_is_looked_up() {
        assert_eq!(home_of_account(&format!("me:x:{}:0::/listed:/bin/sh", getuid())), Some("/listed".into()));
        assert_eq!(home_of_account(""), User::from_uid(getuid()).unwrap().map(|user| user.dir));
    }
}
