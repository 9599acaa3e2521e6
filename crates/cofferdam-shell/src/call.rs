use crate::{Args, Mount, Word};

/// Everything that a command would run, in order.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub calls: Vec<Call>,
    /// It is one program and its arguments: no list, pipe, redirection, assignment or substitution.
    pub is_simple: bool,
}

/// Where a call runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Machine {
    #[default]
    Local,
    /// In a container on this machine, by its name.
    Container(String),
    /// On another host, or in a cluster, by the words that name it.
    Remote(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    /// Resolved against the folder of the shell that opens it.
    pub path: Word,
    pub appends: bool,
}

/// One run of one program.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The program as written, then its arguments. Empty for a bare assignment or redirection.
    pub words: Vec<Word>,
    /// The variables that the command puts in its environment.
    pub environment: Vec<(String, Word)>,
    pub folder: Word,
    pub machine: Machine,
    /// In a container, the folders of this machine that it sees.
    pub mounts: Vec<Mount>,
    /// The files that are redirected to it.
    pub reads: Vec<Word>,
    pub writes: Vec<Redirect>,
    /// Its input, where the text tells: a heredoc, or what `echo` pipes in.
    pub input: Option<Word>,
    /// The calls that are piped into it.
    pub fed_by: Vec<usize>,
    /// Its output goes into a pipe or a substitution.
    pub is_captured: bool,
    /// The call that starts it, such as `sudo` or `bash -c`.
    pub parent: Option<usize>,
    /// It only starts other calls, which are in the script too.
    pub is_wrapper: bool,
    /// No such program runs, but the parent has the same effect: `find -delete` implies an `rm`.
    pub is_implied: bool,
}

impl Call {
    /// The program's name, without its folder or a package's `@version`.
    pub fn program(&self) -> &str {
        let name = self.words.first().map_or("", Word::name);
        name.split_once('@').map_or(name, |(name, _)| name)
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// `with_value` lists the options that take a value.
    pub fn args(&self, with_value: &str) -> Args {
        Args::parse(self.arguments(), with_value)
    }

    pub fn resolve(&self, path: &Word) -> Word {
        path.resolve(&self.folder)
    }

    /// The words with spaces between, the program by its name alone.
    pub fn line(&self) -> String {
        let arguments = self.arguments().iter().map(|word| word.text.as_str());
        std::iter::once(self.program()).chain(arguments).collect::<Vec<_>>().join(" ")
    }
}

impl Script {
    /// The call at `index`, then the calls that start it, nearest first.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = &Call> {
        std::iter::successors(self.calls.get(index), |call| self.calls.get(call.parent?))
    }

    /// The calls in `sources`, and every call whose output reaches them.
    pub fn upstream(&self, sources: &[usize]) -> Vec<&Call> {
        let mut seen = std::collections::BTreeSet::new();
        let mut pending = sources.to_vec();
        while let Some(index) = pending.pop() {
            if let Some(call) = self.calls.get(index).filter(|_| seen.insert(index)) {
                pending.extend(&call.fed_by);
                pending.extend(call.words.iter().chain(&call.input).flat_map(|word| &word.sources));
            }
        }
        seen.into_iter().map(|index| &self.calls[index]).collect()
    }
}
