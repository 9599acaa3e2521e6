//! The folders of this machine that a container is given.

use crate::{Args, Word, listed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    /// On this machine, resolved.
    pub source: Word,
    /// In the container, with no slash at its end.
    pub target: String,
}

impl Mount {
    /// From `-v` and `--mount`. Named volumes are left out.
    pub(crate) fn all_in(options: &Args, folder: &Word) -> Vec<Self> {
        let volumes = options.values("-v --volume").filter_map(|volume| {
            let mut fields = fields(volume, ':');
            Some((fields.next()?, fields.next()?))
        });
        let binds = options.values("--mount").filter_map(|mount| {
            let value = |keys| {
                fields(mount, ',').find_map(|it| it.split_once('=').filter(|(key, _)| listed(keys, key)).map(|it| it.1))
            };
            Some((value("source src")?, value("target destination dst")?))
        });
        let paths = volumes.chain(binds).filter(|(source, _)| source.text.starts_with(['/', '.', '$', '`']));
        let mount = |(source, target): (Word, Word)| Self {
            source: source.resolve(folder),
            target: target.text.trim_end_matches('/').to_owned(),
        };
        paths.map(mount).collect()
    }

    /// What a resolved path in the container is on this machine, if it lies in this mount.
    pub fn outside(&self, path: &Word) -> Option<Word> {
        let rest = path.strip_prefix(&self.target).filter(|rest| rest.text.is_empty() || rest.text.starts_with('/'))?;
        Some(Word::join(&[self.source.clone(), rest], "").resolve(&Word::literal("/")))
    }
}

fn fields(word: &Word, separator: char) -> impl Iterator<Item = Word> {
    word.text.split(separator).map(move |text| Word {
        text: text.to_owned(),
        unknown_at: word.unknown_at.and_then(|_| text.find(['$', '`'])),
        ..word.clone()
    })
}
