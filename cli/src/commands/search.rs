use evoledger_engine::views::Direction;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::provenance::{change_id, person, reason};
use crate::output::words::{time, word};

/// Say when a text entered and left any skill
#[derive(clap::Args)]
#[command(after_help = "\
It searches every version that has been live, and imported history. The text is taken as it is.

Examples:
  evoledger search \"git push --force\"
  evoledger search -i -- \"--no-verify\"")]
pub(crate) struct Args {
    /// The text
    text: String,
    /// Take upper and lower case as the same
    #[arg(long, short)]
    ignore_case: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let search = app.project()?.search(&args.text, args.ignore_case)?;
    app.ui.warn(&search.warnings);
    app.ui.report(&search.hits, |page| {
        if search.hits.is_empty() {
            return page.line(["No version that went live has that text. Drafts and hand edits are not searched; `evoledger machines` shows who has one."]);
        }
        let rows = search.hits.iter().map(|hit| {
            let tone = if hit.change == Direction::Added { Tone::Good } else { Tone::Bad };
            let left = hit.change == Direction::Removed && hit.count > 0;
            let left = if left { format!(", {} left", hit.count) } else { String::new() };
            [
                time(hit.provenance.at).into(),
                Tone::Strong.of(&hit.skill),
                hit.file.as_str().into(),
                tone.of(word(hit.change) + &left),
                change_id(&hit.provenance).into(),
                person(&hit.provenance).into(),
                reason(&hit.provenance).into(),
            ]
        });
        page.table(["TIME", "SKILL", "FILE", "TEXT", "CHANGE", "BY", "REASON"], rows);
    })
}
