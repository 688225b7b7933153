use std::path::PathBuf;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::count;

/// Copy the ledger to a folder or to PostgreSQL: to move it, or as a backup
#[derive(clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "\
It verifies the source, adds only what is new, carries erasures over, and refuses a fork.

Examples:
  evoledger copy postgres://owner@db.example.org/skills --switch
  evoledger copy . --switch               Move it out of a git working tree
  evoledger copy /backups/skills
  evoledger copy /backups/skills postgres://owner@db.example.org/restored"
)]
pub(crate) struct Args {
    /// A project's folder or a postgres:// address [default: this project's ledger]
    from: Option<PathBuf>,
    /// Where to copy it: a folder or a postgres:// address
    to: PathBuf,
    /// Have this project use the copy from now on
    #[arg(long)]
    switch: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let copied =
        evoledger_engine::interop::copy(&app.env, args.from.as_deref(), &args.to, args.switch)?;
    app.ui.warn(&copied.warnings);
    app.ui.report(&copied, |page| {
        let (records, blobs) =
            (count(copied.records as usize, "new record"), count(copied.blobs, "new blob"));
        page.line([
            Tone::Good.of("Copied"),
            format!(" {records} and {blobs} to {}.", copied.to).into(),
        ]);
        page.field("Head", Tone::Plain, format!("{} (seq {})", copied.head, copied.seq));
        page.field(
            "Erased",
            Tone::Notice,
            if copied.erased > 0 { count(copied.erased, "blob") } else { String::new() },
        );
        if args.switch {
            page.note("This project now uses that. Commit it with `git add -A .evoledger`.");
            if app.project().is_ok_and(|project| project.is_only_here()) {
                page.note("Its clones will have no ledger until you run `evoledger share`.");
            }
        }
    })
}
