//! Whether events about the ledger itself fit: roots, voids, erasures, time, forks, sign-offs, imports and
//! machines' reports.

use evoledger_schemas::Seq;
use evoledger_schemas::outside::{ClaimKind, FactImported, ForkResolved};
use evoledger_schemas::payload::{
    ContentErased, ContentLost, RecordVoided, RootAdded, RootRemoved, SessionsReported,
    TimeCorrected,
};

use super::{Check, Checker, require, require_some, require_sorted};
use crate::Violation;
use crate::violation::{FactFault, List, Object};

impl<'a> Checker<'a> {
    pub(super) fn check_root_added(&mut self, added: &'a RootAdded) -> Check {
        let name = &added.root;
        let is_new = self.state.root(name).is_none() && self.added_roots.insert(name);
        require(is_new, || Violation::RootNameTaken(name.clone()))
    }

    pub(super) fn check_root_removed(&mut self, removed: &'a RootRemoved) -> Check {
        let name = &removed.root;
        let is_tracked = self.state.root(name).is_some() && self.removed_roots.insert(name);
        require(is_tracked, || Violation::NoSuch(Object::Root(name.clone())))
    }

    pub(super) fn check_record_voided(&self, voided: &RecordVoided) -> Check {
        let named = voided.record;
        if voided.line.is_some() {
            // The void takes the place of the other ledger's line, and so has that line's seq.
            let own = self.body.seq;
            return require(named == own, || Violation::ForeignLineElsewhere { named, own });
        }
        let is_forbidden = self.state.forbidden.iter().any(|record| record.seq == named);
        require(is_forbidden, || Violation::NotForbidden(named))
    }

    pub(super) fn check_content_erased(&self, erased: &ContentErased) -> Check {
        require_sorted(&erased.blobs, |blob| *blob, List::Blobs)?;
        let known = erased.blobs.iter().find_map(|blob| self.state.erased.get_key_value(blob));
        known.map_or(Ok(()), |(&blob, &seq)| Err(Violation::ErasedAlready { blob, seq }))
    }

    pub(super) fn check_content_lost(&self, lost: &ContentLost) -> Check {
        require_sorted(&lost.blobs, |blob| *blob, List::Blobs)?;
        let known = lost.blobs.iter().find_map(|blob| self.state.lost.get_key_value(blob));
        known.map_or(Ok(()), |(&blob, &seq)| Err(Violation::LostAlready { blob, seq }))
    }

    pub(super) fn check_time_corrected(&self, fix: &TimeCorrected) -> Check {
        let TimeCorrected { from, through, at, .. } = *fix;
        let head = self.state.seq();
        require(Seq::FIRST <= from && from <= through && through == head, || {
            Violation::CorrectionRange { from, through, head }
        })?;
        let before = self.state.time(from.previous());
        let is_in_order = before.is_none_or(|before| before <= at) && at <= self.body.at;
        require(is_in_order, || Violation::CorrectionBackwards(at))
    }

    pub(super) fn check_fork_resolved(&self, fork: &ForkResolved) -> Check {
        require(fork.after < self.body.seq, || Violation::NoSuch(Object::Record(fork.after)))?;
        require_some(&fork.records, List::ForkedRecords)
    }

    pub(super) fn check_sign_off(&self, record: Seq) -> Check {
        let state = self.state;
        require(state.record_info(record).is_some(), || Violation::NoSuch(Object::Record(record)))?;
        let approvals = state.rows_of(record).flat_map(|row| row.approvals.iter().copied());
        let mut signers = approvals.chain([record]).filter_map(|seq| state.record_info(seq));
        let mut candidates =
            state.rows_of(record).filter_map(|row| state.candidate(row.candidate?));
        let person = self.member.person();
        let had_a_part = signers.any(|(_, member)| member.person() == person)
            || candidates.any(|candidate| state.is_author(candidate, person));
        require(!had_a_part, || Violation::OwnException { record, person: person.clone() })
    }

    pub(super) fn check_sessions_reported(&self, report: &SessionsReported) -> Check {
        let as_of = report.holdings.as_of;
        require(as_of < self.body.seq, || Violation::NoSuch(Object::Record(as_of)))?;
        let differing = report.holdings.differences.iter().map(|difference| &difference.skill);
        let loaded = report.sessions.iter().flat_map(|session| &session.loaded);
        differing.chain(loaded).try_for_each(|id| self.skill(*id).map(drop))
    }

    pub(super) fn check_fact_imported(&self, fact: &FactImported) -> Check {
        let require_of_fact = |holds, fault| require(holds, || Violation::Fact(fault));
        require_of_fact(fact.kind != ClaimKind::Merge, FactFault::IsAMerge)?;
        let mut places = fact.versions.iter().map(|claimed| &claimed.place);
        places.try_for_each(|place| {
            if place.form.may_hold_skills() { self.check_form(place) } else { Ok(()) }
        })?;
        let is_commit = fact.kind == ClaimKind::Commit;
        require_of_fact(fact.lineage.is_some() == is_commit, FactFault::Lineage(fact.kind))?;
        if let Some(id) = fact.candidate {
            let first_new = self.state.next_candidate().index();
            let is_new = (first_new..first_new + self.new_candidates).contains(&id.index());
            require_of_fact(is_new, FactFault::OtherCandidate(id))?;
        }

        let Some(lineage) = &fact.lineage else { return Ok(()) };
        let root = &lineage.root;
        require(self.state.root(root).is_some(), || Violation::NoSuch(Object::Root(root.clone())))?;
        require_of_fact(fact.at.is_some(), FactFault::Undated)?;
        let outside = fact.versions.iter().find(|claimed| claimed.place.root != *root);
        outside.map_or(Ok(()), |claimed| {
            let place = claimed.place.clone();
            Err(Violation::Fact(FactFault::OutsideRoot { root: root.clone(), place }))
        })
    }
}
