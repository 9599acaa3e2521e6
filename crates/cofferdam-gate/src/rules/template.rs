//! Tells a template, which parses only once it is rendered, from a broken file.

use cofferdam_code::Language;

use crate::places::Place;

/// Helm, Jinja, Handlebars and Liquid; ERB and EJS.
const TAGS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("<%", "%>")];

/// Whether template syntax accounts for the error on `faulty_line`.
///
/// Code has doubled braces of its own, so outside a template folder only a new file of code gets the benefit of the doubt.
pub(super) fn explains(text: &str, faulty_line: &str, language: Language, place: &Place, is_new: bool) -> bool {
    if place.is_in_templates() && (text.lines().any(has_tag) || has_variable(faulty_line)) {
        return true;
    }
    let unquoted = without_strings(faulty_line);
    match language {
        Language::Yaml | Language::Toml => {
            has_tag(&unquoted) || has_variable(&unquoted) || text.lines().any(is_tag_line)
        }
        Language::Json | Language::Jsonc | Language::Json5 => {
            has_tag(&unquoted) || has_variable(&unquoted) || has_front_matter(text)
        }
        _ => is_new && (has_tag(&unquoted) && !unquoted.contains("={{") || has_front_matter(text)),
    }
}

fn has_tag(line: &str) -> bool {
    TAGS.iter().any(|(open, close)| {
        // `${{ … }}` is an expression of GitHub Actions, and plain YAML.
        line.split_once(open).is_some_and(|(before, after)| !before.ends_with('$') && after.contains(close))
    })
}

/// A line that starts with a tag, such as `{{- if .Values.on }}`, can throw a parser off far below.
fn is_tag_line(line: &str) -> bool {
    let line = line.trim_start();
    ["{{-", "{{ if ", "{{if ", "{{ range ", "{{ include ", "{{ toYaml ", "{{/*", "{{#", "{%", "<%", "%{ "]
        .iter()
        .any(|start| line.starts_with(start))
}

/// `${name}` of envsubst and Terraform, or `@name@` of Maven and autoconf.
fn has_variable(line: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    line.split("${").skip(1).any(|rest| !rest.starts_with('{') && rest.contains('}'))
        || line.split_once('@').and_then(|(_, rest)| rest.split_once('@')).is_some_and(|(name, _)| is_name(name))
}

/// Jekyll renders any file that starts so.
fn has_front_matter(text: &str) -> bool {
    let mut lines = text.lines();
    lines.next() == Some("---") && lines.any(|line| line == "---")
}

/// A tag in a string is no syntax error, so it explains none.
fn without_strings(line: &str) -> String {
    let mut quote = None;
    let is_outside = |&character: &char| {
        match quote {
            None if matches!(character, '"' | '\'' | '`') => quote = Some(character),
            Some(open) if open == character => quote = None,
            _ => {}
        }
        quote.is_none()
    };
    line.chars().filter(is_outside).collect()
}
