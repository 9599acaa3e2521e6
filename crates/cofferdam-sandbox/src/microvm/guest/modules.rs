//! Picks kernel modules, and puts them in an order in which they load.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::microvm::programs::run;

pub(super) const TO_BOOT: &str =
    "virtio_mmio virtio_console virtio_blk virtio_net virtiofs overlay crc32c_generic ext4";
/// The last two complete what a sandbox needs, so that cofferdam itself can be tested on this kernel.
pub(super) const FOR_DOCKER: &str = "veth br_netfilter nft_compat nft_chain_nat xt_nat xt_tcpudp xt_conntrack \
                                     xt_addrtype xt_MASQUERADE nf_conntrack_netlink xfrm_user nft_nat tcp_diag";

/// A kernel package's modules that have not been picked yet. One that is not among them is built in.
pub(super) struct Modules {
    files: HashMap<String, PathBuf>,
    picked: usize,
}

impl Modules {
    pub fn below(folder: &Path) -> io::Result<Self> {
        let (mut files, mut pending) = (HashMap::new(), vec![folder.to_owned()]);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    pending.push(entry.path());
                } else if let Some((name, _)) = entry.file_name().to_string_lossy().split_once(".ko") {
                    files.insert(name.replace('-', "_"), entry.path());
                }
            }
        }
        Ok(Self { files, picked: 0 })
    }

    /// Moves each of `names` into `target`, after those that it depends on, and numbered to sort that way.
    pub fn pick(&mut self, names: &str, target: &Path, busybox: &Path) -> io::Result<()> {
        fs::create_dir_all(target)?;
        for name in names.split([' ', ',']) {
            let Some(mut file) = self.files.remove(&name.replace('-', "_")) else { continue };
            if file.extension().is_some_and(|extension| extension == "xz") {
                run(Command::new(busybox).arg("unxz").arg(&file))?;
                file.set_extension("");
            }
            self.pick(&dependencies(&fs::read(&file)?), target, busybox)?;
            self.picked += 1;
            fs::rename(file, target.join(format!("{:03}-{name}.ko", self.picked)))?;
        }
        Ok(())
    }
}

/// From the `depends=` entry of its `.modinfo` section.
fn dependencies(module: &[u8]) -> String {
    let listed = module.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(b"depends="));
    String::from_utf8_lossy(listed.unwrap_or_default()).into_owned()
}
