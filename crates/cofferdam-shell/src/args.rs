use crate::Word;

/// Whether `name` is in a list of names with spaces between, the form that every table uses.
pub fn listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == name)
}

/// Arguments, split the way `getopt_long` splits them: `-rf` is two options, and `--name=x` has a value.
#[derive(Clone, Debug, Default)]
pub struct Args {
    pub options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
    /// How many operands come before `--`, if that is there.
    pub before_separator: Option<usize>,
}

impl Args {
    /// `with_value` lists the options that take a value.
    pub fn parse(words: &[Word], with_value: &str) -> Self {
        Self::split(words, with_value, false)
    }

    /// Takes everything from the first operand on as an operand, as a program that starts another does.
    pub fn leading(words: &[Word], with_value: &str) -> Self {
        Self::split(words, with_value, true)
    }

    fn split(words: &[Word], with_value: &str, stops_at_operand: bool) -> Self {
        let mut args = Self::default();
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            if word.text == "--" {
                args.before_separator = Some(args.operands.len());
                break;
            } else if listed(with_value, &word.text) {
                args.options.push((word.text.clone(), rest.next().cloned()));
            } else if word.text.starts_with("--") {
                let (name, value) =
                    word.split_once('=').map_or((&*word.text, None), |(name, value)| (name, Some(value)));
                args.options.push((name.to_owned(), value));
            } else if word.text.len() > 1 && word.text.starts_with('-') {
                args.unbundle(word, with_value, &mut rest);
            } else {
                args.operands.push(word.clone());
                if stops_at_operand {
                    break;
                }
            }
        }
        args.operands.extend(rest.cloned());
        args
    }

    fn unbundle<'w>(&mut self, word: &Word, with_value: &str, rest: &mut impl Iterator<Item = &'w Word>) {
        for (at, letter) in word.text.char_indices().skip(1).take_while(|(_, letter)| letter.is_ascii_alphanumeric()) {
            let name = format!("-{letter}");
            if listed(with_value, &name) {
                let attached = word.strip_prefix(&word.text[..=at]).filter(|value| !value.text.is_empty());
                self.options.push((name, attached.or_else(|| rest.next().cloned())));
                return;
            }
            self.options.push((name, None));
        }
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| listed(names, name))
    }

    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.options.iter().filter(move |(name, _)| listed(names, name)).filter_map(|(_, value)| value.as_ref())
    }

    /// The last one given, which is the one that most programs use.
    pub fn value<'a>(&'a self, names: &'a str) -> Option<&'a Word> {
        self.values(names).last()
    }

    /// The text of an operand; empty if there are fewer.
    pub fn operand(&self, place: usize) -> &str {
        self.operands.get(place).map_or("", |word| &word.text)
    }

    pub fn operands_from(&self, place: usize) -> &[Word] {
        self.operands.get(place..).unwrap_or_default()
    }
}
