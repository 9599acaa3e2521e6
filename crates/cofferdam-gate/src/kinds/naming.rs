//! `naming`: new files and new symbols follow a convention.

use cofferdam_code::{Language, Role, Symbol};
use cofferdam_core::{Decision, Finding};
use cofferdam_policy::{Kind, Located, PolicyError, Rule, Table};
use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use regex::Regex;

use super::{Check, Compile, PolicyRule, language_of, outline, sentences};
use crate::GateError;
use crate::diff::is_deletion;
use crate::error::Result;
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::{Version, fingerprint};

/// Files that tools look for by name.
const FIXED_STEMS: [&str; 12] = [
    "AGENTS",
    "BUILD",
    "CHANGELOG",
    "CLAUDE",
    "CODEOWNERS",
    "Cargo",
    "Dockerfile",
    "LICENSE",
    "Makefile",
    "NOTICE",
    "Pipfile",
    "README",
];
/// Starts of the methods that Python's own base classes call by name.
const FIXED_METHODS: [&str; 6] = ["setUp", "tearDown", "asyncSetUp", "asyncTearDown", "visit_", "do_"];
/// Web frameworks find a route's handlers by these names.
const HTTP_METHODS: [&str; 7] = ["DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Naming {
    files: Option<Located>,
    symbols: Option<Located>,
}

impl Kind for Naming {
    const NAME: &'static str = "naming";
    const ABOUT: &'static str = "Names follow the convention. Blocks.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self {
            files: table.located(("files", "A convention such as `kebab-case`, or a regex, for new files' names."))?,
            symbols: table.located(("symbols", "The same for the names that a file defines."))?,
        })
    }

    fn in_words(&self, _: &Rule) -> String {
        sentences([
            ("File names follow", self.files.as_ref().map_or("", |it| &it.text)),
            ("Symbols follow", self.symbols.as_ref().map_or("", |it| &it.text)),
        ])
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        table.require(rule, "`files` or `symbols`", self.files.is_some() || self.symbols.is_some())
    }
}

impl Compile for Naming {
    fn compile(&self) -> Result<impl Check> {
        let [files, symbols] = [&self.files, &self.symbols].map(|key| key.as_ref().map(Convention::new).transpose());
        Ok(Conventions { files: files?, symbols: symbols? })
    }
}

struct Conventions<'p> {
    files: Option<Convention<'p>>,
    symbols: Option<Convention<'p>>,
}

struct Convention<'p> {
    written: &'p str,
    style: Style,
}

enum Style {
    Snake,
    Kebab,
    Camel,
    Pascal,
    Screaming,
    Regex(Regex),
}

impl Check for Conventions<'_> {
    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        if let Some(convention) = &self.files {
            findings.extend(convention.check_file(rule, subject)?);
        }
        if let Some(convention) = self.symbols.as_ref().filter(|_| subject.has_new_content()) {
            findings.extend(convention.check_symbols(rule, subject)?);
        }
        Ok(findings)
    }
}

impl<'p> Convention<'p> {
    fn new(written: &'p Located) -> Result<Self> {
        let invalid = |cause: &dyn ToString| GateError::key(written, "naming convention", cause.to_string());
        let style = match written.text.as_str() {
            "snake_case" => Style::Snake,
            "kebab-case" => Style::Kebab,
            "camelCase" => Style::Camel,
            "PascalCase" => Style::Pascal,
            "SCREAMING_SNAKE_CASE" => Style::Screaming,
            word if word.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c)) => {
                return Err(invalid(
                    &"expected snake_case, kebab-case, camelCase, PascalCase, SCREAMING_SNAKE_CASE or a regex",
                ));
            }
            regex => {
                let is_anchored = regex.starts_with('^') || regex.ends_with('$');
                let regex = if is_anchored { regex.to_owned() } else { format!("^(?:{regex})$") };
                Style::Regex(
                    Regex::new(&regex)
                        .map_err(|error| invalid(&error.to_string().lines().last().unwrap_or_default()))?,
                )
            }
        };
        Ok(Self { written: &written.text, style })
    }

    fn fits(&self, name: &str) -> bool {
        let core = name.trim_matches(['_', '$', '#', '+', '!']);
        match &self.style {
            Style::Regex(regex) => regex.is_match(name),
            Style::Snake => !core.contains(|c: char| c.is_uppercase() || "- ".contains(c)),
            Style::Kebab => !core.contains(|c: char| c.is_uppercase() || "_ ".contains(c)),
            Style::Screaming => !core.contains(|c: char| c.is_lowercase() || "- ".contains(c)),
            Style::Camel => !core.starts_with(char::is_uppercase) && !core.contains(['_', '-', ' ']),
            Style::Pascal => !core.starts_with(char::is_lowercase) && !core.contains(['_', '-', ' ']),
        }
    }

    fn advice(&self, name: &str, ending: &str) -> String {
        let better = match self.style {
            Style::Regex(_) => return format!("Rename it to match {}", self.written),
            Style::Snake => name.to_snake_case(),
            Style::Kebab => name.to_kebab_case(),
            Style::Screaming => name.to_shouty_snake_case(),
            Style::Camel => name.to_lower_camel_case(),
            Style::Pascal => name.to_upper_camel_case(),
        };
        format!("Rename it to `{better}{ending}`")
    }

    fn check_file(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Option<Finding>> {
        let name = String::from_utf8_lossy(subject.path().name());
        let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
        let is_fixed = stem.is_empty()
            || stem == "index"
            || stem.starts_with(['[', '('])
            || stem.starts_with("__")
            || FIXED_STEMS.contains(&stem);
        let fits = self.fits(stem) || matches!(self.style, Style::Regex(_)) && self.fits(&name);
        if fits || is_fixed || subject.before.entry.is_some() || subject.after.entry.is_none() {
            return Ok(None);
        }
        let is_moved = subject.diff.trackable().any(|old| is_deletion(old) && old.path.name() == subject.path().name());
        if is_moved || subject.is_from_history()? {
            return Ok(None);
        }
        let message = format!("the file name `{name}` does not follow {}", self.written);
        Ok(Some(subject.finding(rule.id(), Decision::Block, message, &self.advice(stem, ending))))
    }

    /// No language spells types, functions and constants alike, so each style is for the names that it is used for.
    fn governs(&self, symbol: &Symbol, language: Option<Language>) -> bool {
        let (name, is_top) = (symbol.own_name(), symbol.owner().is_none());
        let is_capital = name.trim_start_matches('_').starts_with(char::is_uppercase);
        let capital_has_meaning = matches!(language, Some(Language::Go | Language::Tsx | Language::JavaScript));
        match (&self.style, symbol.role) {
            _ if name == "default" || !name.starts_with(|c: char| c.is_alphabetic() || c == '_') => false,
            _ if HTTP_METHODS.contains(&name) => false,
            (_, Role::Reexport) => false,
            (Style::Regex(_), _) => is_top && symbol.is_public,
            (Style::Pascal, role) => role == Role::Type,
            (Style::Screaming, role) => role == Role::Value && is_top && symbol.is_public,
            (_, Role::Function) => {
                !(is_capital && capital_has_meaning || FIXED_METHODS.iter().any(|start| name.starts_with(start)))
            }
            (_, Role::Value) => is_top && !is_capital,
            (_, Role::Type) => false,
        }
    }

    fn check_symbols(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        let misnamed = |version: &Version<'_>| {
            let symbols = outline(version)?.into_iter().flatten();
            let wrong = symbols.filter(|it| self.governs(it, language_of(version.path)) && !self.fits(it.own_name()));
            Ok(wrong.map(|it| Violation { identity: fingerprint(it.own_name()), detail: it }).collect())
        };
        let text = subject.after.text()?;
        let finding = |symbol: Symbol| {
            let message = format!("the name `{}` does not follow {}", symbol.own_name(), self.written);
            let finding = subject.finding(rule.id(), Decision::Block, message, &self.advice(symbol.own_name(), ""));
            point_at(finding, text.as_bytes(), symbol.offset.min(text.len()))
        };
        // Mending a file that did not parse brings no new names.
        let wrong = if outline(&subject.before)?.is_some() { subject.introduced(misnamed)? } else { Vec::new() };
        Ok(wrong.into_iter().map(finding).collect())
    }
}
