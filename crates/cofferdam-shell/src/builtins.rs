//! The commands that change the shell itself.

use crate::parse::Result;
use crate::scope::{Scope, Stream};
use crate::walk::Walker;
use crate::{Args, Word, listed};

/// They set variables from their input.
pub(crate) const READERS: &str = "read mapfile readarray";

impl Walker<'_> {
    /// `None` if `name` is neither a function nor one of these built-ins.
    pub fn builtin(&mut self, name: &str, words: &[Word], scope: &mut Scope, input: &Stream) -> Result<Option<Stream>> {
        let arguments = &words[1..];
        // Taken out while it runs, so that a function which calls itself, or wraps a program of its name, ends.
        if let Some((name, function)) = scope.functions.remove_entry(name) {
            let outer = std::mem::replace(&mut scope.parameters, words.to_vec());
            let output = self.compound(&function.0, scope, input);
            scope.parameters = outer;
            scope.functions.insert(name, function);
            return output.map(Some);
        }
        match name {
            "eval" => return self.script(&Word::join(arguments, " ").text, scope, input).map(Some),
            "trap" => self.traps.push((Args::leading(arguments, "").operand(0).to_owned(), scope.clone())),
            "cd" | "pushd" => match Args::leading(arguments, "").operands.first() {
                Some(folder) if folder.text == "-" => scope.enter(&scope.value("OLDPWD")),
                Some(folder) => scope.enter(folder),
                None => scope.enter(&scope.value("HOME")),
            },
            "popd" => scope.folder = scope.earlier_folders.pop().unwrap_or_else(|| Word::variable("OLDPWD")),
            "export" | "declare" | "typeset" | "local" | "readonly" => declare(name, arguments, scope),
            "unset" => arguments.iter().for_each(|name| scope.set(&name.text, vec![Word::default()])),
            _ if listed(READERS, name) => {
                for name in Args::parse(arguments, "-d -n -N -p -u").operands {
                    scope.set(&name.text, input.items(&format!("${}", name.text)));
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(Stream::silent()))
    }

    /// A trap runs later, so it also sees the values that the script goes on to give.
    pub fn spring_traps(&mut self, last: &Scope) -> Result<()> {
        while let Some((text, mut scope)) = self.traps.pop() {
            let is_same_shell = scope.parent == last.parent;
            for (name, values) in last.variables.iter().filter(|_| is_same_shell) {
                let earlier = scope.get(name).unwrap_or_default();
                if earlier != **values {
                    let earlier = earlier.into_iter().filter(|value| !value.text.is_empty());
                    scope.set(name, earlier.chain(values.iter().cloned()).collect());
                }
            }
            self.script(&text, &mut scope, &Stream::default())?;
        }
        Ok(())
    }
}

fn declare(builtin: &str, arguments: &[Word], scope: &mut Scope) {
    let args = Args::parse(arguments, "");
    for word in &args.operands {
        let name = word.split_once('=').map_or(word.text.as_str(), |(name, value)| {
            scope.set(name, vec![value]);
            name
        });
        if builtin == "export" || args.has("-x") {
            scope.export(name);
        }
    }
}
