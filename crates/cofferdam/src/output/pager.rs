//! Shows a patch: exact for a program, and readable for a person.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use cofferdam_core::printable;

pub fn show_patch(patch: &[u8]) -> io::Result<()> {
    let stdout = io::stdout();
    if !stdout.is_terminal() {
        return write_until_closed(stdout, patch);
    }
    let text = render(patch, AutoStream::choice(&stdout) != ColorChoice::Never);
    if text.is_empty() || page(&text)? { Ok(()) } else { write_until_closed(stdout, text.as_bytes()) }
}

/// A reader that has seen enough, such as `head`, is no error.
fn write_until_closed(mut out: impl Write, bytes: &[u8]) -> io::Result<()> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Whether a pager showed the text.
fn page(text: &str) -> io::Result<bool> {
    const CANNOT_RUN: [Option<i32>; 2] = [Some(126), Some(127)];
    let Some(Ok(mut pager)) = pager().map(|mut pager| pager.stdin(Stdio::piped()).spawn()) else { return Ok(false) };
    let written = pager.stdin.take().map_or(Ok(()), |input| write_until_closed(input, text.as_bytes()));
    let status = pager.wait()?;
    written.map(|()| !CANNOT_RUN.contains(&status.code()))
}

/// As in git, the variable holds a shell command, and an empty one turns paging off.
fn pager() -> Option<Command> {
    let mut command = match env::var_os("COFFERDAM_PAGER").or_else(|| env::var_os("PAGER")) {
        None => Command::new("less"),
        Some(script) if script.is_empty() => return None,
        Some(script) => {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(script);
            shell
        }
    };
    command.env("LESS", env::var_os("LESS").unwrap_or_else(|| "FRX".into()));
    Some(command)
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Header,
    Hunks,
    Binary,
}

fn render(patch: &[u8], coloured: bool) -> String {
    let mut text = String::new();
    let mut part = Part::Header;
    for line in String::from_utf8_lossy(patch).split_terminator('\n') {
        // A change that git can't apply, such as a hook's, is commented out.
        let bare = line.strip_prefix("# ").unwrap_or(line);
        let mut line = printable(line);
        if bare.starts_with("diff --git ") {
            part = Part::Header;
        } else if part == Part::Binary {
            continue;
        } else if bare.starts_with("@@ ") {
            part = Part::Hunks;
        } else if bare == "GIT binary patch" {
            part = Part::Binary;
            line += " (not shown)";
        }
        let style = if coloured { style(part, bare) } else { Style::new() };
        text += &format!("{style}{line}{style:#}\n");
    }
    text
}

fn style(part: Part, line: &str) -> Style {
    match (part, line.chars().next()) {
        (Part::Header, _) => Style::new().bold(),
        (Part::Hunks, Some('@')) => AnsiColor::Cyan.on_default(),
        (Part::Hunks, Some('+')) => AnsiColor::Green.on_default(),
        (Part::Hunks, Some('-')) => AnsiColor::Red.on_default(),
        _ => Style::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_line_that_looks_like_a_header_is_still_red() {
        assert_eq!(
            render(b"--- a/x\n@@ -1 +1 @@\n--- a/x\n+y\n", true),
            "\x1b[1m--- a/x\x1b[0m\n\x1b[36m@@ -1 +1 @@\x1b[0m\n\x1b[31m--- a/x\x1b[0m\n\x1b[32m+y\x1b[0m\n"
        );
    }

    #[test]
    fn binary_content_is_folded_and_control_characters_are_escaped() {
        assert_eq!(
            render(
                b"GIT binary patch\nliteral 0\nHcmV?d00001\n\ndiff --git a/x b/x\n@@ -0,0 +1 @@\n+\x1b[2J\r\n",
                false
            ),
            "GIT binary patch (not shown)\ndiff --git a/x b/x\n@@ -0,0 +1 @@\n+\\u{1b}[2J\\r\n"
        );
    }

    #[test]
    fn a_closed_pipe_is_no_error() {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        assert!(write_until_closed(writer, b"patch").is_ok());
    }
}
