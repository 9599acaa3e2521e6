//! Deals with the stages of transactions that wrote nothing, which most do.
//!
//! One is kept mounted as a spare, and the next transaction claims it by renaming its folder. That spares it making
//! seven folders and a mount. Any others are removed on a thread, since unmounting waits for the kernel.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use cofferdam_sandbox::{Mount, View};
use cofferdam_stage::Stage;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::tenancy::Premises;

#[derive(Default)]
pub(super) struct Janitor {
    spare: Option<Spare>,
    /// Started on first use: the keeper may have no thread until it has made its namespaces.
    worker: Option<(Sender<Arc<Premises>>, JoinHandle<()>)>,
}

struct Spare {
    view: View,
    stage: Stage,
    folders: Vec<MountedFolder>,
}

/// A view fits a command that asks for the same folders, if the host has not replaced them.
#[derive(PartialEq, Eq)]
pub(super) struct MountedFolder {
    target: PathBuf,
    source: (u64, u64, u32),
}

impl MountedFolder {
    pub fn of(mounts: &[Mount]) -> Vec<Self> {
        let identify = |mount: &Mount| {
            let source = fs::metadata(&mount.source).map(|found| (found.dev(), found.ino(), found.mode()));
            Self { target: mount.target.clone(), source: source.unwrap_or_default() }
        };
        mounts.iter().map(identify).collect()
    }
}

impl Janitor {
    /// Takes over a finished transaction's empty stage. It becomes the spare if `vacancy` is free.
    pub fn take_over(&mut self, premises: Arc<Premises>, vacancy: &Path) {
        match Arc::try_unwrap(premises) {
            Ok(premises) if is_like_new(&premises) && move_to(&premises, vacancy) => {
                let Premises { view, stage, folders, .. } = premises;
                // An earlier spare has been claimed by now. Its command mounts it again.
                self.spare = stage.map(|stage| Spare { view, stage, folders });
            }
            Ok(premises) => self.remove(Arc::new(premises)),
            Err(shared) => self.remove(shared),
        }
    }

    /// The spare's view, if `stage` is its folder and nothing has changed since it was mounted.
    pub fn hand_out(&mut self, stage: &Stage, folders: &[MountedFolder]) -> Option<View> {
        let inode = |stage: &Stage| rustix::fs::fstat(stage).map(|stat| stat.st_ino).ok();
        // A spare that has been claimed is of no use to any other command.
        let Spare { view, folders: mounted, .. } = self.spare.take_if(|spare| inode(&spare.stage) == inode(stage))?;
        (mounted == folders && stage.is_untouched() && view.refresh().is_ok()).then_some(view)
    }

    fn remove(&mut self, premises: Arc<Premises>) {
        let (queue, _) = self.worker.get_or_insert_with(|| {
            let (queue, work) = mpsc::channel();
            (queue, thread::spawn(move || work.into_iter().for_each(remove)))
        });
        let _ = queue.send(premises);
    }
}

fn is_like_new(premises: &Premises) -> bool {
    let has_own_mode = |(mount, folder): (&Mount, &MountedFolder)| {
        let upper = mount.layers.as_ref().and_then(|layers| fs::metadata(&layers.upper).ok());
        upper.is_some_and(|upper| upper.mode() == folder.source.2)
    };
    !premises.is_watched.load(Ordering::Relaxed)
        && premises.mounts.iter().zip(&premises.folders).all(has_own_mode)
        && premises.stage.as_ref().is_some_and(Stage::is_bare)
}

fn move_to(premises: &Premises, vacancy: &Path) -> bool {
    let rename = |stage: &Stage| renameat_with(CWD, stage.path(), CWD, vacancy, RenameFlags::NOREPLACE).is_ok();
    premises.stage.as_ref().is_some_and(rename)
}

fn remove(premises: Arc<Premises>) {
    let stage = premises.stage.as_ref().map(|stage| stage.path().to_owned());
    drop(premises);
    if let Some(Err(error)) = stage.map(|stage| cofferdam_stage::remove_tree(&stage)) {
        eprintln!("{error}");
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.worker.take() {
            drop(queue);
            let _ = thread.join();
        }
    }
}
