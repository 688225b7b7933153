//! Deciding which arm of an eval file is the incumbent and which is the candidate. If the names and
//! the options leave that open, it is an error and never a guess.

use std::collections::BTreeSet;
use std::path::Path;

use evoledger_schemas::evidence::Arm;
use serde::Serialize;

use super::columns::{CANDIDATE, INCUMBENT};
use super::{EvalFiles, Results, promptfoo, read_results};
use crate::error::{Error, Problem, Result};
use crate::message::quoted;
use crate::table::Reading;
use crate::text::bare_name;

const NO_SKILL: &str = "withoutskill";

/// One parsed eval file, with the names of the arms in it.
pub struct File {
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
    pub(super) results: Results,
    arms: Vec<String>,
}

impl File {
    pub(super) fn parse((path, bytes): (&Path, Vec<u8>), how: &EvalFiles) -> Result<Self> {
        let name = path.display().to_string();
        let results = read_results(&bytes, how).map_err(|error| error.within(&name))?;
        let trials = results
            .trials
            .iter()
            .filter(|trial| !trial.arm.is_empty() || trial.score != Reading::Blank);
        let arms =
            trials.map(|trial| trial.arm.clone()).collect::<BTreeSet<_>>().into_iter().collect();
        Ok(Self { name, bytes, results, arms })
    }

    /// Returns the arm for `side`: the one that the layout fixes, else the one that the user named,
    /// else the only one with a usual name for that side, such as `baseline`.
    fn arm(
        &self,
        side: Arm,
        how: &EvalFiles,
        kind: Option<CandidateKind>,
    ) -> Result<Option<&String>> {
        let (named, index) =
            if side == Arm::Incumbent { (&how.incumbent_arm, 0) } else { (&how.candidate_arm, 1) };
        // For a removal, it is the candidate that has no skill.
        let flipped = kind == Some(CandidateKind::Removal)
            && self.arms.iter().any(|arm| bare_name(arm) == NO_SKILL);
        if let Some(sides) = &self.results.sides {
            return Ok(Some(&sides[index]));
        } else if let Some(name) = named {
            let exact = self.arms.iter().find(|arm| *arm == name);
            let found =
                exact.or_else(|| self.arms.iter().find(|arm| arm.eq_ignore_ascii_case(name)));
            return found
                .map(Some)
                .ok_or_else(|| self.unclear(&format!("it has no arm called {name}")));
        }
        let names = [INCUMBENT, CANDIDATE][index ^ usize::from(flipped)];
        let mut fitting = self.arms.iter().filter(|arm| names.contains(&bare_name(arm).as_str()));
        Ok(fitting.next().filter(|_| fitting.next().is_none()))
    }

    /// Returns a hint about arms that cannot be found or paired, with any advice for this format.
    pub(super) fn hint(&self, general: &str) -> String {
        if self.results.format == promptfoo::FORMAT {
            format!("{general}; {}", promptfoo::ARM_VARIABLE_HINT)
        } else {
            general.to_owned()
        }
    }

    fn unclear(&self, problem: &str) -> Error {
        let arms: Vec<_> = self.arms.iter().map(quoted).collect();
        let message = format!("{}: {problem}; the choices are {}", self.name, arms.join(", "));
        Error::new(
            Problem::Ambiguous,
            message,
            "say which is which with --incumbent-arm NAME and --candidate-arm NAME",
        )
    }

    pub(super) fn both_arms(
        &self,
        how: &EvalFiles,
        kind: Option<CandidateKind>,
    ) -> Result<[(&Self, &String); 2]> {
        if self.arms.len() < 2 {
            let hint = self.hint("say which file is which: --incumbent FILE --candidate FILE");
            return Err(Error::new(
                Problem::Ambiguous,
                format!("{} holds only one arm", self.name),
                hint,
            ));
        }
        let other = |known: &String| {
            self.arms.iter().find(|arm| *arm != known).filter(|_| self.arms.len() == 2)
        };
        let (old, new) =
            match (self.arm(Arm::Incumbent, how, kind)?, self.arm(Arm::Candidate, how, kind)?) {
                (Some(old), _)
                    if how.incumbent_arm.is_some()
                        && how.candidate_arm.is_none()
                        && self.arms.len() == 2 =>
                {
                    (Some(old), other(old))
                }
                (_, Some(new))
                    if how.candidate_arm.is_some()
                        && how.incumbent_arm.is_none()
                        && self.arms.len() == 2 =>
                {
                    (other(new), Some(new))
                }
                found => found,
            };
        let (old, new) = old
            .zip(new)
            .ok_or_else(|| self.unclear("it does not say which arm is the candidate"))?;
        Ok([(self, old), (self, new)])
    }

    pub(super) fn one_arm(
        &self,
        side: Arm,
        how: &EvalFiles,
        kind: Option<CandidateKind>,
    ) -> Result<(&Self, &String)> {
        let named = if side == Arm::Incumbent { &how.incumbent_arm } else { &how.candidate_arm };
        let arm = match (&self.arms[..], &self.results.own_arm) {
            ([only], _) => Some(only),
            (_, Some(own)) if named.is_none() => Some(own),
            _ => self.arm(side, how, kind)?,
        };
        Ok((self, arm.ok_or_else(|| self.unclear("it does not say which arm to take"))?))
    }
}

/// Fails if the two arms are not a fair comparison: they are the same results, the baseline wrongly
/// has no skill, or their scorers or models differ.
pub(super) fn check_sides(
    [(old, old_arm), (new, new_arm)]: [(&File, &String); 2],
    how: &EvalFiles,
    kind: Option<CandidateKind>,
) -> Result<()> {
    let models = (old.results.models.get(old_arm), new.results.models.get(new_arm));
    let (message, hint) = if old.bytes == new.bytes && old_arm == new_arm {
        (
            "both sides are the same results".to_owned(),
            "give the incumbent's run and the candidate's",
        )
    } else if bare_name(old_arm) == NO_SKILL && kind.is_some_and(|kind| kind != CandidateKind::New)
    {
        (
            format!("{old_arm} compares with no skill at all, but this candidate changes one"),
            if old.results.own_arm.is_some() {
                "run the live version too, and give a file for each: --incumbent FILE --candidate FILE"
            } else {
                "run the live version as the baseline (old_skill), and score that"
            },
        )
    } else if old.results.scorer != new.results.scorer {
        (
            format!(
                "the arms have different scorers, {} and {}",
                old.results.scorer, new.results.scorer
            ),
            "score both the same way",
        )
    } else if let (Some(a), Some(b), None) = (models.0, models.1, &how.model)
        && a != b
    {
        (
            format!("the arms ran on different models, {a} and {b}"),
            "run both on one; if they are one model under two names, say which with --model NAME",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(Problem::Invalid, message, hint))
}

/// What a candidate would do to the live set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CandidateKind {
    /// Add a skill.
    New,
    /// Replace a skill's content.
    Rewrite,
    /// Move a skill, and perhaps change it too.
    Rename,
    /// Take a skill away.
    Removal,
}
