use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use cofferdam_engine::provider::{self, BuiltGuest};

use crate::args::Format;
use crate::{output, status};

const BAR_WIDTH: usize = 24;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(clap::Args)]
pub struct Args {
    /// Build it even if there is one, to get newer packages or to try KVM again
    #[arg(long)]
    force: bool,
    /// Don't try KVM
    #[arg(long)]
    emulate: bool,
    #[command(flatten)]
    format: Format,
}

pub fn build(args: &Args) -> Result<u8> {
    let is_terminal = io::stderr().is_terminal();
    let mut show = |done: usize, steps: usize, what: &str| {
        let bar = "#".repeat(BAR_WIDTH * done / steps);
        let line = format!("[{bar:BAR_WIDTH$}] {}/{steps} {what}", done + 1);
        let _ = if is_terminal { write!(io::stderr(), "{CLEAR_LINE}{line}") } else { writeln!(io::stderr(), "{line}") };
    };
    let built = provider::build_guest(args.force, !args.emulate, &mut show);
    if is_terminal {
        let _ = write!(io::stderr(), "{CLEAR_LINE}");
    }
    let built = built?;
    if args.format.json {
        output::json(&built)?;
    } else {
        let BuiltGuest { folder, kernel, accelerator, was_cached } = built;
        let state = if was_cached { "was built already" } else { "is built" };
        output::print(&format!("the guest {state} in {}: {kernel}, by {accelerator}\n", folder.display()))?;
    }
    Ok(status::OK)
}
