//! What the safeguards can hold against a record.

use evoledger_schemas::evidence::Finding;
use evoledger_schemas::{CandidateId, Name, Place};

/// A safeguard that a record does not meet.
///
/// `work` is what the signer tried to do, as [`evoledger_schemas::Event::work`] words it. A `skill`
/// of `None` means a change to members or settings, which all policies guard together.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unmet {
    #[error("{work} needs {need} people under {}, and has {have}", policy_of(skill.as_ref()))]
    Quorum { work: &'static str, skill: Option<Place>, have: u32, need: u32 },
    #[error(
        "{work} needs a terminal or the web page under {} (--interactive)",
        policy_of(skill.as_ref())
    )]
    Channel { work: &'static str, skill: Option<Place> },
    #[error("{0} is behind {1}, and policy wants it judged by someone else (--independent)")]
    SelfApproval(Name, CandidateId),
    #[error("{0} has agreed to {1} already")]
    Twice(Name, super::Object),
    /// A change that bypasses the gate, such as a recorded edit, counts as an override.
    #[error("the policy for {} forbids overrides (--no-override)", .0.name())]
    Override(Place),
    #[error(
        "the policy for {} takes evidence only from its named evaluators, and {member} is not one",
        skill.name()
    )]
    Evaluator { member: Name, skill: Place },
    #[error("policy wants a scan of {0} that is not an agent's own report (--require-scan)")]
    Scan(CandidateId),
}

fn policy_of(skill: Option<&Place>) -> String {
    skill.map_or("this ledger's policy".into(), |skill| format!("the policy for {}", skill.name()))
}

/// Why policy does not let a merge change a skill. The caller names the skill.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error("it has {have} of the {need} approvals that policy wants")]
    Approvals { have: u32, need: u32 },
    #[error("policy takes that decision only from a terminal or the web page")]
    Channel,
    #[error("that version never passed the gate, and policy forbids overrides (--no-override)")]
    Bypass,
    #[error("its rule wants eval results, and it has none")]
    Unscored,
    #[error("its verdict is {} ({})", .0.verdict(), .0)]
    Verdict(Finding),
    /// The candidate's evidence, or its rule, would be enough but for another part of policy.
    #[error("policy wants a contract for it, evidence from a named evaluator, or no such move")]
    Premise,
    #[error("it is accepted only on an agent's own report; give the job's own results")]
    OnlyReported,
}
