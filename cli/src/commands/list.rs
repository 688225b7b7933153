use crate::output::candidate::findings_count;
use evoledger_engine::types::Status;
use evoledger_engine::views::CandidateSummary;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::scorecard::verdict_tone;
use crate::output::words::{self, count, optional, status_tone, time, word};
use crate::output::{Page, Tone};

/// List the candidates that are waiting
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger list
  evoledger list --all --skill pdf")]
pub(crate) struct Args {
    /// Include the stale, the invalid and the decided
    #[arg(long)]
    all: bool,
    /// Only those for a skill of this name
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Only those for this personality's roots
    #[arg(long, value_name = "NAME")]
    personality: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let mut candidates = if args.all { project.candidates()? } else { project.inbox()? };
    candidates.retain(|candidate| {
        args.skill.as_ref().is_none_or(|skill| *skill == candidate.skill)
            && (args.personality.is_none() || args.personality == candidate.personality)
    });
    let (stale, shown): (Vec<_>, Vec<_>) = candidates
        .into_iter()
        .partition(|candidate| !args.all && candidate.status == Status::Stale);
    let motions = if app.ui.is_json() { 0 } else { project.motions()?.len() };
    app.ui.report(&shown, |page| {
        match shown.as_slice() {
            [] if args.all => page.line(["Nothing has been proposed."]),
            [] => page.line(["Nothing is waiting."]),
            shown => table(page, shown),
        }
        for candidate in shown.iter().filter(|candidate| candidate.status.is_pending()) {
            let mut high = candidate.findings.iter().filter(|finding| finding.is_high());
            if let Some(first) = high.next() {
                page.line([Tone::Bad.of(format!("{}: {first}", candidate.id))]);
            }
        }
        if motions > 0 {
            page.note(format!(
                "Also waiting: {}. See `evoledger motion`.",
                count(motions, "motion")
            ));
        }
        if !stale.is_empty() {
            page.note(format!(
                "Not shown: {}. See `evoledger list --all`.",
                count(stale.len(), "stale candidate")
            ));
        }
    })
}

pub(super) fn table(page: &mut Page, candidates: &[CandidateSummary]) {
    let rows = candidates.iter().map(|candidate| {
        [
            Tone::Strong.of(candidate.id),
            candidate.skill.as_str().into(),
            word(candidate.kind).into(),
            optional(candidate.personality.as_ref()),
            word(candidate.origin).into(),
            status_tone(candidate.status).of(word(candidate.status)),
            candidate.verdict.map_or("".into(), |verdict| {
                verdict_tone(verdict).of(words::verdict_of(candidate).unwrap_or_default())
            }),
            findings_count(candidate).map_or("".into(), |(tone, count)| tone.of(count)),
            optional((candidate.approvals_needed > 1 && candidate.status.is_pending()).then(
                || format!("{} of {}", candidate.approvers.len(), candidate.approvals_needed),
            )),
            candidate.author.as_str().into(),
            time(candidate.proposed_at).into(),
        ]
    });
    page.table(
        [
            "ID",
            "SKILL",
            "KIND",
            "PERSONALITY",
            "ORIGIN",
            "STATUS",
            "VERDICT",
            "FINDINGS",
            "APPROVALS",
            "BY",
            "PROPOSED",
        ],
        rows,
    );
}
