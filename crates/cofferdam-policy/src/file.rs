//! One policy file, parsed and checked.

use std::io;
use std::path::Path;

use cofferdam_core::{as_plain_text, printable};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::error::{shown, suggestion};
use crate::layer::Layer;
use crate::read::MAX_SIZE;
use crate::sections::{
    auto, classifier, credentials, enforcement, git, hooks, ledger, network, notify, permissions, rules, sandbox, serve,
};
use crate::values::Release;
use crate::{Catalogue, Enforcement, Policy, PolicyError, Result, Rule};

const FORMAT_VERSION: u32 = 1;
const MAX_QUOTED_CHARACTERS: usize = 300;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// The format of the file: 1.
    #[schemars(with = "Option<u32>")]
    version: Option<Spanned<u32>>,
    /// The oldest cofferdam that may read the file, such as `"0.1.0"`. An older one asks for an upgrade instead of
    /// reporting unknown keys.
    min_version: Option<Release>,
    /// `"observe"` is for a trial: verdicts are recorded, and only the sandbox stops anything.
    pub enforcement: Option<Enforcement>,
    /// What a command sees, and how much it may use.
    pub sandbox: sandbox::Keys,
    /// How much history is kept.
    pub ledger: ledger::Keys,
    /// How you hear of an escalation. Never read from a project.
    notify: notify::Keys,
    /// For `cofferdam serve`. Never read from a project.
    serve: serve::Keys,
    /// What a sandbox may reach. Nothing is reachable unless it is listed.
    pub network: network::Keys,
    /// What git may do from a sandbox with your keys, which stay outside.
    pub git: git::Keys,
    /// A secret that stays outside the sandbox. Never read from a project.
    pub credential: Vec<credentials::Keys>,
    /// A rule of the team's, or with no `kind` the tuning of a built-in.
    #[schemars(with = "Vec<bool>")] // The catalogue has the schema of an entry.
    pub rule: Vec<rules::Written>,
    /// Rules in Claude Code's syntax, such as `Bash(npm test *)`. Each part of a command meets `deny`, then `ask`, then
    /// `allow`.
    pub permissions: permissions::Keys,
    /// Judges what the permissions leave open. A list without `"$defaults"` replaces the built-in one. Never read from
    /// a project.
    pub auto: Option<auto::Keys>,
    /// The model that judges actions against the sentences in `[auto]`. Never read from a project.
    pub classifier: Option<classifier::Keys>,
    /// A program that speaks Claude Code's hook JSON.
    pub hook: Vec<hooks::Keys>,
}

/// What can be read from a file of any version.
#[derive(Deserialize)]
struct Versions {
    version: Option<u32>,
    min_version: Option<Release>,
}

#[derive(Default)]
pub(crate) struct PolicyFile {
    /// Safe to print.
    pub name: String,
    pub keys: Keys,
    rules: Vec<Rule>,
    text: String,
    line_ends: Vec<usize>,
}

impl PolicyFile {
    pub fn parse(path: &Path, saved: &[u8], catalogue: &Catalogue) -> Result<Self> {
        let unreadable = |cause| PolicyError::Unreadable { file: shown(path), cause: io::Error::other(cause) };
        if saved.len() > MAX_SIZE {
            return Err(unreadable("it is larger than 1 MiB"));
        }
        let plain = as_plain_text(saved).ok_or_else(|| unreadable("it is not valid UTF-16; save it as UTF-8"))?;
        let text = String::from_utf8_lossy(&plain).replace("\r\n", "\n");
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut file = Self { name: shown(path), text, line_ends, ..Self::default() };
        if str::from_utf8(&plain).is_err() {
            let offset = file.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err(file.invalid(offset, "this line is not UTF-8; save the file as UTF-8"));
        }
        file.keys = toml::from_str(&file.text).map_err(|error| file.explain(&error))?;
        file.check()?;
        file.rules = rules::read(&file, catalogue)?;
        Ok(file)
    }

    pub fn apply(&self, policy: &mut Policy, layer: &mut Layer<'_>) {
        enforcement::apply(self.keys.enforcement, policy, layer);
        self.keys.sandbox.apply(&mut policy.sandbox, layer);
        self.keys.ledger.apply(&mut policy.retention, layer);
        self.keys.notify.apply(policy, layer);
        self.keys.serve.apply(policy, layer);
        self.keys.network.apply(&mut policy.network, layer);
        policy.notices.extend(self.keys.network.notices());
        credentials::apply(&self.keys.credential, policy, layer);
        self.keys.git.apply(&mut policy.git, layer);
        rules::apply(&self.rules, &mut policy.rules, layer);
        self.keys.permissions.apply(&mut policy.permissions, layer);
        auto::apply(self.keys.auto.as_ref(), &mut policy.auto, layer);
        classifier::apply(self.keys.classifier.as_ref(), policy, layer);
        self.keys.hook.iter().for_each(|hook| hook.apply(&mut policy.hooks, layer));
    }

    /// The line, counted from 1, that holds a byte offset.
    pub fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    pub fn invalid(&self, offset: usize, message: &str) -> PolicyError {
        let quote = |text: &str| printable(text).chars().take(MAX_QUOTED_CHARACTERS).collect();
        let line = self.line(offset);
        let text = quote(self.text.lines().nth(line - 1).unwrap_or_default());
        PolicyError::Invalid { file: self.name.clone(), line, text, message: quote(message) }
    }

    pub fn mistake(&self, offset: usize, error: &toml::de::Error) -> PolicyError {
        self.invalid(offset, &with_suggestion(error.message()).unwrap_or_else(|| in_toml_words(error.message())))
    }

    /// The offset of the first string from `start` on that is written as `text`.
    pub fn find_quoted(&self, text: &str, start: usize) -> Option<usize> {
        let places = ['"', '\''].map(|quote| self.text[start..].find(&format!("{quote}{text}{quote}")));
        Some(start + places.into_iter().flatten().min()?)
    }

    fn check(&self) -> Result<()> {
        let version = self.keys.version.as_ref();
        if let Some(error) = self.too_new(version.map(|version| *version.get_ref()), self.keys.min_version) {
            return Err(error);
        }
        if let Some(version) = version.filter(|version| *version.get_ref() != FORMAT_VERSION) {
            return Err(self.invalid(version.span().start, &format!("`version` must be {FORMAT_VERSION}")));
        }
        Ok(())
    }

    fn too_new(&self, version: Option<u32>, min_version: Option<Release>) -> Option<PolicyError> {
        let needs = match (min_version, version) {
            (Some(release), _) if release.is_newer_than_this() => format!("cofferdam {release} or later"),
            (_, Some(version)) if version > FORMAT_VERSION => format!("version {version} of the policy format"),
            _ => return None,
        };
        Some(PolicyError::TooNew { file: self.name.clone(), needs })
    }

    fn explain(&self, error: &toml::de::Error) -> PolicyError {
        let versions = toml::from_str::<Versions>(&self.text).ok();
        let too_new = versions.and_then(|wanted| self.too_new(wanted.version, wanted.min_version));
        too_new.unwrap_or_else(|| self.mistake(error.span().map_or(0, |span| span.start), error))
    }
}

/// Serde hands over the valid names only as prose: "unknown field `a`, expected one of `b`, `c`".
fn with_suggestion(message: &str) -> Option<String> {
    let (noun, rest) = match message.strip_prefix("unknown field `") {
        Some(rest) => ("key", rest),
        None => ("value", message.strip_prefix("unknown variant `")?),
    };
    let (word, expected) = rest.rsplit_once("`, expected ")?;
    let valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    Some(format!("unknown {noun} `{word}`; {}", suggestion(word, &valid)))
}

fn in_toml_words(message: &str) -> String {
    message
        .replace("type: map, expected a sequence", "type: table, expected a list; a list of tables is written [[name]]")
        .replace("expected a sequence", "expected a list in square brackets")
        .replace("expected struct Keys", "expected a table")
        .replace("missing field", "missing key")
}
