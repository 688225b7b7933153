//! The *digest*: one list of all that waits for a person, the most pressing first.

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_formats::message::{listed, quoted};
use evoledger_projections::{Phase, Status};
use evoledger_schemas::evidence::{Finding, Verdict};
use evoledger_schemas::{CandidateId, Rule, SkillId};
use serde::Serialize;

use super::episode::next::{Party, parties_due};
use crate::error::{Error, ErrorCode, Result};
use crate::project::Project;
use crate::views::{EpisodeSummary, Waiting, episode_summary};

/// Something that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Need {
    /// The candidate, the motion, the episode, or the skill whose cases were drafted.
    pub about: String,
    /// Why it waits.
    pub why: String,
    /// The command to begin with.
    pub command: String,
}

impl Project {
    /// Everything that waits for a person.
    pub fn digest(&self) -> Result<Vec<Need>> {
        needs(self, &BTreeMap::new())
    }

    /// The episodes whose next step is a person's, oldest first. One that only waits for a decision on
    /// its candidate is left to that candidate.
    pub fn episodes_for_person(&self) -> Result<Vec<EpisodeSummary>> {
        self.read(|snapshot| {
            let open = snapshot
                .state
                .open_episodes()
                .filter(|it| snapshot.state.phase(it) != Phase::Decide);
            let due =
                open.filter(|it| parties_due(snapshot, it).iter().any(|who| *who != Party::Agent));
            due.map(|episode| episode_summary(snapshot, episode)).collect()
        })
    }
}

/// Makes the digest. `obstacles` says why some candidates could not be rebased or replayed.
pub(super) fn needs(
    project: &Project,
    obstacles: &BTreeMap<CandidateId, Error>,
) -> Result<Vec<Need>> {
    let mut needs = Vec::from_iter(project.motions()?.into_iter().map(|motion| Need {
        about: motion.id.to_string(),
        why: format!(
            "{} of {} people agree to {}'s motion",
            motion.approvers.len(),
            motion.needs,
            motion.author
        ),
        command: "evoledger motion".into(),
    }));
    let waiting = project.triage()?;
    needs.extend(waiting.iter().map(|it| need_of(it, obstacles.get(&it.summary.id))));
    let skills: BTreeMap<_, _> =
        waiting.iter().map(|it| (it.summary.skill_id, &it.summary.skill)).collect();
    for (skill, name) in skills {
        if is_unfrozen(project, skill)? {
            let file = quoted(project.display_path(&draft_file(project, skill)));
            needs.push(Need {
                about: name.clone(),
                why: "drafted cases wait to be read and corrected".into(),
                command: format!("evoledger cases freeze {skill} {file}"),
            });
        }
    }
    needs.extend(project.episodes_for_person()?.into_iter().map(|episode| Need {
        about: episode.id.to_string(),
        why: "the episode's next step is a person's".into(),
        command: format!("evoledger next {}", episode.id),
    }));
    Ok(needs)
}

/// Where the cases that are drafted for a skill wait for a person. No agent under test can read there.
pub(super) fn draft_file(project: &Project, skill: SkillId) -> PathBuf {
    project.machine_file("drafts").join(format!("{skill}.yaml"))
}

/// Whether the cases in a drafted file have yet to be frozen. One that cannot be read is being edited.
pub(super) fn is_unfrozen(project: &Project, skill: SkillId) -> Result<bool> {
    let file = draft_file(project, skill);
    let frozen = project.cases(&skill.to_string())?;
    let is_frozen = |id: &String| frozen.iter().any(|case| case.case == *id);
    Ok(file.exists()
        && !project
            .read_cases(&file)
            .is_ok_and(|it| it.cases.iter().all(|case| is_frozen(&case.id))))
}

fn need_of(waiting: &Waiting, obstacle: Option<&Error>) -> Need {
    let candidate = &waiting.summary;
    let id = candidate.id;
    let high = candidate.findings.iter().find(|finding| finding.is_high());
    let (why, command) = match (high, candidate.verdict.zip(candidate.verdict_reason), obstacle) {
        (.., Some(error)) if error.is(ErrorCode::NoChange) && candidate.status == Status::Stale => {
            (error.to_string(), format!("reject {id}"))
        }
        (.., Some(error)) if candidate.status == Status::Stale => {
            (error.to_string(), format!("rebase {id} --to DIR"))
        }
        _ if candidate.status == Status::Stale => {
            ("the skill has changed since it was drafted".into(), format!("rebase {id}"))
        }
        (Some(finding), ..) => (format!("it has a high finding: {finding}"), format!("show {id}")),
        _ if let Some(blocked) = &waiting.blocked => (blocked.clone(), "status".into()),
        _ if !candidate.approvers.is_empty() => (
            format!("{} approved it, and it needs more people", listed(&candidate.approvers)),
            format!("approve {id}"),
        ),
        _ if candidate.rule == Rule::Review => {
            ("its rule wants a review".into(), format!("show {id}"))
        }
        (_, Some((verdict, _)), _) if candidate.reported => {
            (format!("an agent reports {verdict}"), format!("replay {id}"))
        }
        (_, Some((Verdict::Accept, _)), _) => {
            ("the gate accepts it".into(), format!("approve {id}"))
        }
        (_, Some((Verdict::Reject, why)), _) => {
            (format!("the gate rejects it ({why})"), format!("reject {id}"))
        }
        (_, Some((_, Finding::IncompleteCases)), _) => (
            "some results are missing, as when a replay reaches its --max-cost".into(),
            format!("replay {id}"),
        ),
        (_, Some((_, why)), _) => {
            (format!("the evidence is not enough ({why})"), format!("show {id}"))
        }
        (.., Some(error)) => (format!("{error}; {}", error.hint()), format!("show {id}")),
        _ => ("it has no evidence".into(), format!("replay {id}")),
    };
    Need {
        about: format!("{id} ({})", candidate.skill),
        why,
        command: format!("evoledger {command}"),
    }
}
