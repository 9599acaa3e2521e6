//! What a microVM boots: a kernel, an initramfs and a disk of tools, built once and shared by all sandboxes.

mod build;
mod modules;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::programs::Programs;
use super::{machine, wire};
use crate::Result;
use crate::error::Step;

/// Written last: the recipe's checksum, the accelerator and the kernel's package, on one line.
const STAMP: &str = "stamp";
const TIME_FOR_KVM: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accelerator {
    Kvm,
    Emulation,
}

impl Accelerator {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kvm => "KVM",
            Self::Emulation => "emulation",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Kvm, Self::Emulation].into_iter().find(|known| known.name() == name)
    }
}

#[derive(Debug)]
pub struct Guest {
    pub folder: PathBuf,
    /// The package that its kernel is from.
    pub kernel: String,
    proven: Accelerator,
}

/// Tells of each step as it begins: how many are done, how many there are, and what it makes.
pub struct Progress<'a> {
    done: usize,
    tell: &'a mut dyn FnMut(usize, usize, &str),
}

impl<'a> Progress<'a> {
    pub fn new(tell: &'a mut dyn FnMut(usize, usize, &str)) -> Self {
        Self { done: 0, tell }
    }

    fn begin(&mut self, what: &str) {
        (self.tell)(self.done, build::STEPS + 1, what);
        self.done += 1;
    }
}

impl Guest {
    /// `None` if there is none, or it was made by another recipe.
    pub fn open(folder: &Path) -> Option<Self> {
        let stamp = fs::read_to_string(folder.join(STAMP)).ok()?;
        let [made_by, accelerator, kernel] = stamp.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let proven = Accelerator::named(accelerator).filter(|_| made_by == recipe())?;
        Some(Self { folder: folder.canonicalize().ok()?, kernel: kernel.to_owned(), proven })
    }

    /// Replaces the guest in `folder` once the new one is whole. Machines that run keep the files that they have open.
    pub fn build(folder: &Path, programs: &Programs, tries_kvm: bool, mut progress: Progress<'_>) -> Result<Self> {
        let mut attempt = || {
            fs::create_dir_all(folder)?;
            let (folder, lock) = (folder.canonicalize()?, File::open(folder)?);
            lock.lock()?;
            let partial = folder.join("cofferdam-partial");
            let _ = fs::remove_dir_all(&partial);
            let kernel = build::assemble(&partial, programs, &mut progress)?;
            progress.begin("the choice of accelerator");
            let has_kvm = tries_kvm && can_open_kvm() && boots_with_kvm(programs, &partial.join("kernel"))?;
            let proven = if has_kvm { Accelerator::Kvm } else { Accelerator::Emulation };
            fs::write(partial.join(STAMP), format!("{} {} {kernel}\n", recipe(), proven.name()))?;
            let _ = fs::remove_file(folder.join(STAMP));
            for name in ["kernel", "initramfs", "tools.img", STAMP] {
                fs::rename(partial.join(name), folder.join(name))?;
            }
            fs::remove_dir(partial).map(|()| Self { folder, kernel, proven })
        };
        attempt().step("build its guest")
    }

    pub fn accelerator(&self) -> Accelerator {
        if self.proven == Accelerator::Kvm && can_open_kvm() { Accelerator::Kvm } else { Accelerator::Emulation }
    }
}

/// FNV-1a of what goes into a guest, but for the versions of its packages.
fn recipe() -> String {
    let parts = [build::INIT, build::START_DOCKER, modules::TO_BOOT, modules::FOR_DOCKER, build::KERNEL];
    let bytes = parts.into_iter().chain(build::TOOLS).flat_map(str::bytes);
    let sum = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |sum, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{sum:016x}")
}

fn can_open_kvm() -> bool {
    File::options().read(true).write(true).open("/dev/kvm").is_ok()
}

/// Inside another virtual machine the device may open and a guest still hang, so only a boot tells.
fn boots_with_kvm(programs: &Programs, kernel: &Path) -> io::Result<bool> {
    let mut qemu = machine::emulator(programs.qemu.as_os_str(), Accelerator::Kvm);
    qemu.arg("-kernel").arg(kernel).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut qemu = qemu.spawn()?;
    let ending = pidfd_open(Pid::from_child(&qemu), PidfdFlags::empty());
    let _ = ending.map(|ending| wire::wait(&[Some((ending.as_fd(), PollFlags::IN))], Some(TIME_FOR_KVM)));
    qemu.kill()?;
    // With no initramfs, that is as far as a kernel can get.
    Ok(String::from_utf8_lossy(&qemu.wait_with_output()?.stdout).contains("Unable to mount root"))
}
