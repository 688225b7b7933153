use std::path::PathBuf;

use evoledger_engine::project::own_key;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::words::quoted;

/// Print your public key, to give to an admin; one is made if need be
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger key second-reviewer
  evoledger key second-reviewer --use ~/.ssh/id_ed25519")]
pub(crate) struct Args {
    /// Its name [default: your key's, or your login]
    name: Option<String>,
    /// Sign with this OpenSSH Ed25519 key; its .pub will do if ssh-agent holds it
    #[arg(long = "use", value_name = "FILE")]
    existing: Option<PathBuf>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let key = own_key(&app.env, args.name.as_deref(), args.existing.as_deref())?;
    app.ui.aside(|page| {
        page.note(format!("It is kept at {}. To join a ledger, ask an admin to run:", key.path));
        page.line([format!(
            "  evoledger member add {} --role reviewer --key {}",
            quoted(&key.name),
            quoted(&key.openssh)
        )]);
    });
    app.ui.report(&key, |page| page.line([&key.openssh]))
}
