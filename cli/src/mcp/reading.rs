//! Tools for skills, candidates, the wiki and genes.

use evoledger_engine::ErrorCode;
use evoledger_engine::learning::NewPattern;
use evoledger_engine::views::AuditFilter;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::tool::Effect::{Appends, Reads};
use super::tool::{Tool, tool};
use crate::app::when;
use crate::args::candidate;
use crate::failure::Failure;

/// How many of the newest rows a list gives, so that it fits in a model's context.
const ROWS: usize = 50;
/// How many characters of a file one call gives, so that they fit in a model's context.
const CHARS: usize = 40_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListSkills {
    /// A past moment: a seq, a date or an age such as 7d. By default, now.
    at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadSkill {
    /// The skill's name.
    skill: String,
    /// For a long file, the next_offset that the last call gave.
    #[serde(default)]
    offset: usize,
    /// A path inside it. By default, SKILL.md.
    file: Option<String>,
    /// A past moment: a seq, a date or an age such as 7d. By default, now.
    at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct History {
    /// The skill's name.
    skill: String,
    /// How many of the newest rows to pass over.
    #[serde(default)]
    skip: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListCandidates {
    /// Whether to include those that have been decided.
    #[serde(default)]
    all: bool,
    /// How many of the newest to pass over.
    #[serde(default)]
    skip: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OfCandidate {
    /// Such as c-4.
    pub(super) candidate: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadWiki {
    /// Only what bears on this skill.
    skill: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddPattern {
    /// The lesson, in a sentence or two.
    text: String,
    /// What it rests on, each as text: a candidate such as c-4, an episode such as e-1, or a seq.
    cites: Vec<String>,
    /// The skill that it is about. By default, any.
    skill: Option<String>,
    /// The pattern that it replaces, such as p-2.
    replaces: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MatchGene {
    /// The task, in words.
    task: String,
    /// The personality whose own genes count too.
    personality: Option<String>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool(
            "list_skills",
            Reads,
            "List the live skills, each with its version and who made it live.",
            |agent, args: ListSkills| {
                let live = agent.project.skills(when(&agent.env, args.at.as_deref())?)?;
                Ok(json!({ "seq": live.moment.seq, "skills": live.skills }))
            },
        ),
        tool(
            "read_skill",
            Reads,
            "Read one file of a skill as it is on record, with the names of the others. Give its \
             hash to propose as base. There is more while next_offset is not null.",
            |agent, args: ReadSkill| {
                let mut file = agent.project.skill_file(
                    &args.skill,
                    when(&agent.env, args.at.as_deref())?,
                    args.file.as_deref(),
                )?;
                let end = args.offset.saturating_add(CHARS);
                let goes_on = file.text.as_ref().is_some_and(|text| text.chars().count() > end);
                file.text =
                    file.text.map(|text| text.chars().skip(args.offset).take(CHARS).collect());
                let mut part = json!(file);
                part["next_offset"] = json!(goes_on.then_some(end));
                Ok(part)
            },
        ),
        tool(
            "skill_history",
            Reads,
            "List the decisions on a skill, newest first, with who made each and why.",
            |agent, args: History| {
                let mut filter = AuditFilter::default();
                filter.skill = Some(args.skill);
                let (history, total) = agent.project.audit_page(&filter, args.skip, ROWS)?;
                Ok(json!({ "history": history, "total": total }))
            },
        ),
        tool(
            "list_candidates",
            Reads,
            "List the proposed changes that wait for a decision, newest first.",
            |agent, args: ListCandidates| {
                let all =
                    if args.all { agent.project.candidates() } else { agent.project.inbox() }?;
                Ok(
                    json!({ "candidates": all.iter().rev().skip(args.skip).take(ROWS).collect::<Vec<_>>(), "total": all.len() }),
                )
            },
        ),
        tool(
            "show_candidate",
            Reads,
            "Show one candidate: its status, diff, scorecards and timeline.",
            |agent, args: OfCandidate| Ok(agent.project.show(candidate(&args.candidate)?)?),
        ),
        tool(
            "read_wiki",
            Reads,
            "Read what has been learned: patterns, people's feedback, and why earlier candidates \
             failed. Do this before drafting.",
            |agent, args: ReadWiki| Ok(agent.project.wiki(args.skill.as_deref())?),
        ),
        tool(
            "add_pattern",
            Appends,
            "Add a lesson to the wiki. It must cite the evidence that it rests on.",
            |agent, args: AddPattern| {
                let unknown = |_| {
                    Failure::input(
                        ErrorCode::NotFound,
                        "a pattern's id looks like p-2",
                        "see them with `evoledger wiki`",
                    )
                };
                let mut pattern = NewPattern::default();
                pattern.text = args.text;
                pattern.cites = args.cites;
                pattern.skill = args.skill;
                pattern.replaces =
                    args.replaces.map(|id| id.parse().map_err(unknown)).transpose()?;
                let receipt = agent.project.add_pattern(&pattern)?;
                Ok(
                    json!({ "seq": receipt.seq, "pattern": receipt.pattern, "warnings": receipt.warnings }),
                )
            },
        ),
        tool(
            "match_gene",
            Reads,
            "Find the approved gene, a short strategy, that fits a task best. It is null if none \
             does.",
            |agent, args: MatchGene| {
                Ok(
                    json!({ "gene": agent.project.match_gene(&args.task, args.personality.as_deref())? }),
                )
            },
        ),
    ]
}
