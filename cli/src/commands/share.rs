use evoledger_engine::ErrorCode;
use evoledger_engine::interop::Sharing;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::words::count;
use crate::output::{Page, Tone};

/// Publish the ledger on the branch evoledger, so that every clone reads and writes the same one
#[derive(clap::Args)]
#[command(after_help = "\
It says what becomes readable, and asks first. From then on, each write fetches and pushes by itself.
If the branch is deleted or force-pushed, run this again in any clone that has it all.

Examples:
  evoledger share
  evoledger share git@example.org:team/skills-ledger.git    If the code's repository is public")]
pub(crate) struct Args {
    /// A remote's name, or a repository's address [default: origin]
    remote: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let consent = |sharing: &Sharing| {
        if app.ui.is_json() {
            app.ui.aside(|page| disclose(page, sharing));
        }
        app.ui.text(|page| disclose(page, sharing)).is_ok()
            && (args.yes || app.ui.confirm("Share it?") == Some(true))
    };
    let sharing =
        app.project()?.share(args.remote.as_deref(), consent).map_err(|error| {
            match error.error_code() {
                ErrorCode::ConfirmationRequired => {
                    Failure::usage(error.error_code(), &error, error.hint())
                }
                _ => error.into(),
            }
        })?;
    app.ui.warn(&sharing.warnings);
    app.ui.report(&sharing, |page| {
        let place = format!("the branch {} of {}", sharing.branch, sharing.remote);
        if !sharing.pushed {
            return page.line([format!("Nothing to push: {place} has the whole ledger.")]);
        }
        let records = count(sharing.seq.0 as usize, "record");
        page.line([Tone::Good.of("Shared"), format!(" {records} on {place}.").into()]);
        page.note("Commit .evoledger/, and protect that branch from force-pushes and deletion.");
        page.note(
            "A teammate joins by running `evoledger key` in a clone, and sending you its line.",
        );
    })
}

fn disclose(page: &mut Page, sharing: &Sharing) {
    page.line([format!("Anyone who can read {} will be able to read:", sharing.url)]);
    page.line(["  - every version of every skill, rejected drafts included"]);
    page.line(["  - reasons, evidence, and the answers to held-out cases"]);
    page.line(["  - the names of machines that record sessions, and when each used which skill"]);
    for skill in &sharing.private_skills {
        page.line([Tone::Notice.of(format!("  - {skill}"))]);
    }
    if let Some(old) = &sharing.leaves {
        page.line([format!("Then {old} will be deleted, so that nobody writes to it.")]);
    }
}
