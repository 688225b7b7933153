use std::path::PathBuf;

use evoledger_engine::Seq;
use evoledger_engine::skills::PastChange;

use super::rebase::show_merge;
use crate::app::App;
use crate::args::{candidate, prose};
use crate::failure::Outcome;

/// Propose to undo one past change, and to keep the later ones
#[derive(clap::Args)]
#[command(after_help = "\
The result is a candidate, under the usual rules. To undo the latest change at once, use `rollback`.

Examples:
  evoledger revert c-4 --reason \"It made agents force-push\"
  evoledger revert seq:12 --skill pdf     A hand edit that was put on record
  evoledger revert git:4f2a9c1d           An imported commit
  evoledger revert c-4 --to /tmp/merge    Settle a conflict by hand")]
pub(crate) struct Args {
    /// The change, as `blame` and `search` name it
    id: String,
    /// Only in this skill, if it changed several
    #[arg(long)]
    skill: Option<String>,
    /// Why it should be undone
    #[arg(long, short = 'm', visible_alias = "reason", value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    rationale: Option<String>,
    /// Write the result into this empty directory instead, with any conflict markers
    #[arg(long, value_name = "DIR", conflicts_with = "rationale")]
    to: Option<PathBuf>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let change = match args.id.split_once(':') {
        Some(("seq", number)) if let Ok(number) = number.parse() => PastChange::Record(Seq(number)),
        Some(("git", start)) => PastChange::Commit(start.to_owned()),
        None if args.id.len() >= 7 && args.id.bytes().all(|it| it.is_ascii_hexdigit()) => {
            PastChange::Commit(args.id.clone())
        }
        _ => PastChange::Candidate(candidate(&args.id)?),
    };
    let project = app.project()?;
    let skill = args.skill.as_deref();
    match args.to {
        Some(dir) => show_merge(app, &project.revert_to(&change, skill, &dir)?, &dir, ""),
        None => app.ui.receipt(&project.revert(&change, skill, args.rationale.as_deref())?, ""),
    }
}
