//! The `nightly` command: one unattended pass over the inbox, under one budget.
//!
//! It has no power of its own. Each step is an ordinary command, and a candidate goes live only where
//! policy promotes on a scorecard. One candidate's failure does not stop the others' turns.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use evoledger_formats::message::quoted;
use evoledger_projections::Status;
use evoledger_schemas::evidence::{Finding, Verdict};
use evoledger_schemas::{CandidateId, Duty, Rule, SkillId};
use serde::Serialize;

use super::episode::next::{Party, parties_due};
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

/// Something that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Need {
    /// The candidate, the episode, or the skill whose cases were drafted.
    pub about: String,
    /// Why it waits.
    pub why: String,
    /// The command to begin with.
    pub command: String,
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
        let needs_person = pass.needs()?;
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

    /// Where the cases that are drafted for a skill wait for a person. No agent under test can read there.
    fn draft_file(&self, skill: SkillId) -> PathBuf {
        self.project.machine_file("drafts").join(format!("{skill}.yaml"))
    }

    /// Whether the cases in a drafted file have yet to be frozen. One that cannot be read is being edited.
    fn is_unfrozen(&self, skill: SkillId) -> Result<bool> {
        let file = self.draft_file(skill);
        let frozen = self.project.cases(&skill.to_string())?;
        let is_frozen = |id: &String| frozen.iter().any(|case| case.case == *id);
        Ok(file.exists()
            && !self
                .project
                .read_cases(&file)
                .is_ok_and(|it| it.cases.iter().all(|case| is_frozen(&case.id))))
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
            if self.is_unfrozen(skill)? || allowance.left() <= 0.0 {
                continue;
            }
            let file = self.draft_file(skill);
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

    fn needs(&self) -> Result<Vec<Need>> {
        let waiting = self.project.inbox()?;
        let mut needs: Vec<_> =
            waiting.iter().map(|it| need_of(it, self.obstacles.get(&it.id))).collect();
        let skills: BTreeMap<_, _> = waiting.iter().map(|it| (it.skill_id, &it.skill)).collect();
        for (skill, name) in skills {
            if self.is_unfrozen(skill)? {
                let file = quoted(self.project.display_path(&self.draft_file(skill)));
                needs.push(Need {
                    about: name.clone(),
                    why: "drafted cases wait to be read and corrected".into(),
                    command: format!("evoledger cases freeze {skill} {file}"),
                });
            }
        }
        self.project.read(|snapshot| {
            let due = snapshot
                .state
                .open_episodes()
                .filter(|it| parties_due(snapshot, it).iter().any(|who| *who != Party::Agent));
            let episodes = due.map(|episode| Need {
                about: episode.id.to_string(),
                why: "the episode's next step is a person's".into(),
                command: format!("evoledger next {}", episode.id),
            });
            Ok(needs.iter().cloned().chain(episodes).collect())
        })
    }
}

fn need_of(candidate: &CandidateSummary, obstacle: Option<&Error>) -> Need {
    let id = candidate.id;
    let high = candidate.findings.iter().find(|finding| finding.is_high());
    let (why, command) = match (high, candidate.verdict.zip(candidate.verdict_reason), obstacle) {
        (.., Some(error)) if error.is(ErrorCode::NoChange) && candidate.status == Status::Stale => {
            (error.to_string(), format!("reject {id}"))
        }
        (.., Some(error)) if candidate.status == Status::Stale => {
            (error.to_string(), format!("rebase {id} --to DIR"))
        }
        _ if candidate.status == Status::Stale => {
            ("the skill has just changed".into(), format!("rebase {id}"))
        }
        (Some(finding), ..) => (format!("it has a high finding: {finding}"), format!("show {id}")),
        _ if candidate.rule == Rule::Review => {
            ("its rule wants a review".into(), format!("show {id}"))
        }
        (_, Some((verdict, _)), _) if candidate.reported => {
            (format!("an agent reports {verdict}"), format!("replay {id}"))
        }
        (_, Some((Verdict::Accept, _)), _) => {
            ("the gate accepts it".into(), format!("approve {id}"))
        }
        (_, Some((Verdict::Reject, why)), _) => {
            (format!("the gate rejects it ({why})"), format!("reject {id}"))
        }
        (_, Some((_, why)), _) => {
            (format!("the evidence is not enough ({why})"), format!("show {id}"))
        }
        (.., Some(error)) => (format!("{error}; {}", error.hint()), format!("show {id}")),
        _ => ("it has no evidence".into(), format!("replay {id}")),
    };
    Need {
        about: format!("{id} ({})", candidate.skill),
        why,
        command: format!("evoledger {command}"),
    }
}
