use std::path::PathBuf;

use evoledger_engine::team::NewRoot;

use crate::app::App;
use crate::args::Reason;
use crate::failure::Outcome;
use crate::output::Tone;

/// Show or change the directories that are tracked
#[derive(clap::Args)]
#[command(
    visible_alias = "roots",
    after_help = "\
Examples:
  evoledger root
  evoledger root add agents/support/skills --personality support
  evoledger root remove codex"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    reason: Reason,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Track a directory, and adopt the skills in it
    Add {
        /// The directory
        path: PathBuf,
        /// What to call it [default: from its path]
        #[arg(long)]
        name: Option<String>,
        /// The personality that it belongs to [default: shared]
        #[arg(long, value_name = "NAME")]
        personality: Option<String>,
    },
    /// Stop tracking a root; its files and its history stay
    Remove {
        /// Its name or path
        root: String,
    },
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let reason = args.reason.text();
    let receipt = match args.change {
        Some(Change::Add { path, name, personality }) => {
            let mut root = NewRoot::at(path);
            root.name = name;
            root.personality = personality;
            root.reason = reason.map(str::to_owned);
            project.add_root(&root)?
        }
        Some(Change::Remove { root }) => project.remove_root(&root, reason)?,
        None => {
            let roots = project.roots()?;
            return app.ui.report(&roots, |page| {
                if roots.is_empty() {
                    return page
                        .line(["No root is tracked. Add one with `evoledger root add PATH`."]);
                }
                let rows = roots.iter().map(|root| {
                    let scope = root
                        .personality
                        .as_ref()
                        .map_or("shared".into(), |owner| format!("for {owner}"));
                    [
                        Tone::Strong.of(&root.name),
                        root.path.as_str().into(),
                        scope.into(),
                        root.skills.into(),
                    ]
                });
                page.table(["ROOT", "PATH", "SCOPE", "SKILLS"], rows);
            });
        }
    };
    app.ui.receipt(&receipt, "")
}
