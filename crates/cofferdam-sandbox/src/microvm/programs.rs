//! The host's programs that a microVM needs.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Result, SandboxError};

/// Searched before `PATH`, which may lack them, and may lead into a project's packages.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/usr/libexec", "/usr/sbin", "/sbin"];
/// The first with `--readonly` and `--translate-uid`.
const OLDEST_VIRTIOFSD: (u32, u32) = (1, 13);

pub struct Programs {
    pub(super) qemu: PathBuf,
    pub(super) virtiofsd: PathBuf,
    pub(super) mkfs: PathBuf,
}

/// Something that is missing, and how to get it.
#[derive(Clone, Copy, Debug)]
pub struct Lack {
    pub what: &'static str,
    pub fix: &'static str,
}

impl Lack {
    pub const GUEST: Self = Self { what: "a guest", fix: "cofferdam build-guest" };
    const PROCESSOR: Self = Self { what: "an x86-64 processor", fix: "use --provider local" };
    const QEMU: Self = Self { what: "QEMU", fix: "sudo apt-get install qemu-system-x86" };
    const MKFS: Self = Self { what: "mkfs.ext4", fix: "sudo apt-get install e2fsprogs" };
    const VIRTIOFSD: Self = Self {
        what: "virtiofsd 1.13 or later",
        fix: "sudo apt-get install libcap-ng-dev libseccomp-dev && cargo install --locked virtiofsd",
    };

    pub fn error(lacks: &[Self]) -> SandboxError {
        SandboxError::NoMicroVm(lacks.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Lack {
    fn fmt(&self, text: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(text, "{} (`{}`)", self.what, self.fix)
    }
}

impl Programs {
    /// `is_safe` tells whether the program at a path may be run on the host.
    pub fn find(is_safe: impl Fn(&Path) -> bool) -> Result<Self, Vec<Lack>> {
        if !cfg!(target_arch = "x86_64") {
            return Err(vec![Lack::PROCESSOR]);
        }
        let candidates = |name| candidates(name).filter(|program| is_safe(program));
        let qemu = candidates("qemu-system-x86_64").next().ok_or(Lack::QEMU);
        let virtiofsd = candidates("virtiofsd").find(|program| is_recent(program)).ok_or(Lack::VIRTIOFSD);
        match (qemu, virtiofsd, candidates("mkfs.ext4").next().ok_or(Lack::MKFS)) {
            (Ok(qemu), Ok(virtiofsd), Ok(mkfs)) => Ok(Self { qemu, virtiofsd, mkfs }),
            (qemu, virtiofsd, mkfs) => Err([qemu, virtiofsd, mkfs].into_iter().filter_map(Result::err).collect()),
        }
    }
}

fn candidates(name: &str) -> impl Iterator<Item = PathBuf> {
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let folders = SYSTEM_FOLDERS.map(PathBuf::from).into_iter().chain(on_path).filter(|folder| folder.is_absolute());
    folders.map(move |folder| folder.join(name)).filter(|program| program.is_file())
}

fn is_recent(virtiofsd: &Path) -> bool {
    let Ok(output) = Command::new(virtiofsd).arg("--version").stdin(Stdio::null()).output() else { return false };
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.trim().trim_start_matches("virtiofsd ").split('.').map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= OLDEST_VIRTIOFSD
}

/// Runs a tool to its end. Returns what it printed, or fails with its complaint.
pub(super) fn run(command: &mut Command) -> std::io::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| std::io::Error::new(cause.kind(), format!("{name}: {cause}")))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(std::io::Error::other(format!("{name} failed ({}): {}", output.status, complaint.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
