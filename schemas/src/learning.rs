//! What is learned around the changes: the wiki, improvement loops, capsules and a study's labels.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::episode::Intervention;
use crate::payload::{Evidence, strict};
use crate::{
    BlobHash, CandidateId, CaseId, EpisodeId, Name, PatternId, ProseHash, Seq, SkillId, VersionHash,
};

/// What a label is about.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// An episode.
    Episode(EpisodeId),
    /// A candidate.
    Candidate(CandidateId),
}

strict! {
    /// A lesson entered the wiki, or replaced the one with its id.
    pub struct PatternNoted {
        /// The pattern's id.
        pub pattern: PatternId,
        /// The skill that the lesson is about; null if it is about every skill.
        pub skill: Option<SkillId>,
        /// The lesson.
        pub text: ProseHash,
        /// The records that hold the evidence for the lesson.
        pub cites: Vec<Seq>,
    }

    /// A lesson no longer holds.
    pub struct PatternRetired {
        /// The pattern's id.
        pub pattern: PatternId,
        /// Why the lesson no longer holds.
        pub reason: ProseHash,
    }

    /// A person said something that every later proposer should read.
    pub struct FeedbackGiven {
        /// The skill that the feedback is about; null if it is about every skill.
        pub skill: Option<SkillId>,
        /// The person's exact words.
        pub text: ProseHash,
    }

    /// An improvement loop began. It takes the place of the skill's last one.
    pub struct LoopStarted {
        /// The skill.
        pub skill: SkillId,
        /// The episode that the loop's candidates belong to.
        pub episode: Option<EpisodeId>,
        /// How many rounds the loop is to have.
        pub rounds: u32,
    }

    /// One step of a skill's loop, and who took it.
    #[derive(Copy)]
    pub struct Turn {
        /// The skill.
        pub skill: SkillId,
        /// The round, from 1; 0 for the baseline.
        pub round: u32,
        /// The ids that the host reported for the agents that took the step, as a JSON list of
        /// strings.
        pub agents: Option<ProseHash>,
    }

    /// The executor ran the live version: as the baseline, or on the training cases.
    pub struct SkillMeasured {
        /// The loop's step.
        pub turn: Turn,
        /// The version that was run.
        pub version: VersionHash,
        /// Each trial's case and score; null is an error.
        pub scores: Vec<(CaseId, Option<f64>)>,
        /// What the run cost, if that was reported.
        pub cost: Option<f64>,
        /// Every answer, as JSON Lines.
        pub file: BlobHash,
    }

    /// The maintainer has read the round's training. Its patterns are in the same record.
    pub struct WikiMaintained {
        /// The loop's step.
        pub turn: Turn,
    }

    /// The proposer has had its turn.
    pub struct ProposerAnswered {
        /// The loop's step.
        pub turn: Turn,
        /// The candidate in the same record; null if the proposer changes nothing.
        pub candidate: Option<CandidateId>,
        /// Why the proposer changes nothing.
        pub reason: Option<ProseHash>,
    }

    /// The round's candidate, if it had one, has been through the gate.
    pub struct RoundEnded {
        /// The loop's step, with the agents that ran the validation.
        pub turn: Turn,
    }

    /// A promoted version did a real task, and the result was checked.
    pub struct CapsuleRecorded {
        /// The skill.
        pub skill: SkillId,
        /// The version, which is live.
        pub version: VersionHash,
        /// The task that the version did.
        pub task: ProseHash,
        /// The check's result, above 0 and at most 1.
        pub score: f64,
        /// The evidence for that result.
        pub evidence: Vec<Evidence>,
    }

    /// A locked test that was run elsewhere.
    #[derive(Copy)]
    pub struct LockedResult {
        /// The candidate's mean less the incumbent's, from -1 to 1.
        pub gain: f64,
        /// The mean loss on behaviour that was to be preserved, from 0 to 1.
        pub regression: f64,
    }

    /// Facts for the statistics. Each part that is given replaces the subject's earlier one.
    pub struct LabelRecorded {
        /// The episode or candidate that the facts are about.
        pub subject: Subject,
        /// The action that would have been right.
        pub oracle: Option<Intervention>,
        /// The arm of a study that the subject belongs to.
        pub condition: Option<Name>,
        /// The result of a candidate's locked test.
        pub locked: Option<LockedResult>,
        /// Where the label comes from.
        pub reason: Option<ProseHash>,
    }
}

impl LockedResult {
    /// Whether both figures are possible.
    pub fn is_in_range(self) -> bool {
        self.gain.abs() <= 1.0 && (0.0..=1.0).contains(&self.regression)
    }
}
