use evoledger_engine::{ErrorCode, Why};

use evoledger_engine::views::SessionStory;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::decision::fields;
use crate::output::scorecard::{errors, headline, verdict_tone};
use crate::output::words::{drift, moment, version};
use crate::output::{Page, Tone, sessions, story};

/// Say who made a skill's version live, when, why and on what evidence
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger why pdf
  evoledger why pdf --at 2026-03-31
  evoledger why 0199c4d2                  The versions that a session loaded")]
pub(crate) struct Args {
    /// The skill, an episode, or a session's id
    skill: String,
    /// The moment [default: now]
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let why = app.project()?.why(&args.skill, app.when(args.at.as_deref())?);
    if let (Err(_), Ok(id), None) = (&why, args.skill.parse(), &args.at) {
        let episode = app.project()?.episode(id)?;
        return app.ui.report(&episode, |page| story::render(page, &episode));
    }
    let why = match why {
        Err(error) if error.is(ErrorCode::NotFound) && args.at.is_none() => {
            return match app.project()?.why_session(&args.skill) {
                Ok(story)
                    if is_uuid_like(&args.skill) || story.session.id.as_str() == args.skill =>
                {
                    session(&story, app)
                }
                Err(other) if is_uuid_like(&args.skill) => Err(other.into()),
                _ => Err(error.into()),
            };
        }
        why => why?,
    };
    app.ui.report(&why, |page| render(page, &why, args.at.is_some()))
}

/// Both agents' ids are UUIDs.
fn is_uuid_like(text: &str) -> bool {
    text.len() >= 8 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

fn session(story: &SessionStory, app: &App) -> Outcome {
    app.ui.report(story, |page| {
        sessions::detail(page, &story.session, false);
        for why in &story.decisions {
            page.blank();
            render(page, why, true);
        }
    })
}

fn render(page: &mut Page, why: &Why, past: bool) {
    let decision = &why.decision;
    let state =
        decision.hash.map_or("not live".into(), |_| format!("version {}", version(decision.hash)));
    let state = if past {
        format!(" was {state} at {}", moment(why.asked))
    } else {
        format!(" is {state}")
    };
    page.line([Tone::Strong.of(decision.skill.as_deref().unwrap_or_default()), state.into()]);
    fields(page, decision);
    page.field("Source", Tone::Plain, why.locked_source.as_deref().unwrap_or_default());
    if let Some(until) = why.until {
        page.field("Until", Tone::Plain, moment(until));
    }
    if let Some(earlier) = &why.earlier {
        page.heading("That goes back to");
        fields(page, earlier);
    }
    if let Some(source) = &why.source {
        page.heading(&format!("It came from {}", source.id));
        crate::output::candidate::provenance(page, source, why.rationale.as_deref(), &why.evidence);
        crate::output::candidate::findings(page, source);
        for card in &why.scorecards {
            page.field("Scorecard", verdict_tone(card.verdict), headline(card));
            if card.incumbent_errors + card.candidate_errors > 0 {
                page.field("Errors", Tone::Notice, errors(card));
            }
            card.caveats.iter().for_each(|caveat| page.field("Caveat", Tone::Notice, caveat));
        }
    }

    if let Some(episode) = &why.story {
        page.blank();
        story::render(page, episode);
    }
    for entry in &why.upheld {
        page.heading("It was questioned since, and left as it was");
        fields(page, entry);
    }
    let now = why
        .differs_on_disk
        .then(|| "What is on disk now is not this version; see `evoledger status`".to_owned());
    for (index, caveat) in why.drift.iter().map(drift).chain(now).enumerate() {
        if index == 0 {
            page.blank();
        }
        page.line([Tone::Notice.of(format!("{caveat}."))]);
    }
}
