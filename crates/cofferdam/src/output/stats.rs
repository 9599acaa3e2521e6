//! Outcomes, as tables.

use cofferdam_core::{count, printable};
use cofferdam_engine::traces::{Share, Stats};

use super::{BOLD, YELLOW};

pub fn text(stats: &Stats) -> String {
    let total = stats.verdicts.total();
    let rate = |part, whole| Share::of(part, whole).percent().unwrap_or_default();
    let figures = stats.figures().into_iter().map(|figure| {
        vec![figure.label.to_owned(), figure.value.unwrap_or_else(|| "no data".to_owned()), figure.basis]
    });
    let rules = stats.by_rule.iter().map(|(rule, of)| {
        let name = of.kind.filter(|kind| kind != rule).map_or_else(|| rule.clone(), |kind| format!("{rule} ({kind})"));
        let numbers =
            [of.blocked, of.escalated, of.observed, of.approved, of.rejected].map(|number| number.to_string());
        [name].into_iter().chain(numbers).chain([rate(of.escalated, total)]).collect()
    });
    let kinds = stats.by_kind.iter().map(|(kind, of)| {
        let numbers = [of.allowed, of.blocked, of.escalated].map(|number| number.to_string());
        [kind.clone()].into_iter().chain(numbers).chain([rate(of.escalated, of.total())]).collect()
    });
    let attention = stats
        .attention
        .iter()
        .map(|it| format!("{YELLOW}{}{YELLOW:#} is {}: {}\n", printable(&it.rule), it.reason, it.advice));
    let parts = [
        format!("{} since {}\n", count(total, "verdict"), stats.since),
        table(&["Outcome", "", ""], figures.collect()),
        table(
            &["Rule", "blocked", "escalated", "observed", "approved", "rejected", "escalation rate"],
            rules.collect(),
        ),
        table(&["Action", "allowed", "blocked", "escalated", "escalation rate"], kinds.collect()),
        attention.collect(),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Nothing, if there are no rows.
fn table(heading: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let heading: Vec<String> = heading.iter().map(|&cell| cell.to_owned()).collect();
    let width = |column: usize| rows.iter().chain([&heading]).map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{:1$}  ", printable(cell), width(column)));
        cells.collect::<String>().trim_end().to_owned()
    };
    format!("{BOLD}{}{BOLD:#}\n{}", line(&heading), rows.iter().map(|row| line(row) + "\n").collect::<String>())
}
