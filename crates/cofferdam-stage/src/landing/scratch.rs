//! A rename can't cross mounts, so each root of the tree needs a scratch folder on its own.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cofferdam_core::RepoPath;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::{Destination, Folder, Result, StageError, Tree, remove_tree};

/// Used when the state folder is on another filesystem than the tree.
const OUTLYING: &str = ".cofferdam-landing";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    name: RepoPath,
    root: RepoPath,
    scratch: RepoPath,
}

/// The tree, with its scratch folders.
pub(super) struct Site {
    pub tree: Tree,
    scratches: Vec<Folder>,
    places: Vec<Place>,
}

impl Site {
    pub fn choose(landing: &Path, to: &Destination<'_>) -> Result<Self> {
        let state = Folder::open(landing).doing("open", landing.display())?;
        let mut places = Vec::new();
        for (number, (name, folder)) in to.tree.roots().iter().enumerate() {
            let root = to.layout.absolute(name);
            let scratch = if can_rename(&state, folder) {
                landing.to_owned()
            } else {
                make_outlying(&root, &landing.join(format!("outlying-{number}")))?
            };
            places.push(Place { name: name.clone(), root: as_bytes(&root), scratch: as_bytes(&scratch) });
        }
        Self::reopen(places)
    }

    pub fn reopen(places: Vec<Place>) -> Result<Self> {
        let open = |path: &RepoPath| Folder::open(Path::new(OsStr::from_bytes(path.as_bytes()))).doing("open", path);
        let roots = places.iter().map(|place| Ok((place.name.clone(), open(&place.root)?))).collect::<Result<_>>()?;
        let scratches = places.iter().map(|place| open(&place.scratch)).collect::<Result<_>>()?;
        Ok(Self { tree: Tree::new(roots), scratches, places })
    }

    pub fn remove_outlying(landing: &Path) -> Result<()> {
        let links = fs::read_dir(landing).into_iter().flatten().flatten();
        let links = links.filter(|entry| entry.file_name().as_bytes().starts_with(b"outlying-"));
        links.filter_map(|link| fs::read_link(link.path()).ok()).try_for_each(|scratch| remove_tree(&scratch))
    }

    pub fn places(&self) -> &[Place] {
        &self.places
    }

    pub fn scratches(&self) -> &[Folder] {
        &self.scratches
    }

    pub fn scratch(&self, path: &RepoPath) -> Result<&Folder> {
        Ok(&self.scratches[self.tree.locate(path)?.0])
    }

    /// The folder that holds `path`, which the plan found or an earlier step made.
    pub fn parent(&self, path: &RepoPath) -> Result<Folder> {
        self.tree.parent(path)?.ok_or_else(|| StageError::Raced(path.clone()))
    }
}

/// The kernel compares the mounts before it looks for the name. Subvolumes of one mount differ in device.
pub(super) fn can_rename(from: &Folder, to: &Folder) -> bool {
    const NO_SUCH_NAME: &str = ".cofferdam-no-such-name";
    let device = |folder| rustix::fs::fstat(folder).map(|stat| stat.st_dev).ok();
    device(from) == device(to) && rustix::fs::renameat(from, NO_SUCH_NAME, to, NO_SUCH_NAME) == Err(Errno::NOENT)
}

/// `pointer` is made first, so that the folder is found again after a crash.
fn make_outlying(root: &Path, pointer: &Path) -> Result<PathBuf> {
    let git = root.join(".git");
    let scratch = if git.symlink_metadata().is_ok_and(|found| found.is_dir()) { &git } else { root }.join(OUTLYING);
    let make = || {
        fs::create_dir(&scratch)?;
        fs::write(scratch.join(".gitignore"), "*\n")
    };
    std::os::unix::fs::symlink(&scratch, pointer).doing("make", pointer.display())?;
    remove_tree(&scratch)?;
    make().doing("make", scratch.display())?;
    Ok(scratch)
}

fn as_bytes(path: &Path) -> RepoPath {
    RepoPath::new(path.as_os_str().as_bytes())
}
