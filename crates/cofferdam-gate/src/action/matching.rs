//! Matches rules in Claude Code's syntax against the parts of an action.

use cofferdam_core::Proposed;
use cofferdam_policy::{Tool, ToolRule};
use cofferdam_shell::{Call, Form, Word};

use super::files::Access;
use super::gate::Reading;
use super::hosts::host_of;
use super::pattern::wildcard;
use super::site::{Site, below, glob};

/// A rule that stops something matches any spelling of it; one that allows matches only what it says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Wide,
    Exact,
}

/// Whether `rule` matches the call at `index`.
pub(super) fn matches(rule: &ToolRule, reach: Reach, reading: &Reading, index: usize, site: &Site) -> bool {
    let call = &reading.script.calls[index];
    let is_shell = matches!(reading.action, Proposed::Shell { .. });
    match (rule.tool, &reading.action) {
        (Tool::Bash, Proposed::Shell { .. }) => {
            !call.is_implied
                && rule.pattern().is_none_or(|pattern| command(pattern, reach, call, &reading.lines[index]))
        }
        (Tool::Read | Tool::Edit, _) if !is_shell || (reach == Reach::Wide && rule.pattern().is_some()) => {
            let touches = reading.touches[index].iter();
            let mut touches = touches.filter(|touch| (touch.access == Access::Read) == (rule.tool == Tool::Read));
            touches.any(|touch| rule.pattern().is_none_or(|pattern| path(pattern, reach, &touch.path, site)))
        }
        (Tool::WebFetch, Proposed::Fetch { url }) => {
            rule.pattern().is_none_or(|domain| wildcard(&domain.to_ascii_lowercase(), &host_of(url)))
        }
        (Tool::Mcp, Proposed::Mcp { tool, .. }) => rule.pattern().is_some_and(|pattern| {
            wildcard(pattern, tool) || tool.strip_prefix(pattern).is_some_and(|rest| rest.starts_with("__"))
        }),
        _ => false,
    }
}

/// `line` is the call's own, worked out once for all rules.
pub(super) fn command(pattern: &str, reach: Reach, call: &Call, line: &str) -> bool {
    let Some(written) = call.words.first().map(|word| word.text.as_str()) else { return false };
    let is_match = |line: &str| match pattern.strip_suffix(" *").or_else(|| pattern.strip_suffix(":*")) {
        Some(start) if !start.contains('*') => {
            line.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        }
        Some(start) => wildcard(start, line) || wildcard(&format!("{start} *"), line),
        None => wildcard(pattern, line),
    };
    let is_bare = written == call.program();
    let as_written = || format!("{written}{}", &line[call.program().len()..]);
    match reach {
        Reach::Exact if is_bare => is_match(line),
        Reach::Exact => is_match(&as_written()),
        Reach::Wide => {
            is_match(line)
                || (!is_bare && is_match(&as_written()))
                || (pattern.starts_with(call.program()) && without_leading_options(call).any(|line| is_match(&line)))
        }
    }
}

/// `git -C x push` is also `git push`. It isn't known which options take a value, so each reading is given.
fn without_leading_options(call: &Call) -> impl Iterator<Item = String> {
    let arguments = call.arguments();
    let is_option = |place: usize| arguments[place].text.starts_with('-');
    let skipped =
        (0..arguments.len().min(12)).take_while(move |&place| is_option(place) || (place > 0 && is_option(place - 1)));
    skipped.map(move |place| {
        let rest = arguments[place + 1..].iter().map(|word| word.text.as_str());
        std::iter::once(call.program()).chain(rest).collect::<Vec<_>>().join(" ")
    })
}

/// As in an ignore file, a name alone matches at any depth, and a folder covers what is in it.
fn path(pattern: &str, reach: Reach, path: &Word, site: &Site) -> bool {
    let pattern = pattern.trim_end_matches('/');
    let below_root = |root: &str, pattern: &str| {
        let Some(rest) = below(&path.text, root) else { return false };
        let mut folders = rest.match_indices('/').map(|(at, _)| &rest[..at]).chain([rest]);
        folders.any(|folder| {
            glob(pattern, folder) || (reach == Reach::Wide && pattern.strip_suffix("/**") == Some(folder))
        })
    };
    if let Some(absolute) = pattern.strip_prefix("//") {
        below_root("/", absolute)
    } else if let Some(in_home) = pattern.strip_prefix("~/") {
        below_root(&site.home, in_home)
    } else if let Some(anchored) = pattern.strip_prefix('/') {
        below_root(&site.workspace, anchored) || (reach == Reach::Wide && below_root("/", anchored))
    } else if pattern.contains('/') {
        below_root(&site.workspace, pattern.trim_start_matches("./"))
    } else {
        let rest = below(&path.text, &site.workspace).or((reach == Reach::Wide).then_some(&path.text));
        // `cat .env*` reads `.env`; a bare `*` is too common to hold against every rule.
        let is_reached = |name: &str| {
            reach == Reach::Wide && path.form != Form::Literal && !name.starts_with('*') && glob(name, pattern)
        };
        rest.is_some_and(|rest| rest.split('/').any(|name| glob(pattern, name) || is_reached(name)))
    }
}
