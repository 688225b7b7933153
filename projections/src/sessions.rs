//! What machines have said of their skills and sessions, and how a version that one had stands.

use evoledger_schemas::payload::SessionsReported;
use evoledger_schemas::{Name, Nonce, Seq, SkillId, Timestamp, VersionHash};
use serde::{Deserialize, Serialize};

use crate::{Action, Period, State};

/// One machine's report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The record that holds the report.
    pub seq: Seq,
    /// What the machine claims. No time in it is later than the record's.
    pub claim: SessionsReported,
}

/// A machine that has reported. It belongs to one person, so that nobody else's key can speak for it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Machine {
    id: Nonce,
    person: Name,
    /// The index of its latest report.
    report: usize,
}

/// How much a skill has been used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    /// How many sessions loaded it. One that loaded two of its versions counts twice.
    pub uses: u64,
    /// When the latest of those was last at work.
    pub last_used: Option<Timestamp>,
}

impl Use {
    /// Counts a session that was last at work `at`.
    pub fn add(&mut self, at: Timestamp) {
        self.uses += 1;
        self.last_used = self.last_used.max(Some(at));
    }
}

/// How what a machine has compares with the live version. The worse come later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It is the live version.
    Clean,
    /// It was live once, or the skill is missing.
    Behind,
    /// No decision has made it live.
    Unapproved,
    /// It was live, and a rollback or a restore took it away.
    RolledBack,
}

impl Standing {
    /// Whether a decision made the version live, and none has taken it back.
    pub fn is_approved(self) -> bool {
        self <= Self::Behind
    }
}

impl State {
    /// The reports in the records from `seq` on, oldest first.
    pub fn reports_from(&self, seq: Seq) -> impl DoubleEndedIterator<Item = &Report> {
        self.reports.iter_from(self.reports.partition_point(|report| report.seq < seq))
    }

    /// The latest report of each machine.
    pub fn machines(&self) -> impl Iterator<Item = &Report> {
        self.machines.iter_from(0).filter_map(|machine| self.reports.get(machine.report))
    }

    /// How much a skill has been used, by all the reports on record.
    pub fn use_of(&self, skill: SkillId) -> Use {
        self.files.get(skill.index()).map(|file| file.used).unwrap_or_default()
    }

    /// How `version` of a skill stood after the record `seq`, with the latest period in which it was
    /// live by then.
    pub fn standing(
        &self,
        skill: SkillId,
        version: Option<VersionHash>,
        seq: Seq,
    ) -> (Standing, Option<&Period>) {
        let mut next: Option<&Period> = None;
        // The versions that later restores went back to, and that are older than the period in hand.
        let mut restored = Vec::new();
        for period in self.periods_until(skill, seq).rev() {
            if period.version == version {
                let standing = match next.map(|next| next.action) {
                    None => Standing::Clean,
                    Some(action)
                        if version.is_some()
                            && (action == Action::Rollback || !restored.is_empty()) =>
                    {
                        Standing::RolledBack
                    }
                    Some(_) => Standing::Behind,
                };
                return (standing, Some(period));
            }
            restored.retain(|target| *target != period.version);
            restored.extend((period.action == Action::Restore).then_some(period.version));
            next = Some(period);
        }
        match (version, next) {
            (Some(_), _) => (Standing::Unapproved, None),
            (None, Some(_)) => (Standing::Behind, None),
            (None, None) => (Standing::Clean, None),
        }
    }

    pub(crate) fn add_report(&mut self, seq: Seq, claim: &SessionsReported) -> Option<()> {
        let (info, signer) = self.record_info(seq)?;
        let (at, person) = (info.at, signer.person().clone());
        // A clock that is far ahead must not make a machine, or a skill's use, look fresh for years.
        let mut claim = SessionsReported { seen: claim.seen.min(at), ..claim.clone() };
        for session in &mut claim.sessions {
            session.started = session.started.min(at);
            let longest = (at.millis() - session.started.millis()) / 1000;
            session.seconds = session.seconds.min(longest.try_into().unwrap_or(u32::MAX));
            for skill in &session.loaded {
                self.files.get_mut(skill.index())?.used.add(session.last_seen());
            }
        }
        let machine = Machine { id: claim.machine_id, person, report: self.reports.len() };
        self.reports.push(Report { seq, claim });
        let is_same = |known: &Machine| known.id == machine.id && known.person == machine.person;
        let known = self.machines.enumerate().find(|(_, known)| is_same(known));
        match known.map(|(index, _)| index) {
            Some(index) => *self.machines.get_mut(index)? = machine,
            None => self.machines.push(machine),
        }
        Some(())
    }
}
