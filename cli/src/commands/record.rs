use evoledger_engine::ErrorCode;
use evoledger_engine::interop::Merge;

use crate::app::App;
use crate::args::prose;
use crate::evidence_args::Files;
use crate::failure::{Failure, Outcome};
use crate::output::receipt;

/// Put outside edits on record, marked as not gated; or, in a job, a merged pull request
#[derive(clap::Args)]
#[command(after_help = "\
With --from-git it needs a key with the role ci, and takes eval files as `check` does.
A merge that policy refuses is recorded as drift, and the command still exits 0.

Examples:
  evoledger record pdf --reason \"Hotfix for the broken form filler\"
  evoledger record --from-git HEAD --link \"$PR_URL\" --approver second-reviewer results/pdf.csv")]
pub(crate) struct Args {
    /// Only these skills [default: all that differ]; with --from-git, eval files
    #[arg(value_name = "SKILL|FILE")]
    names: Vec<String>,
    /// Why; it stays on the record [default for a merge: its message]
    #[arg(long, short = 'm', allow_hyphen_values = true, value_parser = prose, required_unless_present = "from_git")]
    reason: Option<String>,
    /// Record a merge: its commit, or BEFORE..AFTER
    #[arg(long, value_name = "RANGE", help_heading = "A merge")]
    from_git: Option<String>,
    /// The pull request's address
    #[arg(
        long,
        visible_alias = "pr",
        value_name = "URL",
        requires = "from_git",
        help_heading = "A merge"
    )]
    link: Option<String>,
    /// Who wrote it [default: its commits' authors]
    #[arg(long, value_name = "NAME", requires = "from_git", help_heading = "A merge")]
    author: Option<String>,
    /// Who approved it; may be repeated, or a list with commas
    #[arg(
        long,
        visible_alias = "approvers",
        alias = "reviewer",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "from_git",
        help_heading = "A merge"
    )]
    approver: Vec<String>,
    #[command(flatten, next_help_heading = "A merge's eval files")]
    files: Files,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let Some(range) = args.from_git else {
        if args.files != Files::default() {
            return Err(Failure::usage(
                ErrorCode::Usage,
                "only a merge is recorded with eval files",
                "add --from-git RANGE, or use `evoledger score`",
            ));
        }
        let receipt = app.project()?.record(&args.names, &args.reason.unwrap_or_default())?;
        return app.ui.receipt(&receipt, "Nothing to record.");
    };
    let mut merge = Merge::of(range);
    merge.link = args.link;
    merge.author = args.author;
    merge.approvers = args.approver;
    merge.reason = args.reason;
    merge.evidence = args.files.with(args.names.into_iter().map(Into::into).collect());
    let recorded = app.project()?.record_merge(&merge)?;
    app.ui.warn(&recorded.receipt.warnings);
    app.ui.report(&recorded, |page| match &recorded.review {
        _ if recorded.receipt.recorded => receipt::render(page, &recorded.receipt),
        Some(review) if review.skills.is_empty() => {
            page.line(["Nothing to record: no skill changed."])
        }
        _ => page.line(["Nothing to record: that is on record already."]),
    })
}
