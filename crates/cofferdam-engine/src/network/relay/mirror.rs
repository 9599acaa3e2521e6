//! A bare copy of a remote's branches and tags, in the state folder. The host's git fills it; the sandbox's reads it.
//!
//! It borrows the repository's objects, so it holds little. The sandbox never names an address, a program or a setting.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::RELAY_COMMAND;
use crate::error::Doing;
use crate::{EngineError, Result, Workspace, host_git};

/// The user's settings that say how to reach a remote and log in there.
const TRANSPORT_SETTINGS: &str = r"^(core\.(sshcommand|askpass|gitproxy)$|credential\.|http\.|ssh\.|protocol\.)";
const OWN_SETTINGS: [(&str, &str); 9] = [
    ("core.useReplaceRefs", "false"),
    ("gc.autoDetach", "false"),
    ("maintenance.autoDetach", "false"),
    ("receive.autoGc", "false"),
    ("receive.denyDeleteCurrent", "ignore"),
    ("receive.fsckObjects", "true"),
    ("receive.fsck.zeroPaddedFilemode", "ignore"),
    ("uploadpack.allowFilter", "true"),
    ("uploadpack.allowReachableSHA1InWant", "true"),
];
const MOST_REMEMBERED_TIPS: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    Fetch,
    Push,
}

impl Service {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "git-upload-pack" => Some(Self::Fetch),
            "git-receive-pack" => Some(Self::Push),
            _ => None,
        }
    }
}

pub(super) struct Mirror<'w> {
    workspace: &'w Workspace,
    remote: String,
    service: Service,
    url: String,
    folder: PathBuf,
    settings: Vec<(String, String)>,
}

impl Workspace {
    /// The commits that remotes have been seen to hold, one id on each line. They are nobody's new work.
    pub(crate) fn relayed_file(&self) -> PathBuf {
        self.repository_folder.join("relayed")
    }

    /// The host's git, with the repository's landed settings.
    pub(super) fn host_git(&self) -> Command {
        let mut git = host_git::at(self.root());
        git.env("GIT_TERMINAL_PROMPT", "0");
        git
    }
}

impl<'w> Mirror<'w> {
    pub fn of(workspace: &'w Workspace, remote: &str, service: Service) -> Result<Self> {
        let push = (service == Service::Push).then_some("--push");
        let url = output(workspace.host_git().args(["remote", "get-url"]).args(push).args(["--", remote]))?;
        let url = url.trim_end_matches('\n').to_owned();
        let name = format!("{:.16}.git", blake3::hash(url.as_bytes()).to_hex());
        let folder = workspace.repository_folder.join("mirrors").join(name);

        let network = &workspace.policy()?.network;
        let mut settings: Vec<_> =
            network.upstream_proxy.iter().map(|url| ("http.proxy".into(), url.clone())).collect();
        let found = look_up(workspace.host_git().args(["config", "-z", "--get-regexp", TRANSPORT_SETTINGS]))?;
        let found = found.unwrap_or_default();
        let users = found.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        settings.extend(users.chain(OWN_SETTINGS).map(|(key, value)| (key.to_owned(), value.to_owned())));
        Ok(Self { workspace, remote: remote.to_owned(), service, url, folder, settings })
    }

    /// Brings the mirror up to date with the remote.
    pub fn sync(&self) -> Result<()> {
        let mirrors = self.folder.with_file_name("");
        let lock = fs::create_dir_all(&mirrors).and_then(|()| File::open(&mirrors));
        let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).doing("lock the remote's mirror")?;
        if self.is_complete() {
            match self.fetch() {
                // The repository may have pruned objects that the mirror borrowed.
                Err(_) if output(self.git().args(["rev-list", "--all", "--objects", "--quiet"])).is_err() => {}
                fetched => return fetched,
            }
        }
        self.create()?;
        self.fetch()
    }

    /// Hands this process's streams to git.
    pub fn serve(&self) -> io::Result<()> {
        let mut git = self.git();
        git.arg(if self.service == Service::Fetch { "upload-pack" } else { "receive-pack" }).arg(&self.folder);
        git.env("COFFERDAM_PROGRAM", format!("/proc/{}/exe", std::process::id()));
        git.env("COFFERDAM_WORKSPACE", self.workspace.root()).env("COFFERDAM_REMOTE", &self.remote);
        git.env("COFFERDAM_REMOTE_URL", &self.url).stdin(Stdio::inherit()).status().map(drop)
    }

    fn hook(&self) -> PathBuf {
        self.folder.join("hooks/pre-receive")
    }

    /// The hook is made last. Git would skip one that it can't run, and report a push that went nowhere as done.
    fn is_complete(&self) -> bool {
        rustix::fs::access(self.hook(), rustix::fs::Access::EXEC_OK).is_ok()
    }

    fn create(&self) -> Result<()> {
        let head = output(self.git().args(["ls-remote", "--symref", "--", &self.url, "HEAD"]))?;
        let format = output(self.workspace.host_git().args(["rev-parse", "--show-object-format"]))?;
        cofferdam_stage::remove_tree(&self.folder)?;
        output(self.git().args(["init", "--quiet", "--bare", "--template=", "--object-format", format.trim()]))?;
        if let Some(branch) = head.strip_prefix("ref: ").and_then(|rest| rest.split('\t').next()) {
            output(self.git().args(["symbolic-ref", "--", "HEAD", branch]))?;
        }
        let hook = format!(
            "#!/bin/sh\nexec \"$COFFERDAM_PROGRAM\" {RELAY_COMMAND} judge -- \
             \"$COFFERDAM_WORKSPACE\" \"$COFFERDAM_REMOTE\"\n"
        );
        let furnish = || {
            if let Some(objects) = self.lendable_objects() {
                fs::write(self.folder.join("objects/info/alternates"), objects.as_os_str().as_bytes())?;
            }
            fs::create_dir_all(self.folder.join("hooks"))?;
            fs::write(self.hook(), hook)?;
            fs::set_permissions(self.hook(), Permissions::from_mode(0o700))?;
            self.is_complete().then_some(()).ok_or_else(|| io::Error::other("programs can't run in the state folder"))
        };
        furnish().doing("make the remote's mirror")
    }

    /// A shallow or partial clone has gaps, which the mirror would inherit.
    fn lendable_objects(&self) -> Option<PathBuf> {
        let common = &self.workspace.layout.git.as_ref()?.common;
        let is_partial = crate::workspace::readable_names_in(&common.join("objects/pack"))
            .iter()
            .any(|it| it.ends_with(".promisor"));
        (!is_partial && !common.join("shallow").exists()).then(|| common.join("objects"))
    }

    fn fetch(&self) -> Result<()> {
        let mut git = self.git();
        git.args(["fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--", &self.url]);
        output(git.args(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]))?;
        remember(&self.workspace.relayed_file(), &tips(self.git())?).doing("record what the remote holds")
    }

    /// Git with none of the user's settings but those chosen, so that none of the user's hooks runs on the host.
    fn git(&self) -> Command {
        let mut git = self.workspace.host_git();
        git.env("GIT_DIR", &self.folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.env_remove("GIT_CONFIG_PARAMETERS").env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git
    }
}

/// What the mirror's refs name, one id on each line.
pub(super) fn tips(mut git: Command) -> Result<String> {
    output(git.args(["for-each-ref", "--format=%(objectname)"]))
}

/// Earlier tips stay, since a sandbox may hold one of those and none of the commits after it.
fn remember(file: &Path, tips: &str) -> io::Result<()> {
    let earlier = fs::read_to_string(file).unwrap_or_default();
    let mut seen = HashSet::new();
    let kept = tips.split_inclusive('\n').chain(earlier.split_inclusive('\n')).filter(|line| seen.insert(*line));
    let mut partial = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
    partial.write_all(kept.take(MOST_REMEMBERED_TIPS).collect::<String>().as_bytes())?;
    partial.persist(file).map(drop).map_err(Into::into)
}

/// What a program prints, or its complaint.
pub(super) fn output(command: &mut Command) -> Result<String> {
    output_unless(command, None).map(Option::unwrap_or_default)
}

/// For a question to which git answers "there is none" with status 1. Any other failure is no answer.
pub(super) fn look_up(git: &mut Command) -> Result<Option<String>> {
    output_unless(git, Some(1))
}

fn output_unless(command: &mut Command, absent: Option<i32>) -> Result<Option<String>> {
    let words = [command.get_program()].into_iter().chain(command.get_args().next());
    let name = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let done = command.output().doing(format_args!("run `{name}` on the host"))?;
    if absent.is_some() && done.status.code() == absent {
        return Ok(None);
    } else if !done.status.success() {
        let complaint = cofferdam_gate::redact(String::from_utf8_lossy(&done.stderr).trim()).into_owned();
        return Err(EngineError::Refused(format!("`{name}` failed on the host: {complaint}")));
    }
    Ok(Some(String::from_utf8_lossy(&done.stdout).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_that_fails_has_not_said_that_a_branch_is_absent() {
        let folder = tempfile::tempdir().unwrap();
        let git = || {
            let mut git = Command::new("git");
            git.env("GIT_DIR", folder.path());
            git
        };
        let tip = || look_up(git().args(["rev-parse", "--verify", "--quiet", "main"]));
        assert!(tip().is_err());
        output(git().args(["init", "--bare"])).unwrap();
        assert_eq!(tip().unwrap(), None);
    }
}
