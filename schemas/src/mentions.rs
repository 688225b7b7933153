//! What events refer to: changes, episodes, reasons and blobs.

use crate::episode::Questions;
use crate::evidence::NewCases;
use crate::learning::Turn;
use crate::payload::{self, Change, Evidence};
use crate::{BlobHash, EpisodeId, Event, ProseHash, VersionHash};

/// A blob that an event refers to, and what it must hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BlobRef {
    /// A manifest, which refers to the skill's files in turn.
    Version(VersionHash),
    /// Salted text.
    Prose(ProseHash),
    /// Any bytes.
    File(BlobHash),
}

impl BlobRef {
    /// The address of the blob.
    pub fn hash(self) -> BlobHash {
        match self {
            Self::Version(version) => version.into(),
            Self::Prose(prose) => prose.into(),
            Self::File(blob) => blob,
        }
    }
}

impl Event {
    /// The change that the event makes, proposes, reports or turns down.
    pub fn change(&self) -> Option<&Change> {
        match self {
            Self::SkillAdopted(payload::SkillAdopted { change })
            | Self::SkillReleased(payload::SkillReleased { change })
            | Self::EditRecorded(payload::EditRecorded { change, .. })
            | Self::DriftObserved(payload::DriftObserved { change })
            | Self::CandidateProposed(payload::CandidateProposed { change, .. })
            | Self::ApprovalGiven(payload::ApprovalGiven { change, .. })
            | Self::CandidatePromoted(payload::CandidatePromoted { change, .. })
            | Self::CandidateRejected(payload::CandidateRejected { change, .. })
            | Self::ChangeRolledBack(payload::ChangeRolledBack { change, .. })
            | Self::SkillArchived(payload::SkillArchived { change, .. })
            | Self::SkillRestored(payload::SkillRestored { change, .. }) => Some(change),
            _ => None,
        }
    }

    /// The change that the event makes to the live set.
    pub fn live_change(&self) -> Option<&Change> {
        match self {
            Self::DriftObserved(_)
            | Self::CandidateProposed(_)
            | Self::ApprovalGiven(_)
            | Self::CandidateRejected(_) => None,
            _ => self.change(),
        }
    }

    /// The reason or rationale that was given.
    pub fn reason(&self) -> Option<ProseHash> {
        match self {
            Self::TimeCorrected(payload::TimeCorrected { reason, .. })
            | Self::EditRecorded(payload::EditRecorded { reason, .. })
            | Self::CasesChanged(payload::CasesChanged { reason, .. })
            | Self::QuestionReopened(payload::QuestionReopened { reason, .. })
            | Self::CauseAttributed(payload::CauseAttributed { reason, .. })
            | Self::RepairClosed(payload::RepairClosed { link: reason, .. })
            | Self::EpisodeClosed(payload::EpisodeClosed { reason, .. })
            | Self::KeyCompromised(payload::KeyCompromised { reason, .. })
            | Self::RecordVoided(payload::RecordVoided { reason, .. })
            | Self::ContentErased(payload::ContentErased { reason, .. })
            | Self::ContentLost(payload::ContentLost { reason, .. })
            | Self::PatternRetired(payload::PatternRetired { reason, .. })
            | Self::EvidenceVoided(payload::EvidenceVoided { reason, .. }) => Some(*reason),
            Self::RootAdded(payload::RootAdded { reason, .. })
            | Self::RootRemoved(payload::RootRemoved { reason, .. })
            | Self::IgnoreSet(payload::IgnoreSet { reason, .. })
            | Self::PolicySet(payload::PolicySet { reason, .. })
            | Self::CandidateProposed(payload::CandidateProposed { rationale: reason, .. })
            | Self::CandidatePromoted(payload::CandidatePromoted { reason, .. })
            | Self::ScorecardRecorded(payload::ScorecardRecorded { reason, .. })
            | Self::CandidateRejected(payload::CandidateRejected { reason, .. })
            | Self::ChangeRolledBack(payload::ChangeRolledBack { reason, .. })
            | Self::SkillArchived(payload::SkillArchived { reason, .. })
            | Self::ContractConfirmed(payload::ContractConfirmed { reason, .. })
            | Self::ProposerAnswered(payload::ProposerAnswered { reason, .. })
            | Self::LabelRecorded(payload::LabelRecorded { reason, .. })
            | Self::MemberAdded(payload::MemberAdded { reason, .. })
            | Self::RolesChanged(payload::RolesChanged { reason, .. })
            | Self::KeyRotated(payload::KeyRotated { reason, .. })
            | Self::MemberRevoked(payload::MemberRevoked { reason, .. })
            | Self::ApprovalGiven(payload::ApprovalGiven { reason, .. })
            | Self::MotionSeconded(payload::MotionSeconded { reason, .. })
            | Self::MotionRejected(payload::MotionRejected { reason, .. })
            | Self::ForkResolved(payload::ForkResolved { reason, .. })
            | Self::SkillRestored(payload::SkillRestored { reason, .. }) => *reason,
            _ => None,
        }
    }

    /// The episode that the event is a step of.
    pub fn episode(&self) -> Option<EpisodeId> {
        match self {
            Self::EpisodeOpened(payload::EpisodeOpened { episode, .. })
            | Self::QuestionsPosed(payload::QuestionsPosed { episode, .. })
            | Self::QuestionsAnswered(payload::QuestionsAnswered { episode, .. })
            | Self::QuestionReopened(payload::QuestionReopened { episode, .. })
            | Self::CauseAttributed(payload::CauseAttributed { episode, .. })
            | Self::ContractDrafted(payload::ContractDrafted { episode, .. })
            | Self::ContractConfirmed(payload::ContractConfirmed { episode, .. })
            | Self::RepairClosed(payload::RepairClosed { episode, .. })
            | Self::EpisodeClosed(payload::EpisodeClosed { episode, .. }) => Some(*episode),
            Self::CandidateProposed(proposed) => proposed.remit.as_ref().map(|remit| remit.episode),
            _ => None,
        }
    }

    /// The step of a loop that the event is.
    pub fn turn(&self) -> Option<Turn> {
        match self {
            Self::SkillMeasured(payload::SkillMeasured { turn, .. })
            | Self::WikiMaintained(payload::WikiMaintained { turn })
            | Self::ProposerAnswered(payload::ProposerAnswered { turn, .. })
            | Self::RoundEnded(payload::RoundEnded { turn }) => Some(*turn),
            _ => None,
        }
    }

    /// The files, links and remarks that came with the event.
    pub fn evidence(&self) -> &[Evidence] {
        match self {
            Self::CandidateProposed(payload::CandidateProposed { evidence, .. })
            | Self::EpisodeOpened(payload::EpisodeOpened { evidence, .. })
            | Self::QuestionsAnswered(payload::QuestionsAnswered { evidence, .. })
            | Self::QuestionReopened(payload::QuestionReopened { evidence, .. })
            | Self::CauseAttributed(payload::CauseAttributed { evidence, .. })
            | Self::CapsuleRecorded(payload::CapsuleRecorded { evidence, .. }) => evidence,
            _ => &[],
        }
    }

    /// Every blob that the event names.
    pub fn blobs(&self) -> Vec<BlobRef> {
        let mut versions: Vec<_> =
            self.change().into_iter().flat_map(|c| [c.base, c.version]).collect();
        let mut prose = vec![self.reason(), self.turn().and_then(|turn| turn.agents)];
        prose.extend(self.evidence().iter().map(|item| Some(item.label)));
        let mut files: Vec<_> = self.evidence().iter().filter_map(|item| item.file).collect();
        let labels = |new: &Option<NewCases>| new.as_ref().map(|new| new.labels);
        let texts = |questions: &Option<Questions>| questions.as_ref().map(|all| all.texts);
        match self {
            Self::CandidateProposed(proposed) => {
                prose.push(proposed.remit.as_ref().map(|remit| remit.map))
            }
            Self::CasesFrozen(frozen) => {
                prose.push(labels(&frozen.new_cases));
                prose.extend(frozen.cases.iter().map(|case| Some(case.content)));
            }
            Self::ScorecardRecorded(card) => {
                prose.extend([labels(&card.new_cases), card.notes]);
                files.extend(&card.files);
            }
            Self::EpisodeOpened(opened) => {
                prose.extend([Some(opened.intake), texts(&opened.questions)])
            }
            Self::QuestionsPosed(posed) => prose.push(Some(posed.questions.texts)),
            Self::QuestionsAnswered(answered) => {
                prose.extend(answered.answers.iter().map(|(_, answer)| Some(*answer)))
            }
            Self::CauseAttributed(found) => {
                prose.extend([Some(found.findings), texts(&found.questions)])
            }
            Self::ContractConfirmed(confirmed) => prose.push(labels(&confirmed.new_cases)),
            Self::ContractDrafted(drafted) => prose.push(drafted.contract),
            Self::PatternNoted(payload::PatternNoted { text, .. })
            | Self::FeedbackGiven(payload::FeedbackGiven { text, .. })
            | Self::CapsuleRecorded(payload::CapsuleRecorded { task: text, .. }) => {
                prose.push(Some(*text))
            }
            Self::RecordVoided(voided) => files.extend(voided.line),
            Self::ForkResolved(fork) => files.push(fork.lines),
            Self::MergeRecorded(merge) => prose.push(Some(merge.words)),
            Self::FactImported(fact) => {
                versions.extend(fact.versions.iter().map(|claimed| claimed.version));
                prose.push(Some(fact.words));
                files.extend(fact.file);
            }
            Self::MotionMade(made) => {
                let inner = made
                    .decoded()
                    .into_iter()
                    .filter(|event| !matches!(event, Self::MotionMade(_)));
                return inner.flat_map(|event| event.blobs()).collect();
            }
            Self::SkillMeasured(measured) => {
                versions.push(Some(measured.version));
                files.push(measured.file);
            }
            _ => {}
        }
        let versions = versions.into_iter().flatten().map(BlobRef::Version);
        let prose = prose.into_iter().flatten().map(BlobRef::Prose);
        versions.chain(prose).chain(files.into_iter().map(BlobRef::File)).collect()
    }
}
