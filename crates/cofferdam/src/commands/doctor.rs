use std::fmt::Write;

use anyhow::Result;
use cofferdam_engine::doctor::{self, Check, Health};

use crate::args::Format;
use crate::output::{self, GREEN, RED, YELLOW};
use crate::status;

pub fn run(format: Format) -> Result<u8> {
    let checks = doctor::examine(&super::current_folder()?)?;
    let is_healthy = checks.iter().all(|check| check.status != Health::Failed);
    if format.json {
        output::json(&serde_json::json!({ "ok": is_healthy, "checks": checks }))?;
    } else {
        output::print(&describe(&checks)?)?;
    }
    Ok(if is_healthy { status::OK } else { status::ERROR })
}

pub(super) fn describe(checks: &[Check]) -> Result<String> {
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for Check { name, status, detail, fix } in checks {
        let (style, word) = match status {
            Health::Ok => (GREEN, "ok"),
            Health::Warning => (YELLOW, "warning"),
            Health::Failed => (RED, "failed"),
        };
        writeln!(text, "{style}{word:7}{style:#}  {name:width$}  {}", output::printable_lines(detail))?;
        if let Some(fix) = fix {
            writeln!(text, "{:9}fix: {}", "", output::printable_lines(fix))?;
        }
    }
    Ok(text)
}
