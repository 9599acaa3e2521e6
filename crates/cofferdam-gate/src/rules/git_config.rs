//! The part of `protected-paths` that judges git's configuration, key by key.
//!
//! A key is held if it names a program, or changes what git trusts or where it sends things. Everyday settings pass,
//! among them all that `git init`, `clone`, `remote add`, `submodule` and `worktree` write.

use cofferdam_core::{ConfigChange, Decision, Finding, RepoPath};
use cofferdam_policy::GitPolicy;

use super::protected_paths::{ID, INSTEAD};

const RUNS: &str = "names a program that git runs on the host";
const TRUSTS: &str = "changes what git trusts or where it connects";

/// How the name of a key that holds a program ends, in git's sections and in those of other tools.
#[rustfmt::skip]
const PROGRAM_ENDINGS: [&str; 25] = [
    "askpass", "browser", "clean", "cmd", "command", "difffilter", "driver", "editor", "exec", "external", "fsmonitor",
    "gitproxy", "helper", "hook", "httpd", "pager", "process", "program", "receivepack", "smudge", "textconv", "tool",
    "tunnel", "uploadpack", "viewer",
];
#[rustfmt::skip]
const PROGRAM_KEYS: [&str; 6] = [
    "gc.recentobjectshook", "pull.octopus", "pull.twohead", "remote.vcs", "sendemail.smtpserver",
    "instaweb.modulepath",
];
const PROGRAM_SECTIONS: [&str; 2] = ["hook", "pager"];

const TRUST_SECTIONS: [&str; 9] =
    ["credential", "imap", "include", "includeif", "protocol", "safe", "sendemail", "trace2", "url"];
#[rustfmt::skip]
const TRUST_KEYS: [&str; 16] = [
    "core.attributesfile", "core.protecthfs", "core.protectntfs", "extensions.refstorage", "fetch.bundleuri",
    "gpg.allowedsignersfile", "gpg.mintrustlevel", "gpg.revocationfile", "init.templatedir", "lfs.pushurl",
    "lfs.standalonetransferagent", "lfs.url", "receive.denycurrentbranch", "remote.mirror", "remote.proxy",
    "remote.pushurl",
];
const HARMLESS_HTTP: [&str; 5] = ["lowspeedlimit", "lowspeedtime", "maxrequests", "postbuffer", "version"];

/// What `git lfs install` writes.
const LFS_FILTERS: [&str; 3] = ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];
/// Parts of an alias that make it run something other than git.
const ALIAS_ESCAPES: [&str; 12] =
    ["!", " -x", "exec", "extcmd", "filter", "foreach", " run", "-pack", "pager", " -O", "config", "--output"];

pub(crate) fn check(change: &ConfigChange) -> Option<Finding> {
    let key = Key::parse(&change.key);
    let added = || change.after.iter().filter(|value| !change.before.contains(value));
    let message = match added().find_map(|value| Some((value, key.danger(value, change)?))) {
        // Such a value is often a credential, of any shape.
        Some((_, reason)) if key.name == "extraheader" => format!("`{}` {reason}", change.key),
        Some((value, reason)) => format!("`{} = {value}` {reason}", change.key),
        None if key.is("core.hookspath") && change.before.last() != change.after.last() => {
            format!("removing `{}` changes which hooks git runs", change.key)
        }
        None => return None,
    };
    Some(Finding { path: Some(change.file.clone()), ..Finding::new(ID, Decision::Escalate, message, INSTEAD) })
}

/// The git relay goes to this address with the user's keys, so even a first one needs a person's eye.
pub(crate) fn check_relayed(change: &ConfigChange, policy: &GitPolicy) -> Option<Finding> {
    let remote = change.key.strip_prefix("remote.")?.strip_suffix(".url")?;
    let url = change.after.first().filter(|_| policy.remotes.contains(remote) && change.before.is_empty())?;
    let message = format!("`{} = {url}` says where the git relay goes with your keys", change.key);
    Some(Finding { path: Some(change.file.clone()), ..Finding::new(ID, Decision::Escalate, message, INSTEAD) })
}

/// A key without its subsection.
struct Key<'k> {
    section: &'k str,
    name: &'k str,
}

impl<'k> Key<'k> {
    fn parse(key: &'k str) -> Self {
        Self { section: key.split('.').next().unwrap_or(key), name: key.rsplit('.').next().unwrap_or(key) }
    }

    fn is(&self, key: &str) -> bool {
        key.split_once('.') == Some((self.section, self.name))
    }

    fn danger(&self, value: &str, change: &ConfigChange) -> Option<&'static str> {
        let replaces = !change.before.is_empty();
        match (self.section, self.name) {
            ("core", "hookspath") => Some("changes which hooks git runs"),
            ("core", "worktree") => (!is_submodule_folder(&change.file, value)).then_some(TRUSTS),
            ("core", "bare") => replaces.then_some(TRUSTS),
            ("alias", _) => {
                let escapes = value.trim_start().starts_with('-')
                    || value.contains(['"', '\'', '\\']) && !value.starts_with("log ");
                (escapes || ALIAS_ESCAPES.iter().any(|part| value.contains(part))).then_some(RUNS)
            }
            ("submodule", "update") => value.starts_with('!').then_some(RUNS),
            ("remote" | "submodule", "url") if names_a_helper(value) => Some(RUNS),
            ("remote" | "submodule", "url") => replaces.then_some(TRUSTS),
            ("branch", "remote" | "pushremote") | ("remote", "pushdefault") => value.contains(':').then_some(TRUSTS),
            ("filter", _) if LFS_FILTERS.contains(&value) => None,
            ("http", name) => (!HARMLESS_HTTP.contains(&name)).then_some(TRUSTS),
            ("protocol", "version") | ("color" | "advice", _) => None,
            _ if self.names_a_program() && !is_boolean(value) => Some(RUNS),
            _ => {
                (TRUST_SECTIONS.contains(&self.section) || TRUST_KEYS.iter().any(|key| self.is(key))).then_some(TRUSTS)
            }
        }
    }

    fn names_a_program(&self) -> bool {
        PROGRAM_ENDINGS.iter().any(|ending| self.name.ends_with(ending))
            || PROGRAM_SECTIONS.contains(&self.section)
            || PROGRAM_KEYS.iter().any(|key| self.is(key))
            || self.name == "path" && self.section != "submodule"
    }
}

fn is_boolean(value: &str) -> bool {
    ["", "0", "1", "false", "no", "off", "on", "true", "yes"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// `ext::sh -c …` runs a command, and any other `name::` runs `git-remote-name`.
fn names_a_helper(url: &str) -> bool {
    url.starts_with('-') || url.split_once("::").is_some_and(|(transport, _)| !transport.contains(['/', '[']))
}

/// Whether `file` is a submodule's configuration, and `worktree` leads from it to a folder of the checkout.
fn is_submodule_folder(file: &RepoPath, worktree: &str) -> bool {
    let names: Vec<_> = file.components().collect();
    let Some(git) = names.iter().position(|name| name == b".git") else { return false };
    let climbs = worktree.split('/').take_while(|name| *name == "..").count();
    let descends = worktree.split('/').skip(climbs).all(|name| !matches!(name, "" | ".." | ".git"));
    // A linked worktree keeps its submodules in the main folder, one level further from its own files.
    let in_linked_worktree = git > 0 && names[0] == b"..";
    names[git..].contains(&&b"modules"[..]) && descends && (climbs == names.len() - git - 1 || in_linked_worktree)
}
