use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::provenance::{change_id, changes, person};

/// Say which decision brought each line of a skill
#[derive(clap::Args)]
#[command(after_help = "\
It follows renames and imported history. The first column is what `revert` takes.

Examples:
  evoledger blame pdf
  evoledger blame pdf scripts/fill.py --at 2026-03-31")]
pub(crate) struct Args {
    /// The skill
    skill: String,
    /// A file in it [default: SKILL.md]
    file: Option<String>,
    /// The moment [default: now]
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let at = app.when(args.at.as_deref())?;
    let blame = app.project()?.blame(&args.skill, args.file.as_deref(), at)?;
    app.ui.warn(&blame.warnings);
    app.ui.report(&blame.lines, |page| {
        let rows = blame.lines.iter().map(|line| {
            [
                Tone::Accent.of(change_id(&line.provenance)),
                Tone::Faint.of(person(&line.provenance)),
                Tone::Faint.of(line.line),
                line.text.as_str().into(),
            ]
        });
        page.table([""; 4], rows);
        page.blank();
        changes(page, blame.lines.iter().map(|line| &line.provenance));
    })
}
