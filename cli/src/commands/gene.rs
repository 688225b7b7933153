use std::path::PathBuf;

use evoledger_engine::ErrorCode;
use evoledger_engine::types::Gene;
use serde_json::json;

use super::propose::Source;
use crate::app::App;
use crate::args::prose;
use crate::failure::{Failure, Outcome};
use crate::output::Tone;

/// List, check, propose and match strategy genes: short skills in a fixed form
#[derive(clap::Args)]
#[command(
    visible_alias = "genes",
    after_help = "\
A gene's file is YAML or JSON with the keys name, keywords, summary, strategy and avoid. Once
proposed, it is scored, approved and rolled back like any skill.

Examples:
  evoledger gene propose csv-dates.yaml
  evoledger gene match \"Parse the dates in this CSV export\"
  evoledger gene avoid csv-dates \"Reading 03/04 as March without checking the locale\""
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check a gene's file for missing fields and size; exit 3 on any problem
    Lint {
        /// The file
        file: PathBuf,
    },
    /// Propose a gene, in canonical form
    Propose {
        /// The file
        file: PathBuf,
        /// Its name [default: as the file says, or is called]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        source: Source,
    },
    /// Propose a live gene with one more AVOID item
    Avoid {
        /// The gene
        name: String,
        /// The failure, in a line
        #[arg(allow_hyphen_values = true, value_parser = prose)]
        text: String,
        #[command(flatten)]
        source: Source,
    },
    /// Print the one live gene that best fits a task, for a prompt; nothing if none does
    Match {
        /// The task
        #[arg(allow_hyphen_values = true, value_parser = prose)]
        task: String,
        /// Look at this personality's genes too, beside the shared ones
        #[arg(long, value_name = "NAME")]
        personality: Option<String>,
    },
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    match args.action {
        Some(Action::Lint { file }) => lint(app, &app.read(&file, Gene::parse)?.0),
        Some(Action::Propose { file, name, source }) => {
            let (gene, own) = app.read(&file, Gene::parse)?;
            let stem = file
                .file_stem()
                .and_then(|stem| stem.to_str())
                .filter(|stem| *stem != "-")
                .map(str::to_owned);
            let name = name.or(own).or(stem).ok_or_else(|| {
                Failure::usage(ErrorCode::Usage, "the gene has no name", "add --name NAME")
            })?;
            app.ui.receipt(&app.project()?.propose_gene(&name, &gene, &source.proposal()?)?, "")
        }
        Some(Action::Avoid { name, text, source }) => {
            app.ui.receipt(&app.project()?.propose_avoid(&name, &text, &source.proposal()?)?, "")
        }
        Some(Action::Match { task, personality }) => {
            match app.project()?.match_gene(&task, personality.as_deref())? {
                Some(entry) => app
                    .ui
                    .report(&entry, |page| entry.prompt.lines().for_each(|line| page.line([line]))),
                None => {
                    app.ui.aside(|page| page.note("No live gene has a keyword in that task."));
                    app.ui.report(&json!({ "name": null, "prompt": null }), |_| ())
                }
            }
        }
        None => {
            let genes = app.project()?.genes()?;
            app.ui.report(&genes, |page| {
                if genes.is_empty() {
                    return page.line(["No gene is live."]);
                }
                let rows = genes.iter().map(|entry| {
                    let keywords = entry.gene.keywords.join(", ");
                    let problems = Tone::Notice.of(entry.problems.join("; "));
                    [
                        Tone::Strong.of(&entry.name),
                        entry.content_hash.short().into(),
                        entry.tokens.into(),
                        keywords.into(),
                        problems,
                    ]
                });
                page.table(["GENE", "CONTENT", "TOKENS", "KEYWORDS", "PROBLEMS"], rows);
            })
        }
    }
}

fn lint(app: &App, gene: &Gene) -> Outcome {
    let hash = gene.content_hash();
    let tokens = gene.tokens();
    let problems = gene.problems();
    app.ui.report(
        &json!({ "content_hash": hash, "tokens": tokens, "problems": problems }),
        |page| {
            page.line([format!("About {tokens} tokens; content hash {}", hash.short())]);
        },
    )?;
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Failure::check(problems.join("; "), "correct the file"))
    }
}
