//! An episode: one request, from its intake through diagnosis to a contract.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::NewCases;
use crate::payload::{Evidence, strict};
use crate::{CandidateId, CaseId, EpisodeId, Name, Policy, ProseHash, Seq, SkillId};

/// Declares closed sets that are shown as they are spelled in JSON.
macro_rules! words {
    ($($(#[$meta:meta])* pub enum $name:ident $variants:tt)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $(#[$meta])*
        pub enum $name $variants

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

words! {
    /// Who can settle a question.
    pub enum QuestionKind {
        /// The answer can be found out, so an agent investigates.
        Fact,
        /// The answer is a judgement of what matters, so only a person gives it.
        Value,
    }

    /// A component that a failure may come from.
    pub enum Cause {
        /// The skill's own instructions.
        Skill,
        /// The wrong skill was chosen, or none.
        Routing,
        /// A tool or its adapter.
        Tool,
        /// Missing or wrong input.
        Data,
        /// The model cannot do the task.
        Model,
        /// The result was fine, and was judged wrongly.
        Evaluator,
        /// Chance, a time-out or the environment.
        Execution,
    }

    /// What the evidence says of one cause.
    pub enum Suspicion {
        /// The component caused the failure.
        Blamed,
        /// The component cannot be ruled out.
        Possible,
        /// The component did not cause the failure.
        RuledOut,
    }

    /// What a diagnosis ends in.
    pub enum Intervention {
        /// Ask more before acting.
        Clarify,
        /// Change the skill.
        Revise,
        /// Repair another component.
        Repair,
        /// Change nothing.
        Retain,
    }
}

impl Cause {
    /// Every cause, in the order that an attribution lists them.
    pub const ALL: [Self; 7] = [
        Self::Skill,
        Self::Routing,
        Self::Tool,
        Self::Data,
        Self::Model,
        Self::Evaluator,
        Self::Execution,
    ];
}

strict! {
    /// One question in an episode's tree.
    pub struct Node {
        /// The question's name in the episode.
        pub key: Name,
        /// Who can settle the question.
        pub kind: QuestionKind,
        /// The questions that must be settled first.
        pub after: Vec<Name>,
        /// The stated chance, from 0 to 1, that the answer changes the action.
        pub chance: f64,
        /// What is at stake if the answer changes the action.
        pub stake: f64,
    }

    /// Questions to add to a tree. One with the key of an open question replaces it.
    pub struct Questions {
        /// The questions' places in the tree.
        pub nodes: Vec<Node>,
        /// The questions' wording, as a JSON list of strings.
        pub texts: ProseHash,
    }

    /// A request came in.
    pub struct EpisodeOpened {
        /// The new episode's id.
        pub episode: EpisodeId,
        /// The skill that the request is about, if that is known.
        pub skill: Option<SkillId>,
        /// The request's objective, problem, constraints, invariants and exclusions, as JSON.
        pub intake: ProseHash,
        /// The evidence that shows the problem.
        pub evidence: Vec<Evidence>,
        /// The questions that the episode starts with.
        pub questions: Option<Questions>,
        /// The arm of a study that the episode belongs to.
        pub condition: Option<Name>,
    }

    /// An episode's tree grew, or its estimates changed.
    pub struct QuestionsPosed {
        /// The episode.
        pub episode: EpisodeId,
        /// The questions.
        pub questions: Questions,
    }

    /// Questions on the frontier were settled.
    pub struct QuestionsAnswered {
        /// The episode.
        pub episode: EpisodeId,
        /// Each question, with its answer.
        pub answers: Vec<(Name, ProseHash)>,
        /// What the answers rest on.
        pub evidence: Vec<Evidence>,
    }

    /// New evidence unsettled a question, all that depends on it, and any attribution.
    pub struct QuestionReopened {
        /// The episode.
        pub episode: EpisodeId,
        /// The question to reopen; null withdraws only the attribution.
        pub key: Option<Name>,
        /// What has come to light.
        pub reason: ProseHash,
        /// The new evidence.
        pub evidence: Vec<Evidence>,
    }

    /// The possible causes were compared, and an action was chosen.
    pub struct CauseAttributed {
        /// The episode.
        pub episode: EpisodeId,
        /// What the evidence says of each cause, in this order: skill, routing, tool, data, model,
        /// evaluator, execution.
        pub causes: [Suspicion; 7],
        /// What to do.
        pub action: Intervention,
        /// The skill that the episode is about from now on. To revise with no skill is to write a
        /// new one.
        pub skill: Option<SkillId>,
        /// Who is to make the repair, if the action is a repair.
        pub owner: Option<String>,
        /// The questions that must be settled first, whatever asking costs, if the action is to
        /// clarify.
        pub questions: Option<Questions>,
        /// The evidence on each cause, and the skill's defects, as JSON.
        pub findings: ProseHash,
        /// The files and links that support the findings.
        pub evidence: Vec<Evidence>,
        /// Why this action was chosen.
        pub reason: ProseHash,
    }

    /// A contract waits for a person. It replaces any other draft, and binds no one.
    pub struct ContractDrafted {
        /// The episode.
        pub episode: EpisodeId,
        /// The contract, as JSON; null withdraws the draft, and leaves the one in force.
        pub contract: Option<ProseHash>,
    }

    /// The gate's parameters, where a contract is stricter than policy.
    #[derive(Copy, Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct Tightening {
        /// The smallest gain that is worth having.
        pub min_gain: Option<f64>,
        /// A lower `alpha` than the policy's.
        pub alpha: Option<f64>,
        /// A higher `pad` than the policy's. Only gate 1 reads it.
        pub pad: Option<f64>,
        /// A lower `max_looks` than the policy's. Only gate 1 reads it.
        pub max_looks: Option<u32>,
        /// A lower `rho` than the policy's.
        pub rho: Option<f64>,
        /// A lower `critical_drop` than the policy's.
        pub critical_drop: Option<f64>,
        /// A lower `max_drop` than the policy's.
        pub max_drop: Option<f64>,
        /// A lower limit on token growth than the policy's.
        pub max_token_growth: Option<u64>,
        /// A lower limit on new tools than the policy's.
        pub max_new_tools: Option<u64>,
        /// A lower limit on cost growth than the policy's.
        pub max_cost_growth: Option<f64>,
    }

    /// What the gate needs to know of a contract.
    #[derive(Default)]
    pub struct Terms {
        /// The parameters in which the contract is stricter than policy.
        pub gate: Tightening,
        /// The cases that must have a result.
        pub cases: Vec<CaseId>,
        /// For each invariant, the cases that must not drop. An invariant with no cases must be
        /// attested.
        pub invariants: Vec<Vec<CaseId>>,
    }

    /// A person froze a contract. The episode's undecided candidates come under it, with no evidence.
    pub struct ContractConfirmed {
        /// The episode.
        pub episode: EpisodeId,
        /// The record of the draft.
        pub draft: Seq,
        /// Cases that the skill has not had before.
        pub new_cases: Option<NewCases>,
        /// The part of the draft that the gate needs.
        pub terms: Box<Terms>,
        /// The undecided candidates that are outside the contract's scope.
        pub out_of_scope: Vec<CandidateId>,
        /// Why the contract was confirmed.
        pub reason: Option<ProseHash>,
    }

    /// A candidate's place in an episode.
    pub struct Remit {
        /// The episode.
        pub episode: EpisodeId,
        /// The defect or requirement that each change answers, as JSON.
        pub map: ProseHash,
        /// Whether the candidate keeps to the scope of the contract in force.
        pub in_scope: bool,
    }

    /// The component that a diagnosis blamed was repaired.
    pub struct RepairClosed {
        /// The episode.
        pub episode: EpisodeId,
        /// Where the repair can be seen.
        pub link: ProseHash,
    }

    /// A person ended an episode short of its outcome.
    pub struct EpisodeClosed {
        /// The episode.
        pub episode: EpisodeId,
        /// Why the episode was ended.
        pub reason: ProseHash,
    }
}

impl CauseAttributed {
    /// The causes that are blamed.
    pub fn blamed(&self) -> impl Iterator<Item = Cause> {
        let causes = Cause::ALL.into_iter().zip(self.causes);
        causes.filter(|(_, suspicion)| *suspicion == Suspicion::Blamed).map(|(cause, _)| cause)
    }
}

impl Terms {
    /// Whether no case or invariant needs a result.
    pub fn names_nothing(&self) -> bool {
        self.cases.is_empty() && self.invariants.is_empty()
    }
}

impl Tightening {
    /// Returns `policy` with the stricter value of each parameter.
    pub fn over(&self, mut policy: Policy) -> Policy {
        fn least<T: PartialOrd + Copy>(value: &mut T, other: Option<T>) {
            *value = other.filter(|other| other < value).unwrap_or(*value);
        }
        fn limit<T: PartialOrd + Copy>(value: &mut Option<T>, other: Option<T>) {
            *value = other.filter(|other| value.is_none_or(|value| *other < value)).or(*value);
        }
        policy.delta = self.min_gain.map_or(policy.delta, |least| policy.delta.max(least));
        policy.min_gain = policy.min_gain.max(self.min_gain.unwrap_or_default());
        policy.pad = policy.pad.max(self.pad.unwrap_or_default());
        least(&mut policy.alpha, self.alpha);
        least(&mut policy.max_looks, self.max_looks);
        least(&mut policy.rho, self.rho);
        least(&mut policy.critical_drop, self.critical_drop);
        least(&mut policy.max_drop, self.max_drop);
        limit(&mut policy.max_token_growth, self.max_token_growth);
        limit(&mut policy.max_new_tools, self.max_new_tools);
        limit(&mut policy.max_cost_growth, self.max_cost_growth);
        policy
    }
}
