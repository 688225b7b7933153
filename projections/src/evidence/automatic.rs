//! When a scorecard may promote its candidate with no person deciding.

use evoledger_schemas::Name;
use evoledger_schemas::evidence::{Addition, Finding, ScorecardRecorded, Verdict};

use crate::violation::Obstacle;
use crate::{Candidate, Case, Gate, Pool, Rules, State};

impl State {
    /// Why `card`, which `signer` is about to add, does not promote `candidate` by itself.
    pub fn why_not_automatic(
        &self,
        candidate: &Candidate,
        card: &ScorecardRecorded,
        signer: &Name,
    ) -> Option<Obstacle> {
        self.why_not_automatic_under(Rules::CURRENT, candidate, card, signer)
    }

    pub(crate) fn why_not_automatic_under(
        &self,
        rules: Rules,
        candidate: &Candidate,
        card: &ScorecardRecorded,
        signer: &Name,
    ) -> Option<Obstacle> {
        let policy = self.policy_for(candidate);
        let change = self.promotion(candidate);
        let safeguards = self.safeguards(&change);

        let pools = self.pools_by(rules.gate, candidate);
        let pool = pools.iter().find(|pool| pool.key == *card.pool);
        let mut other_pools =
            pools.iter().filter(|pool| pool.key != *card.pool && pool.key.reporter.is_none());
        let speaks_against = |pool: &Pool| {
            pool.result.verdict == Verdict::Reject
                || pool.result.reason == Finding::CriticalUnconfirmed
        };
        let earlier: Vec<_> = pool.into_iter().flat_map(|pool| self.scorecards(pool)).collect();
        let mut additions =
            earlier.iter().map(|card| &card.recorded.addition).chain([&card.addition]);

        let signers = earlier.iter().filter_map(|card| self.record_info(card.seq));
        let signers: Vec<_> = signers.map(|(_, member)| &member.name).chain([signer]).collect();
        // Every pattern that matches may require evaluators; the skill's own policy names those for `auto`.
        let are_keys_trusted = signers.iter().all(|name| safeguards.trusts(name))
            && earlier.iter().all(|card| !self.is_compromised(card.seq));
        let is_named = |name: &&Name| policy.evaluators.iter().any(|it| it == name.as_str());
        let is_by_others = self.comparison(candidate).is_some_and(|comparison| {
            signers.iter().all(|name| !comparison.authors.contains(*name))
        });

        let tally = self.assess_under(rules, candidate, card.into()).tally;
        // It must have been run on the frozen cases outside locked sets, so that none was picked. A replay
        // under gate 2 takes them in random order, and may stop once its verdict is settled.
        let is_replay = matches!(&card.addition, Addition::Run(run) if run.replayed);
        let may_stop_early = rules.gate != Gate::V1 && is_replay;
        let was_run =
            |case: &Case| tally.cases.binary_search_by_key(&case.id, |it| it.case).is_ok();
        let frozen = || self.frozen_cases(change.skill, None);
        let has_the_frozen_cases = frozen().filter(|case| was_run(case)).count()
            == tally.cases.len()
            && frozen().all(|case| was_run(case) || (may_stop_early && !case.traits.is_critical()));
        let [incumbent_errors, candidate_errors] = tally.errors();
        let is_personal =
            self.root(&change.place.root).is_some_and(|root| root.personality.is_some());
        let shows_gain = card.result.reason == Finding::GainShown && card.pool.audit.is_none();

        let conditions = [
            (policy.auto, Obstacle::NotAllowed),
            (safeguards.quorum() == 1 && !safeguards.interactive, Obstacle::Safeguard),
            (are_keys_trusted, Obstacle::UntrustedKey),
            (policy == *card.policy, Obstacle::PolicyChanged),
            (self.status(candidate).is_pending(), Obstacle::NotPending),
            (self.missing_premise(candidate).is_none(), Obstacle::NoContract),
            (is_personal, Obstacle::SharedSkill),
            (!candidate.moves && change.version.is_some(), Obstacle::RenameOrRemoval),
            (shows_gain, Obstacle::NotAccepted),
            // Otherwise adding to an old accept would promote it under a policy that came later.
            (pool.is_none_or(|it| it.result.verdict == Verdict::Retest), Obstacle::SettledBefore),
            (!other_pools.any(speaks_against), Obstacle::OtherEvidence),
            (tally.cases.iter().all(|case| case.gain().is_some()), Obstacle::CaseNotCompared),
            (has_the_frozen_cases, Obstacle::NotTheFrozenCases),
            (!additions.any(|it| matches!(it, Addition::Exclusion(_))), Obstacle::CasesExcluded),
            (signers.iter().all(is_named), Obstacle::UnnamedEvaluator),
            (is_by_others, Obstacle::OwnEvidence),
            // An error is not scored, so a candidate could look better by failing its hard cases.
            (candidate_errors <= incumbent_errors, Obstacle::MoreErrors),
            (self.tried(candidate, &tally) <= policy.max_tried, Obstacle::TooManyTried),
        ];
        conditions.into_iter().find(|(holds, _)| !holds).map(|(_, obstacle)| obstacle)
    }
}
