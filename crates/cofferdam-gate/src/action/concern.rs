use cofferdam_shell::Word;

/// What the user's message has to name, besides the action, to lift a concern.
#[derive(Clone, Debug)]
pub(super) enum Target {
    /// Resolved.
    Path(Word),
    /// One of these names.
    Named(Vec<String>),
    /// One of these phrases, in the notation of [`Danger::asked_by`](super::dangers::Danger::asked_by).
    Phrase(&'static str),
    /// The current branch needs no naming, unless the message names another.
    Branch { name: String, is_current: bool },
    /// A pull request, unless the message gives only other numbers.
    Number(String),
    /// These uncommitted files: each by name, or all of the user's changes.
    Work(Vec<String>),
}

impl Target {
    pub fn name(name: &str) -> Self {
        Self::Named(vec![name.to_owned()])
    }
}

/// A reason to stop one call.
#[derive(Clone, Debug)]
pub(super) struct Concern {
    pub message: String,
    pub targets: Vec<Target>,
    /// In place of the danger's own phrases.
    pub asked_by: Option<&'static str>,
    /// The built-in entry of `allow` that excepts it.
    pub excuse: Option<&'static str>,
}

impl Concern {
    pub fn new(message: String) -> Self {
        Self { message, targets: Vec::new(), asked_by: None, excuse: None }
    }

    pub fn about(mut self, targets: impl IntoIterator<Item = Target>) -> Self {
        self.targets.extend(targets);
        self
    }

    pub fn asked_by(self, phrases: &'static str) -> Self {
        Self { asked_by: Some(phrases), ..self }
    }

    pub fn temporary_if(self, holds: bool) -> Self {
        Self { excuse: holds.then_some("temporary-files"), ..self }
    }

    pub fn disposable_if(self, holds: bool) -> Self {
        Self { excuse: holds.then_some("disposable-targets"), ..self }
    }
}
