//! `layers`: a lower layer never imports a higher one. With `strict`, a layer imports only the next one down.

use cofferdam_code::graph::Edge;
use cofferdam_core::{Decision, Finding};
use cofferdam_policy::Layers;

use super::{Check, PolicyRule};
use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::imports::{Boundary, Crossing};

pub(super) struct Layered<'p> {
    keys: &'p Layers,
    globs: Vec<Globs>,
}

impl<'p> Layered<'p> {
    pub fn new(keys: &'p Layers) -> Result<Self> {
        let globs = keys.layers.iter().map(|glob| Globs::new(std::slice::from_ref(glob))).collect::<Result<_>>()?;
        Ok(Self { keys, globs })
    }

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
        self.0.reads_imports_of(self.1, path)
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

    fn reads_imports_of(&self, rule: &PolicyRule<'_>, path: &str) -> bool {
        rule.covers(&path.into()) && self.layer_of(path).is_some()
    }
}
