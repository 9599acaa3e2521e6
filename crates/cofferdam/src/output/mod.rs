//! All that is printed. Results go to stdout; what cofferdam says about them, and all of `run`'s words, to stderr.

pub mod changes;
pub mod ci;
mod diagnostic;
pub mod escalation;
pub mod explanation;
pub mod pager;
pub mod stats;
pub mod task;
pub mod traces;
pub mod verdict;

use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use cofferdam_core::printable;
use serde::Serialize;

pub const RED: Style = AnsiColor::BrightRed.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const BOLD: Style = Style::new().bold();

/// Colours are dropped where they aren't wanted. A reader that has seen enough and left is no error.
pub fn print(text: &str) -> io::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    print(&(printable_json(serde_json::to_string_pretty(value)?) + "\n"))
}

/// JSON escapes only the controls below space, and a terminal acts on others too.
fn printable_json(text: String) -> String {
    let escape = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
        std::borrow::Cow::Owned(_) if c != '\n' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    if text.bytes().all(|byte| byte < 0x7f) { text } else { text.chars().map(escape).collect() }
}

pub fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn notice(text: &str) {
    tell(&format!("{BOLD}cofferdam:{BOLD:#} {}\n", printable(text)));
}

pub fn notices(texts: &[String]) {
    texts.iter().for_each(|text| notice(text));
}

pub fn error(error: &anyhow::Error) {
    tell(&format!("{BOLD}cofferdam:{BOLD:#} {RED}error:{RED:#} {}\n", printable_lines(&format!("{error:#}"))));
}

pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// `None` if there is no person to ask.
pub fn ask(question: &str) -> io::Result<Option<bool>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    let answer = prompt(&format!("{question} [y/N]"))?.unwrap_or_default();
    Ok(Some(["y", "yes"].contains(&answer.to_lowercase().as_str())))
}

/// One line; `None` at the end of the input.
pub fn prompt(question: &str) -> io::Result<Option<String>> {
    tell(&format!("{question} "));
    let mut answer = String::new();
    Ok((io::stdin().read_line(&mut answer)? > 0).then(|| answer.trim().to_owned()))
}
