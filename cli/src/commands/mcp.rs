use evoledger_engine::types::Channel;

use crate::app::App;
use crate::failure::Outcome;

/// Serve an agent over MCP, on standard input and output
#[derive(clap::Args)]
#[command(after_help = "\
It signs only with an agent's key, and has no tool that decides. `evoledger agent` sets it up.

Examples:
  evoledger mcp --as nightly-agent")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, app: &App) -> Outcome {
    let project = app.project_for_agent(Channel::Mcp)?;
    project.signer()?;
    crate::mcp::serve(project, app.env.clone())
}
