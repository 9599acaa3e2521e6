//! A tree to resolve imports in: the disk, with some paths holding something else.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cofferdam_core::{Disk, FactError, Node};

use super::outline::Outline;
use super::paths::{ancestors, follow, join, split};
use crate::{Limit, decode};

const MAX_LINKS: usize = 40;

/// What a path holds in place of what the disk has.
#[derive(Clone, Debug)]
pub enum Content {
    Absent,
    File(Vec<u8>),
    /// A file that was not read.
    TooLarge,
    Link(String),
}

/// The names in a folder, sorted.
#[derive(Default)]
pub(crate) struct Listing(Vec<(String, Node)>);

impl Listing {
    pub fn get(&self, name: &str) -> Option<Node> {
        self.0.binary_search_by(|(listed, _)| listed.as_str().cmp(name)).ok().map(|index| self.0[index].1)
    }

    /// A link counts, whatever it leads to.
    pub fn has_file(&self, name: &str) -> bool {
        self.get(name).is_some_and(|node| node != Node::Folder)
    }

    pub fn names(&self, wanted: Node) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, node)| *node == wanted).map(|(name, _)| name.as_str())
    }
}

/// Resolvers probe for names and can't tell a failed read from a missing file. So a failure reads as absence, and is
/// kept for [`Snapshot::check`].
pub(crate) struct Snapshot {
    disk: Option<Arc<dyn Disk>>,
    overlay: HashMap<String, Content>,
    /// For each folder, the names that the overlay adds or takes away.
    overlaid_names: HashMap<String, BTreeMap<String, Option<Node>>>,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
    failure: Mutex<Option<FactError>>,
}

impl Snapshot {
    pub fn new(disk: Option<Arc<dyn Disk>>, overlay: HashMap<String, Content>) -> Self {
        let mut overlaid_names: HashMap<String, BTreeMap<_, _>> = HashMap::new();
        let mut note = |path: &str, node: Option<Node>| {
            let (folder, name) = split(path);
            let noted = overlaid_names.entry(folder.to_owned()).or_default().entry(name.to_owned()).or_insert(node);
            *noted = noted.or(node);
        };
        for (path, content) in &overlay {
            let node = match content {
                Content::Absent => None,
                Content::File(_) | Content::TooLarge => Some(Node::File),
                Content::Link(_) => Some(Node::Link),
            };
            note(path, node);
            for folder in ancestors(path).filter(|folder| node.is_some() && !folder.is_empty()) {
                note(folder, Some(Node::Folder));
            }
        }
        Self { disk, overlay, overlaid_names, listings: Mutex::default(), failure: Mutex::default() }
    }

    /// Fails if any read has.
    pub fn check(&self) -> Result<(), FactError> {
        locked(&self.failure).take().map_or(Ok(()), Err)
    }

    /// `folder` has no link in it.
    pub fn list(&self, folder: &str) -> Arc<Listing> {
        if let Some(listing) = locked(&self.listings).get(folder) {
            return listing.clone();
        }
        let mut names = self.ask(|disk| disk.list(folder));
        if let Some(overlaid) = self.overlaid_names.get(folder) {
            names.retain(|(name, _)| !overlaid.contains_key(name));
            names.extend(overlaid.iter().filter_map(|(name, node)| Some((name.clone(), (*node)?))));
        }
        names.sort_by(|a, b| a.0.cmp(&b.0));
        let listing = Arc::new(Listing(names));
        locked(&self.listings).insert(folder.to_owned(), listing.clone());
        listing
    }

    /// The file or folder that `path` leads to, by a path with no link in it.
    pub fn find(&self, path: &str) -> Option<(String, Node)> {
        let mut path = path.to_owned();
        'links: for _ in 0..MAX_LINKS {
            let (mut node, mut start) = (Node::Folder, 0);
            while start < path.len() {
                let end = path[start..].find('/').map_or(path.len(), |slash| start + slash);
                let folder = &path[..start.saturating_sub(1)];
                node = (node == Node::Folder).then(|| self.list(folder).get(&path[start..end]))??;
                if node == Node::Link {
                    let target = follow(folder, &self.link_target(&path[..end])?)?;
                    path = join(&target, path.get(end + 1..).unwrap_or_default());
                    continue 'links;
                }
                start = end + 1;
            }
            return Some((path, node));
        }
        None
    }

    pub fn file(&self, path: &str) -> Option<String> {
        self.find(path).filter(|(_, node)| *node == Node::File).map(|(path, _)| path)
    }

    pub fn folder(&self, path: &str) -> Option<String> {
        self.find(path).filter(|(_, node)| *node == Node::Folder).map(|(path, _)| path)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        let path = self.file(path)?;
        match self.overlay.get(&path) {
            Some(Content::File(bytes)) => Some(decode(bytes).into_owned()),
            _ => Some(decode(&self.ask(|disk| disk.read(&path))?).into_owned()),
        }
    }

    /// In the order of `paths`, and empty where there is no file.
    pub fn outlines(&self, paths: &[&str]) -> Vec<Outline> {
        let on_disk: Vec<&str> = paths.iter().copied().filter(|path| !self.overlay.contains_key(*path)).collect();
        let mut remembered = self.ask(|disk| disk.derived(&on_disk, Outline::derive)).into_iter();
        let outline = |path: &&str| match self.overlay.get(*path) {
            Some(Content::File(bytes)) => Outline::of(path, bytes),
            Some(Content::TooLarge) => Outline::unknown(Limit::Size.into()),
            Some(_) => Outline::default(),
            None => self
                .kept(remembered.next().flatten().map(|bytes| Outline::load(&bytes)).transpose())
                .unwrap_or_default(),
        };
        paths.iter().map(outline).collect()
    }

    fn link_target(&self, path: &str) -> Option<String> {
        match self.overlay.get(path) {
            Some(Content::Link(target)) => Some(target.clone()),
            _ => self.ask(|disk| disk.link_target(path)),
        }
    }

    fn ask<T: Default>(&self, question: impl FnOnce(&dyn Disk) -> Result<T, FactError>) -> T {
        self.disk.as_deref().map(|disk| self.kept(question(disk))).unwrap_or_default()
    }

    fn kept<T: Default>(&self, answer: Result<T, FactError>) -> T {
        answer.unwrap_or_else(|failure| {
            locked(&self.failure).get_or_insert(failure);
            T::default()
        })
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
