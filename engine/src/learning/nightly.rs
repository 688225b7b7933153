//! The `nightly` command: one unattended pass over the inbox, under one budget.
//!
//! It has no power of its own. Each step is an ordinary command, and a candidate goes live only where
//! policy promotes on a scorecard. One candidate's failure does not stop the others' turns.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::Status;
use evoledger_schemas::evidence::{Finding, Verdict};
use evoledger_schemas::{CandidateId, Duty, Rule};
use serde::Serialize;

use super::digest::{Need, draft_file, is_unfrozen, needs};
use crate::error::{Error, ErrorCode, ErrorKind, Result};
use crate::evidence::{
    Allowance, DEFAULT_CAP, Drafted, Drafting, Replay, Replayed, require_trust, run_replay,
};
use crate::project::{Keyring, Project};
use crate::skills::{Capture, rebase_unattended};
use crate::views::CandidateSummary;

/// What a pass did, and what it left for a person.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Night {
    /// The candidates that were made from edits on disk.
    pub captured: Vec<CandidateSummary>,
    /// The candidates that were made by rebasing stale ones.
    pub rebased: Vec<CandidateSummary>,
    /// The candidates that got a new scorecard, as they stand now.
    pub replayed: Vec<CandidateSummary>,
    /// Those of them that policy promoted.
    pub promoted: Vec<CandidateId>,
    /// The files of cases that were drafted.
    pub drafted: Vec<Drafted>,
    /// What only a person can do.
    pub needs_person: Vec<Need>,
    /// What the pass could spend.
    pub budget: f64,
    /// What it spent, as far as that was reported.
    pub spent: f64,
    /// Each step that failed, with why and what to do.
    pub failed: Vec<String>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

struct Pass<'a> {
    project: &'a Project,
    night: Night,
    /// Why a candidate could not be rebased or replayed.
    obstacles: BTreeMap<CandidateId, Error>,
}

impl Project {
    /// Captures edits, rebases what merges cleanly, replays what waits, and drafts cases where there are
    /// too few. `max_cost` in `settings` is the budget of the whole pass.
    pub fn nightly(&self, settings: &Replay) -> Result<Night> {
        let project = &self.without_request_id();
        let merged = settings.merged(project)?.checked()?;
        let budget = merged.max_cost.unwrap_or(DEFAULT_CAP);
        let allowance = Allowance::of(budget);
        let settings =
            Replay { allowance: Some(allowance.clone()), accept_risk: None, ..settings.clone() };
        let mut pass = Pass {
            project,
            night: Night { budget, ..Night::default() },
            obstacles: BTreeMap::new(),
        };

        let may_draft = project.read(|snapshot| {
            let signer = Keyring::new(&project.env).member(snapshot.state)?.name;
            let roles = snapshot.state.member(signer.as_str()).into_iter().flat_map(|it| &it.roles);
            Ok(roles.flat_map(|role| role.duties()).any(|duty| *duty == Duty::Draft))
        })?;
        if may_draft {
            pass.capture()?;
            pass.rebase()?;
        } else {
            pass.night.warnings.push(
                "nothing was captured or rebased, since an evaluator proposes nothing".into(),
            );
        }
        if merged.runners() == 0 {
            pass.night.warnings.push("nothing was replayed, since there is no runner; give --agent, --endpoint or --command".into());
        } else {
            let completed = settings.for_replay(project)?;
            match require_trust(project, &completed) {
                Ok(()) => pass
                    .replay(&completed, &allowance)
                    .and_then(|()| pass.draft_cases(&settings, &allowance))?,
                Err(error) => pass.fail("replaying", error)?,
            }
        }
        let needs_person = needs(project, &pass.obstacles)?;
        if let Err(error) = project.send_digest(&needs_person) {
            pass.night.warnings.push(format!("{error}; {}", error.hint()));
        }
        Ok(Night { needs_person, spent: budget - allowance.left(), ..pass.night })
    }
}

impl Pass<'_> {
    /// Notes a step's failure. Only damage to the ledger ends the pass.
    fn fail(&mut self, step: &str, error: Error) -> Result<()> {
        if error.kind() == ErrorKind::Integrity {
            return Err(error);
        }
        self.night.failed.push(format!("{step} failed: {error}; {}", error.hint()));
        Ok(())
    }

    fn capture(&mut self) -> Result<()> {
        if let Err(error) = self.project.report_machine() {
            self.fail("sending this machine's sessions", error)?;
        }
        match self.project.capture(&Capture::default()) {
            Ok(captured) => {
                self.night.captured = captured.candidates;
                self.night.failed.extend(captured.failed);
                self.night.warnings.extend(captured.warnings);
                Ok(())
            }
            Err(error) => self.fail("capturing", error),
        }
    }

    fn rebase(&mut self) -> Result<()> {
        for CandidateSummary { id, .. } in
            self.project.inbox()?.into_iter().filter(|it| it.status == Status::Stale)
        {
            match rebase_unattended(self.project, id) {
                Ok(receipt) => {
                    let new =
                        receipt.candidates.into_iter().filter(|it| it.proposed_seq == receipt.seq);
                    self.night.rebased.extend(new);
                }
                Err(error) if error.kind() == ErrorKind::Integrity => return Err(error),
                Err(error) => _ = self.obstacles.insert(id, error),
            }
        }
        Ok(())
    }

    /// Replays, oldest first, each candidate whose evidence could still change what becomes of it.
    fn replay(&mut self, settings: &Replay, allowance: &Allowance) -> Result<()> {
        for id in self.project.inbox()?.into_iter().map(|it| it.id) {
            // A promotion earlier in this pass may have made it stale.
            let candidate = self.project.show(id)?.summary;
            let is_open =
                candidate.reported || candidate.verdict.is_none_or(|it| it == Verdict::Retest);
            if !candidate.status.is_pending() || candidate.rule == Rule::Review || !is_open {
                continue;
            } else if allowance.is_spent() && self.night.budget > 0.0 {
                self.night
                    .warnings
                    .push(format!("{id} was not replayed, since the budget is spent"));
                continue;
            }
            match run_replay(self.project, id, settings) {
                Ok(Replayed::Scored(scored)) => {
                    self.night
                        .warnings
                        .extend(scored.receipt.warnings.iter().map(|it| format!("{id}: {it}")));
                    let now = self.project.show(id)?.summary;
                    self.night.promoted.extend((now.status == Status::Promoted).then_some(id));
                    self.night.replayed.extend(scored.receipt.recorded.then_some(now));
                }
                Ok(_) => {}
                Err(error)
                    if error.kind() == ErrorKind::Refused || error.is(ErrorCode::NotFound) =>
                {
                    self.obstacles.insert(id, error);
                }
                Err(error) => self.fail(&format!("replaying {id}"), error)?,
            }
        }
        Ok(())
    }

    /// Drafts cases for each skill on which a candidate waits for want of them.
    fn draft_cases(&mut self, settings: &Replay, allowance: &Allowance) -> Result<()> {
        let wants_cases = |candidate: &CandidateSummary| {
            let has_none =
                self.obstacles.get(&candidate.id).is_some_and(|it| it.is(ErrorCode::NotFound));
            let has_few = matches!(
                candidate.verdict_reason,
                Some(Finding::TooFewCases | Finding::Inconclusive)
            );
            candidate.status.is_pending() && candidate.base.is_some() && (has_none || has_few)
        };
        let skills: BTreeSet<_> =
            self.project.inbox()?.into_iter().filter(wants_cases).map(|it| it.skill_id).collect();
        for skill in skills {
            if is_unfrozen(self.project, skill)? || allowance.left() <= 0.0 {
                continue;
            }
            let file = draft_file(self.project, skill);
            // Any earlier draft is in the ledger by now.
            let _ = std::fs::remove_file(&file);
            let how = Drafting { file: Some(file), model: settings.clone(), ..Drafting::default() };
            match self.project.draft_cases(&skill.to_string(), &how) {
                Ok(drafted) => self.night.drafted.push(drafted),
                Err(error) if error.is(ErrorCode::NotFound) => {}
                Err(error) => self.fail(&format!("drafting cases for {skill}"), error)?,
            }
        }
        Ok(())
    }
}
