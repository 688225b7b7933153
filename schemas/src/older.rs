//! The older versions of events, each with its conversion to the newest version.
//!
//! These structs are frozen, down to the order of their fields, because they decide which stored
//! events can be read. Before you change a type that one of them shares with the newest version,
//! copy that type here as it was.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::episode::Remit;
use crate::evidence::{
    Addition, Arm, Cost, Judgement, NewCases, PoolKey, Row, Run, ScorecardRecorded,
};
use crate::outside::{ClaimKind, ClaimedVersion, FactImported, Lineage, Source};
use crate::payload::{CandidateProposed, Change, Defect, Evidence, Origin, PolicySet, strict};
use crate::{
    BlobHash, CandidateId, CaseId, Name, Policy, ProseHash, Rule, Seq, SkillId, SkillPattern,
    Timestamp, VersionHash,
};

strict! {
    /// A draft entered the inbox. Version 2 adds `author_unknown`.
    #[schemars(rename = "CandidateProposed")]
    pub(crate) struct CandidateProposedV1 {
        /// The new candidate's id.
        candidate: CandidateId,
        /// What the candidate would do. `base` is the version that it was drafted on.
        change: Change,
        /// Whether the candidate would move a live skill to `change.place`. If not, it follows the skill.
        moves: bool,
        /// Where the draft came from.
        origin: Origin,
        /// Why the author wants the change.
        rationale: Option<ProseHash>,
        /// The evidence that the draft was made from.
        evidence: Vec<Evidence>,
        /// How many more tokens the draft's `SKILL.md` has than its base's.
        token_growth: i64,
        /// How many tools the draft newly allows or requires.
        new_tools: u64,
        /// Why the draft can never go live, if it cannot.
        defect: Option<Defect>,
        /// The stale candidate that this one carries forward.
        rebased_from: Option<CandidateId>,
        /// The candidate's place in an episode, if it has one.
        remit: Option<Remit>,
    }
}

impl From<CandidateProposedV1> for CandidateProposed {
    fn from(older: CandidateProposedV1) -> Self {
        Self {
            candidate: older.candidate,
            change: older.change,
            moves: older.moves,
            origin: older.origin,
            rationale: older.rationale,
            evidence: older.evidence,
            token_growth: older.token_growth,
            new_tools: older.new_tools,
            defect: older.defect,
            rebased_from: older.rebased_from,
            remit: older.remit,
            author_unknown: false,
        }
    }
}

/// The tool that a claim comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Source")]
enum SourceV1 {
    /// A git repository, or the job that watches one.
    Git,
    /// An Ethos learning inbox, or a folder of drafts.
    Ethos,
    /// Assets of the Gene Evolution Protocol.
    Gep,
}

strict! {
    /// A person brought in one fact from another tool's records. Version 2 adds the source `ledger`.
    #[schemars(rename = "FactImported")]
    pub(crate) struct FactImportedV1 {
        /// The tool that the fact comes from.
        source: SourceV1,
        /// What the source says happened.
        kind: ClaimKind,
        /// A hash by which a later import recognises the same fact.
        key: BlobHash,
        /// When the source says that it happened.
        at: Option<Timestamp>,
        /// Which commit of which root the fact is, if it is a commit.
        lineage: Option<Lineage>,
        /// The versions that the fact is about. A commit lists those that differ from the commit before.
        versions: Vec<ClaimedVersion>,
        /// The candidate in the same record that the fact became.
        candidate: Option<CandidateId>,
        /// The fact's `author`, `message`, `verdict` and `id`, as JSON.
        words: ProseHash,
        /// The source's own record of the fact.
        file: Option<BlobHash>,
    }
}

impl From<FactImportedV1> for FactImported {
    fn from(older: FactImportedV1) -> Self {
        Self {
            source: match older.source {
                SourceV1::Git => Source::Git,
                SourceV1::Ethos => Source::Ethos,
                SourceV1::Gep => Source::Gep,
            },
            kind: older.kind,
            key: older.key,
            at: older.at,
            lineage: older.lineage,
            versions: older.versions,
            candidate: older.candidate,
            words: older.words,
            file: older.file,
        }
    }
}

/// What a scorecard adds to its pool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Addition")]
enum AdditionV1 {
    /// The scores of one run.
    Run(Box<RunV1>),
    /// A person's decision to go on without these incomplete cases.
    Exclusion(Vec<CaseId>),
    /// Whether each of these invariants of the contract holds. They count from 0.
    Attestation(Vec<(u32, bool)>),
}

impl From<AdditionV1> for Addition {
    fn from(older: AdditionV1) -> Self {
        let row =
            |RowV1 { case, incumbent, candidate, owed }| Row { case, incumbent, candidate, owed };
        match older {
            AdditionV1::Run(run) => {
                let RunV1 { rows, reused, cost, replayed } = *run;
                let rows = rows.into_iter().map(row).collect();
                Self::Run(Box::new(Run { rows, reused, cost, replayed }))
            }
            AdditionV1::Exclusion(cases) => Self::Exclusion(cases),
            AdditionV1::Attestation(invariants) => Self::Attestation(invariants),
        }
    }
}

strict! {
    /// One case's trials in one run. A score is from 0 to 1, higher is better, and null is an error.
    #[schemars(rename = "Row")]
    struct RowV1 {
        /// The case.
        case: CaseId,
        /// The incumbent's trials.
        incumbent: Vec<Option<f64>>,
        /// The candidate's trials.
        candidate: Vec<Option<f64>>,
        /// Whether trials that were called for are missing, so that the case is incomplete.
        owed: bool,
    }

    /// The scores of both arms on some cases.
    #[schemars(rename = "Run")]
    struct RunV1 {
        /// The scores, sorted by case.
        rows: Vec<RowV1>,
        /// An arm that an earlier run has brought already, so that its trials are not pooled again.
        reused: Option<Arm>,
        /// What the run cost.
        cost: Cost,
        /// Whether evoledger ran the cases itself, instead of reading another tool's file.
        replayed: bool,
    }

    /// Within one skill, base and version, evidence is pooled if these are the same.
    #[schemars(rename = "PoolKey")]
    struct PoolKeyV1 {
        /// The model, if it is known.
        model: Option<String>,
        /// The scorer.
        scorer: String,
        /// The locked case set, if this is a final audit.
        audit: Option<Name>,
    }

    /// Evidence joined a pool, and the gate judged the whole pool. Version 2 adds `labels`, `same_tasks`,
    /// the pool's `reporter` and the policy's `require_scan`. It writes a row as a list, and leaves out
    /// the policy's defaults.
    #[schemars(rename = "ScorecardRecorded")]
    pub(crate) struct ScorecardRecordedV1 {
        /// The candidate that the evidence was given for.
        candidate: CandidateId,
        /// The skill.
        skill: SkillId,
        /// The incumbent's version.
        base: Option<VersionHash>,
        /// The candidate's version.
        version: Option<VersionHash>,
        /// The record that confirmed the contract that the evidence is judged under.
        contract: Option<Seq>,
        /// The pool that the evidence joins.
        pool: PoolKeyV1,
        /// Cases that the skill has not had before.
        new_cases: Option<NewCases>,
        /// What is added to the pool.
        addition: AdditionV1,
        /// The raw evidence.
        files: Vec<BlobHash>,
        /// The files' names, caveats and each case's fingerprint, as JSON.
        notes: Option<ProseHash>,
        /// Why cases are excluded, or how an attestation is known.
        reason: Option<ProseHash>,
        /// The version of the gate.
        gate: u32,
        /// The rule and parameters, as they stood at the first evidence.
        policy: Box<PolicyV1>,
        /// The hash of the pool's case ids, sorted, each followed by a line feed.
        case_set: BlobHash,
        /// The pool's result. Once that is accept or reject, it is repeated unchanged.
        result: Judgement,
    }
}

impl From<ScorecardRecordedV1> for ScorecardRecorded {
    fn from(older: ScorecardRecordedV1) -> Self {
        let PoolKeyV1 { model, scorer, audit } = older.pool;
        Self {
            candidate: older.candidate,
            skill: older.skill,
            base: older.base,
            version: older.version,
            contract: older.contract,
            pool: Box::new(PoolKey { model, scorer, audit, reporter: None }),
            new_cases: older.new_cases,
            addition: older.addition.into(),
            labels: Vec::new(),
            same_tasks: Vec::new(),
            files: older.files,
            notes: older.notes,
            reason: older.reason,
            gate: older.gate,
            policy: Box::new((*older.policy).into()),
            case_set: older.case_set,
            result: older.result,
        }
    }
}

strict! {
    /// The settings for the skills that one pattern matches.
    #[schemars(rename = "Policy")]
    struct PolicyV1 {
        /// The rule that the skills' candidates are judged by.
        rule: Rule,
        /// Paired: the chance of a false promotion, which all candidates against one incumbent share.
        alpha: f64,
        /// Paired: the smallest gain that is worth having. If it is negative, the largest loss that is bearable.
        delta: f64,
        /// Only gate 1 reads this: it is added to the sum of squares, so that a few alike cases do not look certain.
        pad: f64,
        /// Only gate 1 reads this: how often the evidence may be looked at.
        max_looks: u32,
        /// The share of critical cases that may drop.
        rho: f64,
        /// How far a critical case may fall without counting as a drop.
        critical_drop: f64,
        /// Threshold: the least mean gain.
        min_gain: f64,
        /// Threshold: the most that any case may lose.
        max_drop: f64,
        /// Limit: how many tokens `SKILL.md` may grow by.
        max_token_growth: Option<u64>,
        /// Limit: how many tools may be newly allowed or required.
        max_new_tools: Option<u64>,
        /// Limit: by what share the cost of a trial may exceed the incumbent's.
        max_cost_growth: Option<f64>,
        /// The most that replaying one candidate may cost.
        max_replay_cost: Option<f64>,
        /// Whether an accepted candidate of a personality's own skill goes live by itself.
        auto: bool,
        /// The members whose evidence counts for `auto` and for `require_evaluator`.
        evaluators: Vec<String>,
        /// For automatic promotion: the most candidates that may have been tried on the cases.
        max_tried: u32,
        /// Whether a candidate needs an episode with a confirmed contract.
        require_contract: bool,
        /// What a round of questions costs, in the unit of their stakes.
        ask_cost: f64,
        /// Safeguard: how many people must approve.
        approvals: u32,
        /// Safeguard: whether the author, and the owner of an authoring agent, may not approve.
        independent: bool,
        /// Safeguard: whether only `evaluators` may give evidence.
        require_evaluator: bool,
        /// Safeguard: whether decisions must come from a terminal or the web page.
        interactive: bool,
        /// Safeguard: whether overrides, and changes that bypass the gate, are forbidden.
        no_override: bool,
    }

    /// The policy for a pattern was set or withdrawn. Version 2 adds the policy's `require_scan`.
    #[schemars(rename = "PolicySet")]
    pub(crate) struct PolicySetV1 {
        /// The skills that the policy is for.
        pattern: SkillPattern,
        /// The policy; null withdraws it.
        policy: Option<PolicyV1>,
        /// Why the policy was changed.
        reason: Option<ProseHash>,
    }
}

impl From<PolicyV1> for Policy {
    fn from(older: PolicyV1) -> Self {
        Self {
            rule: older.rule,
            alpha: older.alpha,
            delta: older.delta,
            pad: older.pad,
            max_looks: older.max_looks,
            rho: older.rho,
            critical_drop: older.critical_drop,
            min_gain: older.min_gain,
            max_drop: older.max_drop,
            max_token_growth: older.max_token_growth,
            max_new_tools: older.max_new_tools,
            max_cost_growth: older.max_cost_growth,
            max_replay_cost: older.max_replay_cost,
            auto: older.auto,
            evaluators: older.evaluators,
            max_tried: older.max_tried,
            require_contract: older.require_contract,
            ask_cost: older.ask_cost,
            approvals: older.approvals,
            independent: older.independent,
            require_evaluator: older.require_evaluator,
            interactive: older.interactive,
            no_override: older.no_override,
            require_scan: false,
        }
    }
}

impl From<PolicySetV1> for PolicySet {
    fn from(older: PolicySetV1) -> Self {
        Self { pattern: older.pattern, policy: older.policy.map(Into::into), reason: older.reason }
    }
}
