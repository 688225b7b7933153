use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use evoledger_engine::Project;

use crate::app::App;
use crate::evidence_args::Files;
use crate::failure::{Failure, Outcome};
use crate::output::review::markdown;

/// Judge a branch by its base's policy, as Markdown for a pull request; exit 3 if that refuses
#[derive(clap::Args)]
#[command(after_help = "\
It writes nothing and needs no key. An eval file is for the changed skill that it or its
folder is named after, or for the only one.

Examples:
  evoledger check --base origin/main
  evoledger check --base origin/main results/pdf.csv docx=run-7.json")]
pub(crate) struct Args {
    /// The branch that this one would be merged into
    #[arg(long, value_name = "REF")]
    base: String,
    /// Eval results for both arms
    #[arg(value_name = "[SKILL=]FILE")]
    results: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut env = app.env.clone();
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&warnings);
    env.warn = Arc::new(move |text| {
        if let Ok(mut all) = heard.lock() {
            all.push(text.to_owned());
        }
    });
    let review = Project::open(env)?.check_branch(&args.base, &args.files.with(args.results))?;
    let warnings = warnings.lock().map(|all| all.clone()).unwrap_or_default();
    if app.ui.is_json() {
        app.ui.warn(&warnings);
    }
    app.ui.report(&review, |page| {
        markdown(&review, &warnings).iter().for_each(|line| page.line([line]))
    })?;
    let hint =
        "put that right; a pull request cannot override, and only a person decides at the ledger";
    if review.allowed { Ok(()) } else { Err(Failure::check(review.why_not(), hint)) }
}
