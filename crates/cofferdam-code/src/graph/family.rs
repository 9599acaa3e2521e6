//! How a family of languages imports.

use super::outline::Found;
use super::{Family, Graph, Import, Target, paths};
use crate::{Language, Problem};

pub(crate) struct Importing {
    /// Reads a file's text, given its path too, within the [limits](crate::limits).
    pub read: fn(&str, &str) -> Result<Found, Problem>,
    /// Makes the resolver for one graph, when that first needs it.
    pub resolver: fn(&Graph) -> Box<dyn Resolve>,
    /// The endings of files that are in no language, yet hold code that imports.
    pub hosts: &'static [&'static str],
    /// The names of the files that make their folder a package.
    pub manifests: &'static [&'static str],
    /// Whether a file of this name and content bears on where imports lead, though it is no manifest.
    pub is_configured_by: fn(&str, &[u8]) -> bool,
    pub as_path: fn(&str) -> String,
}

pub(crate) trait Resolve {
    /// Where an import in the file at `path` leads.
    fn targets(&self, graph: &Graph, path: &str, import: &Import) -> Vec<Target>;
}

impl Family {
    pub fn of(path: &str) -> Option<Self> {
        match Language::of(path) {
            Some(language) => language.profile().family,
            None => Self::ALL.into_iter().find(|family| family.importing().hosts.iter().any(|it| path.ends_with(it))),
        }
    }

    /// Whether a graph may need the content of the file at `path`, and not just its name.
    pub fn is_read(path: &str) -> bool {
        Self::of(path).is_some() || path.ends_with(".json") || Self::configured_by(path, b"").is_some()
    }

    /// The family whose imports may lead elsewhere when this file changes.
    pub fn configured_by(path: &str, content: &[u8]) -> Option<Self> {
        let name = paths::split(path).1;
        let heeds = |it: &Importing| it.manifests.contains(&name) || (it.is_configured_by)(name, content);
        Self::ALL.into_iter().find(|family| heeds(family.importing()))
    }

    /// A package or module name with `/` between its parts, and one spelling where the language has several.
    pub fn as_path(self, name: &str) -> String {
        (self.importing().as_path)(name)
    }
}
