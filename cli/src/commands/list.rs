use evoledger_engine::types::Status;
use evoledger_engine::views::{CandidateSummary, Waiting};

use crate::app::App;
use crate::failure::Outcome;
use crate::output::candidate::{findings_count, remarks, size, verdict_with_gain};
use crate::output::scorecard::verdict_tone;
use crate::output::words::{self, count, optional, status_tone, time, word};
use crate::output::{Page, Tone};

/// List the candidates that are waiting, the riskiest and the readiest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger list
  evoledger list --all --skill pdf")]
pub(crate) struct Args {
    /// Include the stale, the invalid and the decided, oldest first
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
    let is_wanted = |candidate: &CandidateSummary| {
        args.skill.as_ref().is_none_or(|skill| *skill == candidate.skill)
            && (args.personality.is_none() || args.personality == candidate.personality)
    };
    if args.all {
        let all = Vec::from_iter(project.candidates()?.into_iter().filter(is_wanted));
        return app.ui.report(&all, |page| match all.as_slice() {
            [] => page.line(["Nothing has been proposed."]),
            all => table(page, all),
        });
    }
    let waiting = project.triage()?.into_iter().filter(|it| is_wanted(&it.summary));
    let (stale, shown): (Vec<_>, Vec<_>) =
        waiting.partition(|it| it.summary.status == Status::Stale);
    let others = if app.ui.is_json() {
        0
    } else {
        project.motions()?.len() + project.episodes_for_person()?.len()
    };
    app.ui.report(&shown, |page| {
        match shown.as_slice() {
            [] if others > 0 => page.line(["No candidate is waiting."]),
            [] => page.line(["Nothing is waiting."]),
            shown => triage(page, shown),
        }
        if others > 0 {
            page.note(format!(
                "Motions and episodes that also wait: {others}. See `evoledger digest`."
            ));
        }
        if !stale.is_empty() {
            let stale = count(stale.len(), "stale candidate");
            page.note(format!("Not shown: {stale}. See `evoledger list --all`."));
        }
    })
}

fn triage(page: &mut Page, waiting: &[Waiting]) {
    let rows = waiting.iter().map(|entry| {
        let candidate = &entry.summary;
        let rationale = entry.rationale.as_deref().and_then(|it| it.lines().next());
        [
            Tone::Strong.of(candidate.id),
            candidate.skill.as_str().into(),
            word(candidate.kind).into(),
            optional(candidate.personality.as_ref()),
            size(entry).into(),
            status_tone(candidate.status).of(word(candidate.status)),
            verdict_with_gain(entry).map_or("".into(), |(tone, verdict)| tone.of(verdict)),
            findings_count(candidate).map_or("".into(), |(tone, count)| tone.of(count)),
            candidate.author.as_str().into(),
            optional(rationale),
        ]
    });
    let header = [
        "ID",
        "SKILL",
        "KIND",
        "PERSONALITY",
        "LINES",
        "STATUS",
        "VERDICT",
        "FINDINGS",
        "BY",
        "RATIONALE",
    ];
    page.table(header, rows);
    for entry in waiting {
        let high = entry.summary.findings.iter().find(|finding| finding.is_high());
        let high = high.map(|finding| (Tone::Bad, finding.to_string()));
        for (tone, remark) in high.into_iter().chain(remarks(entry)) {
            page.line([tone.of(format!("{}: {remark}", entry.summary.id))]);
        }
    }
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
