//! The wiki on a page.

use evoledger_engine::learning::Lessons;

use super::scorecard::meaning;
use super::words::{time, word};
use super::{Page, Tone};

fn about(skill: Option<&String>) -> &str {
    skill.map_or("any skill", String::as_str)
}

pub(crate) fn render(page: &mut Page, lessons: &Lessons) {
    if !lessons.patterns.is_empty() {
        page.heading("Patterns");
    }
    for pattern in &lessons.patterns {
        page.field(&pattern.id.to_string(), Tone::Plain, &pattern.text);
        let cite = |seq| {
            if pattern.voided.contains(seq) {
                format!("{seq} (withdrawn)")
            } else {
                format!("{seq}")
            }
        };
        let cites = pattern.cites.iter().map(cite).collect::<Vec<_>>().join(", ");
        page.field(
            "",
            Tone::Faint,
            format!(
                "on {}, by {}; cites seq {cites}",
                about(pattern.skill.as_ref()),
                pattern.author
            ),
        );
    }
    if !lessons.feedback.is_empty() {
        page.heading("Feedback");
    }
    for said in &lessons.feedback {
        page.field(&format!("seq {}", said.seq), Tone::Plain, &said.text);
        page.field(
            "",
            Tone::Faint,
            format!("on {}, by {}, {}", about(said.skill.as_ref()), said.author, time(said.at)),
        );
    }
    if !lessons.rejections.is_empty() {
        page.heading("Tried before");
    }
    for failed in &lessons.rejections {
        page.field(
            &failed.candidate.to_string(),
            Tone::Plain,
            failed.rationale.as_deref().unwrap_or("(no rationale)"),
        );
        let gain = failed.mean.map(|mean| format!("gain {mean:+.3}"));
        let facts = [
            Some(word(failed.status)),
            failed.verdict_reason.map(|why| meaning(why).into()),
            gain,
            failed.reason.clone(),
        ];
        page.field(
            "",
            Tone::Faint,
            facts.into_iter().flatten().chain(failed.faults.clone()).collect::<Vec<_>>().join("; "),
        );
    }
}
