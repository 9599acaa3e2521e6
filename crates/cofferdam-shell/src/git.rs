//! The commands that git itself starts: an alias that the script defines, and `rebase --exec`.

use crate::expand::split_fields;
use crate::parse::Result;
use crate::scope::{Scope, Stream};
use crate::walk::Walker;
use crate::{Args, Call, Word};

const GLOBAL_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace";

impl Walker<'_> {
    /// The call itself is still judged, since git ignores an alias that has the name of one of its commands.
    pub fn git(&mut self, call: &Call, mut scope: Scope, input: &Stream) -> Result<Option<Stream>> {
        let global = Args::leading(call.arguments(), GLOBAL_OPTIONS);
        let Some((command, rest)) = global.operands.split_first() else { return Ok(None) };
        let mut scripts = Vec::new();
        if command.text == "rebase" {
            scripts.extend(Args::parse(rest, "-x --exec").values("-x --exec").cloned());
        }
        if let Some(alias) = self.alias(&command.text, &global) {
            let Some(script) = alias.strip_prefix("!") else {
                let (before, expansion) =
                    (&call.words[..call.words.len() - global.operands.len()], split_fields(&alias));
                let is_new = expansion.first().is_some_and(|first| first.text != command.text);
                return is_new.then(|| self.run([before, &expansion, rest].concat(), &mut scope, input)).transpose();
            };
            scope.parameters = global.operands.clone();
            scripts.push(Word::literal(format!("{}{}", script.text, if rest.is_empty() { "" } else { " \"$@\"" })));
        }
        global.values("-C").for_each(|folder| scope.enter(folder));
        let mut output = None;
        for script in scripts {
            output = Some(self.script(&script.text, &mut scope.clone(), input)?);
        }
        Ok(output)
    }

    /// From `-c`, or from an earlier `git config`.
    fn alias(&self, name: &str, global: &Args) -> Option<Word> {
        let is_key = |key: &str| key.strip_prefix("alias.").is_some_and(|alias| alias.eq_ignore_ascii_case(name));
        let given = global.values("-c").filter_map(|setting| setting.split_once('=').filter(|(key, _)| is_key(key)));
        let saved = |call: &Call| {
            let key = call.words.iter().position(|word| is_key(&word.text))?;
            call.words.get(key + 1).filter(|_| call.words[..key].iter().any(|word| word.text == "config")).cloned()
        };
        let mut earlier = self.calls.iter().rev().take(200).filter(|call| call.program() == "git");
        given.last().map(|(_, value)| value).or_else(|| earlier.find_map(saved))
    }
}
