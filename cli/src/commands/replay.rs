use std::path::PathBuf;

use evoledger_engine::evidence::{Forecast, Replayed};
use evoledger_engine::types::Rule;
use serde_json::json;

use super::cases::{freeze_first, offer_own_cases};
use crate::app::App;
use crate::args::candidate;
use crate::evidence_args::Check;
use crate::failure::Outcome;
use crate::output::words::count;
use crate::runner_args::Runner;

/// Run the incumbent and a candidate on the skill's frozen cases, and score them
#[derive(clap::Args)]
#[command(after_help = "\
Options may also be kept in evoledger-replay.yaml, beside .evoledger. After an
interruption, the same command goes on without paying twice.

Examples:
  evoledger replay c-4 --agent claude            With the skill's own evals, if none are frozen
  evoledger replay c-4 --cases cases.yaml --command 'python3 run_agent.py'
  evoledger replay c-4 --endpoint http://127.0.0.1:8080/v1 --model smollm2 --trials 3
  evoledger replay c-4 --ratings sheet.csv       A person rates the answers
  evoledger replay c-4 --audit q1                The final audit")]
pub(crate) struct Args {
    /// The candidate
    id: String,
    /// Freeze the cases in this file first
    #[arg(long, value_name = "FILE", conflicts_with = "audit")]
    cases: Option<PathBuf>,
    #[command(flatten)]
    runner: Runner,
    /// Write the answers to this sheet for a person to rate: as the scores, or to check --judge-model
    #[arg(long, value_name = "FILE", conflicts_with = "scorer")]
    ratings: Option<PathBuf>,
    /// Run this locked set instead, which uses it up
    #[arg(long, value_name = "NAME")]
    audit: Option<String>,
    /// Score an unfinished replay's saved answers afresh
    #[arg(long)]
    rescore: bool,
    /// Run it in spite of a high finding, for this reason
    #[arg(long, value_name = "REASON")]
    accept_risk: Option<String>,
    #[command(flatten)]
    check: Check,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    crate::signals::tidy_up_on_signal()?;
    let project = app.project()?;
    let id = candidate(&args.id)?;
    let mut replay = args.runner.settings();
    replay.ratings = args.ratings;
    replay.audit = args.audit;
    replay.rescore = args.rescore;
    replay.accept_risk = args.accept_risk;

    let trust = project.replay_trust(&replay)?;
    replay.trust = replay.trust.or_else(|| app.agreed(&trust));
    let skill = project.show(id)?.summary.skill_id.to_string();
    match &args.cases {
        Some(file) => freeze_first(
            app,
            &project,
            &skill,
            project.read_cases(file)?,
            &format!("in {}", file.display()),
        )?,
        None if replay.audit.is_none() => offer_own_cases(app, &project, &skill, |_| ())?,
        None => {}
    }

    // If there is nothing to forecast, `replay` itself says why, or recognises a retry.
    if let Ok(forecast) = project.forecast_replay(id, &replay) {
        app.ui.caption(describe(&forecast))?;
        if let Some(advice) = &forecast.advice {
            app.ui.caption(format!("Before you go on: {advice}"))?;
        }
    }
    match project.replay(id, &replay)? {
        Replayed::Scored(scored) => {
            app.ui.scored(&scored).and_then(|()| args.check.of(&scored.scorecard))
        }
        Replayed::Unrated(unrated) => {
            let some = if replay.judge.is_some() || replay.judge_model.is_some() {
                "some of the "
            } else {
                ""
            };
            let sheet = replay.ratings.unwrap_or_default().display().to_string();
            app.ui.report(
                &json!({ "id": id, "verdict": null, "unrated": unrated, "sheet": sheet }),
                |page| {
                    page.line([format!(
                        "Rate {some}{} in {sheet}, from 0 to 1; then run this again.",
                        count(unrated, "answer")
                    )]);
                },
            )?;
            args.check.unless(false, "the answers have not been rated")
        }
        _ => Ok(()),
    }
}

/// Says what a replay could show and what it will cost.
fn describe(forecast: &Forecast) -> String {
    let cases = count(forecast.cases, "case");
    let power = match forecast.smallest_gain {
        Some(gain) => format!(
            "{cases} are enough to show a gain in pass rate of {gain:.2} or more; graded scores do better. "
        ),
        None if forecast.rule == Rule::Paired => format!("No gain can be shown on {cases}. "),
        None => String::new(),
    };
    let calls = count(forecast.calls, "call");
    let calls = if forecast.may_stop_early { format!("at most {calls}") } else { calls };
    let cost = forecast
        .cost
        .map_or("at a price that is not known yet".into(), |cost| format!("for about {cost:.2}"));
    format!(
        "{power}It makes {calls} before any reruns, {cost}; {:.2} is left under the cost cap.",
        forecast.cap
    )
}
