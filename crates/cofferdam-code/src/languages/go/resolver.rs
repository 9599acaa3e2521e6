use std::rc::Rc;

use cofferdam_core::Node;

use crate::graph::paths::{ancestors, below, follow, join, parent};
use crate::graph::snapshot::Snapshot;
use crate::graph::{Import, Memo, Target};

/// A module's path, and its folder.
type Module = (String, String);

#[derive(Default)]
pub(super) struct Resolver {
    /// For each folder, the workspace's modules that it can import from.
    modules: Memo<Rc<[Module]>>,
}

impl Resolver {
    pub fn resolve(&self, tree: &Snapshot, path: &str, import: &Import) -> Vec<Target> {
        let modules = self.modules.get(parent(path), || visible_from(tree, path).into());
        let providers = modules.iter().filter_map(|(name, folder)| Some((below(&import.specifier, name)?, folder)));
        let folder = match providers.min_by_key(|(rest, _)| rest.len()) {
            Some((rest, folder)) => follow(folder, rest),
            None if import.specifier.starts_with('.') => follow(parent(path), &import.specifier),
            None => return vec![Target::Package],
        };
        let files = folder.as_ref().and_then(|folder| tree.folder(folder)).map(|folder| files_in(tree, &folder));
        files.filter(|files| !files.is_empty()).unwrap_or_else(|| vec![Target::Unresolved(folder.map(Rc::from))])
    }
}

fn files_in(tree: &Snapshot, folder: &str) -> Vec<Target> {
    let is_built = |name: &&str| name.ends_with(".go") && !name.ends_with("_test.go") && !name.starts_with(['_', '.']);
    let listing = tree.list(folder);
    let names = listing.names(Node::File).chain(listing.names(Node::Link)).filter(is_built);
    names.filter_map(|name| Some(Target::File(tree.file(&join(folder, name))?.into()))).collect()
}

/// The modules around a file, those that they replace with a folder, and those that a `go.work` uses.
fn visible_from(tree: &Snapshot, path: &str) -> Vec<Module> {
    let mut modules = Vec::new();
    for folder in ancestors(path) {
        modules.extend(module_in(tree, folder));
        for text in ["go.mod", "go.work"].iter().filter_map(|name| tree.text(&join(folder, name))) {
            modules
                .extend(directives(&text, "use").filter_map(|words| module_in(tree, &follow(folder, words.first()?)?)));
            modules.extend(directives(&text, "replace").filter_map(|words| match words[..] {
                [name, .., "=>", local] if local.starts_with('.') => Some((name.to_owned(), follow(folder, local)?)),
                _ => None,
            }));
        }
    }
    modules
}

fn module_in(tree: &Snapshot, folder: &str) -> Option<Module> {
    let text = tree.text(&join(folder, "go.mod"))?;
    let name = directives(&text, "module").find_map(|words| words.first().copied())?;
    Some((name.to_owned(), folder.to_owned()))
}

/// The words after `verb`, for each line that has it or is in its block.
fn directives<'t>(text: &'t str, verb: &'t str) -> impl Iterator<Item = Vec<&'t str>> {
    let mut block = None;
    text.lines().filter_map(move |line| {
        let code = line.split("//").next().unwrap_or_default();
        let words: Vec<&str> = code.split_whitespace().map(|word| word.trim_matches(['"', '`'])).collect();
        match words[..] {
            [opened, "("] => block = Some(opened),
            [")"] => block = None,
            [_, ..] if block.is_some() => return (block == Some(verb)).then_some(words),
            [first, ..] if first == verb => return Some(words[1..].to_vec()),
            _ => {}
        }
        None
    })
}
