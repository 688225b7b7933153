//! What can be wrong with a step of an episode.

use std::fmt;

use evoledger_schemas::episode::Cause;
use evoledger_schemas::{Name, PolicyFault, Seq, limits};

use crate::Phase;

/// Why a step of an episode cannot be taken. Each message follows the episode's id and a colon.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Misstep {
    /// `phase` is what the episode needs instead.
    #[error("it takes no {step} now")]
    OutOfOrder { step: Offer, phase: Phase },
    #[error("it blames the {0}, so it takes no skill candidate")]
    BlamesAnother(Cause),
    #[error("it is about another skill")]
    OtherSkill,

    // Questions and answers.
    #[error("it has no question called {0}")]
    NoSuchQuestion(Name),
    #[error("the question {0} would depend on itself")]
    Cycle(Name),
    #[error("the question {0} is settled")]
    Settled(Name),
    #[error("the question {0} is open already")]
    Open(Name),
    #[error("the question {key} comes after {first}, which is open")]
    Premature { key: Name, first: Name },
    #[error("the question {0} is a value judgement, which is a person's")]
    ForAPerson(Name),
    #[error("the question {0} is given twice")]
    Repeated(Name),
    #[error("it would have more than {} questions", limits::QUESTIONS)]
    TooManyQuestions,
    #[error("the chance of the question {0} must be from 0 to 1")]
    ChanceOutOfRange(Name),
    #[error("the stake of the question {0} must be from 0 to a billion")]
    StakeOutOfRange(Name),

    // Attributions.
    #[error("only one cause can be blamed; mark the others as possible")]
    SeveralBlamed,
    #[error("its contract is for another skill")]
    ContractForOtherSkill,
    #[error("to revise the skill, the skill must be blamed")]
    RevisionWithoutBlame,
    #[error("a repair blames a component other than the skill")]
    RepairWithoutBlame,
    #[error("a repair needs an owner, named in at most {} characters", limits::NAME_CHARS)]
    RepairWithoutOwner,
    #[error("only a repair has an owner")]
    OwnerWithoutRepair,
    #[error("questions go with the action clarify, which needs at least one")]
    QuestionsWithoutClarify,

    // Contracts.
    #[error("the draft that waits is the one at seq {waiting}, not seq {named}")]
    OtherDraft { named: Seq, waiting: Seq },
    #[error("its contract names cases, and a skill that is not on record has none")]
    CasesWithoutSkill,
    #[error("its contract is not valid: {0}")]
    InvalidTerms(PolicyFault),
}

/// A kind of step that is offered to an episode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    Questions,
    Answers,
    NewEvidence,
    Withdrawal,
    Attribution,
    Contract,
    Confirmation,
    Candidate,
    Repair,
    Closing,
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Questions => "questions",
            Self::Answers => "answers",
            Self::NewEvidence => "new evidence",
            Self::Withdrawal => "withdrawal of an attribution",
            Self::Attribution => "attribution",
            Self::Contract => "contract",
            Self::Confirmation => "confirmation",
            Self::Candidate => "candidate",
            Self::Repair => "repair",
            Self::Closing => "closing",
        })
    }
}
