//! The things that a violation can be about.

use std::fmt;

use evoledger_schemas::{
    CandidateId, CaseId, EpisodeId, MotionId, Name, PatternId, PublicKey, Seq, SkillId,
};

/// Something that an event names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Object {
    Skill(SkillId),
    Candidate(CandidateId),
    Case(CaseId),
    Episode(EpisodeId),
    Motion(MotionId),
    Pattern(PatternId),
    Member(Name),
    Key(PublicKey),
    Root(Name),
    Record(Seq),
    Scorecard(Seq),
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skill(id) => write!(f, "skill {id}"),
            Self::Candidate(id) => write!(f, "candidate {id}"),
            Self::Case(id) => write!(f, "case {id}"),
            Self::Episode(id) => write!(f, "episode {id}"),
            Self::Motion(id) => write!(f, "motion {id}"),
            Self::Pattern(id) => write!(f, "pattern {id}"),
            Self::Member(name) => write!(f, "member called {name}"),
            Self::Key(key) => write!(f, "member's key {}", key.short()),
            Self::Root(name) => write!(f, "root called {name}"),
            Self::Record(seq) => write!(f, "record at seq {seq}"),
            Self::Scorecard(seq) => write!(f, "scorecard at seq {seq}"),
        }
    }
}

/// A list in an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    Roles,
    Blobs,
    ForkedRecords,
    MovedEvents,
    MergedChanges,
    Cases,
    Scores,
    Labels,
    Invariants,
    Questions,
    Answers,
    Citations,
    Evidence,
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Roles => "the member's roles",
            Self::Blobs => "blobs",
            Self::ForkedRecords => "the fork's records",
            Self::MovedEvents => "the motion's events",
            Self::MergedChanges => "the merge's changes",
            Self::Cases => "cases",
            Self::Scores => "the run's scores",
            Self::Labels => "the run's labels",
            Self::Invariants => "attested invariants",
            Self::Questions => "questions",
            Self::Answers => "answers",
            Self::Citations => "records that the pattern cites",
            Self::Evidence => "the capsule's evidence",
        })
    }
}
