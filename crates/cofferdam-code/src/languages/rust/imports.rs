//! Goes by tokens, so the paths in a macro's arguments count too.

use std::collections::{HashMap, HashSet};

use cofferdam_core::EdgeKind;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::syntax::{tokenize, without_shebang};
use crate::Problem;
use crate::graph::outline::{Declaration, Found, Import};

/// A path as it is written.
struct Path {
    segments: Vec<String>,
    place: Place,
    offset: usize,
    /// For a `use`, the name that it brings in, or `*`.
    binding: Option<String>,
    is_public: bool,
}

#[derive(Clone)]
struct Place {
    /// The inline modules around it.
    scope: Vec<String>,
    kind: EdgeKind,
}

/// What has been said about the item that is being read.
#[derive(Default)]
struct Item {
    is_test: bool,
    is_public: bool,
    path: Option<String>,
}

#[derive(Default)]
struct Reader {
    paths: Vec<Path>,
    modules: Vec<(String, Declaration)>,
}

pub(super) fn read(text: &str) -> Result<Found, Problem> {
    let mut reader = Reader::default();
    reader.read(tokenize(text)?, &Place { scope: Vec::new(), kind: EdgeKind::Runtime });
    Ok(reader.finish(text.len() - without_shebang(text).len()))
}

impl Reader {
    fn read(&mut self, tokens: TokenStream, outer: &Place) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let (mut rest, mut item) = (&tokens[..], Item::default());
        let for_tests = Place { kind: EdgeKind::Deferred, ..outer.clone() };
        while !rest.is_empty() {
            let place = if item.is_test { &for_tests } else { outer };
            let (read, after) = rest.split_at(self.step(rest, place, &mut item));
            if read.last().is_some_and(ends_item) {
                item = Item::default();
            }
            rest = after;
        }
    }

    /// Reads the start of `tokens`, and says how many that took.
    fn step(&mut self, tokens: &[TokenTree], place: &Place, item: &mut Item) -> usize {
        use TokenTree::{Group, Ident};
        let until_semicolon = || tokens.iter().position(|token| is_mark(token, ';')).unwrap_or(tokens.len());
        match tokens {
            [hash, Group(attribute), ..] if is_mark(hash, '#') => {
                item.note(attribute);
                self.read(attribute.stream(), place);
                2
            }
            [Ident(word), rest @ ..] if word == "pub" => {
                item.is_public = true;
                1 + usize::from(matches!(rest, [Group(group), ..] if is_visibility(group)))
            }
            [Ident(word), next, ..] if word == "use" && !is_mark(next, '<') => {
                self.use_tree(&tokens[1..until_semicolon()], Vec::new(), place, item);
                until_semicolon()
            }
            [Ident(word), Ident(next), ..] if word == "extern" && next == "crate" => {
                self.use_tree(&tokens[2..until_semicolon()], Vec::new(), place, item);
                until_semicolon()
            }
            [Ident(word), Ident(name), body, ..] if word == "mod" => {
                self.module(name_of(name), body, place, item);
                3
            }
            [Ident(_), ..] => self.mention(tokens, place),
            [Group(group), ..] => {
                self.read(group.stream(), place);
                1
            }
            // What follows `>::` belongs to a type.
            [angle, first, second, Ident(_), ..] if is_mark(angle, '>') && is_separator(first, second) => 4,
            _ => 1,
        }
    }

    fn module(&mut self, name: String, body: &TokenTree, place: &Place, item: &Item) {
        let scope = [&place.scope[..], &[name]].concat();
        if let TokenTree::Group(body) = body {
            self.modules.push((scope.join("::"), Declaration::InlineModule));
            self.read(body.stream(), &Place { scope, kind: place.kind });
        } else {
            self.modules.push((scope.join("::"), Declaration::FileModule(item.path.clone())));
        }
    }

    fn mention(&mut self, tokens: &[TokenTree], place: &Place) -> usize {
        let mut length = 1;
        while matches!(&tokens[length..], [first, second, TokenTree::Ident(_), ..] if is_separator(first, second)) {
            length += 3;
        }
        if length > 1 {
            let segments = tokens[..length].iter().step_by(3).map(name_of).collect();
            let offset = tokens[0].span().byte_range().start;
            self.paths.push(Path { segments, place: place.clone(), offset, binding: None, is_public: false });
        }
        length
    }

    fn use_tree(&mut self, tokens: &[TokenTree], mut segments: Vec<String>, place: &Place, item: &Item) {
        let mut binding = None;
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => {
                    let branches: Vec<TokenTree> = group.stream().into_iter().collect();
                    let branches = branches.split(|token| is_mark(token, ','));
                    return branches.for_each(|branch| self.use_tree(branch, segments.clone(), place, item));
                }
                TokenTree::Ident(word) if word == "as" => {
                    binding = tokens.get(index + 1).map(name_of);
                    break;
                }
                TokenTree::Ident(word) if word == "self" && !segments.is_empty() => {}
                TokenTree::Ident(word) => segments.push(name_of(word)),
                _ if is_mark(token, '*') => binding = Some("*".to_owned()),
                // A macro fills in the rest.
                _ if is_mark(token, '#')
                    || is_mark(token, '$') && tokens.get(index + 1).is_none_or(|it| name_of(it) != "crate") =>
                {
                    break;
                }
                _ => {}
            }
        }
        if let Some((first, last)) = tokens.first().zip(segments.last()) {
            let (offset, binding) = (first.span().byte_range().start, binding.or_else(|| Some(last.clone())));
            self.paths.push(Path { segments, place: place.clone(), offset, binding, is_public: item.is_public });
        }
    }

    /// Spells each path from the top of the file, with the names that a `use` brought in written out.
    fn finish(self, skipped: usize) -> Found {
        let modules: HashSet<&str> = self.modules.iter().map(|(name, _)| name.as_str()).collect();
        let uses = self.paths.iter().rev().filter_map(|path| Some((path.binding.as_deref()?, path)));
        let uses: HashMap<&str, &Path> = uses.filter(|(name, path)| path.segments[0] != *name).collect();
        let (mut found, mut seen) = (Found::default(), HashSet::new());
        for path in &self.paths {
            let specifier = match uses.get(path.segments[0].as_str()).filter(|_| !path.starts_with_module(&modules)) {
                Some(_) if is_type(&path.segments[0]) => continue,
                Some(used) => [used.spelled_out(&modules), path.segments[1..].to_vec()].concat(),
                None if is_type(&path.segments[0]) => continue,
                None => path.spelled_out(&modules),
            };
            let mut specifier = specifier.join("::");
            match &path.binding {
                Some(name) if name == "*" => specifier.push_str("::*"),
                Some(name) => {
                    let offered =
                        if path.is_public { Declaration::Reexport(specifier.clone()) } else { Declaration::Private };
                    found.declarations.push((path.place.name(name), offered));
                }
                None => {}
            }
            if seen.insert((specifier.clone(), path.place.kind)) {
                let import = Import::new(specifier, path.place.kind, skipped + path.offset);
                found.imports.push(Import { is_mention: path.binding.is_none(), ..import });
            }
        }
        found.declarations.extend_from_slice(&self.modules);
        found
    }
}

impl Path {
    fn starts_with_module(&self, modules: &HashSet<&str>) -> bool {
        modules.contains(self.place.name(&self.segments[0]).as_str())
    }

    /// As it would be written outside any inline module, with `self` in front if it starts in this file.
    fn spelled_out(&self, modules: &HashSet<&str>) -> Vec<String> {
        let rest = self.segments.strip_prefix(&["self".to_owned()]).unwrap_or(&self.segments);
        let ups = rest.iter().take_while(|segment| *segment == "super").count();
        let scope = &self.place.scope;
        if rest.len() == self.segments.len() && ups == 0 && !self.starts_with_module(modules) {
            return self.segments.clone();
        }
        match scope.len().checked_sub(ups) {
            Some(kept) => [&["self".to_owned()], &scope[..kept], &rest[ups..]].concat(),
            None => rest[scope.len()..].to_vec(),
        }
    }
}

impl Place {
    fn name(&self, name: &str) -> String {
        self.scope.iter().map(String::as_str).chain([name]).collect::<Vec<_>>().join("::")
    }
}

impl Item {
    fn note(&mut self, attribute: &Group) {
        let words: String = attribute.stream().to_string().split_whitespace().collect();
        self.is_test |= matches!(words.as_str(), "test" | "cfg(test)") || words.starts_with("cfg(all(test,");
        if let Some(path) = words.strip_prefix("path=") {
            self.path = Some(path.trim_matches('"').to_owned());
        }
    }
}

fn name_of(token: &impl ToString) -> String {
    token.to_string().trim_start_matches("r#").to_owned()
}

pub(super) fn is_type(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn is_separator(first: &TokenTree, second: &TokenTree) -> bool {
    matches!(first, TokenTree::Punct(it) if it.spacing() == proc_macro2::Spacing::Joint)
        && is_mark(first, ':')
        && is_mark(second, ':')
}

/// As opposed to the type of a tuple struct's field.
fn is_visibility(group: &Group) -> bool {
    let words = group.stream().to_string();
    matches!(words.as_str(), "crate" | "super" | "self") || words.starts_with("in ")
}

fn ends_item(token: &TokenTree) -> bool {
    is_mark(token, ';') || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}
