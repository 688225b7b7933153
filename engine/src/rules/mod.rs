//! The rules: given a state, what is on disk and a command, which events follow, or why none do.
//!
//! Nothing here has a clock, randomness or I/O.

mod candidates;
mod evidence;
mod guard;
mod hints;
mod live;
mod refusal;
mod settings;

use evoledger_projections::{Candidate, Member, Motion, Skill, State};
use evoledger_schemas::payload::{
    CasesChanged, CasesFrozen, EvidenceVoided, IgnoreSet, MemberAdded, PolicySet, RootAdded,
    RootRemoved,
};
use evoledger_schemas::{Event, Place, ProseHash, Seq, SkillId, Timestamp, VersionHash};

pub(crate) use candidates::{Draft, Grounds, Proposals};
pub(crate) use evidence::{Submission, scorecard, why_it_waits};
pub(crate) use guard::{Found, Sighting, Sightings};
pub(crate) use live::OutsideEdit;
pub(crate) use refusal::Refusal;
pub(crate) use settings::signing_time;

/// A root to track, with the skills that are in it.
pub(crate) type Adoption = (RootAdded, Vec<(Place, VersionHash)>);

/// What someone asks for, with every name resolved and every text hashed.
pub(crate) enum Command {
    Init {
        founder: MemberAdded,
        ignore: Vec<String>,
        roots: Vec<Adoption>,
    },
    Nothing,
    /// Events that `authorise` alone has rules for.
    Note(Vec<Event>),
    /// A command, and such an event in the same record.
    Then(Box<Command>, Event),

    AddRoot(Adoption),
    FreezeCases(CasesFrozen),
    ChangeCases(CasesChanged),
    Score(Box<Submission>),
    Void(EvidenceVoided),
    RemoveRoot(RootRemoved),
    SetIgnore(IgnoreSet),
    SetPolicy(PolicySet),
    CorrectTime {
        from: Seq,
        at: Timestamp,
        reason: ProseHash,
    },
    Propose(Draft),
    Second {
        motion: Motion,
        reason: Option<ProseHash>,
    },
    Approve {
        candidates: Vec<Candidate>,
        grounds: Grounds,
    },
    Reject {
        candidates: Vec<Candidate>,
        reason: Option<ProseHash>,
    },
    Record {
        edits: Vec<OutsideEdit>,
        reason: ProseHash,
    },
    /// With a candidate, only if that candidate's promotion is the change in force.
    Rollback {
        skill: Skill,
        candidate: Option<Box<Candidate>>,
        reason: Option<ProseHash>,
    },
    Archive {
        skills: Vec<Skill>,
        reason: Option<ProseHash>,
    },
    /// Each skill as it was after a record.
    Restore {
        skills: Vec<(Skill, Seq)>,
        reason: Option<ProseHash>,
    },
}

impl Command {
    pub(crate) fn note(event: impl Into<Event>) -> Self {
        Self::Note(vec![event.into()])
    }
}

type Decision = Result<Vec<Event>, Refusal>;

/// The events that `command` gives rise to. None at all means that there is nothing to do.
/// Only a ledger's founder is no member yet.
pub(crate) fn decide(
    state: &State,
    disk: &Sightings,
    signer: Option<&Member>,
    command: &Command,
) -> Decision {
    match command {
        Command::Init { founder, ignore, roots } => {
            Ok(settings::init(state, founder, ignore, roots))
        }
        Command::Nothing => Ok(Vec::new()),
        Command::Note(events) => Ok(events.clone()),
        Command::Then(first, event) => {
            Ok(decide(state, disk, signer, first)?.into_iter().chain([event.clone()]).collect())
        }
        Command::FreezeCases(frozen) => evidence::freeze(state, frozen),
        Command::ChangeCases(changed) => {
            Ok((!changed.changes.is_empty()).then(|| changed.clone().into()).into_iter().collect())
        }
        Command::Score(submission) => {
            evidence::score(state, disk, signer.map(|signer| &signer.name), submission)
        }
        Command::Void(void) => evidence::void(state, void),
        Command::AddRoot(root) => Ok(settings::adopt(state, std::slice::from_ref(root))),
        Command::RemoveRoot(removed) => Ok(settings::remove_root(state, removed)),
        Command::SetIgnore(set) => Ok(settings::set_ignore(state, set)),
        Command::SetPolicy(set) => Ok(settings::set_policy(state, set)),
        Command::CorrectTime { from, at, reason } => {
            Ok(settings::correct_time(state, *from, *at, *reason))
        }
        Command::Second { motion, reason } => live::second(state, disk, signer, motion, *reason),
        Command::Propose(draft) => candidates::propose(state, draft),
        Command::Approve { candidates, grounds } => {
            candidates::approve(state, disk, signer, candidates, grounds)
        }
        Command::Reject { candidates, reason } => candidates::reject(state, candidates, *reason),
        Command::Record { edits, reason } => Ok(live::record(state, edits, *reason)),
        Command::Rollback { skill, candidate, reason } => {
            live::rollback(state, disk, skill, candidate.as_deref(), *reason)
        }
        Command::Archive { skills, reason } => live::archive(state, disk, skills, *reason),
        Command::Restore { skills, reason } => live::restore(state, disk, skills, *reason),
    }
}

/// Hands out the ids of skills that the ledger has not seen.
struct NewSkills(usize);

impl NewSkills {
    fn after(state: &State) -> Self {
        Self(state.skills().len())
    }

    fn next(&mut self) -> SkillId {
        self.0 += 1;
        SkillId::from_index(self.0 - 1)
    }
}
