//! The system-call filter. It is assembled here because seccompiler has no action that notifies a listener.

use std::ffi::c_long;
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;

use libc::{seccomp_data, sock_filter};

use crate::sys::{checked, own};

#[cfg(target_arch = "x86_64")]
mod arch {
    pub const AUDIT_ARCH: u32 = 0xc000_003e;
    pub const REFUSED: [i64; 3] = [libc::SYS_iopl, libc::SYS_ioperm, libc::SYS_uselib];
    pub const RENAMES: [i64; 3] = [libc::SYS_renameat2, libc::SYS_renameat, libc::SYS_rename];
    pub const WATCHES: [i64; 2] = [libc::SYS_inotify_init1, libc::SYS_inotify_init];
    /// The call behind `link(3)`, and which of its arguments is the source.
    pub const LINK: (i64, usize) = (libc::SYS_link, 0);
}

#[cfg(target_arch = "aarch64")]
mod arch {
    const SYS_RENAMEAT: i64 = 38;
    pub const AUDIT_ARCH: u32 = 0xc000_00b7;
    pub const REFUSED: [i64; 0] = [];
    pub const RENAMES: [i64; 2] = [libc::SYS_renameat2, SYS_RENAMEAT];
    pub const WATCHES: [i64; 1] = [libc::SYS_inotify_init1];
    pub const LINK: (i64, usize) = (libc::SYS_linkat, 1);
}

pub(crate) use arch::{LINK, RENAMES, WATCHES};

/// No development tool needs these, and many a kernel exploit does. The keyring also holds the user's keys.
const REFUSED: [c_long; 18] = [
    libc::SYS_acct,
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_delete_module,
    libc::SYS_fanotify_init,
    libc::SYS_finit_module,
    libc::SYS_init_module,
    libc::SYS_kexec_file_load,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_quotactl,
    libc::SYS_request_key,
    libc::SYS_swapoff,
    libc::SYS_swapon,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];
/// Reported as missing, which makes runtimes fall back. A ring would also carry calls past this filter.
const ABSENT: [c_long; 3] = [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];
/// These type into the terminal, for the user's shell to run.
const TERMINAL_INJECTION: [u32; 2] = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];
/// The x32 interface numbers its calls from here.
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// In the unused sixth argument, this lets the warden's own renames skip the listener. It grants nothing.
pub(crate) const UNSUPERVISED: u32 = 0xc0ff_e7da;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const PRETEND_ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// Filters this process and all that it starts. Returns the listener for the supervisor, unless `supervised` is
/// off or an outer sandbox has taken the one listener that the kernel allows.
pub(crate) fn install(supervised: bool) -> io::Result<Option<OwnedFd>> {
    if supervised {
        match load_into_kernel(&program(true), libc::SECCOMP_FILTER_FLAG_NEW_LISTENER) {
            // SAFETY: with that flag, the call returns a new descriptor.
            Ok(listener) => return Ok(Some(unsafe { own(listener) })),
            Err(error) if error.raw_os_error() != Some(libc::EBUSY) => return Err(error),
            Err(_) => {}
        }
    }
    load_into_kernel(&program(false), 0).map(|_| None)
}

fn load_into_kernel(code: &[sock_filter], flags: libc::c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
    // Older kernels would otherwise turn on speculation barriers, which slow every build.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads `len` instructions from `code`, which outlives the call.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
}

fn program(supervised: bool) -> Vec<sock_filter> {
    let mut rules: Vec<(c_long, Vec<sock_filter>)> = Vec::new();
    let mut add = |calls: &[c_long], code: Vec<sock_filter>| rules.extend(calls.iter().map(|&n| (n, code.clone())));
    add(&REFUSED, vec![finish(REFUSE)]);
    add(&arch::REFUSED, vec![finish(REFUSE)]);
    add(&ABSENT, vec![finish(PRETEND_ABSENT)]);
    add(&[libc::SYS_ioctl], by_argument(1, &TERMINAL_INJECTION, REFUSE, ALLOW));
    // A network namespace doesn't separate the sockets that lead to a hypervisor.
    add(&[libc::SYS_socket], by_argument(0, &[libc::AF_VSOCK as u32], REFUSE, ALLOW));
    if supervised {
        add(&RENAMES, by_argument(5, &[UNSUPERVISED], ALLOW, NOTIFY));
        add(&WATCHES, vec![finish(NOTIFY)]);
        add(&[LINK.0], vec![finish(NOTIFY)]);
    }
    rules.sort_by_key(|(call, _)| *call);

    let mut code = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(libc::BPF_JEQ, arch::AUDIT_ARCH, 1, 0),
        finish(libc::SECCOMP_RET_KILL_PROCESS),
        load(offset_of!(seccomp_data, nr)),
        jump(libc::BPF_JGE, FIRST_X32_CALL, 0, 1),
        finish(PRETEND_ABSENT),
    ];
    code.extend(search(&rules));
    code
}

/// A binary search on the call's number. On loading a filter the kernel runs it for every call there is.
fn search(rules: &[(c_long, Vec<sock_filter>)]) -> Vec<sock_filter> {
    const SHORT: usize = 8;
    let mut code = Vec::new();
    if rules.len() <= SHORT {
        for (call, action) in rules {
            code.push(jump(libc::BPF_JEQ, *call as u32, 0, action.len()));
            code.extend(action);
        }
        code.push(finish(ALLOW));
    } else {
        let (low, high) = rules.split_at(rules.len() / 2);
        let low = search(low);
        code.push(jump(libc::BPF_JGE, high[0].0 as u32, low.len(), 0));
        code.extend(low.into_iter().chain(search(high)));
    }
    code
}

/// Compares the low half of an argument only: the kernel ignores the high half of these, so it could hide a match.
fn by_argument(index: usize, values: &[u32], on_match: u32, otherwise: u32) -> Vec<sock_filter> {
    let mut code = vec![load(offset_of!(seccomp_data, args) + 8 * index)];
    code.extend(values.iter().enumerate().map(|(n, &value)| jump(libc::BPF_JEQ, value, values.len() - n, 0)));
    code.extend([finish(otherwise), finish(on_match)]);
    code
}

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

fn jump(test: u32, value: u32, skip_if_true: usize, skip_if_false: usize) -> sock_filter {
    let code = (libc::BPF_JMP | test | libc::BPF_K) as u16;
    sock_filter { code, jt: skip_if_true as u8, jf: skip_if_false as u8, k: value }
}

fn finish(action: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_jump_can_be_too_long_for_its_field() {
        assert!(super::program(true).len() <= usize::from(u8::MAX));
    }
}
