//! Statistics on the changes of a period: how they went, and whether the right ones were made.
//!
//! This file selects the period's episodes, candidates and decisions. `measures` does the
//! arithmetic, and `label` records the outside facts that some measures need.

pub(super) mod label;
pub(super) mod measures;

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::gate::mean;
use evoledger_projections::{
    Action, AuditRow, Candidate, Episode, Labels, Outcome, Phase, State, Status,
};
use evoledger_schemas::Name;
use evoledger_schemas::episode::Intervention;
use evoledger_schemas::evidence::Addition;
use evoledger_schemas::learning::LockedResult;
use serde::Serialize;

use self::measures::{Handling, Measure};
use crate::error::{Error, ErrorCode, Result};
use crate::project::Project;
use crate::views::{Bypasses, When, seq_range};

/// Which statistics to return. `docs/stats.md` defines each measure. The default weights are this
/// project's choice.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StatsQuery {
    /// The period begins at the start of this time or record.
    pub since: Option<When>,
    /// The period ends at the end of this time or record.
    pub until: Option<When>,
    /// Whether to add statistics for each condition, which is an arm of a study.
    pub by_condition: bool,
    /// How far a promotion must fall on its locked test to count as harmful.
    pub harm_margin: f64,
    /// In net utility, what a unit of regression takes away.
    pub regression_weight: f64,
    /// In net utility, what a unit of the evidence's cost takes away.
    pub cost_weight: f64,
    /// In net utility, what one question to a person takes away.
    pub question_weight: f64,
}

impl Default for StatsQuery {
    fn default() -> Self {
        Self {
            since: None,
            until: None,
            by_condition: false,
            harm_margin: 0.02,
            regression_weight: 1.0,
            cost_weight: 0.01,
            question_weight: 0.005,
        }
    }
}

/// The statistics of a period, or of one condition in it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// In an entry of `conditions`, the condition's name. `None` there stands for unlabelled work.
    pub condition: Option<String>,
    /// The episodes that were opened, by where they stand now.
    pub episodes: BTreeMap<Phase, usize>,
    /// The candidates that were proposed, by where they stand now.
    pub candidates: BTreeMap<Status, usize>,
    /// The share of promotions that were overrides.
    pub override_rate: Measure,
    /// The share of promotions that have been rolled back since.
    pub rollback_rate: Measure,
    /// Edits that were recorded, or seen on disk, without having passed the gate.
    pub bypassed: usize,
    /// Seconds from proposal to promotion or rejection: the median.
    pub time_to_decision: Measure,
    /// Seconds from proposal to promotion or rejection: the 90th percentile.
    pub time_to_decision_p90: Measure,
    /// Macro-F1 of the first action taken against the oracle's.
    pub decision_accuracy: Measure,
    /// What that would be if every request had been answered by rewriting the skill.
    pub always_rewrite_accuracy: Measure,
    /// The mean locked gain, less regression, cost and questions.
    pub net_utility: Measure,
    /// The share of promotions that did worse on their locked test.
    pub harmful_rate: Measure,
    /// Where the skill should have been left alone, the share of requests that changed it.
    pub unnecessary_rate: Measure,
    /// The statistics of each condition, if `by_condition` was set.
    pub conditions: Vec<Stats>,
}

/// All that happened in a period.
struct Sample<'a> {
    state: &'a State,
    episodes: Vec<&'a Episode>,
    candidates: Vec<&'a Candidate>,
    rows: Vec<&'a AuditRow>,
}

impl Project {
    /// The statistics of a period. A request counts in the period in which it began, and a
    /// decision in that in which it was made.
    pub fn stats(&self, query: &StatsQuery) -> Result<Stats> {
        let numbers =
            [query.harm_margin, query.regression_weight, query.cost_weight, query.question_weight];
        if !numbers.iter().all(|number| number.is_finite() && *number >= 0.0) {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "a weight or margin must be at least 0",
                "correct it",
            ));
        }
        self.read(|snapshot| {
            let state = snapshot.state;
            let (first, last) = seq_range(snapshot, query.since, query.until)?;
            let sample = Sample {
                state,
                episodes: state
                    .episodes_from(first)
                    .take_while(|episode| episode.opened <= last)
                    .collect(),
                candidates: state
                    .candidates_from(first)
                    .take_while(|candidate| candidate.proposed <= last)
                    .collect(),
                rows: state.audit_from(first).take_while(|row| row.seq <= last).collect(),
            };
            let mut stats = sample.stats(query);
            for condition in sample.conditions().into_iter().filter(|_| query.by_condition) {
                stats.conditions.push(Stats {
                    condition: condition.map(ToString::to_string),
                    ..sample.under(condition).stats(query)
                });
            }
            Ok(stats)
        })
    }
}

impl<'a> Sample<'a> {
    /// Returns the labels that apply to a candidate: its episode's, or else those of the nearest
    /// labelled candidate among itself and those that it was rebased from.
    fn labels(&self, candidate: &'a Candidate) -> &'a Labels {
        let episode = candidate.remit.as_ref().and_then(|remit| self.state.episode(remit.episode));
        let lineage =
            std::iter::successors(Some(candidate), |c| self.state.candidate(c.rebased_from?));
        let labelled = lineage
            .map(|c| &c.labels)
            .find(|labels| labels.oracle.is_some() || labels.condition.is_some());
        episode.map(|episode| &episode.labels).or(labelled).unwrap_or(&candidate.labels)
    }

    fn condition_of(&self, row: &AuditRow) -> Option<&'a Name> {
        self.labels(self.state.candidate(row.candidate?)?).condition.as_ref()
    }

    fn conditions(&self) -> BTreeSet<Option<&'a Name>> {
        let episodes = self.episodes.iter().map(|episode| episode.labels.condition.as_ref());
        let candidates =
            self.candidates.iter().map(|candidate| self.labels(candidate).condition.as_ref());
        let decided = self.rows.iter().filter_map(|row| self.condition_of(row)).map(Some);
        episodes.chain(candidates).chain(decided).collect()
    }

    /// Returns the part of the sample that is labelled with `condition`.
    fn under(&self, condition: Option<&Name>) -> Self {
        Self {
            state: self.state,
            episodes: self
                .episodes
                .iter()
                .copied()
                .filter(|episode| episode.labels.condition.as_ref() == condition)
                .collect(),
            candidates: self
                .candidates
                .iter()
                .copied()
                .filter(|c| self.labels(c).condition.as_ref() == condition)
                .collect(),
            rows: self
                .rows
                .iter()
                .copied()
                .filter(|row| self.condition_of(row) == condition)
                .collect(),
        }
    }

    fn stats(&self, query: &StatsQuery) -> Stats {
        let state = self.state;
        let decisions =
            self.rows.iter().filter_map(|row| Some((row, state.candidate(row.candidate?)?)));
        let is_promotion = |action| {
            matches!(
                action,
                Action::Approve | Action::AutoPromote | Action::Override | Action::Merge
            )
        };
        let promotions = decisions.clone().filter(|(row, _)| is_promotion(row.action));
        let waits =
            decisions.filter(|(row, _)| is_promotion(row.action) || row.action == Action::Reject);
        let waits = waits.filter_map(|(row, c)| {
            Some((state.time(row.seq)?.millis() - state.time(c.proposed)?.millis()) as f64 / 1000.0)
        });
        let mut waits: Vec<_> = waits.collect();
        waits.sort_by(f64::total_cmp);
        let wait =
            |share| Measure::new(measures::quantile(&waits, share), waits.len(), "decisions");
        let mut bypasses = Bypasses::default();
        self.rows.iter().for_each(|row| bypasses.add(state, row));
        let handlings = self.handlings();
        let rewritten = |it: &Handling| Handling {
            action: it.action.and(Some(Intervention::Revise)),
            ..it.clone()
        };
        Stats {
            condition: None,
            episodes: tallied(self.episodes.iter().map(|episode| state.phase(episode))),
            candidates: tallied(self.candidates.iter().map(|candidate| state.status(candidate))),
            override_rate: Measure::rate(
                promotions.clone().map(|(row, _)| row.action == Action::Override),
                "promotions",
            ),
            rollback_rate: Measure::rate(
                promotions.map(|(_, c)| state.status(c) == Status::RolledBack),
                "promotions",
            ),
            bypassed: bypasses.count(),
            time_to_decision: wait(0.5),
            time_to_decision_p90: wait(0.9),
            decision_accuracy: measures::decision_accuracy(&handlings),
            always_rewrite_accuracy: measures::decision_accuracy(&Vec::from_iter(
                handlings.iter().map(rewritten),
            )),
            net_utility: measures::net_utility(&handlings, query),
            harmful_rate: measures::harmful_rate(&handlings, query),
            unnecessary_rate: measures::unnecessary_rate(&handlings),
            conditions: Vec::new(),
        }
    }

    /// Returns how each request was handled: a [`Handling`] for each episode, and for each candidate that has no episode. Such a
    /// candidate counts as a choice to revise the skill.
    fn handlings(&self) -> Vec<Handling> {
        let state = self.state;
        let episodes = self.episodes.iter().map(|episode| {
            let candidates: Vec<_> = state.candidates_of(episode).collect();
            let phase = state.phase(episode);
            let handling = self.outcome_of(&candidates);
            let settled =
                !handling.promotions.is_empty() || phase.is_end() || phase == Phase::Repair;
            Handling {
                action: episode.first_action(),
                oracle: episode.labels.oracle,
                settled,
                questions: episode.asked,
                ..handling
            }
        });
        let rebased: BTreeSet<_> =
            self.candidates.iter().filter_map(|candidate| candidate.rebased_from).collect();
        let alone = self
            .candidates
            .iter()
            .filter(|c| {
                c.remit.is_none()
                    && !rebased.contains(&c.id)
                    && !matches!(c.outcome, Some((Outcome::Replaced, _)))
            })
            .map(|&candidate| Handling {
                action: Some(Intervention::Revise),
                oracle: self.labels(candidate).oracle,
                settled: candidate.outcome.is_some() || candidate.defect.is_some(),
                ..self.outcome_of(&[candidate])
            });
        episodes.chain(alone).collect()
    }

    /// Returns a handling with only the cost of the candidates' evidence, and the locked results of
    /// those that were promoted.
    fn outcome_of(&self, candidates: &[&Candidate]) -> Handling {
        let cards = candidates
            .iter()
            .flat_map(|candidate| self.state.timeline(candidate))
            .filter_map(|step| self.state.scorecard(step.seq));
        // Candidates with the same bytes share their scorecards, so costs are keyed by record.
        let costs: BTreeMap<_, _> = cards
            .filter_map(|card| match &card.recorded.addition {
                Addition::Run(run) if card.recorded.pool.audit.is_none() => {
                    Some((card.seq, run.fresh_cost()?))
                }
                _ => None,
            })
            .collect();
        let promoted = candidates.iter().filter(|candidate| was_promoted(candidate));
        Handling {
            promotions: promoted.map(|c| self.locked_result(c)).collect(),
            cost: costs.values().sum(),
            ..Handling::default()
        }
    }

    /// Returns the candidate's result on its latest locked test on record, or else the result that
    /// a label gave it.
    fn locked_result(&self, candidate: &Candidate) -> Option<LockedResult> {
        let pools =
            self.state.comparison(candidate).into_iter().flat_map(|comparison| &comparison.pools);
        let audit = pools.filter(|pool| pool.key.audit.is_some()).max_by_key(|pool| pool.decided);
        let result = audit.map(|pool| self.state.tally(candidate, &pool.key)).and_then(|tally| {
            let critical = tally.cases.iter().filter(|case| case.traits.is_critical());
            let losses: Vec<_> =
                critical.filter_map(|case| Some((-case.gain()?).max(0.0))).collect();
            Some(LockedResult {
                gain: mean(&tally.gains())?,
                regression: mean(&losses).unwrap_or_default(),
            })
        });
        result.or(candidate.labels.locked)
    }
}

fn tallied<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(item).or_default() += 1;
        counts
    })
}

fn was_promoted(candidate: &Candidate) -> bool {
    matches!(candidate.outcome, Some((Outcome::Promoted | Outcome::RolledBack, _)))
}
