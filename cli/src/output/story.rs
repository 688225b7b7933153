//! An episode on a page.

use evoledger_engine::types::{Attribution, Contract, Phase, Suspicion};
use evoledger_engine::views::{ContractEntry, EpisodeDetail, QuestionState, StoryEntry};

use super::words::{self, instant, optional, status_tone, time, word};
use super::{Page, Tone};

/// What an episode needs, or how it ended, as the rest of a sentence about it.
pub(crate) fn need(phase: Phase) -> &'static str {
    match phase {
        Phase::Clarify => "needs answers",
        Phase::Attribute => "needs an attribution",
        Phase::Repair => "needs its repair",
        Phase::Contract => "needs a contract",
        Phase::Confirm => "needs a person to confirm its contract",
        Phase::Propose => "needs a candidate",
        Phase::Validate => "needs evidence",
        Phase::Decide => "needs a person's decision",
        Phase::Promoted => "ended with a promotion",
        Phase::Repaired => "ended with a repair, and the skill as it was",
        Phase::Retained => "ended with no change",
        _ => "was closed",
    }
}

pub(crate) fn render(page: &mut Page, episode: &EpisodeDetail) {
    let summary = &episode.summary;
    let intake = &episode.intake;
    let about = summary.skill.as_ref().map_or(String::new(), |skill| format!(", about {skill},"));
    page.line([Tone::Strong.of(summary.id), format!("{about} {}", need(summary.status)).into()]);
    page.field(
        "Opened",
        Tone::Plain,
        format!("{} by {}", instant(summary.opened_at), summary.author),
    );
    page.field("Objective", Tone::Plain, &intake.objective);
    page.field("Problem", Tone::Plain, &intake.problem);
    let attached: Vec<_> =
        episode.timeline.iter().flat_map(|entry| &entry.evidence).map(words::evidence).collect();
    for (label, texts) in [
        ("Evidence", &intake.evidence),
        ("Evidence", &attached),
        ("Constraint", &intake.constraints),
        ("Invariant", &intake.invariants),
        ("Excluded", &intake.exclusions),
    ] {
        texts.iter().for_each(|text| page.field(label, Tone::Plain, text));
    }
    page.field("Condition", Tone::Plain, summary.condition.as_deref().unwrap_or_default());
    diagnosis(page, episode);

    page.heading("Timeline");
    // A question's current answer is printed above, so the timeline does not repeat it.
    let stands = |entry: &StoryEntry| {
        episode
            .questions
            .iter()
            .any(|q| entry.questions == [q.question.key.clone()] && q.answer == entry.text)
    };
    let rows = episode.timeline.iter().map(|entry| {
        let objects = entry
            .questions
            .iter()
            .cloned()
            .chain(entry.action.map(word))
            .chain(entry.candidate.map(|id| id.to_string()));
        let what = format!(
            "{} {}",
            word(entry.event).replace('_', " "),
            objects.collect::<Vec<_>>().join(", ")
        );
        [
            format!("seq {}", entry.seq).into(),
            time(entry.at).into(),
            entry.actor.as_str().into(),
            what.trim_end().into(),
            optional(entry.text.as_ref().filter(|_| !stands(entry))),
        ]
    });
    page.table([""; 5], rows);
    for candidate in &episode.candidates {
        let verdict = words::verdict_of(candidate)
            .map_or(String::new(), |verdict| format!(", verdict {verdict}"));
        page.field(
            &candidate.id.to_string(),
            status_tone(candidate.status),
            word(candidate.status) + &verdict,
        );
    }
}

/// Prints an episode's questions, attribution and contracts.
pub(crate) fn diagnosis(page: &mut Page, episode: &EpisodeDetail) {
    questions(page, episode);
    if let Some(found) = &episode.attribution {
        attribution(page, found);
    }
    episode.contracts.iter().for_each(|entry| contract(page, entry));
}

fn questions(page: &mut Page, episode: &EpisodeDetail) {
    if !episode.questions.is_empty() {
        page.heading("Questions");
    }
    for entry in episode.questions.iter().filter(|entry| entry.state == QuestionState::Settled) {
        page.field(
            "Asked",
            Tone::Plain,
            format!(
                "{} ({}, {})",
                entry.question.question, entry.question.key, entry.question.kind
            ),
        );
        let by = entry.answered_by.as_deref().unwrap_or_default();
        page.field(
            "",
            Tone::Strong,
            format!("{by}: {}", entry.answer.as_deref().unwrap_or_default()),
        );
    }
    let label = if episode.summary.status == Phase::Clarify { "Open" } else { "Not asked" };
    for entry in episode.questions.iter().filter(|entry| entry.state != QuestionState::Settled) {
        let q = &entry.question;
        let after = if entry.state == QuestionState::Blocked {
            format!(", after {}", q.after.join(" and "))
        } else {
            String::new()
        };
        page.field(
            label,
            Tone::Faint,
            format!(
                "{} ({}, {}, worth {:.2}{after})",
                q.question,
                q.key,
                q.kind,
                q.chance * q.stake
            ),
        );
    }
}

fn attribution(page: &mut Page, found: &Attribution) {
    page.heading("Attribution");
    for cause in &found.causes {
        let tone = if cause.finding == Suspicion::Blamed { Tone::Notice } else { Tone::Plain };
        page.field(
            &word(cause.cause),
            tone,
            format!("{}: {}", word(cause.finding).replace('_', " "), cause.evidence),
        );
    }
    page.field("Action", Tone::Strong, format!("{}: {}", found.action, found.reason));
    page.field("Owner", Tone::Plain, found.owner.as_deref().unwrap_or_default());
    (1..).zip(&found.defects).for_each(|(number, text)| {
        page.field("Defect", Tone::Plain, format!("defect-{number}: {text}"))
    });
}

pub(crate) fn contract(page: &mut Page, entry: &ContractEntry) {
    page.heading(&match (entry.confirmed, &entry.confirmed_by) {
        (Some(seq), Some(by)) => format!("Contract, confirmed by {by} at seq {seq}"),
        _ => format!("Contract, drafted at seq {} and not confirmed", entry.draft),
    });
    if entry.after_results {
        page.field("Amended", Tone::Notice, "after results were seen");
    }
    let Contract { scope, gate, .. } = &entry.contract;
    let terms = &entry.contract;
    page.field("Symptom", Tone::Plain, &terms.symptom);
    page.field("Cause", Tone::Plain, &terms.suspected_cause);
    page.field("Target", Tone::Plain, &terms.target);
    page.field("Success", Tone::Plain, terms.success.as_deref().unwrap_or_default());
    page.field("Hypothesis", Tone::Plain, &terms.hypothesis);
    for (number, invariant) in (1..).zip(&terms.invariants) {
        let how = if invariant.cases.is_empty() {
            "to be attested".into()
        } else {
            format!("tested by {}", invariant.cases.join(", "))
        };
        page.field(
            "Invariant",
            Tone::Plain,
            format!("invariant-{number}: {} ({how})", invariant.text),
        );
    }
    page.field("Scope", Tone::Plain, scope.note.as_deref().unwrap_or_default());
    page.field("Files", Tone::Plain, scope.files.join(", "));
    page.field("Sections", Tone::Plain, scope.sections.join(", "));
    page.field(
        "Size",
        Tone::Plain,
        scope.max_lines.map_or(String::new(), |lines| format!("at most {lines} changed lines")),
    );
    let gate = serde_json::to_value(gate).unwrap_or_default();
    let set = gate.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    page.field(
        "Gate",
        Tone::Plain,
        set.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", "),
    );
    terms.cases.iter().for_each(|(slice, cases)| {
        page.field("Cases", Tone::Plain, format!("{slice}: {}", cases.join(", ")))
    });
    let range = terms.range.map(|(low, high)| format!("{low} to {high}"));
    let scale: Vec<_> =
        range.into_iter().chain(terms.lower_is_better.then(|| "lower is better".into())).collect();
    page.field("Scores", Tone::Plain, scale.join(", "));
}
