//! The table of events: every type of event, with every decision about it that needs no state.
//!
//! No column has a default. In a row, `e` is the payload, which has the same name as the row.
//!
//! | Column | Says |
//! |---|---|
//! | `"name" v N` | The stored type, and the newest version, which is the one that is written |
//! | `older` | Each earlier version, with its frozen struct in `older.rs` |
//! | `stage` | The [`Stage`](crate::Stage) of the improvement loop |
//! | `work` | What the signer is doing, as the subject of a refusal: "... needs an admin" |
//! | `duty` | The [`Duty`] that one of the signer's roles must have |
//! | `effect` | The [`Effect`](crate::Effect), which decides how many people must agree |
//! | `action` | The [`Action`] of its audit row, or `None` if it has no row |
//! | `citable` | Whether a pattern in the wiki may cite its record as evidence |
//! | `change` | The change that it makes, proposes, reports or turns down |
//! | `reason` | The reason or rationale that it gives |
//! | `episode` | The episode that it is a step of |
//! | `turn` | The step of a loop that it is |
//! | `evidence` | The files, links and remarks that came with it |
//! | `blobs` | The fields that name any other blobs. `verify` and `export` know only what is listed |

use super::generate::events;
use crate::episode::Intervention;
use crate::evidence::Addition;
use crate::payload::Basis;
use crate::{Action, Duty, older};

events! {
    LedgerCreated(e) = "ledger_created" v 1, older: [],
        stage: Admin, work: "creating a ledger", duty: Duty::Administer,
        effect: Nothing, action: Some(Action::Init), citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [];

    MemberAdded(e) = "member_added" v 1, older: [],
        stage: Admin, work: "adding a member", duty: Duty::Administer,
        effect: Members, action: Some(Action::MemberAdd), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    RolesChanged(e) = "roles_changed" v 1, older: [],
        stage: Admin, work: "changing a member's roles", duty: Duty::Administer,
        effect: Members, action: Some(Action::MemberRoles), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    KeyRotated(e) = "key_rotated" v 1, older: [],
        stage: Admin, work: "rotating a key", duty: Duty::Administer,
        effect: Members, action: Some(Action::KeyRotate), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    MemberRevoked(e) = "member_revoked" v 1, older: [],
        stage: Admin, work: "revoking a member", duty: Duty::Administer,
        effect: Members, action: Some(Action::MemberRevoke), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    KeyCompromised(e) = "key_compromised" v 1, older: [],
        stage: Admin, work: "reporting a compromised key", duty: Duty::Administer,
        effect: Members, action: Some(Action::KeyCompromise), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    RecordVoided(e) = "record_voided" v 1, older: [],
        stage: Admin, work: "voiding a forbidden record", duty: Duty::Administer,
        effect: Nothing, action: Some(Action::Void), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[],
        blobs: [e.line];

    ContentErased(e) = "content_erased" v 1, older: [],
        stage: Admin, work: "erasing content", duty: Duty::Administer,
        effect: Settings, action: Some(Action::Erase), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    ContentLost(e) = "content_lost" v 1, older: [],
        stage: Admin, work: "writing off lost content", duty: Duty::Administer,
        effect: Settings, action: Some(Action::WriteOff), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    ForkResolved(e) = "fork_resolved" v 1, older: [],
        stage: Admin, work: "resolving a fork", duty: Duty::Administer,
        effect: Nothing, action: Some(Action::Fork), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [e.lines];

    ExceptionSignedOff(e) = "exception_signed_off" v 1, older: [],
        stage: Admin, work: "signing an exception off", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::SignOff), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    RootAdded(e) = "root_added" v 1, older: [],
        stage: Admin, work: "adding a root", duty: Duty::Administer,
        effect: Settings, action: Some(Action::RootAdd), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    RootRemoved(e) = "root_removed" v 1, older: [],
        stage: Admin, work: "removing a root", duty: Duty::Administer,
        effect: Settings, action: Some(Action::RootRemove), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    IgnoreSet(e) = "ignore_set" v 1, older: [],
        stage: Admin, work: "changing the ignore list", duty: Duty::Administer,
        effect: Settings, action: Some(Action::Ignore), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    PolicySet(e) = "policy_set" v 2, older: [1 => older::PolicySetV1],
        stage: Admin, work: "changing policy", duty: Duty::Administer,
        effect: Settings, action: Some(Action::Policy), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    TimeCorrected(e) = "time_corrected" v 1, older: [],
        stage: Admin, work: "correcting the time", duty: Duty::Administer,
        effect: Nothing, action: Some(Action::CorrectTime), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    SkillReleased(e) = "skill_released" v 1, older: [],
        stage: Admin, work: "releasing a skill", duty: Duty::Administer,
        effect: SkillAsFound, action: Some(Action::Release), citable: false,
        change: Some(&e.change), reason: None, episode: None, turn: None, evidence: &[], blobs: [];

    SkillAdopted(e) = "skill_adopted" v 1, older: [],
        stage: Scan, work: "adopting a skill", duty: Duty::Administer,
        effect: SkillAsFound, action: Some(Action::Adopt), citable: false,
        change: Some(&e.change), reason: None, episode: None, turn: None, evidence: &[], blobs: [];

    FactImported(e) = "fact_imported" v 2, older: [1 => older::FactImportedV1],
        stage: Scan, work: "importing a fact", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Import), citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[],
        blobs: [e.versions, e.words, e.file];

    EpisodeOpened(e) = "episode_opened" v 1, older: [],
        stage: Scan, work: "opening an episode", duty: Duty::Draft,
        effect: Nothing, action: None, citable: true,
        change: None, reason: None, episode: Some(e.episode), turn: None, evidence: &e.evidence,
        blobs: [e.intake, e.questions];

    LoopStarted(e) = "loop_started" v 1, older: [],
        stage: Scan, work: "starting a loop", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [];

    SkillMeasured(e) = "skill_measured" v 1, older: [],
        stage: Scan, work: "measuring a skill in a loop", duty: Duty::Draft,
        effect: Nothing, action: None, citable: true,
        change: None, reason: None, episode: None, turn: Some(e.turn), evidence: &[],
        blobs: [e.version, e.file];

    DriftObserved(e) = "drift_observed" v 1, older: [],
        stage: Signal, work: "reporting drift", duty: Duty::Draft,
        effect: Nothing, action: Some(Action::Drift), citable: false,
        change: Some(&e.change), reason: None, episode: None, turn: None, evidence: &[], blobs: [];

    SessionsReported(e) = "sessions_reported" v 1, older: [],
        stage: Signal, work: "reporting sessions", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [e.machine];

    QuestionsPosed(e) = "questions_posed" v 1, older: [],
        stage: Signal, work: "posing questions", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: Some(e.episode), turn: None, evidence: &[],
        blobs: [e.questions];

    QuestionsAnswered(e) = "questions_answered" v 1, older: [],
        stage: Signal, work: "answering questions", duty: Duty::Draft,
        effect: Nothing, action: None, citable: true,
        change: None, reason: None, episode: Some(e.episode), turn: None, evidence: &e.evidence,
        blobs: [e.answers];

    QuestionReopened(e) = "question_reopened" v 1, older: [],
        stage: Signal, work: "reopening a question", duty: Duty::Draft,
        effect: Nothing, action: None, citable: true,
        change: None, reason: Some(e.reason), episode: Some(e.episode), turn: None,
        evidence: &e.evidence, blobs: [];

    PatternNoted(e) = "pattern_noted" v 1, older: [],
        stage: Signal, work: "noting a pattern", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [e.text];

    PatternRetired(e) = "pattern_retired" v 1, older: [],
        stage: Signal, work: "retiring a pattern", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    FeedbackGiven(e) = "feedback_given" v 1, older: [],
        stage: Signal, work: "giving feedback", duty: Duty::Decide,
        effect: Nothing, action: None, citable: true,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [e.text];

    WikiMaintained(e) = "wiki_maintained" v 1, older: [],
        stage: Signal, work: "maintaining the wiki", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: Some(e.turn), evidence: &[], blobs: [];

    CauseAttributed(e) = "cause_attributed" v 1, older: [],
        stage: Intent, work: "attributing a cause", duty: Duty::Draft,
        effect: Nothing,
        action: Some(match e.action {
            Intervention::Clarify => Action::Clarify,
            Intervention::Revise => Action::Revise,
            Intervention::Repair => Action::Repair,
            Intervention::Retain => Action::Retain,
        }),
        citable: true,
        change: None, reason: Some(e.reason), episode: Some(e.episode), turn: None,
        evidence: &e.evidence, blobs: [e.findings, e.questions];

    ContractDrafted(e) = "contract_drafted" v 1, older: [],
        stage: Intent, work: "drafting a contract", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: Some(e.episode), turn: None, evidence: &[],
        blobs: [e.contract];

    ContractConfirmed(e) = "contract_confirmed" v 1, older: [],
        stage: Intent, work: "confirming a contract", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Contract), citable: false,
        change: None, reason: e.reason, episode: Some(e.episode), turn: None, evidence: &[],
        blobs: [e.new_cases];

    ProposerAnswered(e) = "proposer_answered" v 1, older: [],
        stage: Mutate, work: "answering as a loop's proposer", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: e.reason, episode: None, turn: Some(e.turn), evidence: &[], blobs: [];

    CandidateProposed(e) = "candidate_proposed" v 2, older: [1 => older::CandidateProposedV1],
        stage: Mutate, work: "proposing a candidate", duty: Duty::Draft,
        effect: Nothing, action: None, citable: true,
        change: Some(&e.change), reason: e.rationale,
        episode: e.remit.as_ref().map(|remit| remit.episode), turn: None, evidence: &e.evidence,
        blobs: [e.remit];

    CandidateReplaced(e) = "candidate_replaced" v 1, older: [],
        stage: Mutate, work: "replacing a stale candidate", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [];

    CasesFrozen(e) = "cases_frozen" v 1, older: [],
        stage: Validate, work: "freezing cases", duty: Duty::Decide,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[],
        blobs: [e.new_cases, e.cases];

    CasesChanged(e) = "cases_changed" v 1, older: [],
        stage: Validate, work: "changing cases", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Cases), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    // A pattern may not cite a final audit, because a locked set must teach the proposer nothing.
    ScorecardRecorded(e) = "scorecard_recorded" v 2, older: [1 => older::ScorecardRecordedV1],
        stage: Validate,
        work: match (&e.addition, &e.pool.audit) {
            (Addition::Exclusion(_), _) => "excluding cases",
            (Addition::Run(_) | Addition::Attestation(_), Some(_)) => "running a final audit",
            (Addition::Run(_) | Addition::Attestation(_), None) => "giving evidence",
        },
        duty: match (&e.addition, &e.pool.audit) {
            (Addition::Exclusion(_), _) => Duty::Decide,
            (Addition::Run(_) | Addition::Attestation(_), Some(_)) => Duty::Examine,
            (Addition::Run(_) | Addition::Attestation(_), None) => Duty::Measure,
        },
        effect: Nothing,
        action: match e.addition {
            Addition::Run(_) => None,
            Addition::Exclusion(_) => Some(Action::Exclude),
            Addition::Attestation(_) => Some(Action::Attest),
        },
        citable: e.pool.audit.is_none(),
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [e.new_cases, e.notes, e.files];

    ScanRecorded(e) = "scan_recorded" v 1, older: [],
        stage: Validate, work: "giving a scan", duty: Duty::Measure,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[],
        blobs: [e.version, e.findings, e.file];

    EvidenceVoided(e) = "evidence_voided" v 1, older: [],
        stage: Validate, work: "voiding a scorecard", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Void), citable: false,
        change: None, reason: Some(e.reason), episode: None, turn: None, evidence: &[], blobs: [];

    LabelRecorded(e) = "label_recorded" v 1, older: [],
        stage: Validate, work: "recording a label", duty: Duty::Examine,
        effect: Nothing, action: Some(Action::Label), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    MotionMade(e) = "motion_made" v 1, older: [],
        stage: Solidify, work: "making a motion", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Motion), citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [e.events];

    MotionSeconded(e) = "motion_seconded" v 1, older: [],
        stage: Solidify, work: "seconding a motion", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Second), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    MotionRejected(e) = "motion_rejected" v 1, older: [],
        stage: Solidify, work: "rejecting a motion", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Reject), citable: false,
        change: None, reason: e.reason, episode: None, turn: None, evidence: &[], blobs: [];

    ApprovalGiven(e) = "approval_given" v 1, older: [],
        stage: Solidify, work: "approving a candidate", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Second), citable: false,
        change: Some(&e.change), reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [];

    MergeRecorded(e) = "merge_recorded" v 1, older: [],
        stage: Solidify, work: "recording a merge", duty: Duty::Merge,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: None, evidence: &[], blobs: [e.words];

    // Policy decides an automatic promotion, so its signer is whoever gave the evidence.
    CandidatePromoted(e) = "candidate_promoted" v 1, older: [],
        stage: Solidify, work: "promoting a candidate",
        duty: if e.basis == Basis::Auto { Duty::Measure } else { Duty::Decide },
        effect: SkillByPromotion,
        action: Some(match e.basis {
            Basis::Evidence | Basis::Review => Action::Approve,
            Basis::Auto => Action::AutoPromote,
            Basis::Override => Action::Override,
        }),
        citable: false,
        change: Some(&e.change), reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [];

    CandidateRejected(e) = "candidate_rejected" v 1, older: [],
        stage: Solidify, work: "rejecting a candidate", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Reject), citable: true,
        change: Some(&e.change), reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [];

    FindingsShown(e) = "findings_shown" v 1, older: [],
        stage: Solidify, work: "deciding on findings", duty: Duty::Decide,
        effect: Nothing, action: e.accepted.map(|_| Action::AcceptRisk), citable: false,
        change: None, reason: e.accepted, episode: None, turn: None, evidence: &[],
        blobs: [e.findings];

    EditRecorded(e) = "edit_recorded" v 1, older: [],
        stage: Solidify, work: "recording an edit", duty: Duty::Decide,
        effect: SkillAsFound, action: Some(Action::Record), citable: false,
        change: Some(&e.change), reason: Some(e.reason), episode: None, turn: None, evidence: &[],
        blobs: [];

    ChangeRolledBack(e) = "change_rolled_back" v 1, older: [],
        stage: Solidify, work: "rolling back a change", duty: Duty::Decide,
        effect: SkillByDecision, action: Some(Action::Rollback), citable: true,
        change: Some(&e.change), reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [];

    SkillArchived(e) = "skill_archived" v 1, older: [],
        stage: Solidify, work: "archiving a skill", duty: Duty::Decide,
        effect: SkillByDecision, action: Some(Action::Archive), citable: false,
        change: Some(&e.change), reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [];

    SkillRestored(e) = "skill_restored" v 1, older: [],
        stage: Solidify, work: "restoring a skill", duty: Duty::Decide,
        effect: SkillByDecision, action: Some(Action::Restore), citable: false,
        change: Some(&e.change), reason: e.reason, episode: None, turn: None, evidence: &[],
        blobs: [];

    RepairClosed(e) = "repair_closed" v 1, older: [],
        stage: Solidify, work: "closing a repair", duty: Duty::Draft,
        effect: Nothing, action: Some(Action::Repaired), citable: false,
        change: None, reason: Some(e.link), episode: Some(e.episode), turn: None, evidence: &[],
        blobs: [];

    EpisodeClosed(e) = "episode_closed" v 1, older: [],
        stage: Solidify, work: "closing an episode", duty: Duty::Decide,
        effect: Nothing, action: Some(Action::Close), citable: false,
        change: None, reason: Some(e.reason), episode: Some(e.episode), turn: None, evidence: &[],
        blobs: [];

    RoundEnded(e) = "round_ended" v 1, older: [],
        stage: Solidify, work: "ending a loop's round", duty: Duty::Draft,
        effect: Nothing, action: None, citable: false,
        change: None, reason: None, episode: None, turn: Some(e.turn), evidence: &[], blobs: [];

    CapsuleRecorded(e) = "capsule_recorded" v 1, older: [],
        stage: Solidify, work: "recording a capsule", duty: Duty::Measure,
        effect: Nothing, action: None, citable: true,
        change: None, reason: None, episode: None, turn: None, evidence: &e.evidence,
        blobs: [e.task];
}
