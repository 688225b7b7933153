use evoledger_engine::{Fork, Side};

use crate::app::App;
use crate::args::Reason;
use crate::failure::Outcome;
use crate::output::receipt;
use crate::output::words::{action, optional, word};

/// Make one chain again, after two git branches both appended to it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  git merge drafts || evoledger fork resolve
  evoledger fork resolve origin/drafts --keep ours")]
pub(crate) struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Keep one side, store the other as a blob, and bring its candidates back as pending
    Resolve {
        /// The other branch or copy [default: from the conflict that git has stopped at]
        #[arg(value_name = "REF|PATH")]
        other: Option<String>,
        /// The side to go on with [default: the one that has been pushed, or else ours]
        #[arg(long, value_parser = ["ours", "theirs"])]
        keep: Option<String>,
        #[command(flatten)]
        why: Reason,
    },
}

pub(crate) fn run(Args { step: Step::Resolve { other, keep, why } }: Args, app: &App) -> Outcome {
    let mut fork = Fork::default();
    (fork.other, fork.reason) = (other, why.text().map(Into::into));
    fork.keep = keep.map(|side| if side == "ours" { Side::Ours } else { Side::Theirs });
    let resolved = app.project()?.resolve_fork(&fork)?;
    app.ui.warn(&resolved.receipt.warnings);
    app.ui.report(&resolved, |page| {
        page.line([format!(
            "Kept {}, from seq {} on.",
            word(resolved.kept),
            resolved.after.next()
        )]);
        if !resolved.given_up.is_empty() {
            page.heading("Decided on the other side, and not in force");
            let rows = resolved.given_up.iter().map(|entry| {
                [
                    entry.actor.as_str().into(),
                    action(entry.action),
                    optional(entry.skill.as_ref().or(entry.detail.as_ref())),
                    optional(entry.reason.as_ref()),
                ]
            });
            page.table(["ACTOR", "ACTION", "WHAT", "REASON"], rows);
            page.blank();
        }
        receipt::render(page, &resolved.receipt);
        page.note("Then add the ledger's folder with `git add`, and commit.");
    })
}
