//! The figures of `cofferdam stats`, with charts.

use axum::extract::Query;
use axum::response::Response;
use cofferdam_engine::traces::{Share, Stats, Tally, now, timestamp};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Frame, Tab, Text};

const DAY: i64 = 24 * 60 * 60 * 1000;
const PERIODS: [i64; 3] = [7, 30, 90];

#[derive(Deserialize)]
pub(super) struct Period {
    days: Option<i64>,
}

pub(super) async fn show(frame: Frame, Query(period): Query<Period>) -> Response {
    let days = period.days.filter(|days| PERIODS.contains(days)).unwrap_or(PERIODS[1]);
    frame
        .show(Tab::Outcomes, "Outcomes", move |workspace, frame| {
            let first_day = (now() / DAY + 1 - days) * DAY;
            let stats = workspace.stats(first_day)?;
            Ok(html! {
                div.line.heading {
                    h1 { "Outcomes" }
                    nav aria-label="Period" { @for period in PERIODS {
                        a href={ (frame.link("/outcomes?days=")) (period) } aria-current=[(period == days).then_some("true")] { (period) " days" }
                    } }
                }
                div.figures { @for figure in stats.figures() {
                    section.card.padded {
                        h2 { (figure.label) }
                        p.value.quiet[figure.value.is_none()] { (figure.value.as_deref().unwrap_or("No data")) }
                        p.quiet { (figure.basis) }
                    }
                } }
                @for it in &stats.attention {
                    p.banner.held { strong { (Text(&it.rule)) " is " (it.reason) } ": " (it.advice) }
                }
                @if stats.verdicts.total() > 0 { (by_day(&stats, first_day, days)) (tables(&stats)) }
            })
        })
        .await
}

fn parts(tally: &Tally) -> [(&'static str, &'static str, u64); 3] {
    [("allowed", "good", tally.allowed), ("escalated", "held", tally.escalated), ("blocked", "bad", tally.blocked)]
}

/// Lays amounts end to end: each one's class, start and length.
fn stacked(amounts: impl IntoIterator<Item = (&'static str, u64)>) -> impl Iterator<Item = (&'static str, u64, u64)> {
    amounts.into_iter().scan(0, |end, (class, amount)| Some((class, std::mem::replace(end, *end + amount), amount)))
}

fn by_day(stats: &Stats, first_day: i64, days: i64) -> Markup {
    let date = |day| format!("{:.10}", timestamp(first_day + day * DAY));
    let peak = stats.by_day.values().map(Tally::total).max().unwrap_or(1);
    html! {
        section.card.padded {
            div.line.heading {
                h2 { "Verdicts by day" }
                div.line { @for (word, class, number) in parts(&stats.verdicts) { span.key.(class) { (number) " " (word) } } }
            }
            p.quiet.scale { (peak) }
            svg.chart viewBox={ "0 0 " (days * 10) " " (peak) } preserveAspectRatio="none" role="img" aria-label="Verdicts by day" {
                @for day in 0..days { @if let Some(tally) = stats.by_day.get(&date(day)) {
                    g {
                        title { (date(day)) @for (word, _, number) in parts(tally) { ", " (number) " " (word) } }
                        @for (class, start, length) in stacked(parts(tally).map(|(_, class, number)| (class, number))) {
                            rect.(class) x=(day * 10 + 1) width="8" y=(peak - start - length) height=(length) {}
                        }
                    }
                } }
            }
            div.line.heading.quiet { span { (date(0)) } span { (date(days - 1)) } }
        }
    }
}

fn tables(stats: &Stats) -> Markup {
    let rate = |part, whole| Share::of(part, whole).percent().unwrap_or_default();
    let most_hits = stats.by_rule.values().map(|rule| rule.hits()).max().unwrap_or(0);
    let most_verdicts = stats.by_kind.values().map(Tally::total).max().unwrap_or(0);
    html! {
        section.card.padded.scroll { table.numbers {
            tr { @for name in ["Rule", "", "Blocked", "Escalated", "Observed", "Approved", "Rejected", "Escalation rate"] { th scope="col" { (name) } } }
            @for (rule, of) in &stats.by_rule { tr {
                th.mono scope="row" { (Text(rule)) }
                td { (bar([("bad", of.blocked), ("held", of.escalated), ("plain", of.observed)], most_hits)) }
                @for number in [of.blocked, of.escalated, of.observed, of.approved, of.rejected] { td { (number) } }
                td { (rate(of.escalated, stats.verdicts.total())) }
            } }
        } }
        section.card.padded.scroll { table.numbers {
            tr { @for name in ["Action", "", "Allowed", "Escalated", "Blocked", "Escalation rate"] { th scope="col" { (name) } } }
            @for (kind, of) in &stats.by_kind { tr {
                th.mono scope="row" { (Text(kind)) }
                td { (bar(parts(of).map(|(_, class, number)| (class, number)), most_verdicts)) }
                @for (_, _, number) in parts(of) { td { (number) } }
                td { (rate(of.escalated, of.total())) }
            } }
        } }
    }
}

/// The numbers are beside it, so a screen reader can skip it.
fn bar(amounts: [(&'static str, u64); 3], longest: u64) -> Markup {
    html! {
        svg.bar viewBox={ "0 0 " (longest.max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for (class, start, length) in stacked(amounts) { rect.(class) x=(start) width=(length) height="1" {} }
        }
    }
}
