use evoledger_engine::types::Standing;
use evoledger_formats::message::listed;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::sessions::{CLAIMS, held, standing};
use crate::output::words::time;

/// Compare what each machine last had with what is live
#[derive(clap::Args)]
#[command(after_help = "\
A machine reports when its skills have changed, at its next session or `sync`.

Examples:
  evoledger machines
  evoledger machines --since 30d")]
pub(crate) struct Args {
    /// Only those that have been heard from since then
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let machines = app.project()?.machines(app.when(args.since.as_deref())?)?;
    app.ui.report(&machines, |page| {
        if machines.is_empty() {
            return page.line(["No machine has reported. `evoledger agent NAME` sets that up."]);
        }
        let rows = machines.iter().map(|machine| {
            [
                Tone::Strong.of(&machine.name),
                time(machine.seen).into(),
                machine.claimed_by.as_str().into(),
                standing(machine.state),
                listed(machine.differs.iter().map(held)).into(),
            ]
        });
        page.table(["MACHINE", "SEEN", "CLAIMED BY", "STATE", "DIFFERS"], rows);
        page.note(CLAIMS);
        if machines.iter().any(|machine| machine.state != Standing::Clean) {
            page.note("There, `evoledger sync` installs what is live, and `evoledger status` shows any hand edit.");
        }
    })
}
