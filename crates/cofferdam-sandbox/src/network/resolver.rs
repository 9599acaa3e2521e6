//! Makes every look-up of a name come to the proxy.

use std::fs;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use crate::mounts::{self, READ_ONLY};

/// Also where resolvers ask on a machine that has no `resolv.conf`.
pub(super) const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53);

type Rewrite = fn(&str) -> String;

pub(super) const FILES: [(&str, Rewrite); 3] = [
    ("/etc/resolv.conf", |_| format!("nameserver {}\n", ADDRESS.ip())),
    ("/etc/hosts", without_other_machines),
    ("/etc/nsswitch.conf", with_dns),
];

/// A mount for each file that must read differently inside. It goes on the name itself, even if that is a link.
pub(super) fn replacements(shelf: &Path) -> io::Result<Vec<(OwnedFd, PathBuf)>> {
    let mut made = Vec::new();
    for (path, rewrite) in FILES.map(|(path, rewrite)| (Path::new(path), rewrite)) {
        let original = fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
        let wanted = rewrite(&original);
        // What a link leads to may be absent inside.
        if path.symlink_metadata().is_ok_and(|found| found.is_symlink() || wanted != original) {
            let copy = shelf.join(path.file_name().unwrap_or_default());
            fs::write(&copy, wanted)?;
            made.push((mounts::bind(&copy, READ_ONLY)?, path.to_owned()));
        }
    }
    Ok(made)
}

/// Their addresses would be refused inside. The proxy finds them in the host's file when it looks the name up.
fn without_other_machines(hosts: &str) -> String {
    let is_other = |line: &&str| match line.split_whitespace().next().map(str::parse) {
        Some(Ok(IpAddr::V4(address))) => !address.is_loopback() && !address.is_unspecified(),
        Some(Ok(IpAddr::V6(address))) => !address.is_loopback() && address.segments()[0] < 0xfe00,
        _ => false,
    };
    hosts.split_inclusive('\n').filter(|line| !is_other(line)).collect()
}

fn with_dns(nsswitch: &str) -> String {
    let lacks_dns = |line: &str| {
        let sources = line.trim_start().strip_prefix("hosts:").and_then(|rest| rest.split('#').next());
        sources.is_some_and(|sources| !sources.split_whitespace().any(|source| source == "dns"))
    };
    nsswitch.split_inclusive('\n').map(|line| if lacks_dns(line) { "hosts: files dns\n" } else { line }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_stays_in_the_hosts_file() {
        let own = "# Ours\n127.0.1.1 laptop\n::1 localhost\nff02::1 ip6-allnodes\n";
        assert_eq!(without_other_machines(&format!("{own}192.0.2.7 db\n2001:db8::7 db")), own);
    }

    #[test]
    fn dns_is_added_only_where_it_is_missing() {
        assert_eq!(with_dns("group: files\nhosts: files resolve # dns\n"), "group: files\nhosts: files dns\n");
        assert_eq!(with_dns("hosts: mymachines files dns\n"), "hosts: mymachines files dns\n");
    }
}
