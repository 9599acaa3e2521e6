//! JavaScript and TypeScript.

mod imports;
mod installed;
pub(crate) mod literal;
mod nesting;
mod outline;
mod resolver;
mod syntax;
mod test_syntax;

use memchr::memmem;

use self::resolver::Resolver;
use crate::Language;
use crate::grammar::Grammar;
use crate::graph::{Family, Graph, Import, Importing, Resolve, Target};
use crate::language::{FileName, Profile};
use crate::limits::isolated;

const TSCONFIG_KEYS: [&str; 2] = ["\"compilerOptions\"", "\"extends\""];

/// Reads JavaScript too.
const WITH_JSX: Grammar = Grammar {
    has_dollar_in_names: true,
    ..Grammar::new("tsx", || tree_sitter_typescript::LANGUAGE_TSX.into(), &test_syntax::TESTS)
};
const WITHOUT_JSX: Grammar =
    Grammar { name: "typescript", parser: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), ..WITH_JSX };

pub(super) const JAVASCRIPT: Profile = Profile {
    grammar: Some(WITH_JSX),
    names: &["javascript", "js", "jsx"],
    symbols: Some(outline::read),
    family: Some(Family::JavaScript),
    ..Profile::new(
        "JavaScript",
        |file| matches!(file.ending, "js" | "jsx" | "mjs" | "cjs"),
        |text, language| isolated(text, move |text| syntax::check(text, language)),
    )
};

pub(super) const TSX: Profile =
    Profile { title: "TypeScript", claims: |file| file.ending == "tsx", names: &["tsx"], ..JAVASCRIPT };

pub(super) const TYPESCRIPT: Profile = Profile {
    claims: is_typescript,
    grammar: Some(WITHOUT_JSX),
    names: &["typescript", "ts"],
    dialects: &[Language::Tsx, Language::TypeScriptDeclarations],
    ..TSX
};

pub(super) const DECLARATIONS: Profile = Profile {
    claims: |file| is_typescript(file) && file.stem.split('.').skip(1).any(|part| part == "d"),
    grammar: Some(WITHOUT_JSX),
    names: &[],
    ..TSX
};

pub(super) const IMPORTING: Importing = Importing {
    read: |text, path| {
        let path = path.to_owned();
        isolated(text, move |text| imports::read(text, &path))
    },
    resolver: |graph| Box::new(Resolver::new(graph.tree.clone())),
    hosts: &[".vue", ".svelte"],
    manifests: &["package.json"],
    is_configured_by,
    as_path: |name| name.strip_prefix("node:").unwrap_or(name).to_owned(),
};

impl Resolve for Resolver {
    fn targets(&self, _: &Graph, path: &str, import: &Import) -> Vec<Target> {
        vec![self.resolve(path, import)]
    }
}

fn is_typescript(file: &FileName<'_>) -> bool {
    matches!(file.ending, "ts" | "mts" | "cts")
}

/// What a tsconfig extends may have any name.
fn is_configured_by(name: &str, content: &[u8]) -> bool {
    matches!(name, "tsconfig.json" | "jsconfig.json" | "pnpm-workspace.yaml")
        || name.ends_with(".json") && TSCONFIG_KEYS.iter().any(|key| memmem::find(content, key.as_bytes()).is_some())
}
