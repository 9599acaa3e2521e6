//! Hears the host's edits to a tree, by inotify.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Duration;

use cofferdam_core::RepoPath;
use cofferdam_stage::{Folder, HostEdit, Identity, Layout, Moment, Tree, git, is_artefact_name};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

const EVENTS: WatchFlags = WatchFlags::CLOSE_WRITE
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::EXCL_UNLINK);
/// An editor's save is several events, and a landing many.
const GATHERING: Duration = Duration::from_millis(8);
const DEEPEST: usize = 100;

pub(super) struct Watch<'a> {
    inotify: OwnedFd,
    tree: &'a Tree,
    layout: &'a Layout,
    folders: HashMap<i32, RepoPath>,
    /// Some folder has no watch, or events were dropped: only a scan finds every edit.
    pub is_deaf: bool,
    pub has_overflowed: bool,
}

/// Edits by path, each with whether it was made in place.
#[derive(Default)]
pub(super) struct Edits(BTreeMap<RepoPath, bool>);

impl Edits {
    fn note(&mut self, path: RepoPath, in_place: bool) {
        *self.0.entry(path).or_insert(true) &= in_place;
    }

    /// Folders before what they hold, except for what has gone.
    pub fn in_order(self, tree: &Tree) -> Vec<HostEdit> {
        let edits = self.0.into_iter().map(|(path, in_place)| HostEdit { path, in_place });
        let (present, gone): (Vec<_>, Vec<_>) = edits.partition(|edit| matches!(tree.stat(&edit.path), Ok(Some(_))));
        gone.into_iter().rev().chain(present).collect()
    }
}

impl<'a> Watch<'a> {
    pub fn new(tree: &'a Tree, layout: &'a Layout) -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut watch = Self { inotify, tree, layout, folders: HashMap::new(), is_deaf: false, has_overflowed: false };
        watch.scan(None);
        Ok(watch)
    }

    /// Watches every folder, and finds what has changed since `since`. A deletion shows as an edit of its folder.
    pub fn scan(&mut self, since: Option<Moment>) -> Edits {
        let mut edits = Edits::default();
        for (root, folder) in self.tree.roots() {
            self.walk(folder, root, since, &mut edits);
        }
        edits
    }

    fn walk(&mut self, folder: &Folder, path: &RepoPath, since: Option<Moment>, edits: &mut Edits) {
        let itself = format!("/proc/self/fd/{}", folder.as_fd().as_raw_fd());
        match inotify::add_watch(&self.inotify, itself, EVENTS) {
            Ok(watch) => drop(self.folders.insert(watch, path.clone())),
            Err(_) => self.is_deaf = true,
        }
        let is_objects = path.name() == b"objects" && git::is_internal(path, self.layout);
        if is_objects || self.is_build_folder(path) || path.components().count() > DEEPEST {
            return;
        }
        for (name, kind) in folder.list().unwrap_or_default() {
            let is_changed = |since: Moment| {
                folder.stat(&name).ok().flatten().is_some_and(|stat| since.precedes(&Identity::from(&stat)))
            };
            if since.is_some_and(is_changed) {
                edits.note(path.join(&name), true);
            }
            if kind.is_dir()
                && let Ok(Some(child)) = folder.folder(&name)
            {
                self.walk(&child, &path.join(name), since, edits);
            }
        }
    }

    fn is_build_folder(&self, path: &RepoPath) -> bool {
        let is_ignored =
            || git::Ignores::new(self.layout, Box::new(|path| self.tree.read(path))).is_ignored(path, true);
        is_artefact_name(path.name()) && (self.layout.git.is_none() || is_ignored().unwrap_or(true))
    }

    /// The edits that come within `timeout`; `None` if there was no event at all.
    pub fn next(&mut self, timeout: Duration) -> Option<Edits> {
        let timeout = Timespec::try_from(timeout).ok();
        poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], timeout.as_ref()).ok().filter(|&ready| ready > 0)?;
        std::thread::sleep(GATHERING);
        let (mut edits, mut new_folders) = (Edits::default(), Vec::new());
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let flags = event.events();
            self.has_overflowed |= flags.contains(ReadFlags::QUEUE_OVERFLOW);
            if flags.contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
            let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name()) else { continue };
            let path = folder.join(name.to_bytes());
            if flags.contains(ReadFlags::ISDIR) && flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                new_folders.push(path.clone());
            }
            edits.note(path, flags.intersects(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE | ReadFlags::ATTRIB));
        }
        let is_inside_build_folder =
            |watch: &Self, path: &RepoPath| path.parent().is_some_and(|up| watch.is_build_folder(&up));
        for path in new_folders {
            if let (false, Ok(Some(folder))) = (is_inside_build_folder(self, &path), self.tree.folder(&path)) {
                self.walk(&folder, &path, Some(Moment(i64::MIN)), &mut edits);
            }
        }
        Some(edits)
    }
}
