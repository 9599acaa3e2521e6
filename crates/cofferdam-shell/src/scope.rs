//! What a shell knows at one point of a script.

use std::collections::BTreeMap;
use std::rc::Rc;

use brush_parser::ast::FunctionBody;

use crate::{Machine, Mount, Start, Word};

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub folder: Word,
    /// For `cd -` and `popd`, the latest last.
    pub earlier_folders: Vec<Word>,
    pub machine: Machine,
    pub mounts: Vec<Mount>,
    /// Several words stand for an array, or for the values that a loop gives in turn.
    pub variables: BTreeMap<String, Rc<[Word]>>,
    pub exported: Vec<String>,
    pub functions: BTreeMap<String, Rc<FunctionBody>>,
    /// `$0`, `$1` and so on.
    pub parameters: Vec<Word>,
    pub parent: Option<usize>,
}

/// Variables that every local shell has, and whose exact value doesn't matter.
const AMBIENT: [(&str, &str); 4] = [("TMPDIR", "/tmp"), ("RANDOM", "0"), ("BASHPID", "0"), ("XDG_RUNTIME_DIR", "/tmp")];

impl Scope {
    pub fn new(start: Start<'_>) -> Self {
        let mut scope = Self { folder: Word::literal(start.folder), ..Self::default() };
        scope.parameters.push(Word::literal("bash"));
        for (name, value) in AMBIENT.into_iter().chain([("HOME", start.home), ("CLAUDE_PROJECT_DIR", start.workspace)])
        {
            scope.set(name, vec![Word::literal(value)]);
        }
        scope
    }

    pub fn on(machine: Machine, parent: Option<usize>) -> Self {
        Self { folder: Word::unknown("."), machine, parent, ..Self::default() }
    }

    pub fn set(&mut self, name: &str, values: Vec<Word>) {
        self.variables.insert(name.to_owned(), values.into());
    }

    pub fn export(&mut self, name: &str) {
        if !self.exported.iter().any(|exported| exported == name) {
            self.exported.push(name.to_owned());
        }
    }

    pub fn get(&self, name: &str) -> Option<Vec<Word>> {
        match name {
            "PWD" => Some(vec![self.folder.clone()]),
            "OLDPWD" => self.earlier_folders.last().map(|folder| vec![folder.clone()]),
            _ => self.variables.get(name).map(|values| values.to_vec()),
        }
    }

    pub fn value(&self, name: &str) -> Word {
        self.get(name).map_or_else(|| Word::variable(name), |values| Word::join(&values, " "))
    }

    pub fn environment(&self) -> Vec<(String, Word)> {
        self.exported.iter().map(|name| (name.clone(), self.value(name))).collect()
    }

    pub fn enter(&mut self, folder: &Word) {
        let folder = folder.resolve(&self.folder);
        self.earlier_folders.push(std::mem::replace(&mut self.folder, folder));
    }

    /// What a new shell starts with: only the exported variables.
    pub fn inherited(&self) -> Self {
        let is_kept = |name: &String| {
            self.exported.contains(name) || name == "HOME" || AMBIENT.iter().any(|(ambient, _)| ambient == name)
        };
        let mut child = self.clone();
        child.variables.retain(|name, _| is_kept(name));
        child.parameters.clear();
        child
    }
}

/// What flows through a pipe.
#[derive(Clone, Default)]
pub(crate) struct Stream {
    /// The calls that write to it.
    pub calls: Vec<usize>,
    /// What it holds, if the text tells.
    pub lines: Option<Vec<Word>>,
    /// The files that it comes from, by redirection.
    pub files: Vec<Word>,
}

impl Stream {
    pub fn silent() -> Self {
        Self { lines: Some(Vec::new()), ..Self::default() }
    }

    pub fn append(&mut self, other: Self) {
        self.calls.extend(other.calls);
        self.lines = self.lines.take().zip(other.lines).map(|(mut lines, more)| {
            lines.extend(more);
            lines
        });
    }

    pub fn text(&self) -> Option<Word> {
        self.lines.as_deref().filter(|lines| !lines.is_empty()).map(|lines| Word::join(lines, "\n"))
    }

    /// What it holds as arguments, or one unknown word that reads `otherwise`.
    pub fn items(&self, otherwise: &str) -> Vec<Word> {
        let mut items = self.lines.clone().unwrap_or_else(|| vec![Word::unknown(otherwise)]);
        items.iter_mut().for_each(|item| item.sources.extend(&self.calls));
        items
    }
}
