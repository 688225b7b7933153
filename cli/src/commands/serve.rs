use serde_json::json;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::web::Server;

/// Serve the review page on this machine
#[derive(clap::Args)]
#[command(after_help = "\
Open the address that it prints. Whoever has that address decides as you, until you stop it.

Examples:
  evoledger serve
  evoledger serve --read-only --port 8400")]
pub(crate) struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Show everything and decide nothing; it needs no key
    #[arg(long)]
    read_only: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    crate::signals::tidy_up_on_signal()?;
    let server = Server::bind(app.env.clone(), args.port.unwrap_or_default(), args.read_only)?;
    let url = server.url();
    let person = server.person();
    app.ui.report(&json!({ "url": url, "actor": person }), |page| {
        page.line([Tone::Strong.of(&url)]);
        let how = person.map_or("It is read-only".into(), |name| format!("It signs as {name}"));
        page.note(format!("{how}. Keep the address to yourself, and stop with Ctrl-C."));
    })?;
    server.run()
}
