//! A bound on how deep a syntax tree would be, taken from its tokens before a recursive parser sees them.

use crate::Limit;

const MAX_BRACKETS: usize = 1_000;
/// Operators and keywords in unfinished expressions and statements. Each may be a level of the tree, as in `!!!a`,
/// `a + b + c`, `a.b().c()` or a run of `else if`.
const MAX_LINKS: usize = 20_000;

/// What a token does to the depth.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Open,
    Close,
    /// Lengthens a chain that a comma ends.
    Link,
    /// Lengthens a chain that runs on past commas, as in `lambda a, b: lambda c, d: 0`.
    LongLink,
    Comma,
    EndOfStatement,
}

#[derive(Default)]
pub(crate) struct Nesting {
    enclosing: Vec<Level>,
    current: Level,
    /// Over all levels.
    links: usize,
}

#[derive(Default)]
struct Level {
    links: usize,
    long_links: usize,
}

impl Nesting {
    pub(crate) fn step(&mut self, step: Step) -> Result<(), Limit> {
        match step {
            Step::Open => {
                self.step(Step::Link)?;
                self.enclosing.push(std::mem::take(&mut self.current));
            }
            Step::Close => {
                if let Some(enclosing) = self.enclosing.pop() {
                    self.step(Step::EndOfStatement)?;
                    self.current = enclosing;
                }
            }
            Step::Link => {
                self.current.links += 1;
                self.links += 1;
            }
            Step::LongLink => {
                self.current.long_links += 1;
                self.links += 1;
            }
            Step::Comma => self.links -= std::mem::take(&mut self.current.links),
            Step::EndOfStatement => {
                let ended = std::mem::take(&mut self.current);
                self.links -= ended.links + ended.long_links;
            }
        }
        if self.enclosing.len() > MAX_BRACKETS || self.links > MAX_LINKS { Err(Limit::Depth) } else { Ok(()) }
    }

    pub(crate) fn brackets(&self) -> usize {
        self.enclosing.len()
    }
}
