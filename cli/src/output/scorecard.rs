//! A scorecard on a page.

use evoledger_engine::evidence::Scored;
use evoledger_engine::types::{Action, Finding, Rule, Status, Verdict};
use evoledger_engine::views::{CaseResult, CaseState, Scorecard};
use serde::Serialize;

use super::words::{NO_OBJECTION, count, optional, time, word};
use super::{Page, Span, Tone, Ui};
use crate::failure::Outcome;

const CASES_NAMED: usize = 8;

pub(crate) fn verdict_tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Accept => Tone::Good,
        Verdict::Retest => Tone::Notice,
        Verdict::Reject => Tone::Bad,
    }
}

pub(crate) fn meaning(finding: Finding) -> &'static str {
    match finding {
        Finding::Invariant => "a limit or an invariant is broken",
        Finding::CriticalRegression => "a critical case got worse",
        Finding::CriticalUnconfirmed => "a critical case dropped, which may be noise",
        Finding::IncompleteCases => "some results are missing",
        Finding::TooFewCases => "there are too few cases to tell",
        Finding::GainShown => "the gain is more than noise",
        Finding::GainRuledOut => "a worthwhile gain is ruled out",
        Finding::LooksExhausted => "the last look showed no gain",
        Finding::Inconclusive => "the change may be noise",
        Finding::ThresholdMet => "the mean gain and the worst drop are within the limits",
        Finding::ThresholdMissed => "the mean gain is too small, or a case dropped too far",
        Finding::NoHarm => "almost nothing got worse",
        Finding::HarmShown => "the mean fell, or more than one case got worse",
        Finding::TriggerNotImproved => "the cases that prompted it did not improve",
        Finding::NothingMeasured => "every trial scored 0, so nothing was measured",
        Finding::UnequalErrors => "it passes only if its errors are left out",
        _ => "nothing speaks against it, and a person decides",
    }
}

/// The verdict and the gain in one line.
pub(crate) fn headline(card: &Scorecard) -> String {
    let model = card.model.as_ref().map_or(String::new(), |model| format!(", with {model}"));
    format!("{}: {}{model}{}", verdict_word(card), gain(card), reported_by(card))
}

fn verdict_word(card: &Scorecard) -> String {
    if card.reason == Finding::NeedsReview { NO_OBJECTION.into() } else { card.verdict.to_string() }
}

/// The words that mark an agent's own report, to follow a verdict. Other evidence has none.
pub(crate) fn reported_by(card: &Scorecard) -> String {
    card.reporter.as_ref().map_or(String::new(), |agent| format!(", by {agent}'s own report"))
}

pub(crate) fn gain(card: &Scorecard) -> String {
    let interval = format!(" ({:+.3} to {:+.3})", card.lower, card.upper);
    let interval = if card.policy.rule == Rule::Paired { interval.as_str() } else { "" };
    card.mean.map_or("no case counts yet".into(), |mean| {
        format!("{mean:+.3}{interval} on {}", count(card.n as usize, "case"))
    })
}

pub(crate) fn errors(card: &Scorecard) -> String {
    format!(
        "{} in the incumbent's trials, {} in the candidate's",
        card.incumbent_errors, card.candidate_errors
    )
}

fn named(cases: &[&CaseResult]) -> String {
    let name = |case: &&CaseResult| {
        case.case.replace('\n', " ")
            + &case.gain.map_or(String::new(), |gain| format!(" ({gain:+.2})"))
    };
    let mut names: Vec<_> = cases.iter().take(CASES_NAMED).map(name).collect();
    names.extend(
        (cases.len() > CASES_NAMED).then(|| format!("and {} more", cases.len() - CASES_NAMED)),
    );
    names.join(", ")
}

pub(crate) fn render(page: &mut Page, card: &Scorecard) {
    let audit = card.audit.as_ref().map_or(String::new(), |set| format!("Final audit {set}: "));
    let verdict = verdict_tone(card.verdict).of(verdict_word(card).to_uppercase());
    page.line([
        audit.into(),
        verdict,
        format!(": {} ({}){}", meaning(card.reason), card.reason, reported_by(card)).into(),
    ]);
    page.field("Gain", Tone::Strong, gain(card));
    details(page, card);
}

/// Prints everything on a scorecard but the verdict and the gain.
pub(crate) fn details(page: &mut Page, card: &Scorecard) {
    page.field("Evidence", Tone::Plain, &card.summary);
    page.field(
        "All trials",
        Tone::Notice,
        card.later_mean
            .map_or(String::new(), |mean| format!("{mean:+.3} with those that do not count")),
    );
    let attempt = match (card.policy.rule, card.gate, card.look) {
        (_, 1, _) => "; judged by gate 1".into(),
        (Rule::Paired, _, attempt @ 2..) => {
            format!("; attempt {attempt} on this incumbent, so it needs more")
        }
        _ => String::new(),
    };
    page.field("Rule", Tone::Plain, format!("{}{attempt}", card.policy));
    card.broken_limits.iter().for_each(|limit| page.field("Limit", Tone::Bad, limit));
    invariants(page, card);
    let slices = card.slices.iter().map(|s| {
        format!("{}: {:.3} to {:.3} on {}\n", s.slice, s.incumbent, s.candidate, count(s.n, "case"))
    });
    page.field("Slices", Tone::Plain, slices.collect::<String>());

    let worse: Vec<_> = card
        .worse
        .iter()
        .take(CASES_NAMED + 1)
        .filter_map(|label| card.cases.iter().find(|case| case.case == *label))
        .collect();
    let more = card.worse.len().saturating_sub(CASES_NAMED);
    let more = if more > 0 { format!(", and {more} more") } else { String::new() };
    page.field("Worse", Tone::Plain, named(&worse[..worse.len().min(CASES_NAMED)]) + &more);
    for (label, tone, states) in [
        ("Critical", Tone::Bad, &[CaseState::Dropped, CaseState::DropConfirmed][..]),
        ("Incomplete", Tone::Notice, &[CaseState::Incomplete]),
        ("Left out", Tone::Plain, &[CaseState::LeftOut]),
        ("Excluded", Tone::Notice, &[CaseState::Excluded]),
    ] {
        page.field(
            label,
            tone,
            named(
                &card.cases.iter().filter(|case| states.contains(&case.state)).collect::<Vec<_>>(),
            ),
        );
    }
    page.field("Errors", Tone::Plain, errors(card));
    let growth = card.cost_growth.map_or(String::new(), |growth| {
        format!(", {:+.0}% a trial with the candidate", growth * 100.0)
    });
    page.field(
        "Cost",
        Tone::Plain,
        card.cost.map_or(String::new(), |cost| format!("{cost:.4}{growth}")),
    );
    page.field(
        "Measured",
        Tone::Plain,
        format!("by {}, with {}", card.scorer, card.model.as_deref().unwrap_or("an unnamed model")),
    );
    for (label, source) in ["Incumbent", "Candidate"].into_iter().zip(&card.sources) {
        page.field(label, Tone::Plain, source);
    }
    for run in &card.runs {
        let files: Vec<_> = run.files.iter().map(|file| file.label.as_str()).collect();
        let what = run
            .reason
            .as_ref()
            .map_or(files.join(", "), |reason| format!("on their word: {reason}"));
        page.field(
            "Run",
            Tone::Plain,
            format!("seq {}, {}, by {}: {what}", run.seq, time(run.at), run.actor),
        );
    }
    if !card.runs.is_empty() || card.tried > 1 {
        page.field(
            "Tried",
            if card.tried > 1 { Tone::Notice } else { Tone::Plain },
            format!("{} on these cases", count(card.tried as usize, "candidate")),
        );
    }
    card.caveats.iter().for_each(|caveat| page.field("Caveat", Tone::Notice, caveat));
    card.advice.iter().for_each(|advice| page.field("Next", Tone::Accent, advice));
}

/// Prints each invariant that holds or is not attested yet. One that fails is among the broken limits.
fn invariants(page: &mut Page, card: &Scorecard) {
    for invariant in card.invariants.iter().filter(|invariant| invariant.holds != Some(false)) {
        let (tone, state) = if invariant.holds.is_some() {
            (Tone::Plain, "holds")
        } else {
            (Tone::Notice, "is not attested")
        };
        page.field("Invariant", tone, format!("{} {state}: {}", invariant.id, invariant.text));
    }
}

/// Prints a table of every case, with both arms' scores.
pub(crate) fn pairing(page: &mut Page, card: &Scorecard) {
    let rows = card.cases.iter().map(|case| {
        let arm = |side: usize, score: Option<f64>| -> Span {
            let errors = if case.errors[side] > 0 {
                format!(", {}", count(case.errors[side], "error"))
            } else {
                String::new()
            };
            format!(
                "{} ({}{errors})",
                score.map_or("none".into(), |score| format!("{score:.3}")),
                count(case.trials[side], "trial")
            )
            .into()
        };
        let state = optional((case.state != CaseState::Compared).then(|| word(case.state)));
        [
            case.case.as_str().into(),
            case.slice.into(),
            arm(0, case.incumbent),
            arm(1, case.candidate),
            optional(case.gain.map(|gain| format!("{gain:+.3}"))),
            state,
        ]
    });
    page.table(["CASE", "SLICE", "INCUMBENT", "CANDIDATE", "GAIN", "NOTE"], rows);
    page.blank();
}

impl Ui {
    /// Prints evidence that has just been recorded.
    pub(crate) fn scored(&self, scored: &Scored) -> Outcome {
        #[derive(Serialize)]
        struct Report<'a> {
            id: Option<evoledger_engine::CandidateId>,
            status: Option<Status>,
            #[serde(flatten)]
            scored: &'a Scored,
        }
        let Scored { scorecard, receipt, .. } = scored;
        let candidate = receipt.candidates.first();
        self.warn(&receipt.warnings);
        self.report(
            &Report { id: candidate.map(|c| c.id), status: candidate.map(|c| c.status), scored },
            |page| {
                let is_attested_only = scorecard.cases.is_empty() && scorecard.verdict != Verdict::Reject;
                if is_attested_only { invariants(page, scorecard) } else { render(page, scorecard) }
                let Some(candidate) = candidate else { return page.note("Nothing was recorded.") };
                let id = candidate.id;
                let seq = receipt.seq;
                if receipt.entries.iter().any(|entry| entry.action == Action::AutoPromote) {
                    page.line([
                        Tone::Good.of("Promoted automatically"),
                        format!(" {id}, as the policy for {} allows", candidate.skill).into(),
                    ]);
                }
                page.note(match candidate.verdict.filter(|_| candidate.status.is_pending()) {
                    Some(Verdict::Accept) if candidate.reported => {
 format!("On record as seq {seq}. A person checks it with `evoledger replay {id}`, or approves it with a reason.") }
                    Some(Verdict::Accept) if scorecard.verdict == Verdict::Accept => {
                        format!("On record as seq {seq}. Next: evoledger approve {id}")
                    }
                    Some(other) if other != scorecard.verdict => format!(
                        "On record as seq {seq}. With its other evidence, {id} stands at {other}."
                    ),
                    _ => format!("On record as seq {seq}."),
                });
            },
        )
    }
}
