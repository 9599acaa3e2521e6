//! `layers`: a lower layer never imports a higher one. With `strict`, a layer imports only the next one down.

use cofferdam_code::graph::Edge;
use cofferdam_core::{Decision, EdgeKind, Finding};
use cofferdam_policy::{Kind, PolicyError, Rule, Table};

use super::{Check, Compile, Importers, PolicyRule, edges};
use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::imports::{Boundary, Crossing};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layers {
    /// Globs, top first.
    pub layers: Vec<String>,
    pub strict: bool,
    pub edges: Vec<EdgeKind>,
}

impl Kind for Layers {
    const NAME: &'static str = "layers";
    const ABOUT: &'static str = "A lower layer never imports a higher one. Blocks.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        let layers = table.globs(("layers", "Globs, top first."))?;
        let strict = table.get(("strict", "A layer may import only the next one down."))?.unwrap_or_default();
        Ok(Self { layers, strict, edges: edges::read(table, &EdgeKind::ALL)? })
    }

    fn in_words(&self, _: &Rule) -> String {
        let reach = if self.strict { "one step down" } else { "down" };
        format!("Imports only point {reach} this list: {}", self.layers.join(", "))
    }

    fn validate(&self, _: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        let layers = &self.layers;
        if let Some((_, twice)) = layers.iter().enumerate().find(|&(index, layer)| layers[..index].contains(layer)) {
            return Err(table.invalid("layers", &format!("the layer `{twice}` is listed twice")));
        }
        if layers.len() < 2 {
            return Err(table.invalid("layers", "a `layers` rule needs two `layers` or more"));
        }
        Ok(())
    }
}

impl Compile for Layers {
    fn compile(&self) -> Result<impl Check> {
        let globs = self.layers.iter().map(|glob| Globs::new(std::slice::from_ref(glob))).collect::<Result<_>>()?;
        Ok(Layered { keys: self, globs })
    }
}

struct Layered<'p> {
    keys: &'p Layers,
    globs: Vec<Globs>,
}

impl Layered<'_> {
    /// Counted from the top. One layer may lie inside another, so the longest glob wins.
    fn layer_of(&self, path: &str) -> Option<usize> {
        let path = path.into();
        let matching = (0..self.globs.len()).rev().filter(|&layer| self.globs[layer].matches(&path));
        matching.max_by_key(|&layer| self.keys.layers[layer].len())
    }

    /// The layers of an edge's two ends, if it may not join them.
    fn breach(&self, from: &str, edge: &Edge) -> Option<(usize, usize)> {
        let place = edge.target.place().filter(|_| self.keys.edges.contains(&edge.import.kind))?;
        let (from, to) = (self.layer_of(from)?, self.layer_of(place)?);
        (to < from || self.keys.strict && to > from + 1).then_some((from, to))
    }

    fn finding(&self, rule: &PolicyRule<'_>, from: &str, edge: &Edge) -> Finding {
        let (own, other) = self.breach(from, edge).unwrap_or_default();
        let (name, place) = (|layer: usize| &self.keys.layers[layer], edge.target.place().unwrap_or_default());
        let (fault, instead) = if other < own {
            let instead = format!("Move what is needed down to `{}`, or have the caller pass it in", name(own));
            (format!("`{}` is above `{}`", name(other), name(own)), instead)
        } else {
            (format!("that skips `{}`", name(own + 1)), format!("Go through `{}`", name(own + 1)))
        };
        Finding::new(rule.id(), Decision::Block, format!("{from} may not import {place}: {fault}"), instead)
    }
}

impl Boundary for (&Layered<'_>, &PolicyRule<'_>) {
    fn holds_back(&self, path: &str) -> bool {
        self.1.covers(&path.into()) && self.0.layer_of(path).is_some()
    }

    fn shields(&self, path: &str) -> bool {
        self.0.layer_of(path).is_some_and(|layer| self.0.keys.strict || layer + 1 < self.0.globs.len())
    }

    fn is_crossed(&self, from: &str, edge: &Edge) -> bool {
        self.0.breach(from, edge).is_some()
    }
}

impl Check for Layered<'_> {
    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let Some(imports) = diff.imports()? else { return Ok(Vec::new()) };
        let finding =
            |Crossing { from, edge }: Crossing<'_>| imports.at(self.finding(rule, from, &edge), from, &edge.import);
        imports.new_crossings(&(self, rule), diff)?.into_iter().map(finding).collect()
    }

    fn places(&self, _rule: &PolicyRule<'_>) -> Vec<Vec<String>> {
        self.keys.layers.iter().map(|layer| vec![layer.clone()]).collect()
    }

    fn importers<'a>(&'a self, rule: &'a PolicyRule<'_>) -> Option<Importers<'a>> {
        Some(Box::new(move |path| (self, rule).holds_back(path)))
    }
}
