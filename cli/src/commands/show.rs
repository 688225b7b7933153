use evoledger_engine::types::{Rule, Status, Verdict};
use evoledger_engine::views::CandidateDetail;
use evoledger_formats::findings::Finding;

use crate::app::App;
use crate::args::candidate;
use crate::failure::Outcome;
use crate::output::candidate::{facts, findings, timeline};
use crate::output::receipt::describe;
use crate::output::words::{status_tone, word};
use crate::output::{Page, Tone, diff, scorecard};

/// Show one candidate: its rationale, evidence, scorecards, diff and timeline
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger show c-4
  evoledger show c-4 --evidence run.log > run.log")]
pub(crate) struct Args {
    /// The candidate
    id: String,
    /// Show every case of its scorecards
    #[arg(long)]
    cases: bool,
    /// Print this file of its evidence instead, by name or hash
    #[arg(long, value_name = "NAME")]
    evidence: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let id = candidate(&args.id)?;
    match &args.evidence {
        Some(name) => app.ui.file(&project.evidence_file(id, name)?),
        None => {
            let detail = project.show(id)?;
            app.ui.report(&detail, |page| render(page, &detail, args.cases))
        }
    }
}

fn render(page: &mut Page, detail: &CandidateDetail, every_case: bool) {
    let candidate = &detail.summary;
    page.line([Tone::Strong.of(candidate.id), format!(": {}", describe(candidate)).into()]);
    page.field("Status", status_tone(candidate.status), word(candidate.status));
    findings(page, candidate);
    facts(page, detail);
    for card in &detail.scorecards {
        page.blank();
        if every_case {
            scorecard::pairing(page, card);
        }
        scorecard::render(page, card);
    }
    diff::files(page, &detail.diff);
    page.heading("Timeline");
    timeline(page, detail);

    let id = candidate.id;
    let next = match (candidate.status, candidate.rule) {
        (Status::Stale, _) => format!("evoledger rebase {id}"),
        (status, _) if !status.is_pending() => return,
        _ if candidate.verdict == Some(Verdict::Accept) && candidate.reported => {
            format!("evoledger replay {id}, evoledger approve {id} --reason REASON")
        }
        _ if candidate.verdict == Some(Verdict::Accept) => format!("evoledger approve {id}"),
        (_, Rule::Review) if candidate.verdict != Some(Verdict::Reject) => {
            format!("evoledger approve {id} --reason REASON")
        }
        (Status::PendingReplay, _) => format!("evoledger score {id} FILE, evoledger replay {id}"),
        _ if candidate.verdict == Some(Verdict::Retest) => format!(
            "evoledger score {id} FILE, evoledger replay {id}, evoledger approve {id} --override REASON"
        ),
        _ => format!("evoledger approve {id} --override REASON"),
    };
    page.blank();
    page.note(format!("Next: {next}, or evoledger reject {id}"));
    if candidate.findings.iter().any(Finding::is_high) {
        page.note("With a high finding, approving also takes --accept-risk REASON.");
    }
}
