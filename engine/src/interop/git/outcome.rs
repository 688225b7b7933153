//! What a review of a change in git comes to, for the change as a whole and for each skill.

use evoledger_formats::findings::Finding;
use evoledger_schemas::Rule;
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::outside::CommitId;
use serde::Serialize;

use crate::views::{Scorecard, SkillDiff};

/// A change in git, as the ledger judges it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The commit before it.
    pub base: Option<String>,
    /// The commit after it.
    pub commit: String,
    /// Whether it may go live. It does so whole, or not at all.
    pub allowed: bool,
    /// What stands against it as a whole.
    pub objections: Vec<String>,
    /// Each skill that it changes.
    pub skills: Vec<ReviewedSkill>,
}

/// What a merge is to one skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MergeEffect {
    /// A new version, which its rule judges.
    Promotion,
    /// The undoing of the change in force, which needs no evidence.
    Rollback,
    /// Something that has been decided already.
    OnRecord,
}

/// One skill in a [`Review`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ReviewedSkill {
    /// Its difference from the version on record.
    #[serde(flatten)]
    pub diff: SkillDiff,
    /// Whether the change is a promotion, a rollback, or on record already.
    pub effect: MergeEffect,
    /// The rule that it is under.
    pub rule: Rule,
    /// What its evidence says.
    pub verdict: Option<Verdict>,
    /// Whether that verdict rests only on an agent's own report.
    pub reported: bool,
    /// The scorecards behind the verdict.
    pub scorecards: Vec<Scorecard>,
    /// How many people must approve.
    pub approvals_needed: u32,
    /// What a reviewer should notice, the high findings first.
    pub findings: Vec<Finding>,
    /// A person's reason for accepting its high findings, if it is on record already.
    pub risk_accepted: Option<String>,
    /// The limits of policy that it passes.
    pub broken_limits: Vec<String>,
    /// Why it may not go live.
    pub objection: Option<String>,
    /// What may keep an agent from loading it.
    pub warnings: Vec<String>,
}

impl Review {
    pub(super) fn new(
        base: Option<&CommitId>,
        commit: &CommitId,
        objections: Vec<String>,
        skills: Vec<ReviewedSkill>,
    ) -> Self {
        let allowed = objections.is_empty() && skills.iter().all(|skill| skill.objection.is_none());
        Self {
            base: base.map(ToString::to_string),
            commit: commit.to_string(),
            allowed,
            objections,
            skills,
        }
    }

    /// Returns all the objections to the change, in one line.
    pub fn why_not(&self) -> String {
        let own = self.skills.iter().filter_map(|skill| {
            Some(format!("{}: {}", skill.diff.skill.name, skill.objection.as_ref()?))
        });
        self.objections.iter().cloned().chain(own).collect::<Vec<_>>().join("; ")
    }
}
