use std::collections::BTreeMap;

use evoledger_engine::evidence::set_aside_for_training;
use evoledger_engine::learning::{Evolve, LoopEntry};
use evoledger_engine::types::LoopStep;

use crate::app::App;
use crate::args::episode;
use crate::failure::Outcome;
use crate::output::scorecard::verdict_tone;
use crate::output::words::{self, count, word};
use crate::output::{Page, Span, Tone};
use crate::runner_args::{Runner, Words, words};

/// Improve a skill in rounds: train, diagnose, draft, and test the draft
#[derive(clap::Args)]
#[command(after_help = "\
It trains on the skill's frozen trigger cases, and validates on the rest. Options may also be kept in
evoledger-replay.yaml. While a loop has rounds left, the same command goes on with it.

Examples:
  evoledger evolve pdf --agent claude --rounds 3
  evoledger evolve pdf --agent claude --distil
  evoledger evolve pdf --executor ./run.py --maintainer ./wiki.py --proposer ./draft.py
  evoledger evolve --episode e-1 --rounds 5 --as nightly-agent")]
pub(crate) struct Args {
    /// The skill [default: the episode's]
    #[arg(required_unless_present = "episode")]
    skill: Option<String>,
    /// How many rounds
    #[arg(long, value_name = "N", default_value_t = 1)]
    rounds: u32,
    /// Propose under this episode's contract, and stop when it ends
    #[arg(long, value_name = "ID")]
    episode: Option<String>,
    /// Run this to update the wiki from each round's training [default: the model]
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    maintainer: Option<Words>,
    /// Run this to draft each round's candidate [default: the model]
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    proposer: Option<Words>,
    /// Propose the skill distilled into a gene
    #[arg(long, alias = "distill", conflicts_with = "proposer")]
    distil: bool,
    /// Approve what the gate accepts, as yourself, instead of waiting
    #[arg(long)]
    approve: bool,
    /// Start a new loop, though the last is unfinished
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    runner: Runner,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    crate::signals::tidy_up_on_signal()?;
    let project = app.project()?;
    let mut how = Evolve::default();
    how.skill = args.skill;
    how.episode = args.episode.as_deref().map(episode).transpose()?;
    how.rounds = args.rounds;
    how.approve = args.approve;
    how.fresh = args.fresh;
    how.distil = args.distil;
    how.roles = args.runner.settings();
    how.roles.maintainer = args.maintainer.unwrap_or_default().0;
    how.roles.proposer = args.proposer.unwrap_or_default().0;
    let trust = project.evolve_trust(&how.roles)?;
    how.roles.trust = how.roles.trust.or_else(|| app.agreed(&trust));
    if let Some(skill) = &how.skill {
        super::cases::offer_own_cases(app, &project, skill, set_aside_for_training)?;
    }

    // Errors in printing are dropped, so that the loop goes on if its output is closed.
    let evolved = project.evolve(&how, |entry| drop(app.ui.text(|page| step(page, entry))))?;
    app.ui.warn(&evolved.warnings);
    app.ui.report(&evolved, |page| {
        let resumed = if evolved.resumed {
            format!(", going on from the loop at seq {}", evolved.started)
        } else {
            format!(", in a new loop from seq {}", evolved.started)
        };
        page.line([format!(
            "{} of {} done{resumed}.",
            evolved.rounds_done,
            count(evolved.rounds as usize, "round")
        )]);
        let blames: BTreeMap<_, _> =
            evolved.steps.iter().filter_map(|it| it.episode.zip(it.cause)).collect();
        for (episode, cause) in blames {
            page.field(&episode.to_string(), Tone::Notice, format!("blames the {cause}"));
        }
        let validated = evolved.steps.iter().filter(|entry| entry.step == LoopStep::Validation);
        for candidate in validated.filter_map(|entry| entry.candidate.as_ref()) {
            page.field(
                &candidate.id.to_string(),
                crate::output::words::status_tone(candidate.status),
                word(candidate.status),
            );
        }
        if let Some(id) = evolved.waiting {
            let then = if evolved.rounds_done < evolved.rounds {
                "; then this command goes on"
            } else {
                ""
            };
            let next =
                how.episode.map_or(format!("approve {id}"), |episode| format!("next {episode}"));
            page.note(format!("{id} waits for a person. Next: evoledger {next}{then}"));
        }
    })
}

fn step(page: &mut Page, entry: &LoopEntry) {
    let reason = entry.reason.as_deref().unwrap_or_default();
    let what: Span = match (entry.step, &entry.candidate) {
        (LoopStep::Wiki, _) => format!("{} written", count(entry.patterns, "pattern")).into(),
        (LoopStep::Proposal, Some(candidate)) => format!("{}: {reason}", candidate.id).into(),
        (LoopStep::Proposal, None) => format!("no action: {reason}").into(),
        (LoopStep::Validation, Some(candidate)) => {
            match candidate.verdict.zip(candidate.verdict_reason) {
                Some((verdict, why)) => {
                    let gain =
                        entry.mean.map_or(String::new(), |mean| format!(", gain {mean:+.3}"));
                    let said = words::verdict(verdict, candidate.reported);
                    verdict_tone(verdict).of(format!("{}: {said} ({why}){gain}", candidate.id))
                }
                None => format!("{}: {}", candidate.id, word(candidate.status)).into(),
            }
        }
        (LoopStep::Validation, None) => return,
        _ => {
            let mean = entry.mean.map_or("no score".into(), |mean| format!("mean score {mean:.3}"));
            let blame = entry.cause.map(|cause| format!("; it blames the {cause}"));
            format!("{mean}{}", blame.unwrap_or_default()).into()
        }
    };
    let agents = match entry.agents.as_slice() {
        [] => String::new(),
        [one] => format!("  [{one}]"),
        many => format!("  [{} agents]", many.len()),
    };
    let round = if entry.round == 0 { String::new() } else { format!("round {}", entry.round) };
    page.line([
        Tone::Faint.of(format!("{round:<9}{:<12}", word(entry.step))),
        what,
        Tone::Faint.of(agents),
    ]);
}
