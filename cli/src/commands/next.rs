pub(super) mod prompts;

use evoledger_engine::ErrorCode;
use evoledger_engine::learning::{Party, Wanted, WorkRequest};
use evoledger_engine::types::Phase;
use serde_json::json;

use crate::app::App;
use crate::args::episode;
use crate::evidence_args::one_of;
use crate::failure::{Failure, Outcome};
use crate::output::words::word;
use crate::output::{Page, Tone, lessons, story};

/// Say what an episode needs now, and from whom
#[derive(clap::Args)]
#[command(after_help = "\
With --json it is a work request for an agent, with the story so far, the wiki and earlier \
                        rejections.

Examples:
  evoledger next
  evoledger next e-1 --template > answers.yaml
  evoledger next --for agent --json
  evoledger next e-1 --interactive")]
pub(crate) struct Args {
    /// The episode [default: the oldest that is open]
    id: Option<String>,
    /// Only work for them
    #[arg(long = "for", value_name = "WHO", value_parser = one_of::<Party>(&["agent", "person", "owner"]))]
    party: Option<Party>,
    /// One question, not the whole round
    #[arg(long)]
    one: bool,
    /// Print only the template
    #[arg(long, conflicts_with = "json")]
    template: bool,
    /// Be led through by prompts
    #[arg(long, short, conflicts_with_all = ["json", "template", "request_id"])]
    interactive: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut wanted = Wanted::default();
    wanted.episode = args.id.as_deref().map(episode).transpose()?;
    wanted.party = args.party;
    wanted.one = args.one;
    let project = app.project()?;
    if args.interactive && !app.ui.can_ask() {
        return Err(Failure::usage(
            ErrorCode::Usage,
            "--interactive needs a terminal",
            "use --template, and hand the file in",
        ));
    }
    // A person must read the story as it is, with nothing withheld.
    let fetch = |wanted| -> Outcome<Option<WorkRequest>> {
        let mut request = project.next(wanted)?;
        if let Some(work) = request
            .as_mut()
            .filter(|work| args.interactive || (work.step == Phase::Confirm && !app.ui.is_json()))
        {
            work.story = project.episode(work.episode)?;
        }
        Ok(request)
    };
    let mut request = fetch(wanted)?;
    while let Some(work) = request.as_ref().filter(|_| args.interactive) {
        wanted.episode = Some(work.episode);
        let went_on = prompts::lead(app, work)?;
        request = fetch(wanted)?;
        if !went_on {
            break;
        }
    }
    match (request, args.template) {
        (request, true) => {
            let none = || {
                Failure::input(
                    ErrorCode::NotFound,
                    "no step with a template is due",
                    "see what is with `evoledger next`",
                )
            };
            let template = request.and_then(|request| request.template).ok_or_else(none)?;
            app.ui.text(|page| template.lines().for_each(|line| page.line([line])))
        }
        (Some(request), _) => app.ui.report(&request, |page| render(page, &request)),
        (None, _) => app.ui.report(&json!({ "episode": null, "step": null }), |page| {
            page.line(["No episode needs that now."])
        }),
    }
}

fn render(page: &mut Page, request: &WorkRequest) {
    let summary = &request.story.summary;
    page.line([Tone::Strong.of(request.episode), format!(" {}", story::need(request.step)).into()]);
    page.field("Objective", Tone::Plain, &summary.objective);
    page.field("Skill", Tone::Plain, summary.skill.as_deref().unwrap_or_default());
    page.field("From", Tone::Plain, request.from.iter().map(word).collect::<Vec<_>>().join(", "));
    if request.step.is_end() {
        return;
    }
    page.field("Task", Tone::Strong, &request.task);
    if request.step == Phase::Clarify {
        page.field(
            "Worth",
            Tone::Plain,
            format!(
                "{:.2}, against a cost of asking of {}",
                request.expected_value, request.ask_cost
            ),
        );
    }
    for requirement in request.requirements.iter().filter(|_| request.step == Phase::Propose) {
        page.field("For", Tone::Plain, format!("{}: {}", requirement.id, requirement.text));
    }
    match (request.step, request.story.contracts.last()) {
        (Phase::Confirm, _) => story::diagnosis(page, &request.story),
        (Phase::Propose, Some(contract)) => story::contract(page, contract),
        _ => {}
    }
    lessons::render(page, &request.lessons);
    if let Some(template) = &request.template {
        page.heading("Fill this in as FILE; --template prints it alone");
        template.lines().for_each(|line| {
            page.line([if line.starts_with('#') { Tone::Faint } else { Tone::Plain }.of(line)])
        });
    }
    if let Some(command) = &request.command {
        page.blank();
        page.note(format!("Next: {command}"));
    }
}
