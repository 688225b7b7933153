//! The ways in which a well-signed record can break the rules.
//!
//! A message is shown to users as it is, so it names the object that it is about. Messages are free
//! to improve: only whether a record is allowed is frozen. `tests/forbidden` has a record for each
//! variant of each enum in this folder, and fails if one has none.
#![allow(missing_docs, reason = "each variant's message describes it")]

mod episode;
mod evidence;
mod objects;
mod safeguards;
mod skills;
mod team;

pub use episode::{Misstep, Offer};
pub use evidence::{CaseFault, LabelFault, Obstacle, ScorecardFault};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{
    BlobHash, CandidateId, CaseId, EpisodeId, MotionId, Name, PatternId, Place, PolicyFault, Seq,
    SkillPattern, Timestamp,
};
pub use objects::{List, Object};
pub use safeguards::{Objection, Unmet};
pub use skills::{CandidateFault, FactFault, SkillFault};
pub use team::{MemberFault, MotionFault};

use crate::Member;

/// Why a well-signed record must not be applied.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    // The record as a whole.
    #[error("the record has no events")]
    Empty,
    #[error("there is no format {0}")]
    UnknownFormat(u32),
    #[error("the record is in format {format}, and the ledger has moved on to format {latest}")]
    Downgrade { format: u32, latest: u32 },
    #[error("format {format} cannot hold this {event} event in version {version}")]
    EventVersion { format: u32, event: &'static str, version: u32 },
    #[error("the key that signed is not the current key of a member called {0}")]
    NotAMember(Name),
    /// `work` is what the signer tried to do, as [`evoledger_schemas::Event::work`] words it.
    #[error("{work} needs {}, and {actor} is {}", in_words(needs, "or"), in_words(roles, "and"))]
    NotPermitted { work: &'static str, needs: Vec<Role>, actor: Name, roles: Vec<Role> },
    #[error("the record's time, {at}, is earlier than that of the record before it, {last}")]
    Backdated { at: Timestamp, last: Timestamp },

    // Faults that events of many types can have. A string here is the stored type of an event.
    #[error("the {0} event must be alone in its record")]
    NotAlone(&'static str),
    #[error("the {0} event is out of place in its record")]
    Misplaced(&'static str),
    #[error("there is no {0}")]
    NoSuch(Object),
    #[error("the new {0} does not have the next free id")]
    NotNextId(Object),
    #[error("the list of {0} is empty")]
    EmptyList(List),
    #[error("the list of {0} is not sorted, or has an item twice")]
    Unsorted(List),

    // Members and safeguards.
    #[error("{0} {1}")]
    Member(Name, MemberFault),
    #[error("the ledger would have no admin left")]
    LastAdmin,
    #[error("policy would want {need} people for any further change, and there would be {have}")]
    TooFewPeople { have: u32, need: u32 },
    #[error(transparent)]
    Unmet(#[from] Unmet),
    #[error("{0} {1}")]
    Motion(MotionId, MotionFault),
    #[error("the merge may not change {}: {}", .0.name(), .1)]
    Merge(Place, Objection),
    #[error("a merge must hold only drift, or only rollbacks and promotions on evidence or review")]
    MixedMerge,

    // Settings, and the ledger's own upkeep.
    #[error("the policy for {0} is not valid: {1}")]
    Policy(SkillPattern, PolicyFault),
    #[error("there is a root called {0} already")]
    RootNameTaken(Name),
    #[error("seq {0} is not a forbidden record that waits to be voided")]
    NotForbidden(Seq),
    #[error("the void of another ledger's line must name its own seq, {own}, and not {named}")]
    ForeignLineElsewhere { named: Seq, own: Seq },
    #[error("the blob {} was erased already, at seq {seq}", blob.short())]
    ErasedAlready { blob: BlobHash, seq: Seq },
    #[error("the blob {} was written off already, at seq {seq}", blob.short())]
    LostAlready { blob: BlobHash, seq: Seq },
    #[error(
        "a time correction must run up to seq {head}, and this one is of seq {from} to {through}"
    )]
    CorrectionRange { from: Seq, through: Seq, head: Seq },
    #[error("time would still run backwards if the corrected records counted as made at {0}")]
    CorrectionBackwards(Timestamp),
    #[error("{person} had a part in seq {record}, and so cannot sign it off")]
    OwnException { record: Seq, person: Name },

    // Skills and candidates.
    #[error("{} {}", .0.name(), .1)]
    Skill(Place, SkillFault),
    #[error("{wanted} would overlap the skill at {holder}")]
    PlaceTaken { wanted: Place, holder: Place },
    #[error("{} would be live in the root {}, which would not be tracked", .0.name(), .0.root)]
    RootNotTracked(Place),
    #[error("{0} {1}")]
    Candidate(CandidateId, CandidateFault),
    #[error("the imported fact {0}")]
    Fact(FactFault),

    // Evidence.
    #[error("the case {0} {1}")]
    Case(CaseId, CaseFault),
    #[error("the scorecard for {0} {1}")]
    Scorecard(CandidateId, ScorecardFault),
    #[error("the locked set {set} was used at seq {seq}, so it is no longer an independent audit")]
    LockedSetUsed { set: Name, seq: Seq },
    #[error("the scorecard at seq {scorecard} was withdrawn already, at seq {by}")]
    VoidedAlready { scorecard: Seq, by: Seq },
    #[error("the label of {0} {1}")]
    Label(Object, LabelFault),

    // Episodes and the wiki.
    #[error("{0}: {1}")]
    Episode(EpisodeId, Misstep),
    #[error("{pattern} cites seq {seq}, which holds no evidence that a pattern may rest on")]
    Uncitable { pattern: PatternId, seq: Seq },
    #[error("{pattern} was retired already, at seq {seq}")]
    RetiredAlready { pattern: PatternId, seq: Seq },
}

impl Violation {
    /// The refusal of a member who has none of the roles in `needs`. `work` is the subject of the
    /// message, such as "signing a checkpoint".
    pub fn not_permitted(
        member: &Member,
        work: &'static str,
        needs: impl IntoIterator<Item = Role>,
    ) -> Self {
        Self::NotPermitted {
            work,
            needs: needs.into_iter().collect(),
            actor: member.name.clone(),
            roles: member.roles.clone(),
        }
    }
}

/// Lists roles as in "an admin, a reviewer or an evaluator".
fn in_words(roles: &[Role], conjunction: &str) -> String {
    let with_article = |role: &Role| match role {
        Role::Ci => "a ci job".to_owned(),
        Role::Reviewer => "a reviewer".to_owned(),
        other => format!("an {other}"),
    };
    let words: Vec<_> = roles.iter().map(with_article).collect();
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => {
            format!("{} {conjunction} {last}", others.join(", "))
        }
        _ => words.concat(),
    }
}
