//! When a scorecard may promote its candidate with no person deciding.

use evoledger_schemas::Name;
use evoledger_schemas::evidence::{Addition, Finding, ScorecardRecorded, Verdict};

use crate::violation::Obstacle;
use crate::{Candidate, Pool, State};

impl State {
    /// Why `card`, which `signer` is about to add, does not promote `candidate` by itself.
    pub fn why_not_automatic(
        &self,
        candidate: &Candidate,
        card: &ScorecardRecorded,
        signer: &Name,
    ) -> Option<Obstacle> {
        let policy = self.policy_for(candidate);
        let change = self.promotion(candidate);
        let safeguards = self.safeguards(&change);

        let pool = self.pools_of(candidate).iter().find(|pool| pool.key == card.pool);
        let mut other_pools = self.pools_of(candidate).iter().filter(|pool| pool.key != card.pool);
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

        let tally =
            self.tally(candidate, &card.pool, Some((&card.addition, card.new_cases.as_ref())));
        // It must have been run on all the frozen cases outside locked sets, so that none was picked.
        let frozen = self.frozen_cases(change.skill, None).map(|case| case.id);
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
            (tally.cases.iter().map(|case| case.case).eq(frozen), Obstacle::NotTheFrozenCases),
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
