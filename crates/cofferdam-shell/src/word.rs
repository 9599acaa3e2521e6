/// How a word stands for paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    #[default]
    Literal,
    /// Every path that the text matches. `**` crosses folders.
    Glob,
    /// Some of the paths that the text matches, as when `find` also tests their age.
    Selection,
}

/// One argument, after expansion.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    /// A part that can't be known reads as it was written: `$NAME` or `$(command)`.
    pub text: String,
    /// Where the first such part starts.
    pub unknown_at: Option<usize>,
    pub form: Form,
    /// The variables in it whose values are not known.
    pub variables: Vec<String>,
    /// The calls whose output is in it, by their place in the script.
    pub sources: Vec<usize>,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn unknown(text: impl Into<String>) -> Self {
        Self { unknown_at: Some(0), ..Self::literal(text) }
    }

    pub(crate) fn variable(name: &str) -> Self {
        Self { variables: vec![name.to_owned()], ..Self::unknown(format!("${name}")) }
    }

    pub fn is_known(&self) -> bool {
        self.unknown_at.is_none()
    }

    /// The text before anything unknown.
    pub fn known_part(&self) -> &str {
        &self.text[..self.unknown_at.unwrap_or(self.text.len())]
    }

    /// The last name of a path.
    pub fn name(&self) -> &str {
        self.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    pub fn strip_prefix(&self, prefix: &str) -> Option<Self> {
        let text = self.text.strip_prefix(prefix)?.to_owned();
        Some(Self { text, unknown_at: self.unknown_at.map(|at| at.saturating_sub(prefix.len())), ..self.clone() })
    }

    /// The text before the first `separator`, and the word after it.
    pub fn split_once(&self, separator: char) -> Option<(&str, Self)> {
        let (before, _) = self.text.split_once(separator)?;
        Some((before, self.strip_prefix(&self.text[..before.len() + separator.len_utf8()])?))
    }

    pub(crate) fn push(&mut self, other: &Self) {
        self.unknown_at = self.unknown_at.or(other.unknown_at.map(|at| self.text.len() + at));
        self.text.push_str(&other.text);
        self.form = self.form.max(other.form);
        self.variables.extend_from_slice(&other.variables);
        self.sources.extend(&other.sources);
    }

    /// The paths below this folder that match `pattern`.
    pub(crate) fn below(&self, pattern: &str, form: Form) -> Self {
        let mut below = self.clone();
        below.push(&Self { form, ..Self::literal(format!("/{pattern}")) });
        below
    }

    pub(crate) fn join(words: &[Self], separator: &str) -> Self {
        let mut joined = Self::default();
        for (place, word) in words.iter().enumerate() {
            joined.text.push_str(if place == 0 { "" } else { separator });
            joined.push(word);
        }
        joined
    }

    /// As a path from `folder`: absolute and with no `.` or `..`, as far as it is known. Links are not followed.
    pub fn resolve(&self, folder: &Self) -> Self {
        if self.unknown_at == Some(0) {
            return self.clone();
        }
        let mut path = if self.text.starts_with('/') { Self::default() } else { folder.below("", Form::Literal) };
        path.push(self);
        let tidy_end = path.unknown_at.map_or(Some(path.text.len()), |at| path.text[..at].rfind('/'));
        let Some(tidy_end) = tidy_end else { return path };
        let mut names = Vec::new();
        for name in path.text[..tidy_end].split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(name),
            }
        }
        let rest = &path.text[tidy_end..];
        let tidy = if names.is_empty() && !rest.is_empty() { String::new() } else { format!("/{}", names.join("/")) };
        let unknown_at = path.unknown_at.map(|at| at - tidy_end + tidy.len());
        Self { text: tidy + rest, unknown_at, ..path }
    }
}
