//! The program to which Claude Code hands every script, in place of running it.

use std::env;
use std::path::PathBuf;

use jsonc_parser::cst::CstObject;

use crate::settings::first_setting;
use crate::settings::handlers::{hook_command, is_our_program};
use crate::shell::quote;
use crate::{Harness, Result};

pub const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// Holds the prefix that the user had before, which still gets every script.
pub const OWN_PREFIX_VARIABLE: &str = "COFFERDAM_NEXT_SHELL_PREFIX";

/// A prefix of the user's own moves to another variable, and back. `None` if `env` is no object.
pub(super) fn set(root: &CstObject, program: Option<&str>) -> Option<()> {
    if program.is_none() && root.object_value("env").is_none() {
        return Some(());
    }
    let env = root.object_value_or_create("env")?;
    let get = |name: &str| Some(env.get(name)?.to_serde_value()?.as_str()?.to_owned());
    let set = |name: &str, value: Option<&str>| match (env.get(name), value) {
        (Some(known), Some(value)) => known.set_value(value.into()),
        (Some(known), None) => known.remove(),
        (None, Some(value)) => drop(env.append(name, value.into())),
        (None, None) => {}
    };
    let own = get(PREFIX_VARIABLE).filter(|prefix| !is_our_program(prefix)).or_else(|| get(OWN_PREFIX_VARIABLE));
    set(PREFIX_VARIABLE, program.or(own.as_deref()));
    set(OWN_PREFIX_VARIABLE, program.and(own.as_deref()));
    Some(())
}

/// The file that gives the shell to another program.
pub(super) fn taken_by(settings: Vec<PathBuf>) -> Result<Option<PathBuf>> {
    let prefix = first_setting(settings, &format!("/env/{PREFIX_VARIABLE}"))?;
    Ok(prefix.filter(|(_, value)| !value.as_str().is_some_and(is_our_program)).map(|(file, _)| file))
}

/// Whether the script is only the hook of the very program that it was handed to.
pub fn is_hook_of_prefix(script: &str) -> bool {
    env::var(PREFIX_VARIABLE).is_ok_and(|prefix| script == hook_command(Harness::ClaudeCode, &prefix))
}

/// The script as the user's earlier prefix would have got it, if they had one.
pub fn behind_own_prefix(script: String) -> String {
    let Some(prefix) = env::var(OWN_PREFIX_VARIABLE).ok().filter(|prefix| !prefix.is_empty()) else { return script };
    let (program, arguments) = prefix.split_at(prefix.rfind(" -").unwrap_or(prefix.len()));
    format!("{}{arguments} {}", quote(program), quote(&script))
}
