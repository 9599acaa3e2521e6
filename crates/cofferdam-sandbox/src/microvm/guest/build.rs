//! Makes a guest from Debian's packages. It needs no privilege, and installs nothing on the host.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Progress;
use super::modules::{FOR_DOCKER, Modules, TO_BOOT};
use crate::microvm::programs::{Programs, run};

pub(super) const KERNEL: &str = "linux-image-cloud-amd64";
/// Docker, and what it needs beyond a minimal system.
pub(super) const TOOLS: [&str; 15] = [
    "busybox-static",
    "containerd",
    "docker.io",
    "iptables",
    "libdevmapper1.02.1",
    "libip4tc2",
    "libip6tc2",
    "libmnl0",
    "libnetfilter-conntrack3",
    "libnfnetlink0",
    "libnftnl11",
    "libseccomp2",
    "libxtables12",
    "runc",
    "tini",
];
/// After Debian 12, the client is a package of its own.
const CLIENT: &str = "docker-cli";
const TOOLS_DISK_SIZE: u64 = 1 << 30;
/// The kernel, the tools and the client, then the initramfs and the disk.
pub(super) const STEPS: usize = TOOLS.len() + 4;

pub(super) const INIT: &str = include_str!("init");
pub(super) const START_DOCKER: &str = include_str!("start-docker");

/// Writes `kernel`, `initramfs` and `tools.img` into `target`. Returns the name of the kernel's package.
pub(super) fn assemble(target: &Path, programs: &Programs, progress: &mut Progress<'_>) -> io::Result<String> {
    let work = target.join("work");
    let (kernel, tools, initramfs) = (work.join("kernel"), work.join("tools"), work.join("initramfs"));
    fs::create_dir_all(&initramfs)?;
    let package = kernel_package()?;
    progress.begin(&package);
    unpack(&package, &work, &kernel)?;
    for package in TOOLS {
        progress.begin(package);
        unpack(package, &work, &tools)?;
    }
    progress.begin("Docker's client");
    if !tools.join("usr/bin/docker").exists() {
        unpack(CLIENT, &work, &tools)?;
    }
    let layer = usr_alone(&tools, &work.join("layer"))?;
    let (own, busybox) = (layer.join("usr/libexec/cofferdam"), initramfs.join("busybox"));
    fs::create_dir_all(&own)?;
    fs::rename(layer.join("usr/bin/busybox"), own.join("busybox"))?;
    fs::copy(own.join("busybox"), &busybox)?;

    progress.begin("the initramfs");
    fs::rename(file_named(&kernel.join("boot"), |name| name.starts_with("vmlinuz"))?, target.join("kernel"))?;
    let mut modules = Modules::below(&kernel)?;
    modules.pick(TO_BOOT, &initramfs.join("modules"), &busybox)?;
    write_script(&initramfs.join("init"), INIT)?;
    fs::write(work.join("names"), run(Command::new(&busybox).arg("find").current_dir(&initramfs))?)?;
    let mut archiver = Command::new(&busybox);
    archiver.args(["cpio", "-o", "-H", "newc", "-R", "0:0"]).current_dir(&initramfs);
    run(archiver.stdin(File::open(work.join("names"))?).stdout(File::create(target.join("initramfs"))?))?;

    progress.begin("the disk of tools");
    modules.pick(FOR_DOCKER, &own.join("modules"), &busybox)?;
    write_script(&own.join("start-docker"), START_DOCKER)?;
    symlink("xtables-nft-multi", layer.join("usr/sbin/iptables"))?;
    let disk = target.join("tools.img");
    File::create(&disk)?.set_len(TOOLS_DISK_SIZE)?;
    run(Command::new(&programs.mkfs).args(["-q", "-F", "-O", "^has_journal", "-d"]).arg(&layer).arg(&disk))?;
    fs::remove_dir_all(work)?;
    Ok(package)
}

fn kernel_package() -> io::Result<String> {
    let listing = run(Command::new("apt-cache").args(["depends", KERNEL]).env("LC_ALL", "C"));
    let mut names = listing.iter().flat_map(|text| text.lines()).filter_map(|it| it.trim().strip_prefix("Depends: "));
    names.find(|name| name.starts_with("linux-image-")).map(str::to_owned).ok_or_else(|| {
        io::Error::other(format!("apt does not know {KERNEL}. This takes Debian, after `sudo apt-get update`"))
    })
}

/// apt checks the download against its signed lists.
fn unpack(package: &str, work: &Path, target: &Path) -> io::Result<()> {
    run(Command::new("apt-get").args(["download", "-qq", package]).current_dir(work))?;
    let archive = file_named(work, |name| name.ends_with(".deb"))?;
    run(Command::new("dpkg-deb").arg("--extract").arg(&archive).arg(target))?;
    fs::remove_file(archive)
}

/// The tools will lie over the host's root, where `/bin` and `/lib` are links into `/usr` and must stay so.
fn usr_alone(tools: &Path, layer: &Path) -> io::Result<PathBuf> {
    fs::create_dir(layer)?;
    for folder in ["bin", "sbin", "lib"].map(|name| tools.join(name)).iter().filter(|folder| folder.is_dir()) {
        run(Command::new("cp").arg("-a").arg(folder).arg(tools.join("usr")))?;
    }
    fs::remove_dir_all(tools.join("usr/share"))?;
    fs::rename(tools.join("usr"), layer.join("usr"))?;
    Ok(layer.to_owned())
}

fn file_named(folder: &Path, fits: impl Fn(&str) -> bool) -> io::Result<PathBuf> {
    let found = fs::read_dir(folder)?.flatten().find(|entry| fits(&entry.file_name().to_string_lossy()));
    found
        .map(|entry| entry.path())
        .ok_or_else(|| io::Error::other(format!("a file is missing in {}", folder.display())))
}

fn write_script(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}
