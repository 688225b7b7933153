//! The stable codes that say what went wrong.

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $word:literal,)*) => {
        /// What went wrong, for a program to match on. The command line prints it as `code`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl ErrorCode {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code as the command line spells it, such as `override_required`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}

codes! {
    /// Something that was typed or saved is malformed.
    InvalidInput = "invalid_input",
    /// Something that was named does not exist.
    NotFound = "not_found",
    /// A name or a file could mean several things.
    Ambiguous = "ambiguous",
    /// The input is past a limit.
    TooLarge = "too_large",
    /// A directory that must be empty is not.
    NotEmpty = "not_empty",
    /// A name, a key or a path is taken.
    AlreadyExists = "already_exists",
    /// There is no ledger here.
    NoLedger = "no_ledger",
    /// A path starts from the home directory, and none is known.
    NoHome = "no_home",
    /// A new key needs a name.
    NameRequired = "name_required",
    /// A key cannot be read or used.
    BadKey = "bad_key",
    /// The request id was used for a different command.
    RequestReused = "request_reused",
    /// A later release wrote this.
    UpgradeRequired = "upgrade_required",
    /// The operating system refused.
    Io = "io",
    /// A file is laid out like no eval tool's.
    UnknownLayout = "unknown_layout",
    /// An eval file has no results.
    NoResults = "no_results",
    /// No case has a score in both arms.
    Unpaired = "unpaired",
    /// A score lies outside the stated range.
    ScoreOutOfRange = "score_out_of_range",
    /// A policy's settings are out of range, or contradict each other.
    BadPolicy = "bad_policy",
    /// A replay's runner or scorer failed.
    RunnerFailed = "runner_failed",
    /// Something else holds the ledger, or is changing a file.
    Busy = "busy",
    /// An edit on disk could not be put on record.
    NotCaptured = "not_captured",
    /// The work that was asked for is not due.
    NotNeeded = "not_needed",
    /// Git could not be run, or failed.
    GitFailed = "git_failed",
    /// The remote or the database did not answer.
    Unreachable = "unreachable",
    /// The remote refused the push.
    PushRefused = "push_refused",
    /// The push may or may not have arrived.
    Unconfirmed = "unconfirmed",
    /// The database refused.
    Database = "database",
    /// Another writer appended first.
    HeadMoved = "head_moved",
    /// The engine found its own state incomplete.
    Internal = "internal",
    /// The command line is malformed.
    Usage = "usage",
    /// The command needs a person's yes.
    ConfirmationRequired = "confirmation_required",
    /// A check that was asked for with `--check` did not pass.
    CheckFailed = "check_failed",
    /// Something has changed since it was drafted, moved or read.
    Stale = "stale",
    /// The change would overwrite a hand edit.
    LiveEdited = "live_edited",
    /// This working tree has not installed the latest decision.
    Behind = "behind",
    /// The candidate's rule does not accept it.
    OverrideRequired = "override_required",
    /// The candidate has a high finding, and the approval does not accept the risk.
    RiskNotAccepted = "risk_not_accepted",
    /// Policy wants another tool's scan of the candidate.
    ScanRequired = "scan_required",
    /// The decision needs a reason.
    ReasonRequired = "reason_required",
    /// The signer may not do this.
    NotPermitted = "not_permitted",
    /// The candidate or the step of an episode can never be valid.
    Invalid = "invalid",
    /// The candidate or motion has been decided already.
    AlreadyDecided = "already_decided",
    /// The candidate is not the one that is live.
    NotPromoted = "not_promoted",
    /// The skill was changed again after the candidate.
    Superseded = "superseded",
    /// The skill has no change to undo.
    NothingToRollBack = "nothing_to_roll_back",
    /// The command would change nothing.
    NoChange = "no_change",
    /// The skill or its root is not live.
    NotLive = "not_live",
    /// Only a stale candidate can be rebased.
    NotStale = "not_stale",
    /// A rebase met a conflict.
    Conflict = "conflict",
    /// Another skill is in the way.
    PlaceTaken = "place_taken",
    /// This machine's clock is behind the last record.
    ClockBehind = "clock_behind",
    /// A case's slice and flags are on record as something else.
    CaseFixed = "case_fixed",
    /// A case's task differs from the one on record under its name.
    CaseAltered = "case_altered",
    /// A comparison began with another scorer.
    ScorerAltered = "scorer_altered",
    /// A case would be both in a locked set and outside it.
    Locked = "locked",
    /// A locked set has been used already.
    AuditUsed = "audit_used",
    /// The user has not trusted what would be run.
    Untrusted = "untrusted",
    /// An episode is not at that step.
    OutOfOrder = "out_of_order",
    /// A question would depend on itself.
    Cycle = "cycle",
    /// An episode is about another component or skill.
    WrongComponent = "wrong_component",
    /// A contract would loosen policy.
    LooserThanPolicy = "looser_than_policy",
    /// Nothing says what some of a candidate's changes are for.
    Unmapped = "unmapped",
    /// Policy wants a contract for this skill.
    ContractRequired = "contract_required",
    /// The scores were given under another contract.
    OldEvidence = "old_evidence",
    /// More people must agree.
    QuorumRequired = "quorum_required",
    /// This person has agreed already.
    AlreadyApproved = "already_approved",
    /// Policy forbids overrides.
    OverrideForbidden = "override_forbidden",
    /// Too few admins or people would be left.
    WouldLockOut = "would_lock_out",
    /// The content has been erased.
    Erased = "erased",
    /// The content has been written off as lost.
    Lost = "lost",
    /// The content to erase is part of a live skill.
    StillLive = "still_live",
    /// Two copies of a ledger have different records.
    Fork = "fork",
    /// The input holds what looks like a live secret.
    Secret = "secret",
    /// The command would publish something private, or this clone has not joined the shared ledger.
    NotShared = "not_shared",
    /// The ledger is in a git working tree, and must be moved before a write.
    InWorkingTree = "in_working_tree",
    /// A record's link or signature does not hold.
    BrokenChain = "broken_chain",
    /// A well-signed record was not allowed.
    ForbiddenRecord = "forbidden_record",
    /// A blob is missing or altered.
    BadBlob = "bad_blob",
    /// The log has no records.
    EmptyLog = "empty_log",
    /// The ledger's folder has no log.
    NoLog = "no_log",
    /// The log lacks a record that was seen before.
    HeadChanged = "head_changed",
    /// The log does not match a checkpoint.
    CheckpointMismatch = "checkpoint_mismatch",
    /// A bundle is malformed or altered.
    BadBundle = "bad_bundle",
    /// A proof does not hold.
    BadProof = "bad_proof",
}
