//! A read-only mount does not stop `connect`, so the host's sockets in visible folders are covered for each command.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::error::Step;
use crate::{Result, mounts};

/// The named sockets in this network namespace, other than those below the `sealed` folders.
pub(crate) fn list(sealed: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut table = Vec::with_capacity(16 << 10);
    let read = std::fs::File::open("/proc/net/unix").and_then(|mut file| file.read_to_end(&mut table));
    read.step("list the host's sockets")?;
    // The path is the last column, and the first to hold a slash. An abstract name starts with `@`.
    let paths = table.split(|&byte| byte == b'\n').filter_map(|line| {
        let start = line.iter().position(|byte| matches!(byte, b'/' | b'@'))?;
        line[..start].ends_with(b" ").then(|| Path::new(OsStr::from_bytes(&line[start..])))
    });
    let is_reachable = |path: &&Path| path.is_absolute() && !sealed.iter().any(|folder| path.starts_with(folder));
    Ok(paths.filter(is_reachable).map(Path::to_owned).collect())
}

/// Covers those of `paths` that are sockets in this mount namespace.
pub(crate) fn cover(paths: &BTreeSet<PathBuf>) -> Result<()> {
    for path in paths.iter().filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket())) {
        match mounts::handle(path).and_then(|point| mounts::cover(point, Path::new("/dev/null"))) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            covered => covered.step(format_args!("hide the socket {}", path.display()))?,
        }
    }
    Ok(())
}
