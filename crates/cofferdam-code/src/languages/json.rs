//! JSON, strict or as loose as the tool that reads the file allows, by jsonc-parser.

use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use crate::language::{FileName, Profile};
use crate::{Language, Limit, Problem};

pub(super) const JSON: Profile = Profile::new("JSON", |file| file.ending == "json", check);
pub(super) const JSONC: Profile = Profile::new("JSON", is_jsonc, check);
pub(super) const JSON5: Profile = Profile::new("JSON5", |file| matches!(file.ending, "json5" | "babelrc"), check);

/// Folders in which every `.json` file may have comments.
const LENIENT_FOLDERS: [&str; 9] =
    [".config", ".cursor", ".devcontainer", ".gemini", ".theia", ".vscode", ".zed", "snippets", "tsconfig"];

/// Names that may have comments, also with more before or after: `tsconfig.build`, `base.tsconfig`.
#[rustfmt::skip]
const LENIENT_NAMES: [&str; 36] = [
    "api-extractor", "appsettings", "babel", "babelrc", "biome", "coc-settings", "color-theme", "cspell", "deno",
    "devcontainer", "eslintrc", "global", "jsconfig", "jscsrc", "jshintrc", "keybindings", "language-configuration",
    "launch", "launchsettings", "manifest", "markdownlint", "mocharc", "nx", "opencode", "oxlintrc", "project",
    "pyrightconfig", "renovate", "rush", "settings", "tsconfig", "tsdoc", "tslint", "turbo", "typedoc", "wrangler",
];

fn is_jsonc(file: &FileName<'_>) -> bool {
    matches!(file.ending, "jsonc" | "code-workspace" | "code-snippets" | "jshintrc" | "swcrc")
        || file.ending == "json" && allows_comments(file.path, file.stem)
}

fn allows_comments(path: &str, stem: &str) -> bool {
    // Claude Code's settings are strict JSON, unlike an editor's.
    if path.split('/').any(|folder| folder == ".claude") {
        return false;
    }
    let stem = stem.to_ascii_lowercase();
    let names = |part: &str| LENIENT_NAMES.contains(&part) || part.starts_with("tsconfig") || part.ends_with("-theme");
    stem.split('.').any(names) || path.split('/').any(|folder| LENIENT_FOLDERS.contains(&folder))
}

fn check(text: &str, language: Language) -> Result<(), Problem> {
    // The grammar allows half a surrogate pair, and the parser does not. Any other four digits will do.
    let text = &text.replace("\\ud", "\\u0").replace("\\uD", "\\u0");
    parse(text, language).or_else(|problem| if is_one_value_per_line(text) { Ok(()) } else { Err(problem) })
}

/// Logs and data sets are often named `.json` although each line is a document.
fn is_one_value_per_line(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.all(|line| line.starts_with(['{', '[']) && parse(line, Language::Json).is_ok())
}

fn parse(text: &str, language: Language) -> Result<(), Problem> {
    let (comments, json5) = (language != Language::Json, language == Language::Json5);
    let options = ParseOptions {
        allow_comments: comments,
        allow_trailing_commas: comments,
        allow_missing_commas: false,
        allow_loose_object_property_names: json5,
        allow_single_quoted_strings: json5,
        allow_hexadecimal_numbers: json5,
        allow_unary_plus_numbers: json5,
        allow_bare_decimal_point_numbers: json5,
        allow_extended_string_escapes: json5,
        // Python writes and reads `NaN` and `Infinity`.
        allow_non_finite_numbers: true,
    };
    parse_to_ast(text, &CollectOptions::default(), &options).map(drop).map_err(|error| match error.kind() {
        ParseErrorKind::NestingDepthExceeded => Limit::Depth.into(),
        kind => Problem::at_offset(text, error.range().start, kind),
    })
}
