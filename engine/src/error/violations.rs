//! The code and the hint for each [`Violation`]: a rule of the ledger that a record would break.

use evoledger_formats::message::quoted;
use evoledger_projections::violation::{MemberFault, MotionFault};
use evoledger_projections::{Misstep, Phase, Unmet, Violation};
use evoledger_schemas::{EpisodeId, MotionId, Name};

use super::code::ErrorCode;

const CORRECT_IT: &str = "correct that, and run the command again";
/// For faults in how a record is put together, which no input should be able to cause.
const REPORT_IT: &str = "nothing was recorded; please report this as a bug in evoledger";

/// The code and the hint for a violation. Its message comes from the rule itself.
pub(super) fn explain_violation(violation: &Violation) -> (ErrorCode, String) {
    use ErrorCode as Code;
    use Violation::*;
    let (code, hint) = match violation {
        Unmet(unmet) => return explain_unmet(unmet),
        Episode(id, misstep) => return explain_misstep(*id, misstep),
        RootNotTracked(place) => return (Code::NotLive, track_again(&place.root)),
        Motion(id, fault) => return explain_motion_fault(*id, fault),
        PlaceTaken { holder, .. } => {
            let archive = format!("evoledger archive {}", quoted(holder));
            return (Code::PlaceTaken, format!("choose another name, or first run `{archive}`"));
        }
        NotPermitted { .. } => {
            (Code::NotPermitted, "ask someone whose role allows it; `evoledger member` lists them")
        }
        NotAMember(_) => {
            (Code::NotPermitted, "ask an admin, or sign with another of your keys using --as NAME")
        }
        OwnException { .. } => (Code::NotPermitted, "ask another reviewer to do it"),
        Member(_, MemberFault::NameTaken | MemberFault::NameReserved) => (
            Code::AlreadyExists,
            "see the members with `evoledger member`, and choose another name",
        ),
        Member(_, MemberFault::KeyUsed(_)) => (
            Code::AlreadyExists,
            "a key is used once on a ledger; make another with `ssh-keygen -t ed25519`, and \
             give it with --key",
        ),
        Member(..) => {
            (Code::NotPermitted, "see each member's roles and owner with `evoledger member --all`")
        }
        LastAdmin => (
            Code::WouldLockOut,
            "make someone else an admin first; if the key is the trouble, rotate it first",
        ),
        TooFewPeople { .. } => (
            Code::WouldLockOut,
            "first add more people, with `evoledger member add NAME --role reviewer --key \
             KEY`; if a key was stolen, rotate it before you report it",
        ),
        LockedSetUsed { .. } => (Code::AuditUsed, "lock fresh cases under another name"),
        VoidedAlready { .. } => (Code::NoChange, "to count it after all, score its file again"),
        NoSuch(_) | NotNextId(_) | EmptyList(_) | Case(..) => (Code::Invalid, CORRECT_IT),
        Policy(..)
        | Label(..)
        | Uncitable { .. }
        | RetiredAlready { .. }
        | RootNameTaken(_)
        | CorrectionRange { .. }
        | CorrectionBackwards(_)
        | ErasedAlready { .. }
        | LostAlready { .. }
        | NotForbidden(_)
        | Candidate(..)
        | Skill(..)
        | Scorecard(..)
        | Merge(..) => (Code::NotPermitted, CORRECT_IT),
        Empty
        | UnknownFormat(_)
        | Downgrade { .. }
        | EventVersion { .. }
        | Backdated { .. }
        | NotAlone(_)
        | Misplaced(_)
        | Unsorted(_)
        | MixedMerge
        | ForeignLineElsewhere { .. }
        | Fact(_) => (Code::NotPermitted, REPORT_IT),
    };
    (code, hint.into())
}

fn explain_motion_fault(id: MotionId, fault: &MotionFault) -> (ErrorCode, String) {
    use ErrorCode as Code;
    match fault {
        MotionFault::CannotHold(_) => {
            (Code::NotPermitted, "run the command without --motion".into())
        }
        MotionFault::Closed => {
            (Code::AlreadyDecided, "see those that wait with `evoledger motion`".into())
        }
        MotionFault::MoverGone | MotionFault::SkillIdTaken | MotionFault::Overtaken(_) => (
            Code::Stale,
            format!("turn it down with `evoledger reject {id}`, and have it moved again"),
        ),
        MotionFault::OtherEvents => (Code::NotPermitted, REPORT_IT.into()),
    }
}

pub(super) fn track_again(root: &Name) -> String {
    format!("track it again with `evoledger root add PATH --name {}`", quoted(root))
}

/// The code and the hint for a safeguard of policy that is not met.
fn explain_unmet(unmet: &Unmet) -> (ErrorCode, String) {
    use ErrorCode as Code;
    match unmet {
        Unmet::Quorum { .. } => (
            Code::QuorumRequired,
            "add --motion to put it to the others; it takes effect when enough have approved"
                .into(),
        ),
        Unmet::SelfApproval(_, id) => {
            (Code::NotPermitted, format!("ask another reviewer to run `evoledger approve {id}`"))
        }
        Unmet::Twice(..) => (
            Code::AlreadyApproved,
            "it waits for someone else; a person counts once, whatever keys they have".into(),
        ),
        Unmet::Channel { .. } => (
            Code::NotPermitted,
            "run it at a terminal outside CI, or on the page of `evoledger serve`".into(),
        ),
        Unmet::Evaluator { .. } => {
            (Code::NotPermitted, "have one of them give it; `evoledger policy` names them".into())
        }
        Unmet::Scan(id) => (
            Code::ScanRequired,
            format!(
                "write its files out with `evoledger checkout --candidate {id} --to DIR`, scan them, and give the SARIF report with `evoledger score {id} FILE`"
            ),
        ),
        Unmet::Override(_) => {
            (Code::OverrideForbidden, "propose the change, and give evidence for it".into())
        }
    }
}

/// The code and the hint for a step that an episode does not allow.
fn explain_misstep(id: EpisodeId, misstep: &Misstep) -> (ErrorCode, String) {
    use ErrorCode as Code;
    let next = format!("see `evoledger next {id}`");
    match misstep {
        Misstep::OutOfOrder { phase, .. } if phase.is_end() => (
            Code::OutOfOrder,
            "it has ended; start another with `evoledger episode open`, or a person can reopen it"
                .into(),
        ),
        Misstep::OutOfOrder { phase, .. } => {
            (Code::OutOfOrder, format!("it needs {}; {next}", awaited_in(*phase)))
        }
        Misstep::BlamesAnother(_) => (
            Code::WrongComponent,
            format!(
                "if the diagnosis was wrong, run `evoledger episode reopen {id} --reason REASON`"
            ),
        ),
        Misstep::OtherSkill => (
            Code::WrongComponent,
            format!(
                "`evoledger episode show {id}` names its skill; one that names none is for a new skill"
            ),
        ),
        Misstep::Cycle(_) => (Code::Cycle, "take one of the prerequisites away".into()),
        Misstep::Settled(key) => (
            Code::OutOfOrder,
            format!(
                "on new evidence, run `evoledger episode reopen {id} {} --reason REASON`",
                quoted(key)
            ),
        ),
        Misstep::Premature { first, .. } => {
            (Code::OutOfOrder, format!("settle {first} first; {next}"))
        }
        Misstep::ForAPerson(_) => (
            Code::NotPermitted,
            format!("leave it to a person, who is asked by `evoledger next {id} --for person`"),
        ),
        Misstep::NoSuchQuestion(_) => {
            (Code::Invalid, format!("`evoledger episode show {id}` lists its questions"))
        }
        Misstep::Open(_) => (Code::OutOfOrder, format!("answer it; {next}")),
        // The rest are faults in what was handed in, and their messages say which.
        _ => (Code::Invalid, CORRECT_IT.into()),
    }
}

/// Names what an episode waits for in `phase`.
fn awaited_in(phase: Phase) -> &'static str {
    match phase {
        Phase::Clarify => "answers to its questions",
        Phase::Attribute => "an attribution",
        Phase::Repair => "its repair",
        Phase::Contract => "a contract",
        Phase::Confirm => "a person to confirm its contract",
        Phase::Propose => "a candidate",
        Phase::Validate => "evidence on its candidate",
        _ => "a decision on its candidate",
    }
}
