//! The statistics on a page.

use std::collections::BTreeMap;

use evoledger_engine::learning::{Measure, Stats};
use serde::Serialize;

use super::words::word;
use super::{Page, Span, Tone};

pub(crate) fn duration(seconds: f64) -> String {
    let (size, unit) = [(86_400.0, "days"), (3_600.0, "hours"), (60.0, "minutes")]
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or((1.0, "seconds"));
    format!("{:.1} {unit}", seconds / size)
}

fn counted<T: Serialize>(label: &str, counts: &BTreeMap<T, usize>) -> [Span; 3] {
    let parts: Vec<_> =
        counts.iter().map(|(status, count)| format!("{} {count}", word(status))).collect();
    [
        label.into(),
        Tone::Strong.of(counts.values().sum::<usize>()),
        Tone::Faint.of(parts.join(", ")),
    ]
}

pub(crate) fn render(page: &mut Page, stats: &Stats) {
    let row = |label: &str, measure: &Measure, show: fn(f64) -> String| {
        let value =
            measure.value.map_or(Tone::Faint.of("no data"), |value| Tone::Strong.of(show(value)));
        [label.into(), value, Tone::Faint.of(&measure.note)]
    };
    let percent = |share: f64| format!("{:.1}%", share * 100.0);
    page.table(
        [""; 3],
        [
            counted("Episodes", &stats.episodes),
            counted("Candidates", &stats.candidates),
            [
                "Bypassed the gate".into(),
                Tone::Strong.of(stats.bypassed),
                Tone::Faint.of("edits recorded, or seen on disk"),
            ],
            row("Override rate", &stats.override_rate, percent),
            row("Rollback rate", &stats.rollback_rate, percent),
            row("Time to decision, median", &stats.time_to_decision, duration),
            row("Time to decision, p90", &stats.time_to_decision_p90, duration),
            row("Decision accuracy (macro-F1)", &stats.decision_accuracy, |f1| format!("{f1:.3}")),
            row("The same, always rewriting", &stats.always_rewrite_accuracy, |f1| {
                format!("{f1:.3}")
            }),
            row("Net utility", &stats.net_utility, |utility| format!("{utility:+.3}")),
            row("Harmful rate", &stats.harmful_rate, percent),
            row("Unnecessary rate", &stats.unnecessary_rate, percent),
        ],
    );
}
