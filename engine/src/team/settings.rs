//! Changes a ledger's policy and ignore list, and corrects the times of records that were signed
//! with a wrong clock.

use std::collections::BTreeSet;

use evoledger_formats::message::{listed, quoted};
use evoledger_projections::{Safeguards, State};
use evoledger_schemas::payload::{IgnoreSet, PolicySet, Role, TimeCorrected};
use evoledger_schemas::{Policy, Seq, SkillPattern, Timestamp};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::views::check_policy;
use crate::worktree::{Ignore, Worktree};

impl Project {
    /// Sets the policy for the skills that `pattern` matches: by name, or by `root/path` if it has a
    /// slash, with `*` and `?` as wildcards. The most specific pattern applies.
    pub fn set_policy(
        &self,
        pattern: &str,
        policy: impl Into<Policy>,
        reason: Option<&str>,
    ) -> Result<Receipt> {
        let (pattern, policy): (SkillPattern, Policy) = (pattern.parse()?, policy.into());
        check_policy(&policy)?;
        write_one(self, &format!("policy set\n{pattern}\n{policy}"), |snapshot| {
            let is_member =
                |name: &&String| snapshot.state.members().any(|m| m.name.as_str() == *name);
            if let Some(name) = policy.evaluators.iter().find(|name| !is_member(name)) {
                let hint = format!(
                    "add them with `evoledger member add {} --role evaluator`",
                    quoted(name)
                );
                return Err(Error::input(
                    ErrorCode::NotFound,
                    format!("no member is called {name}"),
                    hint,
                ));
            }
            let matches_no_skill =
                !snapshot.state.skills().iter().any(|skill| pattern.matches(&skill.place));
            let quorum = Safeguards::of([&policy].into_iter()).people_with_author() as usize;
            let admins =
                snapshot.state.members().filter(|m| m.roles.contains(&Role::Admin)).count();
            let is_brittle = quorum > 1 && (admins < 2 || snapshot.state.people().len() <= quorum);
            let mut warnings = Vec::new();
            if matches_no_skill {
                warnings.push(format!("{pattern} matches no skill yet"));
            }
            warnings.extend(lifted_limits(snapshot.state, &pattern, &policy));
            if is_brittle {
                warnings.push(format!(
                    "one lost key could lock these rules for good; keep two admins, and more than \
                     {quorum} people"
                ));
            }
            let reason = snapshot.content.add_reason(reason)?;
            let is_change = !snapshot
                .state
                .policies()
                .iter()
                .any(|(set, old)| (set, old) == (&pattern, &policy));
            let set = PolicySet { pattern: pattern.clone(), policy: Some(policy.clone()), reason };
            Ok(Plan { warnings, ..Plan::of_all(is_change.then_some(set)) })
        })
    }

    /// Withdraws the policy that was set for exactly this pattern.
    pub fn unset_policy(&self, pattern: &str, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("policy unset", [pattern]), |snapshot| {
            let set = snapshot.state.policies().iter().find(|(set, _)| set.as_str() == pattern);
            let (pattern, _) = set.cloned().ok_or_else(|| {
                let message = format!("no policy is set for {pattern}");
                Error::input(
                    ErrorCode::NotFound,
                    message,
                    "see the patterns with `evoledger policy`",
                )
            })?;
            let reason = snapshot.content.add_reason(reason)?;
            Ok(Plan::of(PolicySet { pattern, policy: None, reason }))
        })
    }

    /// Adds patterns to the ignore list, which works like a `.gitignore` at the top of every root.
    pub fn add_ignore(&self, patterns: &[String], reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("ignore add", patterns), |snapshot| {
            let mut list = snapshot.state.ignore().to_vec();
            for pattern in patterns {
                if !list.contains(pattern) {
                    list.push(pattern.clone());
                }
            }
            plan_ignore(snapshot, list, reason)
        })
    }

    /// Takes patterns off the ignore list.
    pub fn remove_ignore(&self, patterns: &[String], reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("ignore remove", patterns), |snapshot| {
            let mut list = snapshot.state.ignore().to_vec();
            for pattern in patterns {
                let alike =
                    |other: &String| other.trim_end_matches('/') == pattern.trim_end_matches('/');
                let position = list.iter().position(alike).ok_or_else(|| {
                    let message = format!("{pattern} is not on the ignore list");
                    Error::input(
                        ErrorCode::NotFound,
                        message,
                        "see the list with `evoledger ignore`",
                    )
                })?;
                list.remove(position);
            }
            plan_ignore(snapshot, list, reason)
        })
    }

    /// Records that the records from `from` on were signed with a wrong clock, and count as made at
    /// `at`. By default, `from` is the first record that is dated in the future, and `at` is now.
    pub fn correct_time(
        &self,
        from: Option<Seq>,
        at: Option<Timestamp>,
        reason: &str,
    ) -> Result<Receipt> {
        write_one(self, &subject("correct-time", from), |snapshot| {
            let state = snapshot.state;
            let now = (self.env.clock)();
            let from = from.unwrap_or(state.seq_at(now).next());
            let at = at.unwrap_or(now);
            let earliest = state.time(from.previous()).unwrap_or(Timestamp::from_millis(i64::MIN));
            if state.time(from).is_none() {
                let hint =
                    format!("name the first wrong one with --from, from 1 to {}", state.seq());
                return Err(Error::input(ErrorCode::NotFound, "no record needs correcting", hint));
            } else if at < earliest || at > now {
                let message = format!("{at} is not between the record before seq {from} and now");
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    message,
                    format!("give a time from {earliest} to {now}"),
                ));
            }
            let reason = snapshot.content.add_prose("reason", reason)?;
            Ok(Plan::of(TimeCorrected { from, through: state.seq(), at, reason }))
        })
    }
}

/// Plans replacing the ignore list with `patterns`. Fails if that would hide a live skill, and
/// warns of each file that it would hide.
fn plan_ignore(
    snapshot: &Snapshot<'_>,
    patterns: Vec<String>,
    reason: Option<&str>,
) -> Result<Plan> {
    let ignore = Ignore::new(&patterns)?;
    let mut warnings = Vec::new();
    let worktree = Worktree::new(snapshot);
    let changed = Worktree::ignoring(snapshot, ignore.clone());
    for skill in snapshot.state.live() {
        let place = &skill.place;
        let manifest = snapshot.content.manifest(skill.version)?;
        let after = changed.visible(manifest.clone(), place)?;
        if ignore.hides(place)
            || after.entries().is_empty()
            || after.main_file() != manifest.main_file()
        {
            let hint =
                format!("narrow the pattern, or first run `evoledger archive {}`", quoted(place));
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("that would hide the skill {place}"),
                hint,
            ));
        }
        let before = worktree.visible(manifest, place)?;
        let hidden: Vec<_> =
            before.entries().keys().filter(|p| !after.entries().contains_key(*p)).collect();
        if !hidden.is_empty() {
            warnings.push(format!(
                "{}: changes to {} will no longer be seen",
                place.path,
                listed(hidden)
            ));
        }
    }
    let reason = snapshot.content.add_reason(reason)?;
    let is_change = snapshot.state.ignore() != patterns;
    Ok(Plan { warnings, ..Plan::of_all(is_change.then_some(IgnoreSet { patterns, reason })) })
}

/// Names the limits that live skills would lose if `pattern` were given `new`, and the safeguards
/// that the pattern would.
fn lifted_limits(state: &State, pattern: &SkillPattern, new: &Policy) -> Option<String> {
    let limits = |policy: &Policy| {
        [
            ("--max-token-growth", policy.max_token_growth.is_some()),
            ("--max-new-tools", policy.max_new_tools.is_some()),
            ("--max-cost-growth", policy.max_cost_growth.is_some()),
            ("--max-replay-cost", policy.max_replay_cost.is_some()),
        ]
    };
    let safeguards = |policy: &Policy| {
        [
            ("--approvals", policy.approvals > 1),
            ("--independent", policy.independent),
            ("--evaluator", policy.require_evaluator),
            ("--interactive", policy.interactive),
            ("--no-override", policy.no_override),
            ("--require-scan", policy.require_scan),
        ]
    };
    let is_outranked = |place| {
        let mut others = state.policies().iter().map(|(other, _)| other);
        others.any(|other| other.matches(place) && other.specificity() > pattern.specificity())
    };
    let places = state.live().map(|skill| &skill.place);
    let had = places
        .filter(|it| pattern.matches(it) && !is_outranked(it))
        .flat_map(|it| limits(&state.policy(it)));
    let replaced = state.policies().iter().filter(|(set, _)| set == pattern);
    let had = had.chain(replaced.flat_map(|(_, old)| safeguards(old)));
    let kept = [&limits(new)[..], &safeguards(new)].concat();
    let lifted: BTreeSet<_> =
        had.filter(|limit| limit.1 && !kept.contains(limit)).map(|(name, _)| name).collect();
    (!lifted.is_empty()).then(|| {
        format!(
            "this lifts {} from {pattern}; to keep one, set the policy again with it",
            listed(lifted)
        )
    })
}
