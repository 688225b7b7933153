use std::path::PathBuf;

use evoledger_engine::audit::{BlobEntry, Erasure};
use evoledger_engine::{ErrorCode, Receipt};
use evoledger_formats::text::decode;
use serde::Serialize;

use crate::app::App;
use crate::args::Reason;
use crate::failure::{Failure, Outcome};
use crate::output::words::{count, optional};
use crate::output::{Page, Tone};

/// Destroy a secret or personal data in retired versions, reasons and evidence
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true), after_help = "\
It lists every blob that holds the text, and asks before it destroys them. A record says who and why.

Examples:
  evoledger erase --file leaked.txt --dry-run
  evoledger erase --file - --reason \"An API key was pasted in a trace\" --yes < leaked.txt
  evoledger erase --blob 3f9a1c07 --reason \"A customer's form\"")]
pub(crate) struct Args {
    /// The text; it will be in your shell's history, which --file avoids
    #[arg(group = "what", conflicts_with = "file")]
    text: Option<String>,
    /// Read the text from this file, or - for standard input
    #[arg(long, group = "what")]
    file: Option<PathBuf>,
    /// A blob to erase, by the start of its hash; may be repeated
    #[arg(long, value_name = "HASH", group = "what")]
    blob: Vec<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only list them
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    #[command(flatten)]
    reason: Reason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        receipt: &'a Receipt,
        #[serde(flatten)]
        erasure: &'a Erasure,
    }
    let from_file = args
        .file
        .map(|path| app.read(&path, |bytes| Ok(decode(bytes)?.trim().to_owned())))
        .transpose()?;
    let project = app.project()?;
    let erasure = project.plan_erasure(args.text.or(from_file).as_deref(), &args.blob)?;
    if args.dry_run {
        return app.ui.report(&erasure, |page| render(page, &erasure));
    }
    app.ui.text(|page| render(page, &erasure))?;
    let reason = args.reason.text().ok_or_else(|| {
        Failure::usage(
            ErrorCode::Usage,
            "an erasure needs a reason",
            "add --reason REASON, or --dry-run",
        )
    })?;
    // The engine refuses to erase a live blob, so there is no point in asking first.
    if !args.yes && erasure.blobs.iter().all(|blob| !blob.live) {
        let question = format!(
            "Destroy {} for good, and any unfinished replay's answers?",
            count(erasure.blobs.len(), "blob")
        );
        if app.ui.confirm(&question) != Some(true) {
            return Err(Failure::usage(
                ErrorCode::ConfirmationRequired,
                "nothing was erased",
                "answer yes at a terminal, or add --yes",
            ));
        }
    }
    let receipt = project.erase(&erasure, reason)?;
    if app.ui.is_json() {
        app.ui.report(&Report { receipt: &receipt, erasure: &erasure }, |_| ())
    } else {
        app.ui.receipt(&receipt, "No further blob had to be erased.")
    }
}

fn table(page: &mut Page, blobs: &[BlobEntry]) {
    let rows = blobs.iter().map(|blob| {
        [
            blob.hash.short().into(),
            optional(blob.seq),
            blob.what.as_str().into(),
            optional(blob.inside.as_ref()),
            Tone::Bad.of(if blob.live { "live" } else { "" }),
        ]
    });
    page.table(["BLOB", "SEQ", "WHAT", "INSIDE", "NOTE"], rows);
}

fn render(page: &mut Page, erasure: &Erasure) {
    if erasure.blobs.is_empty() {
        page.line(["No blob holds that text."]);
    } else {
        table(page, &erasure.blobs);
    }
    if !erasure.unsearched.is_empty() {
        page.heading("These could not be searched; name any that should go with --blob");
        table(page, &erasure.unsearched);
    }
    page.heading("What remains");
    erasure.remains.iter().for_each(|remains| page.line([format!("  - {remains}")]));
}
