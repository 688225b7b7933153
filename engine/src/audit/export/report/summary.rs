//! What the report's first sheet says of its rows. Every row is in exactly one [`Class`], so the
//! counts add up to the rows.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::{Action, AuditRow};
use evoledger_schemas::Seq;

use super::super::{Export, each_row};
use super::appendices::{has_card, has_diff};
use crate::error::Result;
use crate::project::Snapshot;
use crate::views::{AuditEntry, Bypasses, Exception, audit_entry};

/// How many exceptions, and how many changes to policy and people, fit on the first sheet.
pub(super) const LISTED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    ByRule,
    Overridden,
    HandEdit,
    Housekeeping,
    RolledBack,
    Rejected,
    Review,
    Administration,
    Imported,
}

impl Class {
    pub(super) fn of(row: &AuditRow) -> Self {
        use Action::*;
        match row.action {
            Approve | AutoPromote | Merge => Self::ByRule,
            Override => Self::Overridden,
            Record | Drift => Self::HandEdit,
            Archive | Restore => Self::Housekeeping,
            Adopt if row.seq > Seq::FIRST => Self::Housekeeping,
            Rollback => Self::RolledBack,
            Reject if row.candidate.is_some() => Self::Rejected,
            Import => Self::Imported,
            Second if row.motion.is_none() => Self::Review,
            AcceptRisk | SignOff | Void | Exclude | Cases | Clarify | Revise | Repair | Retain
            | Repaired | Contract | Amend | Close | Attest | Label => Self::Review,
            _ => Self::Administration,
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::ByRule => "Went live as their rule allows",
            Self::Overridden => "Went live by override",
            Self::HandEdit => "Hand edits, seen or recorded",
            Self::Housekeeping => "Archived, restored or adopted",
            Self::RolledBack => "Rollbacks",
            Self::Rejected => "Rejections",
            Self::Review => "Steps of review",
            Self::Administration => "Administration",
            Self::Imported => "Imported history",
        }
    }
}

#[derive(Default)]
pub(super) struct Summary {
    /// For each class, its rows and those of them that are exceptions.
    pub(super) classes: BTreeMap<Class, [u64; 2]>,
    /// How many rows have each failed control.
    pub(super) failed: BTreeMap<Exception, u64>,
    pub(super) signed_off: u64,
    pub(super) self_approved: u64,
    pub(super) bypasses: Bypasses,
    /// The first of the exceptions, with those that nobody has signed off before the rest.
    pub(super) exceptions: Vec<AuditEntry>,
    /// The first changes to policy and people, and how many there are in all.
    pub(super) governance: (Vec<AuditEntry>, usize),
    /// The sections that have any row.
    pub(super) sections: BTreeSet<Section>,
}

/// A part of the report that lists rows. Each row is in one of the first four.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Exceptions,
    Decisions,
    Administration,
    Imported,
    Cards,
    Diffs,
}

impl Section {
    pub(super) fn holds(self, row: &AuditRow, entry: &AuditEntry) -> bool {
        let listed_in = match Class::of(row) {
            _ if entry.failed_controls().next().is_some() => Self::Exceptions,
            Class::Administration => Self::Administration,
            Class::Imported => Self::Imported,
            _ => Self::Decisions,
        };
        self == listed_in
            || (self == Self::Cards && has_card(row))
            || (self == Self::Diffs && has_diff(row))
    }
}

impl Summary {
    pub(super) fn of(snapshot: &Snapshot<'_>, export: &Export) -> Result<Self> {
        let mut summary = Self::default();
        each_row(snapshot, &export.filter, |snapshot, row| {
            summary.bypasses.add(snapshot.state, row);
            summary.add(row, audit_entry(snapshot, row)?);
            Ok(())
        })?;
        Ok(summary)
    }

    pub(super) fn exception_rows(&self) -> u64 {
        self.classes.values().map(|[_, exceptions]| exceptions).sum()
    }

    fn add(&mut self, row: &AuditRow, entry: AuditEntry) {
        use Section::*;
        let all = [Exceptions, Decisions, Administration, Imported, Cards, Diffs];
        self.sections.extend(all.into_iter().filter(|section| section.holds(row, &entry)));
        let is_exception = Exceptions.holds(row, &entry);
        let [rows, exceptions] = self.classes.entry(Class::of(row)).or_default();
        *rows += 1;
        *exceptions += u64::from(is_exception);
        entry.failed_controls().for_each(|kind| *self.failed.entry(kind).or_default() += 1);
        self.signed_off += u64::from(entry.signed_off.is_some());
        let has = |kind| entry.exceptions.contains(&kind);
        let is_promotion = matches!(Class::of(row), Class::ByRule | Class::Overridden);
        self.self_approved += u64::from(is_promotion && has(Exception::SelfApproval));
        if has(Exception::PolicyChange) || has(Exception::MemberChange) {
            let (listed, count) = &mut self.governance;
            *count += 1;
            listed.extend((listed.len() < LISTED).then(|| entry.clone()));
        }
        if is_exception {
            self.exceptions.push(entry);
            self.exceptions.sort_by_key(|it| (it.signed_off.is_some(), it.seq));
            self.exceptions.truncate(LISTED);
        }
    }
}
