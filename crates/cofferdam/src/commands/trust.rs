use anyhow::{Result, bail};

use crate::args::Format;
use crate::{output, status};

pub fn run(yes: bool, format: Format) -> Result<u8> {
    let untrusted = super::workspace()?.untrusted()?;
    let mut is_trusted = true;
    if let Some(untrusted) = &untrusted {
        let entries: String = untrusted.entries.iter().map(|entry| format!("  {entry}\n")).collect();
        output::tell(&format!("This project's cofferdam.toml loosens your policy:\n{entries}"));
        is_trusted = match if yes { Some(true) } else { output::ask("Trust it?")? } {
            Some(answer) => answer,
            None => bail!("trusting needs a person: run this in a terminal, or pass --yes"),
        };
        if is_trusted {
            untrusted.accept()?;
        }
    }
    if format.json {
        let entries = untrusted.map(|untrusted| untrusted.entries).unwrap_or_default();
        output::json(&serde_json::json!({ "trusted": is_trusted, "entries": entries }))?;
    } else {
        output::print(match (untrusted, is_trusted) {
            (None, _) => "nothing waits for trust\n",
            (_, true) => "trusted\n",
            (_, false) => "not trusted\n",
        })?;
    }
    Ok(status::OK)
}
