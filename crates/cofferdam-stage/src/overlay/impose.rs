use cofferdam_core::{Entry, RepoPath};
use rustix::fs::{FileType, Mode};

use crate::error::Doing;
use crate::place::place;
use crate::{Result, Stage, StageLock, Store, Tree};

impl Stage {
    /// Makes each path show this entry, or nothing. No process may be using the stage.
    pub fn impose(
        &self,
        _: &StageLock,
        lower: &Tree,
        store: &Store,
        files: &[(RepoPath, Option<Entry>)],
    ) -> Result<()> {
        let uppers = self.uppers(lower)?;
        // Removals come first, since a folder may take a file's place.
        for (path, _) in files.iter().filter(|(_, entry)| entry.is_none()) {
            let is_in_lower = lower.stat(path)?.is_some();
            let is_covered = path.ancestors().any(|above| {
                uppers
                    .stat(&above)
                    .is_ok_and(|it| it.is_some_and(|stat| !FileType::from_raw_mode(stat.st_mode).is_dir()))
            });
            if is_covered {
                continue;
            }
            let parent = place(&uppers, path, None, store)?;
            if is_in_lower {
                rustix::fs::mknodat(&parent, path.name(), FileType::CharacterDevice, Mode::empty(), 0)
                    .doing("hide", path)?;
            }
        }
        for (path, entry) in files.iter().filter(|(_, entry)| entry.is_some()) {
            for above in path.ancestors().filter(|above| !above.is_root()) {
                if uppers.stat(&above)?.is_some() && uppers.folder(&above)?.is_none() {
                    place(&uppers, &above, None, store)?;
                }
            }
            place(&uppers, path, entry.as_ref(), store)?;
        }
        Ok(())
    }
}
