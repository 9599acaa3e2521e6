//! What this machine enforces, what is missing, and how to get it. The last word is a real transaction.

use std::fs;
use std::path::{Path, PathBuf};

use cofferdam_policy::Locations;
use cofferdam_sandbox::Ending;
use cofferdam_stage::remove_tree;
use serde::Serialize;

use crate::error::Doing;
use crate::{EngineError, Result, RunOptions, Sandbox, Transaction, Workspace};

const OLDEST_KERNEL: (u32, u32) = (5, 15);
const APPARMOR_PROFILE: &str = include_str!("../../../packaging/apparmor/cofferdam");
/// Filesystems that can't be an overlay's upper layer, by `statfs` type.
const UNFIT_FOR_STATE: [(i64, &str); 7] = [
    (0x794c_7630, "overlayfs"),
    (0x6969, "NFS"),
    (0xff53_4d42, "CIFS"),
    (0xfe53_4d42, "SMB"),
    (0x6573_5546, "FUSE"),
    (0x0102_1997, "9p"),
    (0xf15f, "eCryptfs"),
];
const TMPFS: i64 = 0x0102_1994;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Health,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub(crate) fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, status: Health::Ok, detail: detail.into(), fix: None }
    }

    pub(crate) fn problem(
        name: &'static str,
        status: Health,
        detail: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { name, status, detail: detail.into(), fix: Some(fix.into()) }
    }
}

/// This process must have no threads.
pub fn examine(folder: &Path) -> Result<Vec<Check>> {
    let transaction = try_a_transaction();
    let works = transaction.is_ok();
    let setting = |path: &str| fs::read_to_string(path).ok().map(|text| text.trim().to_owned());
    let mut checks = vec![kernel(&rustix::system::uname().release().to_string_lossy(), works)];
    checks.push(user_namespaces(&setting, works));
    checks.extend(container(works));
    checks.push(state_folder(&Locations::from_env()?.state, works));
    checks.push(match Workspace::open_to_judge(folder).and_then(|workspace| policy_notices(&workspace)) {
        Ok(notices) if notices.is_empty() => Check::ok("policy", "reads without errors"),
        Ok(notices) => Check { status: Health::Warning, ..Check::ok("policy", notices.join("; ")) },
        Err(error) => Check::problem("policy", Health::Failed, error.to_string(), "correct that file"),
    });
    checks.push(match transaction {
        Ok(()) => Check::ok("transaction", "a command ran in a sandbox, and its change was staged, judged and landed"),
        Err(error) => {
            Check::problem("transaction", Health::Failed, error.to_string(), "start with the first failure above")
        }
    });
    checks.extend(limits());
    checks.extend(crate::provider::examine(&Locations::from_env()?));
    checks.extend(Workspace::locate(folder).iter().flat_map(Workspace::examine_harnesses));
    Ok(checks)
}

fn policy_notices(workspace: &Workspace) -> Result<Vec<String>> {
    let policy = workspace.policy()?;
    // Patterns and conventions are first read here.
    cofferdam_gate::Gate::new(policy, &[])?;
    Ok(policy.notices.iter().cloned().chain(policy.auto.replaced()).collect())
}

/// A folder, with its real path, that is a workspace of its own until it is dropped.
pub(crate) fn scratch_repository() -> Result<(tempfile::TempDir, PathBuf)> {
    let scratch = tempfile::TempDir::with_prefix("cofferdam-doctor-").doing("make a temporary folder")?;
    let folder = scratch.path().canonicalize().doing("find the temporary folder")?;
    // Looks like a repository, so that none above it is taken for the workspace.
    fs::create_dir_all(folder.join(".git/refs"))
        .and_then(|()| fs::write(folder.join(".git/HEAD"), "ref: refs/heads/main\n"))
        .doing("make a test folder")?;
    Ok((scratch, folder))
}

pub(crate) fn try_a_transaction() -> Result<()> {
    let (_scratch, folder) = scratch_repository()?;
    fs::create_dir(folder.join("old"))
        .and_then(|()| fs::write(folder.join("old/file"), ""))
        .doing("make a test folder")?;
    let workspace = Workspace::open(&folder)?;
    let sandbox = workspace.sandbox(Sandbox::DEFAULT)?;
    let words = ["/bin/sh", "-c", "rm -r old && mkdir old && echo ok > new"].map(Into::into).to_vec();
    let report = sandbox.run(&RunOptions {
        words,
        folder: folder.clone(),
        transaction: Some(Transaction::New),
        ..RunOptions::default()
    });
    sandbox.stop()?;
    remove_tree(&workspace.folder).and(remove_tree(&workspace.repository_folder))?;
    let report = report?;
    let has_landed = folder.join("new").exists() && !folder.join("old/file").exists();
    // A standing rule of the user's may object to the test files, which shows that all of it works too.
    if report.ending == Ending::Exited(0) && (has_landed || report.kept.is_some()) {
        return Ok(());
    }
    Err(EngineError::Refused(format!("the test command ended with {:?}, and its change did not land", report.ending)))
}

fn kernel(release: &str, works: bool) -> Check {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= OLDEST_KERNEL {
        return Check::ok("kernel", format!("Linux {release}"));
    }
    let (status, (major, minor)) = (if works { Health::Warning } else { Health::Failed }, OLDEST_KERNEL);
    Check::problem("kernel", status, format!("Linux {release} is older than {major}.{minor}"), "install a newer kernel")
}

fn user_namespaces(setting: &dyn Fn(&str) -> Option<String>, works: bool) -> Check {
    const NAME: &str = "user namespaces";
    let is = |name: &str, value: &str| {
        !works && setting(&format!("/proc/sys/{}", name.replace('.', "/"))).as_deref() == Some(value)
    };
    for (name, wanted) in [("user.max_user_namespaces", "15000"), ("kernel.unprivileged_userns_clone", "1")] {
        if is(name, "0") {
            let fix =
                format!("echo {name}={wanted} | sudo tee /etc/sysctl.d/60-cofferdam.conf && sudo sysctl --system");
            return Check::problem(NAME, Health::Failed, format!("turned off by {name}=0"), fix);
        }
    }
    if is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        let program = std::env::current_exe().unwrap_or_default();
        let profile = APPARMOR_PROFILE.replace("/usr/{,local/}bin/cofferdam", &format!("\"{}\"", program.display()));
        let fix = format!(
            "sudo tee /etc/apparmor.d/cofferdam <<'END'\n{profile}END\nsudo apparmor_parser -r /etc/apparmor.d/cofferdam"
        );
        return Check::problem(NAME, Health::Failed, "AppArmor grants them only to programs that have a profile", fix);
    }
    Check::ok(NAME, if works { "available" } else { "no setting of this machine turns them off" })
}

fn container(works: bool) -> Option<Check> {
    let is_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
        || ["container", "KUBERNETES_SERVICE_HOST"].iter().any(|name| std::env::var_os(name).is_some());
    let fix = "start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
               --security-opt systempaths=unconfined, and put $XDG_STATE_HOME on a volume";
    is_container.then(|| match works {
        true => Check::ok("container", "this container allows a sandbox inside it"),
        false => Check::problem(
            "container",
            Health::Failed,
            "by default a container forbids namespaces and a new /proc",
            fix,
        ),
    })
}

fn state_folder(state: &Path, works: bool) -> Check {
    const NAME: &str = "state folder";
    const FIX: &str = "set XDG_STATE_HOME to a folder on a local disk (ext4, XFS or btrfs)";
    let kind = state.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok()).map(|found| found.f_type);
    let shown = state.display();
    match UNFIT_FOR_STATE.iter().find(|(magic, _)| Some(*magic) == kind) {
        Some((_, name)) if !works => {
            Check::problem(NAME, Health::Failed, format!("{shown} is on {name}, which cannot hold an overlay"), FIX)
        }
        _ if kind == Some(TMPFS) => {
            let detail =
                format!("{shown} is in memory: it is lost on restart, and before Linux 6.6 cannot hold an overlay");
            Check::problem(NAME, Health::Warning, detail, FIX)
        }
        _ if !state.is_dir() => Check::problem(NAME, Health::Failed, format!("{shown} cannot be made"), FIX),
        _ => Check::ok(NAME, shown.to_string()),
    }
}

fn limits() -> [Check; 3] {
    const WATCHED: &str = "by the keeper, which looks 20 times a second and ends the sandbox's commands";
    let processes = match rustix::process::getuid().is_root() {
        true => format!("enforced {WATCHED}; the kernel exempts root from its own limit"),
        false => "enforced by the kernel".to_owned(),
    };
    [
        Check::ok("max_processes", processes),
        Check::ok("max_memory", format!("enforced {WATCHED}")),
        Check::ok(
            "max_staged",
            "enforced by the keeper, which looks up to 4 times a second, and again before a landing",
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_that_stops_user_namespaces_gets_its_own_fix() {
        for (file, value, fix) in [
            ("/proc/sys/user/max_user_namespaces", "0", "user.max_user_namespaces=15000"),
            ("/proc/sys/kernel/unprivileged_userns_clone", "0", "kernel.unprivileged_userns_clone=1"),
            ("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "userns,"),
        ] {
            let check = user_namespaces(&|path| (path == file).then(|| value.to_owned()), false);
            assert!(check.status == Health::Failed && check.fix.as_ref().unwrap().contains(fix), "{check:?}");
        }
    }

    #[test]
    fn kernel_versions_are_compared_as_numbers() {
        assert_eq!(kernel("5.4.0-150-generic", false).status, Health::Failed);
        assert_eq!(kernel("5.15.0-1-amd64", false).status, Health::Ok);
        assert_eq!(kernel("10.1", false).status, Health::Ok);
    }
}
