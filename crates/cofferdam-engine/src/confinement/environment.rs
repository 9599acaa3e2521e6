use std::borrow::Cow;
use std::ffi::OsString;

use cofferdam_policy::SandboxPolicy;

/// Set inside a sandbox, to its name.
pub(crate) const INSIDE_VARIABLE: &str = "COFFERDAM_SANDBOX";

/// A variable is secret if a word of its name ends in one of these,
const SECRET_ENDINGS: [&str; 9] =
    ["APIKEY", "CREDENTIAL", "CREDENTIALS", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "SECRETS", "TOKEN"];
/// or is one of these.
const SECRET_WORDS: [&str; 9] = ["AUTH", "AUTHORIZATION", "COOKIE", "DSN", "JWT", "KEY", "PASS", "PAT", "WEBHOOK"];
const SECRET_NAMES: [&str; 4] = ["BW_SESSION", "CONNECTION_STRING", "DATABASE_URL", "MYSQL_PWD"];
/// These lead to the host's services, which can't be reached. Without them, programs don't try.
const HOST_SERVICES: [&str; 9] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "DOCKER_HOST",
    "GPG_AGENT_INFO",
    "SSH_AGENT_PID",
    "SSH_AUTH_SOCK",
    "TMUX",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
];
/// Git must not repack on its own in a stage, nor leave a daemon behind. Nor may it go by inode numbers: that of a
/// staged file changes when the view is refreshed, and a rebase would take the file for an edited one.
const GIT_SETTINGS: [(&str, &str); 4] =
    [("gc.auto", "0"), ("maintenance.auto", "false"), ("core.fsmonitor", "false"), ("core.checkStat", "minimal")];

/// This process's environment, as a command in the sandbox `name` gets it.
pub(crate) fn environment(name: &str, policy: &SandboxPolicy) -> Vec<(OsString, OsString)> {
    let mut inside = filter(std::env::vars_os(), name, &policy.pass_env);
    // For uid 0, tar restores owners by default, and fails when it has no right to.
    if rustix::process::geteuid().is_root() && std::env::var_os("TAR_OPTIONS").is_none() {
        inside.push(("TAR_OPTIONS".into(), "--no-same-owner".into()));
    }
    inside
}

fn filter(
    host: impl Iterator<Item = (OsString, OsString)>,
    sandbox: &str,
    passed: &[String],
) -> Vec<(OsString, OsString)> {
    let mut git_settings = 0;
    let mut inside = Vec::new();
    for (name, mut value) in host {
        let (text, shown) = (name.to_string_lossy(), value.to_string_lossy());
        match &*text {
            "GIT_CONFIG_COUNT" => git_settings = shown.parse().unwrap_or(0),
            INSIDE_VARIABLE => {}
            _ if passed.iter().any(|listed| *listed == text) => inside.push((name, value)),
            _ if HOST_SERVICES.contains(&&*text) || has_secret_name(&text) => {}
            // Git refuses to run if one of these is missing.
            _ if text.starts_with("GIT_CONFIG_VALUE_") && (holds_secret(&shown) || shown.contains("uthorization")) => {
                inside.push((name, OsString::new()));
            }
            _ if holds_secret(&shown) => {}
            _ => {
                if matches!(&*text, "TMPDIR" | "TMP" | "TEMP") {
                    value = "/tmp".into();
                }
                inside.push((name, value));
            }
        }
    }
    let mut set = |name: String, value: &str| inside.push((name.into(), value.into()));
    for (number, (key, value)) in (git_settings..).zip(GIT_SETTINGS) {
        set(format!("GIT_CONFIG_KEY_{number}"), key);
        set(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
    set("GIT_CONFIG_COUNT".into(), &(git_settings + GIT_SETTINGS.len()).to_string());
    set(INSIDE_VARIABLE.into(), sandbox);
    inside
}

fn has_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret =
        |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    !name.starts_with("GIT_CONFIG_KEY_")
        && (name.split(|c: char| !c.is_ascii_alphabetic()).any(is_secret)
            || name.starts_with("OP_SESSION")
            || SECRET_NAMES.iter().any(|secret| name.ends_with(secret)))
}

/// A password in a URL, or a credential of a well-known shape.
fn holds_secret(value: &str) -> bool {
    let has_password = |rest: &str| {
        rest.split(['/', ' ']).next().and_then(|host| host.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':'))
    };
    value.split("://").skip(1).any(has_password) || matches!(cofferdam_gate::redact(value), Cow::Owned(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(name: &str, value: &str) -> bool {
        let inside = filter([(name.into(), value.into())].into_iter(), "default", &["LISTED_TOKEN".into()]);
        inside.contains(&(name.into(), value.into()))
    }

    #[test]
    fn secrets_stay_outside() {
        for name in [
            "GITHUB_TOKEN",
            "AWS_ACCESS_KEY_ID",
            "PGPASSWORD",
            "npm_config__authToken",
            "DATABASE_URL",
            "SSH_AUTH_SOCK",
        ] {
            assert!(!passes(name, "x"), "{name}");
        }
        assert!(!passes("CACHE", "redis://app:hunter2@cache.example.test/0"));
    }

    #[test]
    fn names_that_only_resemble_secrets_pass() {
        for name in
            ["PWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYTIMEOUT", "GOPRIVATE", "PATH", "LISTED_TOKEN"]
        {
            assert!(passes(name, "x"), "{name}");
        }
        assert!(passes("REMOTE", "ssh://git@git.example.test:22/shop"));
    }

    #[test]
    fn the_users_own_git_settings_are_kept() {
        let host = [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "a.b"), ("GIT_CONFIG_VALUE_0", "c")];
        let inside = filter(host.into_iter().map(|(name, value)| (name.into(), value.into())), "default", &[]);
        for (name, value) in [("GIT_CONFIG_COUNT", "5"), ("GIT_CONFIG_KEY_0", "a.b"), ("GIT_CONFIG_KEY_1", "gc.auto")] {
            assert!(inside.contains(&(name.into(), value.into())), "{name}");
        }
    }
}
