use evoledger_engine::ErrorCode;
use evoledger_engine::learning::Need;
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::{Page, Tone};

/// List all that needs a person, or post it to a chat
#[derive(clap::Args)]
#[command(after_help = "\
With a webhook, `nightly` posts the digest too, and so does an agent that asks for a decision.

Examples:
  evoledger digest
  evoledger digest --webhook     Asks for the address of a Slack webhook, and keeps it with your keys
  evoledger digest --send")]
pub(crate) struct Args {
    /// Also post it to the webhook, unless it is empty
    #[arg(long)]
    send: bool,
    /// Read the webhook's address from standard input instead; a blank one stops the posts
    #[arg(long, conflicts_with = "send")]
    webhook: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    if args.webhook {
        let address = app.ui.secret("The webhook's address:").map(Ok);
        project.set_webhook(
            &address.unwrap_or_else(|| app.read("-".as_ref(), evoledger_formats::text::decode))?,
        )?;
        let is_set = project.has_webhook()?;
        if (app.env.secret)("EVOLEDGER_WEBHOOK").is_some() {
            app.ui
                .warn(&["EVOLEDGER_WEBHOOK is set, and is used in place of what you gave".into()]);
        }
        return app.ui.report(&json!({ "webhook": is_set }), |page| {
            page.line([if is_set {
                "Saved. Try it with `evoledger digest --send`."
            } else {
                "No digest will be posted."
            }])
        });
    } else if args.send && !project.has_webhook()? {
        let hint = "set one with `evoledger digest --webhook`, or in EVOLEDGER_WEBHOOK";
        return Err(Failure::input(ErrorCode::NotFound, "there is no webhook to send to", hint));
    }
    let needs = project.digest()?;
    let was_sent = args.send && project.send_digest(&needs)?;
    app.ui.report(&needs, |page| {
        render(page, &needs);
        if was_sent {
            page.note("Posted to the webhook.");
        }
    })
}

pub(super) fn render(page: &mut Page, needs: &[Need]) {
    if needs.is_empty() {
        page.line(["Nothing needs a person."]);
    }
    for need in needs {
        page.line([Tone::Strong.of(&need.about), format!(": {}", need.why).into()]);
        page.note(format!("  {}", need.command));
    }
}
