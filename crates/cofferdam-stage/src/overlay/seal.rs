//! Sealing copies what a stage holds to the store, and records the base of each path that is new in it.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_core::{Entry, RepoPath};
use rustix::fs::{FileType, Stat};

use super::bases::{Bases, Evidence};
use super::record::{Known, Record};
use super::upper::{is_copied_up, is_opaque, is_whiteout, read_through};
use super::{Artefacts, Stage, StageLock};
use crate::classify::Classifier;
use crate::error::Doing;
use crate::folder::{DEEPEST, kind};
use crate::tree::capture;
use crate::{
    Base, Folder, Identity, Layout, Moment, Result, StageError, Staged, Start, Store, Tree, WriteOrder, git,
    is_artefact_place,
};

/// What a stage lies on.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub layout: &'a Layout,
    pub lower: &'a Tree,
    pub store: &'a Store,
    /// Paths that the sandbox hides. A command can't have seen them, so it may neither replace nor delete them.
    pub hidden: &'a [RepoPath],
    /// Whether the policy adds this path, or a folder above it, to the known build folders.
    pub is_listed_artefact: &'a dyn Fn(&RepoPath) -> bool,
}

#[derive(Debug, Default)]
pub struct Sealed {
    /// Sorted by path.
    pub staged: Vec<Staged>,
    pub order: WriteOrder,
    pub artefacts: Artefacts,
    /// Files that differ only in being newer. They are no change, but `make` should hear of them.
    pub touched: Vec<RepoPath>,
    /// What could not be sealed. Nothing may land while there is any.
    pub obstacles: Vec<StageError>,
    pub moment: Moment,
    /// Something was written since the stage was last sealed.
    pub is_news: bool,
}

/// One entry of an upper folder.
struct Shown {
    entry: Option<Entry>,
    identity: Identity,
    existed: bool,
    hides_lower: bool,
}

struct Sealer<'a> {
    ground: &'a Ground<'a>,
    classifier: Classifier<'a>,
    bases: Bases<'a>,
    record: Record,
    shown: BTreeMap<RepoPath, Shown>,
    sealed: Sealed,
}

impl Stage {
    /// Processes may still be writing: what is sealed is a copy, and only the copy is judged and landed.
    pub fn seal(&self, _: &StageLock, ground: &Ground<'_>, start: &Start) -> Result<Sealed> {
        let moment = Moment::now(self).doing("touch", self.path().display())?;
        moment.wait_until_past(self).doing("touch", self.path().display())?;
        let uppers = self.uppers(ground.lower)?;
        let before = Box::new(|path: &RepoPath| ground.lower.read(path));
        let after = Box::new(|path: &RepoPath| read_through(&uppers, ground.lower, path));
        let saved = self.record()?;
        let mut sealer = Sealer {
            ground,
            classifier: Classifier::new(ground.layout, before, after),
            bases: Bases::new(ground, start),
            record: saved.clone(),
            shown: BTreeMap::new(),
            sealed: Sealed { moment, ..Sealed::default() },
        };
        for (root, upper) in uppers.roots() {
            sealer.walk(upper, root)?;
        }
        sealer.record_bases(&saved);
        sealer.compare()?;
        sealer.sealed.is_news = sealer.record != saved;
        if sealer.sealed.is_news {
            self.save(&sealer.record)?;
        }
        Ok(sealer.sealed)
    }
}

impl Sealer<'_> {
    fn walk(&mut self, folder: &Folder, path: &RepoPath) -> Result<()> {
        if path.components().count() > DEEPEST {
            return Err(StageError::TooDeep(RepoPath::new(path.components().next().unwrap_or_default())));
        }
        for (name, _) in folder.list().doing("list the staged folder", path)? {
            if let Err(obstacle) = self.visit(folder, path.join(name)) {
                self.sealed.obstacles.push(obstacle);
            }
        }
        Ok(())
    }

    fn visit(&mut self, parent: &Folder, path: RepoPath) -> Result<()> {
        let Some(stat) = parent.stat(path.name()).doing("inspect the staged", &path)? else { return Ok(()) };
        let is_internal = git::is_internal(&path, self.ground.layout);
        if self.ground.hidden.contains(&path) {
            return if is_whiteout(&stat) { Ok(()) } else { Err(StageError::Hidden(path)) };
        }
        if !is_internal && self.is_artefact(&path, Some(&stat))? {
            self.sealed.artefacts.roots.push(path);
            return Ok(());
        }
        let mut shown = Shown { entry: None, identity: Identity::from(&stat), existed: false, hides_lower: true };
        match kind(&stat) {
            FileType::Directory => {
                let opened = parent.folder(path.name()).doing("open the staged folder", &path)?;
                let Some(folder) = opened else { return Ok(()) };
                shown.entry = Some(Entry::Folder { mode: stat.st_mode & 0o1777 });
                (shown.existed, shown.hides_lower) = (is_copied_up(&folder), is_opaque(&folder));
                self.shown.insert(path.clone(), shown);
                return self.walk(&folder, &path);
            }
            // Objects are only ever added. Git copies a whole pack up just to give it a new time.
            _ if is_internal && self.is_kept_object(&path)? && self.ground.lower.stat(&path)?.is_some() => {
                return Ok(());
            }
            _ if is_whiteout(&stat) => shown.existed = true,
            // A socket means nothing without its server.
            FileType::Socket => {}
            FileType::Fifo if self.classifier.is_ignored(&path, false)? => {}
            _ => shown.entry = self.content(parent, &path, &mut shown.identity)?,
        }
        self.shown.insert(path, shown);
        Ok(())
    }

    fn content(&self, parent: &Folder, path: &RepoPath, identity: &mut Identity) -> Result<Option<Entry>> {
        match self.record.paths.get(path).and_then(|known| known.sealed.as_ref()) {
            Some((sealed, entry)) if sealed == identity => Ok(Some(entry.clone())),
            _ => Ok(capture(parent, path, self.ground.store)?.map(|(entry, read)| {
                *identity = read;
                entry
            })),
        }
    }

    /// An object of a repository that stays. When a nested one is deleted whole, its objects go with it.
    fn is_kept_object(&self, path: &RepoPath) -> Result<bool> {
        let Ground { layout, .. } = self.ground;
        let is_own = layout.git.as_ref().is_some_and(|git| path.starts_with(&layout.relative(&git.common)));
        let is_deleted = |folder: RepoPath| {
            !git::is_object(&folder.join("_")) && self.shown.get(&folder).is_some_and(|shown| shown.hides_lower)
        };
        Ok(git::is_object(path) && (is_own || !path.ancestors().any(is_deleted)))
    }

    /// Both what is staged and what it replaces must be artefacts: `build/` ignores a folder, not a script.
    fn is_artefact(&mut self, path: &RepoPath, staged: Option<&Stat>) -> Result<bool> {
        if !is_artefact_place(path, self.ground.is_listed_artefact) {
            return Ok(false);
        }
        let lower = self.ground.lower.stat(path)?;
        let sides: Vec<&Stat> = staged.filter(|stat| !is_whiteout(stat)).into_iter().chain(&lower).collect();
        let kinds: BTreeSet<bool> = sides.iter().map(|stat| kind(stat).is_dir()).collect();
        let holds_hidden = self.ground.hidden.iter().any(|hidden| hidden.starts_with(path));
        kinds.iter().try_fold(!kinds.is_empty() && !holds_hidden, |all, &is_folder| {
            Ok(all && self.classifier.is_ignored(path, is_folder)?)
        })
    }

    fn record_bases(&mut self, saved: &Record) {
        for path in self.shown.keys().cloned().collect::<Vec<_>>() {
            if let Err(obstacle) = self.record_base(&path, saved) {
                self.sealed.obstacles.push(obstacle);
            }
        }
    }

    fn record_base(&mut self, path: &RepoPath, saved: &Record) -> Result<()> {
        let shown = &self.shown[path];
        let (sealed, hides_lower) = (shown.entry.clone().map(|entry| (shown.identity, entry)), shown.hides_lower);
        // What the host has put below a deleted folder since was never in the command's sight.
        let is_out_of_sight = saved.is_below_cleared(path);
        if !self.record.paths.contains_key(path) {
            let evidence = Evidence { after: shown.entry.as_ref(), existed: shown.existed };
            let base = if is_out_of_sight { Base::Known(None) } else { self.bases.of(path, evidence)? };
            self.remember(path, base)?;
        }
        let Some(known) = self.record.paths.get_mut(path) else { return Ok(()) };
        // A write in the same tick of the clock as the read would leave the identity as it is.
        known.sealed = sealed.filter(|(identity, entry)| !entry.is_folder() && !self.sealed.moment.precedes(identity));
        let was_folder = matches!(known.base, Base::Known(Some(Entry::Folder { .. })));
        if hides_lower && !known.cleared && was_folder && !is_out_of_sight {
            self.record_hidden_by(path)?;
        }
        self.record.paths.entry(path.clone()).and_modify(|known| known.cleared = hides_lower);
        Ok(())
    }

    fn remember(&mut self, path: &RepoPath, mut base: Base) -> Result<()> {
        let companions = git::is_internal(path, self.ground.layout).then(|| git::companions(path));
        for companion in companions.into_iter().flatten() {
            if !self.record.companions.contains_key(&companion) {
                match self.bases.of(&companion, Evidence { after: None, existed: true })? {
                    Base::Known(entry) => drop(self.record.companions.insert(companion, entry)),
                    Base::Unknown if base == Base::Known(None) => base = Base::Unknown,
                    Base::Unknown => {}
                }
            }
        }
        self.record.paths.insert(path.clone(), Known::new(base));
        Ok(())
    }

    /// Records all that the lower tree has below a folder that was deleted or replaced.
    fn record_hidden_by(&mut self, folder: &RepoPath) -> Result<()> {
        if folder.components().count() > DEEPEST {
            return Err(StageError::TooDeep(folder.clone()));
        }
        let Some(lower) = self.ground.lower.folder(folder)? else { return Ok(()) };
        for (name, file_type) in lower.list().doing("list", folder)? {
            let path = folder.join(name);
            let is_internal = git::is_internal(&path, self.ground.layout);
            if self.ground.hidden.contains(&path) || (is_internal && self.is_kept_object(&path)?) {
                continue;
            }
            if !is_internal && !self.shown.contains_key(&path) && self.is_artefact(&path, None)? {
                self.record.removed_artefacts.insert(path);
                continue;
            }
            if !self.shown.contains_key(&path) && !self.record.paths.contains_key(&path) {
                let base = self.bases.of(&path, Evidence::default())?;
                self.remember(&path, base)?;
            }
            if file_type.is_dir() {
                self.record_hidden_by(&path)?;
            }
        }
        Ok(())
    }

    fn compare(&mut self) -> Result<()> {
        let Self { ground, classifier, record, shown, sealed, .. } = self;
        let is_covered = |path: &RepoPath| path.ancestors().any(|up| shown.get(&up).is_some_and(|s| s.hides_lower));
        if sealed.obstacles.is_empty() {
            record.paths.retain(|path, _| shown.contains_key(path) || is_covered(path));
            record.removed_artefacts.retain(is_covered);
        }
        sealed.artefacts.removed = record.removed_artefacts.iter().cloned().collect();

        let mut staged = BTreeMap::new();
        for (path, known) in &record.paths {
            let after = shown.get(path).and_then(|shown| shown.entry.clone());
            let is_internal = git::is_internal(path, ground.layout);
            if !known.is_unchanged_by(after.as_ref()) {
                let before = if let Base::Known(before) = &known.base { before.as_ref() } else { None };
                // With an unknown base and nothing staged, it is a file that was deleted.
                let [is_folder, was_folder] =
                    [after.as_ref().or(before), before.or(after.as_ref())].map(|it| it.is_some_and(Entry::is_folder));
                let ignored = !is_internal
                    && classifier.is_ignored(path, is_folder)?
                    && (was_folder == is_folder || classifier.is_ignored(path, was_folder)?);
                if let Some(content) = after.as_ref().and_then(Entry::digest).filter(|_| !is_internal) {
                    sealed.order.note(path.clone(), *content, shown[path].identity.modified);
                }
                staged.insert(path, Staged { path: path.clone(), base: known.base.clone(), after, ignored });
            } else if let (Some(Entry::File { .. }), None, false) = (&after, &known.mirrored, is_internal) {
                let upper = shown[path].identity;
                let is_newer = |lower: Identity| lower.modified < upper.modified && lower.changed < upper.changed;
                if ground.lower.stat(path)?.as_ref().map(Identity::from).is_some_and(is_newer) {
                    sealed.touched.push(path.clone());
                }
            }
        }
        let needed = staged.keys().filter(|path| git::is_internal(path, ground.layout));
        let needed: BTreeSet<RepoPath> = needed.flat_map(|path| git::companions(path)).collect();
        record.companions.retain(|path, _| needed.contains(path));
        for (path, entry) in &record.companions {
            let unchanged =
                Staged { path: path.clone(), base: Base::Known(entry.clone()), after: entry.clone(), ignored: false };
            staged.entry(path).or_insert(unchanged);
        }
        sealed.staged = staged.into_values().collect();
        sealed.artefacts.claim_their_folders(&mut sealed.staged);
        Ok(())
    }
}
