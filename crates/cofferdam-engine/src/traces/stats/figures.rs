//! The headline figures in words, for the terminal and the page alike.

use cofferdam_core::count;

use super::{Share, Stats};
use crate::traces::span;

#[derive(Debug)]
pub struct Figure {
    pub label: &'static str,
    /// `None` if there is no data.
    pub value: Option<String>,
    /// What it was worked out from, or why it could not be.
    pub basis: String,
}

impl Share {
    pub fn percent(&self) -> Option<String> {
        self.share.map(|share| format!("{:.0}%", 100.0 * share))
    }

    fn figure(&self, label: &'static str, noun: &str, lacking: &str) -> Figure {
        let basis =
            if self.whole == 0 { lacking.to_owned() } else { format!("{} of {}", self.part, count(self.whole, noun)) };
        Figure { label, value: self.percent(), basis }
    }
}

impl Stats {
    pub fn figures(&self) -> Vec<Figure> {
        const NO_LANDING: &str = "nothing has landed";
        let no_history = if self.landings_undone.whole == 0 { NO_LANDING } else { "git's history can't be read" };
        let Self { waiting, drift, verdicts, .. } = self;
        let longest =
            waiting.longest_ms.map_or("no rulings".to_owned(), |longest| format!("longest {}", span(longest)));
        vec![
            self.handovers_with_passing_tests.figure(
                "Handovers whose tests passed",
                "handover",
                "no rule asked for tests",
            ),
            self.blocks_resolved_alone.figure("Blocks resolved with no person", "block", "no agent was blocked"),
            Share::of(verdicts.escalated, verdicts.total()).figure("Escalation rate", "verdict", "nothing was judged"),
            Figure {
                label: "Median wait for a person",
                value: waiting.median_ms.map(span),
                basis: format!("{longest}; {} waiting now", waiting.now),
            },
            self.landings_undone.figure("Landings undone", "landing", NO_LANDING),
            self.landings_reverted.figure("Landings reverted in git", "landing", no_history),
            self.landings_fixed_later.figure("Landings with a follow-up fix", "landing", no_history),
            Figure {
                label: "Review comments about drift",
                value: (drift.rulings + drift.imported > 0).then(|| (drift.tagged + drift.imported).to_string()),
                basis: format!(
                    "{} tagged in {}, {} imported",
                    drift.tagged,
                    count(drift.rulings, "ruling"),
                    drift.imported
                ),
            },
        ]
    }
}
