//! Tools that propose and give evidence, and the answer to a request for a decision.

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_engine::evidence::{Replay, Replayed, Scored};
use evoledger_engine::types::{EpisodeId, Origin};
use evoledger_engine::{CandidateId, Error, ErrorCode, EvalFiles, Proposal, Receipt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reading::OfCandidate;
use super::tool::Effect::Appends;
use super::tool::{Tool, tool};
use super::{Agent, Evidence};
use crate::args::{candidate, episode};
use crate::failure::{Failure, Outcome};
use crate::output::words::{quoted, word};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Propose {
    /// The skill's name. A name that no skill has makes a new one.
    skill: String,
    /// Why you want the change.
    rationale: String,
    /// The whole new text of each file that changes, by its path in the skill, such as SKILL.md.
    /// Null deletes a file. Other files stay.
    #[serde(default)]
    files: BTreeMap<String, Option<String>>,
    /// Or a folder in the project that holds the whole new version.
    path: Option<PathBuf>,
    /// The hash that read_skill gave for the version that you drafted on. By default, the live one.
    base: Option<String>,
    /// The episode that calls for it, such as e-1.
    episode: Option<String>,
    /// In an episode, the ids of the requirements that it answers, such as defect-1; or
    /// WHERE=defect-1 for one file or section.
    #[serde(default)]
    addresses: Vec<String>,
    #[serde(default)]
    evidence: Evidence,
    /// A new name for the skill.
    rename: Option<String>,
    /// Whether the skill should be taken away.
    #[serde(default)]
    remove: bool,
    /// The root that it is in, or is to go in.
    root: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Submit {
    /// Such as c-4.
    candidate: String,
    /// What you measured, with a row for each trial of each case.
    #[serde(default)]
    scores: Vec<Score>,
    /// Or a results file in the project with both arms: promptfoo, Inspect, skill-creator, JUnit or a table.
    file: Option<PathBuf>,
    /// Or one with the live version's results.
    incumbent_file: Option<PathBuf>,
    /// And one with the candidate's.
    candidate_file: Option<PathBuf>,
    /// Which arm of the file is the live version, if the file does not say.
    incumbent_arm: Option<String>,
    /// Which is the candidate.
    candidate_arm: Option<String>,
    /// Which score of the file to use, if it has several.
    scorer: Option<String>,
    /// The lowest and highest possible score, if they are not 0 and 1.
    range: Option<[f64; 2]>,
    /// Whether a lower score is the better one.
    #[serde(default)]
    lower_is_better: bool,
    /// The model that was measured.
    model: Option<String>,
    /// What the numbers do not show, such as "tools stubbed".
    #[serde(default)]
    caveats: Vec<String>,
    /// Whether this is another run, although it repeats scores that are on record.
    #[serde(default)]
    separate_run: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Score {
    /// The case's name.
    case: String,
    /// The live version's score from 0 to 1, or null if the trial failed to run.
    incumbent: Option<f64>,
    /// The candidate's.
    candidate: Option<f64>,
    /// By default held_out. Mark as trigger the cases that you drafted from.
    #[schemars(extend("enum" = ["held_out", "challenge", "regression", "trigger", null]))]
    #[serde(skip_serializing_if = "Option::is_none")]
    slice: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Wish {
    Approve,
    Reject,
    Rollback,
    Confirm,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    /// What you were asked to do.
    decision: Wish,
    /// A candidate such as c-4; for a rollback, also a skill; to confirm a contract, an episode such as e-1.
    id: String,
}

const ONLY_A_PERSON_DECIDES: &str = "that is a person's decision, and an agent cannot make it";

fn command(wish: Wish, id: &str) -> String {
    let group = if matches!(wish, Wish::Confirm) { "episode " } else { "" };
    format!("evoledger {group}{} {}", word(wish), quoted(id))
}

/// Returns a refusal if `name` sounds like a tool that decides, such as `approve`. No such tool
/// exists, so the hint gives the command for a person to run.
pub(super) fn refuse_decision(name: &str, arguments: &Value) -> Option<Failure> {
    let wishes = [
        ("approve", Wish::Approve),
        ("promote", Wish::Approve),
        ("override", Wish::Approve),
        ("reject", Wish::Reject),
        ("roll", Wish::Rollback),
        ("confirm", Wish::Confirm),
    ];
    let (_, wish) = wishes.into_iter().find(|(word, _)| name.to_lowercase().contains(word))?;
    let is_id =
        |text: &&str| text.parse::<CandidateId>().is_ok() || text.parse::<EpisodeId>().is_ok();
    let id =
        arguments.as_object().and_then(|all| all.values().filter_map(Value::as_str).find(is_id));
    Some(Failure::refused(
        ErrorCode::NotPermitted,
        ONLY_A_PERSON_DECIDES,
        format!("ask a person to run `{}`", command(wish, id.unwrap_or("ID"))),
    ))
}

fn proposed(mut receipt: Receipt) -> Value {
    let cause = receipt.candidates.last().and_then(|candidate| candidate.cause.as_ref());
    receipt.warnings.extend(cause.map(|cause| {
        format!("it is invalid ({cause}) and takes no evidence; put that right, and propose again")
    }));
    let mut result = json!(receipt.candidates.last());
    // A plugin's draft makes a candidate for each skill in it that changes.
    if let [others @ .., _] = &receipt.candidates[..]
        && !others.is_empty()
    {
        result["also_proposed"] = json!(others);
    }
    result["seq"] = json!(receipt.seq);
    result["warnings"] = json!(receipt.warnings);
    result
}

fn propose(agent: &Agent, args: Propose) -> Outcome<Value> {
    if args.files.is_empty() && args.path.is_none() && args.rename.is_none() && !args.remove {
        return Err(Failure::input(
            ErrorCode::InvalidInput,
            "no change was given",
            "give files, path, rename or remove",
        ));
    }
    let mut proposal = Proposal::default();
    proposal.path = args.path.map(|path| agent.path(&path)).transpose()?;
    proposal.skill = Some(args.skill);
    proposal.files = args.files;
    proposal.base = args.base;
    proposal.root = args.root;
    proposal.origin = Origin::Chat;
    proposal.rationale = Some(args.rationale);
    proposal.evidence = agent.attachments(args.evidence)?;
    proposal.episode = args.episode.as_deref().map(episode).transpose()?;
    proposal.addresses = args.addresses;
    proposal.rename = args.rename;
    proposal.remove = args.remove;
    Ok(proposed(agent.project.propose(&proposal)?))
}

fn submit(agent: &Agent, args: Submit) -> Outcome<Value> {
    let path = |given: Option<PathBuf>| given.map(|given| agent.path(&given)).transpose();
    let mut how = EvalFiles::default();
    how.incumbent = path(args.incumbent_file)?;
    how.candidate = path(args.candidate_file)?;
    how.files.extend(path(args.file)?);
    let ways = [!args.scores.is_empty(), !how.files.is_empty(), how.incumbent.is_some()];
    if ways.iter().filter(|given| **given).count() != 1
        || how.incumbent.is_some() != how.candidate.is_some()
    {
        return Err(Failure::input(
            ErrorCode::InvalidInput,
            "evidence comes in exactly one way",
            "give scores, or file, or both incumbent_file and candidate_file",
        ));
    }
    // Inline scores go through a temporary file, so that they are kept as raw evidence like any
    // other.
    let unwritable = |error| {
        Failure::input(
            ErrorCode::Io,
            format!("cannot write a temporary file: {error}"),
            "check TMPDIR",
        )
    };
    let scratch = tempfile::tempdir().map_err(unwritable)?;
    if !args.scores.is_empty() {
        let file = scratch.path().join("scores.json");
        std::fs::write(&file, json!(args.scores).to_string()).map_err(unwritable)?;
        how.files.push(file);
    }
    how.incumbent_arm = args.incumbent_arm;
    how.candidate_arm = args.candidate_arm;
    how.scorer = args.scorer;
    how.model = args.model;
    how.range = args.range.map(Into::into);
    how.lower_is_better = args.lower_is_better;
    how.caveats = args.caveats;
    how.separate_run = args.separate_run;
    Ok(verdict(&agent.project.score(candidate(&args.candidate)?, &how)?))
}

/// Runs the replay that the project's settings describe, if a person has trusted them.
fn replay(agent: &Agent, args: OfCandidate) -> Outcome<Value> {
    let id = candidate(&args.candidate)?;
    let ask_a_person = |error: Error, to: &str| {
        let mut failure = Failure::from(error);
        failure.hint = format!("ask a person to {to}");
        failure
    };
    let settings = Replay::default();
    if let Err(error) = agent.project.replay_trust(&settings) {
        return Err(ask_a_person(error, "set a runner up in evoledger-replay.yaml"));
    }
    match agent.project.replay(id, &settings) {
        Ok(Replayed::Scored(scored)) => Ok(verdict(&scored)),
        Ok(_) => Ok(json!({ "verdict": null })),
        Err(error) if error.is(ErrorCode::Untrusted) || error.is(ErrorCode::RiskNotAccepted) => {
            Err(ask_a_person(error, &format!("replay {id} themselves")))
        }
        Err(error) => Err(error.into()),
    }
}

/// A scorecard without its long lists, which `show_candidate` has.
fn verdict(scored: &Scored) -> Value {
    let mut result = json!(scored.scorecard);
    if let Some(fields) = result.as_object_mut() {
        fields.retain(|key, _| !["cases", "runs", "policy"].contains(&key.as_str()));
    }
    result["seq"] = json!(scored.receipt.seq);
    result["warnings"] = json!(scored.receipt.warnings);
    result["status"] = json!(scored.receipt.candidates.first().map(|candidate| candidate.status));
    result
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool(
            "propose",
            Appends,
            "Put a change to a skill in the inbox as a candidate. Nothing goes live. Follow it \
             with replay or submit_evidence.",
            propose,
        ),
        tool(
            "rebase",
            Appends,
            "Merge a stale candidate onto the live version, as a new candidate in its place.",
            |agent, args: OfCandidate| {
                Ok(proposed(agent.project.rebase(&[candidate(&args.candidate)?])?))
            },
        ),
        tool(
            "replay",
            Appends,
            "Run the live version and a candidate on the skill's frozen cases, as a person has set up \
             and trusted, and get the gate's verdict. It may take minutes, and goes on where it stopped.",
            replay,
        ),
        tool(
            "submit_evidence",
            Appends,
            "Record paired results of the live version and a candidate on the same cases, and get \
             the gate's verdict. Give only what was measured.",
            submit,
        ),
        tool(
            "request_decision",
            Appends,
            "Call this when asked to approve, reject, roll back or confirm. It decides nothing, \
             tells the team's chat if there is one, and gives the command for a person to run.",
            |agent, args: Request| {
                match args.decision {
                    Wish::Confirm => drop(agent.project.episode(episode(&args.id)?)?),
                    Wish::Rollback if args.id.parse::<CandidateId>().is_err() => {
                        drop(agent.project.why(&args.id, None)?)
                    }
                    _ => drop(agent.project.show(candidate(&args.id)?)?),
                }
                let command = command(args.decision, &args.id);
                let told = agent.project.send_request(&args.id, &command);
                let told =
                    told.inspect_err(|error| (agent.env.warn)(&error.to_string())).unwrap_or(false);
                Ok(
                    json!({ "decided": false, "told": told, "message": ONLY_A_PERSON_DECIDES, "command": command }),
                )
            },
        ),
    ]
}
