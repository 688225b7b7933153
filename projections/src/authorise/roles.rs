//! What each role may sign.

use evoledger_schemas::Event;
use evoledger_schemas::evidence::Addition;
use evoledger_schemas::payload::{Basis, Role};

use crate::Member;

/// A kind of work. A role is a list of these.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    /// Proposing, diagnosing, keeping the wiki and reporting drift.
    Draft,
    /// Giving evidence.
    Measure,
    /// Giving evidence that whoever drafts must neither see nor choose.
    Examine,
    Decide,
    Administer,
    /// Saying who approved a pull request. No person may, or one could stand for a quorum.
    Merge,
}

fn duty(event: &Event) -> Duty {
    match event {
        Event::CandidateProposed(_)
        | Event::DriftObserved(_)
        | Event::EpisodeOpened(_)
        | Event::QuestionsPosed(_)
        | Event::QuestionsAnswered(_)
        | Event::QuestionReopened(_)
        | Event::CauseAttributed(_)
        | Event::ContractDrafted(_)
        | Event::RepairClosed(_)
        | Event::PatternNoted(_)
        | Event::PatternRetired(_)
        | Event::LoopStarted(_)
        | Event::SkillMeasured(_)
        | Event::WikiMaintained(_)
        | Event::ProposerAnswered(_)
        | Event::RoundEnded(_) => Duty::Draft,
        Event::ScorecardRecorded(card) if matches!(card.addition, Addition::Exclusion(_)) => {
            Duty::Decide
        }
        Event::ScorecardRecorded(card) if card.pool.audit.is_some() => Duty::Examine,
        Event::ScorecardRecorded(_) | Event::CapsuleRecorded(_) => Duty::Measure,
        // Policy decides this one, not the signer, and says whose evidence may set it off.
        Event::CandidatePromoted(promoted) if promoted.basis == Basis::Auto => Duty::Measure,
        Event::LabelRecorded(_) => Duty::Examine,
        Event::MergeRecorded(_) => Duty::Merge,
        Event::CandidatePromoted(_)
        | Event::CandidateRejected(_)
        | Event::EditRecorded(_)
        | Event::ChangeRolledBack(_)
        | Event::SkillArchived(_)
        | Event::SkillRestored(_)
        | Event::CasesFrozen(_)
        | Event::CasesChanged(_)
        | Event::EvidenceVoided(_)
        | Event::ContractConfirmed(_)
        | Event::EpisodeClosed(_)
        | Event::FeedbackGiven(_)
        | Event::FactImported(_)
        | Event::ApprovalGiven(_)
        | Event::MotionMade(_)
        | Event::MotionSeconded(_)
        | Event::MotionRejected(_) => Duty::Decide,
        Event::LedgerCreated(_)
        | Event::MemberAdded(_)
        | Event::RolesChanged(_)
        | Event::KeyRotated(_)
        | Event::MemberRevoked(_)
        | Event::KeyCompromised(_)
        | Event::RecordVoided(_)
        | Event::ContentErased(_)
        | Event::ContentLost(_)
        | Event::ForkResolved(_)
        | Event::RootAdded(_)
        | Event::RootRemoved(_)
        | Event::IgnoreSet(_)
        | Event::PolicySet(_)
        | Event::TimeCorrected(_)
        | Event::SkillAdopted(_)
        | Event::SkillReleased(_) => Duty::Administer,
    }
}

pub(super) fn allows(member: &Member, event: &Event) -> bool {
    let duty = match event {
        // A person looks after their own key.
        Event::KeyRotated(rotated) if rotated.name == member.name => Duty::Decide,
        Event::KeyCompromised(report) if report.key == member.key => Duty::Decide,
        _ => duty(event),
    };
    member.roles.iter().any(|role| duties(*role).contains(&duty))
}

fn duties(role: Role) -> &'static [Duty] {
    use Duty::{Administer, Decide, Draft, Examine, Measure, Merge};
    match role {
        Role::Admin => &[Draft, Measure, Examine, Decide, Administer],
        Role::Reviewer => &[Draft, Measure, Examine, Decide],
        Role::Evaluator => &[Measure, Examine],
        Role::Agent => &[Draft, Measure],
        Role::Ci => &[Draft, Measure, Merge],
        _ => &[],
    }
}
