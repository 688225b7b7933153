//! What it takes for a candidate to go live, by skill pattern.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use crate::Place;
use crate::names::{check_os_path, checked_string};

/// The rule that a candidate is judged by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// Paired evidence must show a gain. Anything else is an override.
    #[default]
    Paired,
    /// For deterministic suites: the mean gain and the worst drop meet fixed thresholds.
    Threshold,
    /// For trims, typo fixes and very small suites: almost nothing got worse.
    NoHarm,
    /// For skills with no evals: a person approves and gives a reason.
    Review,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The settings for the skills that one pattern matches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// The rule that the skills' candidates are judged by.
    pub rule: Rule,
    /// Paired: the chance of a false promotion, which all candidates against one incumbent share.
    pub alpha: f64,
    /// Paired: the smallest gain that is worth having. If it is negative, the largest loss that is bearable.
    pub delta: f64,
    /// Only gate 1 reads this: it is added to the sum of squares, so that a few alike cases do not look certain.
    pub pad: f64,
    /// Only gate 1 reads this: how often the evidence may be looked at.
    pub max_looks: u32,
    /// The share of critical cases that may drop.
    pub rho: f64,
    /// How far a critical case may fall without counting as a drop.
    pub critical_drop: f64,
    /// Threshold: the least mean gain.
    pub min_gain: f64,
    /// Threshold: the most that any case may lose.
    pub max_drop: f64,
    /// Limit: how many tokens `SKILL.md` may grow by.
    pub max_token_growth: Option<u64>,
    /// Limit: how many tools may be newly allowed or required.
    pub max_new_tools: Option<u64>,
    /// Limit: by what share the cost of a trial may exceed the incumbent's.
    pub max_cost_growth: Option<f64>,
    /// The most that replaying one candidate may cost.
    pub max_replay_cost: Option<f64>,
    /// Whether an accepted candidate of a personality's own skill goes live by itself.
    pub auto: bool,
    /// The members whose evidence counts for `auto` and for `require_evaluator`.
    pub evaluators: Vec<String>,
    /// For automatic promotion: the most candidates that may have been tried on the cases.
    pub max_tried: u32,
    /// Whether a candidate needs an episode with a confirmed contract.
    pub require_contract: bool,
    /// What a round of questions costs, in the unit of their stakes.
    pub ask_cost: f64,
    /// Safeguard: how many people must approve.
    pub approvals: u32,
    /// Safeguard: whether the author, and the owner of an authoring agent, may not approve.
    pub independent: bool,
    /// Safeguard: whether only `evaluators` may give evidence.
    pub require_evaluator: bool,
    /// Safeguard: whether decisions must come from a terminal or the web page.
    pub interactive: bool,
    /// Safeguard: whether overrides, and changes that bypass the gate, are forbidden.
    pub no_override: bool,
    /// Safeguard: whether a candidate needs another tool's scan of its version.
    pub require_scan: bool,
}

/// Records are replayed with these, so they never change.
impl Default for Policy {
    fn default() -> Self {
        Self {
            rule: Rule::Paired,
            alpha: 0.05,
            delta: 0.0,
            pad: 0.25,
            max_looks: 5,
            rho: 0.0,
            critical_drop: 0.0,
            min_gain: 0.0,
            max_drop: 0.0,
            max_token_growth: None,
            max_new_tools: None,
            max_cost_growth: None,
            max_replay_cost: None,
            auto: false,
            evaluators: Vec::new(),
            max_tried: 3,
            require_contract: false,
            ask_cost: 0.1,
            approvals: 1,
            independent: false,
            require_evaluator: false,
            interactive: false,
            no_override: false,
            require_scan: false,
        }
    }
}

impl From<Rule> for Policy {
    fn from(rule: Rule) -> Self {
        Self { rule, ..Self::default() }
    }
}

/// The rule, and each setting that is not the default.
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rule)?;
        let mut changed = self.differences_from(&self.rule.into()).into_iter();
        changed.try_for_each(|(name, value)| write!(f, ", {name} {value}"))
    }
}

impl Policy {
    /// The settings in which this policy differs from `other`, by name.
    fn differences_from(&self, other: &Self) -> Map<String, Value> {
        let settings = |policy: &Self| match serde_json::to_value(policy) {
            Ok(Value::Object(settings)) => settings,
            _ => unreachable!("a policy is a struct of plain values"),
        };
        let (mut own, other) = (settings(self), settings(other));
        own.retain(|name, value| other[name] != *value);
        own
    }

    /// Only a format that names its fields can leave any out. The cache's does not.
    pub(crate) fn serialize_without_defaults<S: Serializer>(
        &self,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.differences_from(&Self::default()).serialize(serializer)
        } else {
            self.serialize(serializer)
        }
    }

    /// This policy, tightened wherever `other` asks more of a candidate. The safeguards are left as
    /// they are, since those of several policies add up anyway.
    #[must_use]
    pub fn tightened_by(self, other: &Self) -> Self {
        fn limit<T: PartialOrd>(own: Option<T>, other: Option<T>) -> Option<T> {
            own.into_iter().chain(other).reduce(|a, b| if b < a { b } else { a })
        }
        let strictness = |rule| match rule {
            Rule::Review => 0,
            Rule::NoHarm => 1,
            Rule::Threshold => 2,
            Rule::Paired => 3,
        };
        Self {
            rule: std::cmp::max_by_key(self.rule, other.rule, |rule| strictness(*rule)),
            alpha: self.alpha.min(other.alpha),
            delta: self.delta.max(other.delta),
            rho: self.rho.min(other.rho),
            critical_drop: self.critical_drop.min(other.critical_drop),
            min_gain: self.min_gain.max(other.min_gain),
            max_drop: self.max_drop.min(other.max_drop),
            max_token_growth: limit(self.max_token_growth, other.max_token_growth),
            max_new_tools: limit(self.max_new_tools, other.max_new_tools),
            max_cost_growth: limit(self.max_cost_growth, other.max_cost_growth),
            auto: self.auto && other.auto,
            require_contract: self.require_contract || other.require_contract,
            ..self
        }
    }

    /// The first thing that is wrong with these settings, if anything is.
    pub fn fault(&self) -> Option<PolicyFault> {
        let is_share = |value: f64| (0.0..=1.0).contains(&value);
        let is_amount = |value: Option<f64>| value.is_none_or(|v| v.is_finite() && v >= 0.0);
        let guards_approvers = self.approvals > 1 || self.independent || self.interactive;
        let has_evaluators = !self.evaluators.is_empty();
        let checks = [
            (self.alpha > 0.0 && self.alpha < 1.0, PolicyFault::Alpha),
            (self.delta > -1.0 && self.delta < 1.0, PolicyFault::Delta),
            (self.pad > 0.0 && self.pad.is_finite(), PolicyFault::Pad),
            ((1..=100).contains(&self.max_looks), PolicyFault::MaxLooks),
            (is_share(self.rho) && is_share(self.critical_drop), PolicyFault::CriticalShares),
            (is_share(self.min_gain) && is_share(self.max_drop), PolicyFault::Thresholds),
            (
                is_amount(self.max_cost_growth) && is_amount(self.max_replay_cost),
                PolicyFault::CostLimit,
            ),
            ((1..=100).contains(&self.approvals), PolicyFault::Approvals),
            (!self.require_evaluator || has_evaluators, PolicyFault::NoEvaluatorToRequire),
            (
                !self.require_evaluator || self.rule != Rule::Review,
                PolicyFault::ReviewWithEvaluator,
            ),
            (!self.auto || !guards_approvers, PolicyFault::AutoWithApprovers),
            (is_amount(Some(self.ask_cost)), PolicyFault::AskCost),
            (!self.auto || self.rule == Rule::Paired, PolicyFault::AutoWithOtherRule),
            (!self.auto || has_evaluators, PolicyFault::AutoWithoutEvaluator),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }
}

/// What is wrong with a policy's settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum PolicyFault {
    #[error("alpha must be above 0 and below 1")]
    Alpha,
    #[error("delta must be above -1 and below 1")]
    Delta,
    #[error("pad must be above 0")]
    Pad,
    #[error("max_looks must be from 1 to 100")]
    MaxLooks,
    #[error("rho and critical_drop must be from 0 to 1")]
    CriticalShares,
    #[error("min_gain and max_drop must be from 0 to 1")]
    Thresholds,
    #[error("a cost limit must be at least 0")]
    CostLimit,
    #[error("approvals must be from 1 to 100")]
    Approvals,
    #[error("evidence cannot be required from no one; name an evaluator")]
    NoEvaluatorToRequire,
    #[error("the review rule takes no evidence to require")]
    ReviewWithEvaluator,
    #[error("automatic promotion has no approver to set rules for")]
    AutoWithApprovers,
    #[error("the cost of asking must be at least 0")]
    AskCost,
    #[error("only the paired rule promotes automatically")]
    AutoWithOtherRule,
    #[error("automatic promotion needs a named evaluator")]
    AutoWithoutEvaluator,
}

checked_string!(
    /// Matches skills by name, or by `root/path` if it holds a `/`. In it, `*` stands for any run
    /// of characters and `?` for any one.
    SkillPattern, "skill pattern", check_os_path
);

impl SkillPattern {
    /// Whether the skill at `place` is matched.
    pub fn matches(&self, place: &Place) -> bool {
        let pattern = WildMatch::new(&self.0);
        if self.0.contains('/') {
            pattern.matches(&place.to_string())
        } else {
            pattern.matches(place.name())
        }
    }

    /// A key for ranking the patterns that match a skill. The highest applies: a pattern without
    /// wildcards, or else the one that spells out the most characters.
    pub fn specificity(&self) -> (bool, usize) {
        let literal = self.0.chars().filter(|c| !matches!(c, '*' | '?')).count();
        (literal == self.0.chars().count(), literal)
    }
}
