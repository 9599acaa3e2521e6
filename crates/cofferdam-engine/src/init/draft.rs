//! A rule on its way into `cofferdam.toml`.

use std::collections::HashSet;
use std::fmt;

use cofferdam_core::printable;
use toml::Value;

const WIDTH: usize = 110;

/// How much of today's code keeps a rule.
#[derive(Clone, Copy)]
pub(super) struct Support {
    pub holds: usize,
    pub of: usize,
    /// What was counted, in the plural.
    pub what: &'static str,
}

impl Support {
    /// Fewer cases than this may well be chance.
    const ENOUGH: usize = 10;

    pub fn among<T>(cases: impl IntoIterator<Item = T>, what: &'static str, holds: impl Fn(T) -> bool) -> Self {
        let count =
            |support: Self, case| Self { holds: support.holds + usize::from(holds(case)), of: support.of + 1, what };
        cases.into_iter().fold(Self { holds: 0, of: 0, what }, count)
    }

    pub fn percent(self) -> usize {
        100 * self.holds / self.of.max(1)
    }

    pub fn is_strong(self) -> bool {
        self.holds >= Self::ENOUGH && self.percent() >= 95
    }

    pub fn is_worth_a_guess(self) -> bool {
        self.holds >= 3 && self.percent() >= 70
    }
}

#[derive(Clone)]
pub(super) struct Draft {
    pub id: String,
    pub kind: &'static str,
    note: String,
    keys: Vec<(&'static str, Value)>,
    is_guess: bool,
}

/// What came of other tools' rules.
#[derive(Default)]
pub(super) struct Imported {
    pub drafts: Vec<Draft>,
    pub refused: Vec<String>,
}

impl Imported {
    pub fn add(&mut self, file: &str, name: &str, outcome: Result<Vec<Draft>, String>) {
        match outcome {
            Ok(drafts) => self.drafts.extend(drafts),
            Err(reason) => self.refused.push(format!("`{name}` in {file}: {reason}")),
        }
    }
}

impl Draft {
    /// `name` may be any text, and is made into an id.
    pub fn new(name: &str, kind: &'static str, note: impl Into<String>) -> Self {
        let words: Vec<&str> = name.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let id = if words.is_empty() { kind.to_owned() } else { words.join("-").to_lowercase() };
        Self { id, kind, note: note.into(), keys: Vec::new(), is_guess: false }
    }

    /// An empty list is left out.
    pub fn key(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.keys.extend((!value.as_array().is_some_and(Vec::is_empty)).then_some((key, value)));
        self
    }

    pub fn supported(self, support: Support) -> Self {
        let note = format!("{} Holds for {} of {} {}.", self.note, support.holds, support.of, support.what);
        Self { note, ..self }.guess_if(!support.is_strong())
    }

    pub fn guess_if(self, is_guess: bool) -> Self {
        Self { is_guess, ..self }
    }

    pub fn make_ids_distinct(drafts: &mut [Self]) {
        let mut taken = HashSet::new();
        for draft in drafts {
            let (base, mut number) = (draft.id.clone(), 1);
            while !taken.insert(draft.id.clone()) {
                number += 1;
                draft.id = format!("{base}-{number}");
            }
        }
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}[[rule]]\nid = \"{}\"\nkind = \"{}\"", comment(&self.note), self.id, self.kind)?;
        for (key, value) in &self.keys {
            match value {
                Value::Array(entries) if value.to_string().len() + key.len() > WIDTH => {
                    writeln!(f, "{key} = [\n{}]", entries.iter().map(|it| format!("  {it},\n")).collect::<String>())?;
                }
                _ => writeln!(f, "{key} = {value}")?,
            }
        }
        if self.is_guess { writeln!(f, "decision = \"observe\"") } else { Ok(()) }
    }
}

/// Names from the code base may hold anything, and must not end the comment.
pub(super) fn comment(text: &str) -> String {
    let mut lines = vec![String::from("#")];
    for word in text.split_whitespace().map(printable) {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", &word]),
            None => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n") + "\n"
}
