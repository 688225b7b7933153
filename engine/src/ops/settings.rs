//! Changing policy, the ignore list and the clock.

use evoledger_schemas::payload::{IgnoreSet, PolicySet};
use evoledger_schemas::{Policy, Seq, SkillPattern, Timestamp};

use super::subject;
use crate::context::Context;
use crate::disk::Ignore;
use crate::error::{listed, quoted};
use crate::gate::check_policy;
use crate::rules::Command;
use crate::write::Plan;
use crate::{Error, Project, Receipt, Result};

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
        self.write(&format!("policy set\n{pattern}\n{policy}"), |context| {
            let is_member =
                |name: &&String| context.state.members().any(|m| m.name.as_str() == *name);
            if let Some(name) = policy.evaluators.iter().find(|name| !is_member(name)) {
                let hint = format!(
                    "add them with `evoledger member add {} --role evaluator`",
                    quoted(name)
                );
                return Err(Error::input("not_found", format!("no member is called {name}"), hint));
            }
            let idle = !context.state.skills().iter().any(|skill| pattern.matches(&skill.place));
            let quorum =
                evoledger_projections::Safeguards::of([&policy].into_iter()).quorum() as usize;
            let admins =
                context.state.members().filter(|m| m.roles.contains(&crate::Role::Admin)).count();
            let is_brittle = quorum > 1 && (admins < 2 || context.state.people().len() <= quorum);
            let brittle = is_brittle.then(|| {
                format!(
                    "one lost key could lock these rules for good; keep two admins, and more than \
                     {quorum} people"
                )
            });
            let warnings = idle
                .then(|| format!("{pattern} matches no skill yet"))
                .into_iter()
                .chain(brittle)
                .collect();
            let (policy, reason) = (Some(policy.clone()), context.content.add_reason(reason)?);
            Ok(Plan {
                warnings,
                ..Command::SetPolicy(PolicySet { pattern: pattern.clone(), policy, reason }).into()
            })
        })
    }

    /// Withdraws the policy that was set for exactly this pattern.
    pub fn unset_policy(&self, pattern: &str, reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject("policy unset", [pattern]), |context| {
            let set = context.state.policies().iter().find(|(set, _)| set.as_str() == pattern);
            let (pattern, _) = set.cloned().ok_or_else(|| {
                let message = format!("no policy is set for {pattern}");
                Error::input("not_found", message, "see the patterns with `evoledger policy`")
            })?;
            let reason = context.content.add_reason(reason)?;
            Ok(Command::SetPolicy(PolicySet { pattern, policy: None, reason }).into())
        })
    }

    /// Adds patterns to the ignore list, which works like a `.gitignore` at the top of every root.
    pub fn add_ignore(&self, patterns: &[String], reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject("ignore add", patterns), |context| {
            let mut list = context.state.ignore().to_vec();
            for pattern in patterns {
                if !list.contains(pattern) {
                    list.push(pattern.clone());
                }
            }
            context.plan_ignore(list, reason)
        })
    }

    /// Takes patterns off the ignore list.
    pub fn remove_ignore(&self, patterns: &[String], reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject("ignore remove", patterns), |context| {
            let mut list = context.state.ignore().to_vec();
            for pattern in patterns {
                let alike =
                    |other: &String| other.trim_end_matches('/') == pattern.trim_end_matches('/');
                let position = list.iter().position(alike).ok_or_else(|| {
                    let message = format!("{pattern} is not on the ignore list");
                    Error::input("not_found", message, "see the list with `evoledger ignore`")
                })?;
                list.remove(position);
            }
            context.plan_ignore(list, reason)
        })
    }

    /// Says that the records from `from` on were signed by a wrong clock, and count as made at `at`.
    /// By default these are the records from the future, and now.
    pub fn correct_time(
        &self,
        from: Option<Seq>,
        at: Option<Timestamp>,
        reason: &str,
    ) -> Result<Receipt> {
        self.write(&subject("correct-time", from), |context| {
            let (state, now) = (context.state, (self.env.clock)());
            let (from, at) = (from.unwrap_or(state.seq_at(now).next()), at.unwrap_or(now));
            let earliest = state.time(from.previous()).unwrap_or(Timestamp::from_millis(i64::MIN));
            if state.time(from).is_none() {
                let hint =
                    format!("name the first wrong one with --from, from 1 to {}", state.seq());
                return Err(Error::input("not_found", "no record needs correcting", hint));
            } else if at < earliest || at > now {
                let message = format!("{at} is not between the record before seq {from} and now");
                return Err(Error::input(
                    "invalid_input",
                    message,
                    format!("give a time from {earliest} to {now}"),
                ));
            }
            Ok(Command::CorrectTime {
                from,
                at,
                reason: context.content.add_prose("reason", reason)?,
            }
            .into())
        })
    }
}

impl Context<'_> {
    fn plan_ignore(&self, patterns: Vec<String>, reason: Option<&str>) -> Result<Plan> {
        let (ignore, mut warnings) = (Ignore::new(&patterns)?, Vec::new());
        let changed = Context::new(self.project, self.state);
        changed.ignoring(ignore.clone());
        for skill in self.state.live() {
            let (place, manifest) = (&skill.place, self.content.manifest(skill.version)?);
            let after = changed.visible(manifest.clone(), place)?;
            if ignore.hides(place) || after.main_file().is_none() {
                let hint = format!(
                    "narrow the pattern, or first run `evoledger archive {}`",
                    quoted(place)
                );
                return Err(Error::input(
                    "invalid_input",
                    format!("that would hide the skill {place}"),
                    hint,
                ));
            }
            let before = self.visible(manifest, place)?;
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
        let reason = self.content.add_reason(reason)?;
        Ok(Plan { warnings, ..Command::SetIgnore(IgnoreSet { patterns, reason }).into() })
    }
}
