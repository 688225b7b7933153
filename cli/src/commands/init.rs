use std::path::PathBuf;

use evoledger_engine::{Init, Project};

use crate::app::App;
use crate::failure::Outcome;

/// Start a ledger here, and adopt the skills where they are
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger init                          Find the agents' folders and the plugins here
  evoledger init team-skills ~/.claude/skills --name ops
  evoledger init --ignore pdf/samples/")]
pub(crate) struct Args {
    /// Directories that agents load skills from [default: those found here]
    #[arg(value_name = "ROOT")]
    roots: Vec<PathBuf>,
    /// Your name on the record [default: your key's, or your login]
    #[arg(long)]
    name: Option<String>,
    /// Sign with this OpenSSH Ed25519 key; its .pub will do if ssh-agent holds it
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Also ignore these files, as in a .gitignore at the top of each root
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// If every admin's key is lost: set the ledger aside, and import it into a new one
    #[arg(long)]
    restart: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut init = Init::default();
    init.roots = args.roots;
    init.name = args.name;
    init.ignore = args.ignore;
    init.key = args.key;
    let start = if args.restart { Project::restart } else { Project::init };
    let (project, receipt) = start(app.env.clone(), &init)?;
    app.ui.receipt(&receipt, "")?;
    if let Some(command) = project.importable_history().filter(|_| !args.restart) {
        let offer = format!("These skills have a history in git. Bring it in with: {command}");
        if app.ui.is_json() {
            app.ui.aside(|page| page.note(&offer));
        }
        app.ui.text(|page| page.note(offer))?;
    }
    Ok(())
}
