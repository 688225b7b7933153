//! Putting the loop's diagnosis on record, as an episode, when it blames something other than the skill.
//! When it blames the skill, the round's candidate is the record.

use evoledger_formats::episode::{Attribution, CauseFinding, Intake};
use evoledger_projections::{Episode, LoopStep, Phase};
use evoledger_schemas::episode::{Cause, Intervention, Suspicion};
use evoledger_schemas::{EpisodeId, Seq, SkillId};

use super::diagnosis::{Trace, blamed_in, evidence_for};
use super::{Driver, latest_loop, traces_of};
use crate::error::{Error, Result};
use crate::project::Snapshot;
use crate::transaction::Attachments;

/// The objective by which the loop knows its own episodes.
const OBJECTIVE: &str = "Pass the loop's training cases";

impl Driver<'_> {
    /// Records what the latest training run blames, unless that is on record, and closes the repairs that
    /// it shows to have been made.
    pub(super) fn attribute(&self) -> Result<()> {
        let (training, traces, episodes) = self.project.read(|snapshot| {
            let step = latest_loop(snapshot, self.skill)?
                .latest(LoopStep::Training)
                .ok_or_else(Error::inconsistent)?;
            let own = own_episodes(snapshot, self.skill, step.seq)?;
            let own = own.into_iter().map(|it| (it.id, blamed_by(it), snapshot.state.phase(it)));
            Ok((step.seq, traces_of(snapshot, step)?, own.collect::<Vec<_>>()))
        })?;
        for (id, cause, _) in episodes.iter().filter(|(.., phase)| *phase == Phase::Repair) {
            if traces.iter().all(|trace| trace.cause != *cause) {
                self.project.close_repair(
                    *id,
                    &format!("The training run at seq {training} shows no such failure."),
                )?;
            }
        }
        let Some(blamed) = blamed_in(&traces).filter(|cause| *cause != Cause::Skill) else {
            return Ok(());
        };
        if episodes.iter().any(|(_, cause, _)| *cause == Some(blamed)) {
            return Ok(());
        }

        let attribution = attribution(blamed, &traces);
        let attached = Attachments {
            notes: vec![format!("The training run at seq {training}")],
            ..Attachments::default()
        };
        // An interruption may have come between the two records.
        let id = match episodes.iter().find(|(.., phase)| *phase == Phase::Attribute) {
            Some((id, ..)) => *id,
            None => {
                let intake = Intake {
                    objective: OBJECTIVE.into(),
                    problem: attribution.reason.clone(),
                    skill: Some(self.skill.to_string()),
                    questions: Some(Vec::new()),
                    ..Intake::default()
                };
                self.project
                    .open_episode(&intake, &attached)?
                    .episode
                    .ok_or_else(Error::inconsistent)?
                    .id
            }
        };
        self.project.attribute(id, &attribution, &attached).map(drop)
    }
}

/// The loop's episode that holds the diagnosis of the training run `training`, which blames `cause`.
pub(super) fn episode_for(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    training: Seq,
    cause: Cause,
) -> Result<Option<EpisodeId>> {
    Ok(own_episodes(snapshot, skill, training)?
        .into_iter()
        .find(|it| blamed_by(it) == Some(cause))
        .map(|it| it.id))
}

/// The loop's episodes on a skill that are still open, or were opened since the record `since`.
fn own_episodes<'a>(
    snapshot: &Snapshot<'a>,
    skill: SkillId,
    since: Seq,
) -> Result<Vec<&'a Episode>> {
    let earlier = snapshot.state.open_episodes().filter(|episode| episode.opened < since);
    let mut own = Vec::new();
    for episode in
        earlier.chain(snapshot.state.episodes_from(since)).filter(|it| it.skill == Some(skill))
    {
        if snapshot.content.document::<Intake>(episode.request.intake)?.objective == OBJECTIVE {
            own.push(episode);
        }
    }
    Ok(own)
}

fn blamed_by(episode: &Episode) -> Option<Cause> {
    episode.attribution.as_ref()?.1.blamed().next()
}

fn attribution(blamed: Cause, traces: &[Trace]) -> Attribution {
    let by_agent = traces.iter().any(|trace| trace.loaded.is_some());
    let finding = |cause| {
        let is_seen = match cause {
            Cause::Evaluator | Cause::Execution => true,
            Cause::Routing | Cause::Tool => by_agent,
            Cause::Skill | Cause::Data | Cause::Model => false,
        };
        let (finding, evidence) = match evidence_for(cause, traces) {
            Some(evidence) if cause == blamed => (Suspicion::Blamed, evidence),
            Some(evidence) => (Suspicion::Possible, evidence),
            None if is_seen => {
                (Suspicion::RuledOut, "No failure in the traces comes from it.".into())
            }
            None => (Suspicion::Possible, "The traces cannot show this.".into()),
        };
        CauseFinding { cause, finding, evidence }
    };
    let owner = match blamed {
        Cause::Routing => Some("the loop"),
        Cause::Tool => Some("the tool's owner"),
        Cause::Evaluator => Some("the cases' owner"),
        _ => None,
    };
    Attribution {
        causes: Cause::ALL.map(finding).into(),
        action: if owner.is_some() { Intervention::Repair } else { Intervention::Retain },
        reason: finding(blamed).evidence,
        defects: Vec::new(),
        owner: owner.map(str::to_owned),
        questions: Vec::new(),
        skill: None,
    }
}
