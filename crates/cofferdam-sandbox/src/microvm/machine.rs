//! QEMU, and a virtiofsd for each share.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::io::DupFlags;
use rustix::process::{self, Pid, PidfdFlags, Signal};

use super::loan::Loan;
use super::{Accelerator, QUARTERS};
use crate::SHELF;

const MEMORY: &str = "2G";
/// Beyond the addresses that the proxy hands out. `init` has the guest's side.
const NETWORK: &str = "198.19.255.0/24";
const LONGEST_LOG: u64 = 1024 * 1024;
const EVERY_ID: u32 = u32::MAX;

/// Dropping it ends the processes.
pub(super) struct Machine {
    children: Vec<Child>,
    /// Each is readable once its process has ended.
    pub endings: Vec<OwnedFd>,
    /// What each of the workspace's servers shares: it opens this descriptor's folder whenever the guest mounts.
    slots: Vec<OwnedFd>,
    servers: Vec<u32>,
    log: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Machine {
    /// Also returns the line to the guest's agent. `is_root` says that the user is, whose ids are not mapped here.
    pub fn start(
        qemu: &OsStr,
        accelerator: Accelerator,
        slots: usize,
        is_root: bool,
    ) -> io::Result<(Self, UnixStream)> {
        let (mut output, log) = io::pipe()?;
        let logger = thread::spawn(move || {
            let _ = io::copy(&mut (&mut output).take(LONGEST_LOG), &mut io::stderr());
            let _ = io::copy(&mut output, &mut io::sink());
        });
        let slots = (0..slots).map(|_| vacancy()).collect::<io::Result<Vec<_>>>()?;
        let mut shares: Vec<(String, String, &[&str])> = vec![
            ("root".into(), "/".into(), &["--readonly", "--cache", "always"]),
            ("shelf".into(), SHELF.into(), &["--readonly", "--cache", "never"]),
        ];
        for (number, slot) in slots.iter().enumerate() {
            let folder = format!("/proc/{}/fd/{}/.", std::process::id(), slot.as_raw_fd());
            shares.push((format!("work{number}"), folder, &["--cache", "auto"]));
        }
        let mut machine =
            Self { children: Vec::new(), endings: Vec::new(), slots, servers: Vec::new(), log: Some((log, logger)) };

        let mut qemu = emulator(qemu, accelerator);
        for (tag, folder, options) in shares {
            let socket = format!("{QUARTERS}/{tag}.sock");
            let _ = fs::remove_file(&socket);
            let mut server = file_server(&folder, is_root);
            let server = machine.spawn(server.args(options).stdin(OwnedFd::from(UnixListener::bind(&socket)?)))?;
            machine.servers.extend(tag.starts_with("work").then_some(server));
            qemu.args(["-chardev", &format!("socket,id={tag},path={socket}")]);
            qemu.args(["-device", &format!("vhost-user-fs-device,chardev={tag},tag={tag}")]);
        }
        let (agent, far_end) = UnixStream::pair()?;
        machine.spawn(with_devices(&mut qemu).stdin(OwnedFd::from(far_end)))?;
        Ok((machine, agent))
    }

    fn spawn(&mut self, command: &mut Command) -> io::Result<u32> {
        if let Some((log, _)) = &self.log {
            command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        }
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let name = command.get_program().display().to_string();
        let child = command.spawn().map_err(|cause| io::Error::other(format!("{name}: {cause}")))?;
        let (id, ending) = (child.id(), process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty()));
        self.children.push(child);
        self.endings.push(ending?);
        Ok(id)
    }

    pub fn has_room_for(&self, loan: &Loan) -> bool {
        loan.folders.len() <= self.slots.len()
    }

    /// Sets what the guest gets when it next mounts the workspace.
    pub fn offer(&mut self, folders: &[OwnedFd]) -> io::Result<()> {
        let vacancy = vacancy()?;
        for (number, slot) in self.slots.iter_mut().enumerate() {
            rustix::io::dup3(folders.get(number).unwrap_or(&vacancy), slot, DupFlags::CLOEXEC)?;
        }
        Ok(())
    }

    pub fn uses(&self, loan: &Loan) -> bool {
        self.servers.iter().any(|&server| loan.is_used_by(server))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| drop(child.kill().and(child.wait())));
        if let Some((log, logger)) = self.log.take() {
            drop(log);
            let _ = logger.join();
        }
    }
}

/// Any folder that is read-only.
fn vacancy() -> io::Result<OwnedFd> {
    Ok(File::open(format!("{QUARTERS}/guest"))?.into())
}

fn file_server(folder: &str, is_root: bool) -> Command {
    let mut server = Command::new(format!("{QUARTERS}/virtiofsd"));
    server.args(["--fd", "0", "--sandbox", "none", "--shared-dir", folder, "--log-level", "error"]);
    server.args(["--no-announce-submounts", "--inode-file-handles=never"]);
    for (flag, own) in
        [("--translate-uid", process::geteuid().as_raw()), ("--translate-gid", process::getegid().as_raw())]
    {
        // Whoever writes in the guest, such as a container's root, writes as the user.
        server.args([flag, &format!("squash-guest:0:{own}:{EVERY_ID}")]);
        if is_root {
            server.args([flag, &format!("squash-host:0:0:{EVERY_ID}")]);
        }
    }
    server
}

/// The processor and the kernel's arguments, with the console on standard output.
pub(super) fn emulator(qemu: &OsStr, accelerator: Accelerator) -> Command {
    let mut arguments = "console=ttyS0 quiet panic=-1 reboot=t cryptomgr.notests".to_owned();
    let mut qemu = Command::new(qemu);
    match accelerator {
        Accelerator::Kvm => {
            let processors = thread::available_parallelism().map_or(1, usize::from);
            qemu.args(["-accel", "kvm", "-cpu", "host", "-smp", &processors.to_string()])
        }
        Accelerator::Emulation => {
            // On a busy host the guest fails to time its own clock, and stalls.
            arguments += &format!(" tsc_early_khz={} tsc=reliable no_timer_check mitigations=off", clock_rate_khz());
            // Without `arat` its timer keeps ticking while it is idle.
            qemu.args(["-accel", "tcg", "-cpu", "Nehalem-v1,+rdrand,+arat"])
        }
    };
    qemu.args(["-M", "microvm,rtc=on,memory-backend=memory", "-m", MEMORY, "-append", &arguments]);
    qemu.args(["-object", &format!("memory-backend-memfd,id=memory,size={MEMORY},share=on")]);
    qemu.args(["-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]);
    qemu.args(["-chardev", "file,id=console,path=/dev/stdout,append=on", "-serial", "chardev:console"]);
    qemu.args(["-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny"]);
    qemu
}

/// The agent's line is standard input.
fn with_devices(qemu: &mut Command) -> &mut Command {
    qemu.args(["-kernel", &format!("{QUARTERS}/guest/kernel"), "-initrd", &format!("{QUARTERS}/guest/initramfs")]);
    qemu.args(["-global", "virtio-mmio.force-legacy=false", "-chardev", "socket,id=agent,fd=0"]);
    qemu.args(["-device", "virtio-serial-device", "-device", "virtserialport,chardev=agent,name=agent"]);
    qemu.args(["-netdev", &format!("user,id=net,net={NETWORK},ipv6=off"), "-device", "virtio-net-device,netdev=net"]);
    let disks =
        [("tools", "guest/tools.img,readonly=on"), ("scratch", "scratch.img,cache=unsafe"), ("store", "store.img")];
    for (name, file) in disks {
        qemu.args(["-drive", &format!("if=none,id={name},format=raw,file={QUARTERS}/{file}")]);
        qemu.args(["-device", &format!("virtio-blk-device,drive={name},serial={name}")]);
    }
    qemu
}

/// Of the time stamp counter, which an emulated guest shares with the host.
fn clock_rate_khz() -> u64 {
    // The reading that was interrupted least.
    let reading = || {
        let attempts = (0..16).map(|_| (time_stamp(), Instant::now(), time_stamp()));
        attempts.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).map(|(ticks, time, _)| (ticks, time))
    };
    let first = reading();
    thread::sleep(Duration::from_millis(20));
    let rate = |((from, start), (to, end)): ((u64, Instant), (u64, Instant))| {
        (to.wrapping_sub(from) as f64 / (end - start).as_secs_f64() / 1000.0) as u64
    };
    first.zip(reading()).map_or(0, rate)
}

#[cfg(target_arch = "x86_64")]
fn time_stamp() -> u64 {
    // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
fn time_stamp() -> u64 {
    0
}
