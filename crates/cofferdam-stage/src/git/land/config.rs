//! Config merges key by key. What lands is the host's file with the reported keys changed, never the staged bytes, so
//! text that git and gix would read differently can't carry a setting past the rules.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;
use cofferdam_core::ConfigChange;
use gix::config::File;
use gix::config::file::{Metadata, SectionRef};

use super::Item;
use super::draft::{Draft, Side, Turn};
use crate::git::error::Reading;
use crate::{Base, Result};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    section: String,
    subsection: Option<BString>,
    name: String,
}

type Values = BTreeMap<Key, Vec<BString>>;

/// Follows no include.
pub(super) fn parse(text: &[u8]) -> gix::Result<File> {
    File::from_bytes_no_includes(text, Metadata::api(), Default::default())
}

pub(super) fn land(draft: &mut Draft, item: &Item) -> Result<()> {
    let path = &item.staged.path;
    let load = |side| draft.read(side, path).map(|text| parse(&text.unwrap_or_default()));
    let (base, mut file) = (values(&load(Side::Base)?.reading(path)?), load(Side::Host)?.reading(path)?);
    let Ok(staged) = load(Side::Staged)? else {
        draft.conflict(path, "is not valid git config");
        return Ok(());
    };
    let (after, mut merged) = (values(&staged), values(&file));
    let changed: BTreeSet<_> = base.keys().chain(after.keys()).filter(|key| base.get(key) != after.get(key)).collect();
    if changed.is_empty() {
        return Ok(());
    }
    for key in changed {
        let (on_host, wanted) = (merged.get(key), after.get(key));
        if on_host == wanted {
            continue;
        }
        if on_host != base.get(key) || item.staged.base == Base::Unknown {
            draft.conflict(path, format!("was also changed outside the sandbox meanwhile, at {}", key.shown()));
            continue;
        }
        let (before, after) = (texts(on_host), texts(wanted));
        draft.meaning.config.push(ConfigChange { file: path.clone(), key: key.shown(), before, after });
        set(&mut file, key, wanted.map_or(&[], Vec::as_slice)).reading(path)?;
        match wanted {
            Some(wanted) => merged.insert(key.clone(), wanted.clone()),
            None => merged.remove(key),
        };
    }
    let text = file.to_bstring();
    if !parse(&text).is_ok_and(|written| values(&written) == merged) {
        draft.conflict(path, "holds a setting that cannot be merged; set it outside the sandbox");
    }
    draft.write(path, Turn::Files, (item.staged.after.is_some() || !merged.is_empty()).then_some(&text))?;
    draft.lock_if_edited(path)
}

fn values(file: &File) -> Values {
    let mut values = Values::new();
    for section in file.sections() {
        for name in section.value_names().map(|name| name.to_ascii_lowercase()).collect::<BTreeSet<_>>() {
            let mut found = section.values(&name);
            // A name that stands alone means true.
            if section.value_implicit(&name) == Some(None) {
                found.pop_if(|last| last.is_empty());
                found.push("true".into());
            }
            values.entry(Key::of(&section, name)).or_default().extend(found);
        }
    }
    values
}

fn set(file: &mut File, key: &Key, values: &[BString]) -> gix::Result<()> {
    let sections = file.sections().filter(|section| Key::of(section, key.name.clone()) == *key);
    let mut ids: Vec<_> = sections.map(|section| section.id()).collect();
    if ids.is_empty() {
        ids.push(file.new_section(&key.section, key.subsection.clone())?.id());
    }
    for &id in &ids {
        let Some(mut section) = file.section_mut_by_id(id) else { continue };
        let wanted = if Some(&id) == ids.last() { values } else { &[] };
        if let ([value], [old]) = (wanted, &section.values(&key.name)[..])
            && !old.is_empty()
        {
            section.set(&key.name, value)?;
            continue;
        }
        let had_key = section.contains_value_name(&key.name);
        while section.remove(&key.name).is_some() {}
        for value in wanted {
            section.push(&key.name, value)?;
        }
        if had_key && section.value_names().next().is_none() {
            file.remove_section_by_id(id);
        }
    }
    Ok(())
}

fn texts(values: Option<&Vec<BString>>) -> Vec<String> {
    values.into_iter().flatten().map(BString::to_string).collect()
}

impl Key {
    fn of(section: &SectionRef, name: String) -> Self {
        let header = section.header();
        let subsection = header.subsection_name().map(BString::from);
        Self { section: header.name().to_string().to_ascii_lowercase(), subsection, name }
    }

    fn shown(&self) -> String {
        match &self.subsection {
            Some(subsection) => format!("{}.{subsection}.{}", self.section, self.name),
            None => format!("{}.{}", self.section, self.name),
        }
    }
}
