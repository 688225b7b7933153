//! Everything that the log has said up to some record.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use evoledger_ledger::{Cursor, End};
use evoledger_schemas::learning::FeedbackGiven;
use evoledger_schemas::payload::{CandidateReplaced, PolicySet};
use evoledger_schemas::{
    BlobHash, CandidateId, Channel, EpisodeId, MotionId, PatternId, Policy, ProseHash, RecordHash,
    RequestId, Seq, SkillId, SkillPattern, Timestamp, VersionHash, limits,
};
use serde::{Deserialize, Serialize};

use crate::cache::{Series, Shelf};
use crate::evidence::Attempts;
use crate::places::PlaceIndex;
use crate::sessions::Machine;
use crate::{
    AuditRow, Candidate, Capsule, Case, Comparison, Episode, Fact, Loop, Member, Merge, Motion,
    Pattern, Period, Report, Root, Scan, Scorecard, Skill, Use,
};

/// The lists that grow with one skill's history.
#[derive(Serialize, Deserialize)]
pub(crate) struct SkillFile {
    pub(crate) periods: Series<Period, 16>,
    pub(crate) cases: Series<Case>,
    pub(crate) comparisons: Series<Comparison, 4>,
    /// A few bytes of each comparison's versions, so that one is found without reading them all.
    pub(crate) fingerprints: Series<u32, 1024>,
    pub(crate) candidates: Series<CandidateId, 256>,
    pub(crate) loops: Series<Loop, 1>,
    /// The records whose diagnosis left the skill as it was.
    pub(crate) upheld: Series<Seq>,
    /// How many pools there have been against each of its versions.
    pub(crate) attempts: Series<Attempts, 64>,
    pub(crate) scans: Series<Scan, 64>,
    /// The versions that were rejected or rolled back, so that one is found without reading every
    /// candidate.
    pub(crate) turned_down: Series<(VersionHash, CandidateId), 256>,
    pub(crate) used: Use,
}

impl SkillFile {
    pub(crate) fn new(skill: SkillId) -> Self {
        // Ids below 32 are for the series that all skills share.
        let id = (skill.index() as u32 + 1) << 5;
        Self {
            periods: Series::new(id),
            cases: Series::new(id + 1),
            comparisons: Series::new(id + 2),
            candidates: Series::new(id + 3),
            loops: Series::new(id + 4),
            upheld: Series::new(id + 5),
            fingerprints: Series::new(id + 6),
            attempts: Series::new(id + 7),
            scans: Series::new(id + 8),
            turned_down: Series::new(id + 9),
            used: Use::default(),
        }
    }
}

/// The fold of a log. What grows with history is in a `Series`; the rest is always in memory.
#[derive(Serialize, Deserialize)]
pub struct State {
    /// The store's stamp when the log was last known to agree with this state.
    pub stamp: String,
    /// What followed the last record when the log was last read.
    #[serde(skip)]
    pub end: End,
    pub(crate) head: Option<Cursor>,
    /// The format of the last record that was applied; 0 before the first.
    pub(crate) format: u32,
    pub(crate) forbidden: Vec<Forbidden>,
    /// The records that acknowledge forbidden ones.
    pub(crate) voids: Vec<Seq>,
    pub(crate) erased: BTreeMap<BlobHash, Seq>,
    pub(crate) lost: BTreeMap<BlobHash, Seq>,
    pub(crate) motions: Series<Motion, 8>,
    pub(crate) members: Vec<Member>,
    pub(crate) roots: Vec<Root>,
    pub(crate) ignore: Vec<String>,
    pub(crate) policies: Vec<(SkillPattern, Policy)>,
    pub(crate) policy_changes: Series<(Seq, PolicySet)>,
    pub(crate) skills: Vec<Skill>,
    #[serde(skip)]
    pub(crate) places: OnceCell<PlaceIndex>,
    pub(crate) undecided: BTreeSet<CandidateId>,
    pub(crate) records: Series<RecordInfo>,
    pub(crate) audit: Series<AuditRow, 32>,
    pub(crate) candidates: Series<Candidate, 16>,
    pub(crate) scorecards: Series<Scorecard, 8>,
    pub(crate) episodes: Series<Episode, 8>,
    pub(crate) open_episodes: BTreeSet<EpisodeId>,
    pub(crate) patterns: Series<Pattern>,
    pub(crate) feedback: Series<(Seq, FeedbackGiven)>,
    pub(crate) capsules: Series<Capsule>,
    pub(crate) merges: Series<Merge>,
    pub(crate) facts: Series<Fact>,
    pub(crate) reports: Series<Report, 16>,
    pub(crate) machines: Series<Machine>,
    pub(crate) replacements: Series<(Seq, CandidateReplaced)>,
    /// The history of each skill in `skills`, in the same order.
    pub(crate) files: Vec<SkillFile>,
    #[serde(skip)]
    pub(crate) shelf: Option<Rc<Shelf>>,
    /// Whether every page is on the shelf, with no change held only in memory.
    #[serde(skip)]
    pub(crate) is_put_away: bool,
}

/// Who signed a record, and when. Everything else in the state refers to a record by its seq.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordInfo {
    /// The record's hash.
    pub hash: RecordHash,
    /// The record's effective time, which never goes backwards.
    pub at: Timestamp,
    /// The time that the record claims, if that was corrected.
    pub claimed_at: Option<Timestamp>,
    /// How the command arrived.
    pub channel: Channel,
    /// The episode that the record is a step of.
    pub episode: Option<EpisodeId>,
    /// The motion that the record makes or answers.
    pub motion: Option<MotionId>,
    /// The first pattern that the record wrote or withdrew.
    pub pattern: Option<PatternId>,
    /// The latest record that signed this one off, with its reason.
    pub signed_off: Option<(Seq, ProseHash)>,
    /// Whether the record reports something that a pattern may cite.
    pub(crate) is_evidence: bool,
    /// The signer's index among all members, unless the record was forbidden.
    pub(crate) member: Option<usize>,
    pub(crate) request: RequestId,
}

/// One string of a JSON list that is stored as prose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedText {
    /// The blob that holds the list.
    pub list: ProseHash,
    /// The string's position in the list, from 0.
    pub position: usize,
}

/// A well-signed record that was not allowed, and that no admin has voided yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forbidden {
    /// The record's position.
    pub seq: Seq,
    /// The message of the record's violation.
    pub why: String,
}

impl Default for State {
    fn default() -> Self {
        Self {
            stamp: String::new(),
            head: None,
            format: 0,
            end: End::Clean,
            forbidden: Vec::new(),
            voids: Vec::new(),
            erased: BTreeMap::new(),
            lost: BTreeMap::new(),
            motions: Series::new(8),
            members: Vec::new(),
            roots: Vec::new(),
            ignore: Vec::new(),
            policies: Vec::new(),
            policy_changes: Series::new(14),
            skills: Vec::new(),
            places: OnceCell::new(),
            undecided: BTreeSet::new(),
            records: Series::new(0),
            audit: Series::new(1),
            candidates: Series::new(2),
            scorecards: Series::new(3),
            episodes: Series::new(4),
            open_episodes: BTreeSet::new(),
            patterns: Series::new(5),
            feedback: Series::new(6),
            capsules: Series::new(7),
            merges: Series::new(9),
            facts: Series::new(10),
            reports: Series::new(11),
            machines: Series::new(12),
            replacements: Series::new(13),
            files: Vec::new(),
            shelf: None,
            is_put_away: false,
        }
    }
}

impl State {
    /// The last record folded in.
    pub fn head(&self) -> Option<Cursor> {
        self.head
    }

    /// The format of the last record that was applied. No later record may be in an older one.
    pub fn format(&self) -> u32 {
        self.format
    }

    /// The position of the last record folded in; 0 for an empty log.
    pub fn seq(&self) -> Seq {
        self.head.map_or(Seq(0), |head| head.seq)
    }

    pub(crate) fn move_head(&mut self, cursor: Cursor) {
        self.head = Some(cursor);
        self.is_put_away = false;
    }

    /// The records that were passed over, and still wait to be voided.
    pub fn forbidden(&self) -> &[Forbidden] {
        &self.forbidden
    }

    /// The records that acknowledge forbidden ones.
    pub fn voids(&self) -> &[Seq] {
        &self.voids
    }

    /// A line of another ledger that follows the last record, if there is one.
    pub fn foreign(&self) -> Option<&[u8]> {
        if let End::Foreign(line) = &self.end { Some(line) } else { None }
    }

    /// The blobs that have been erased, and by which record.
    pub fn erased(&self) -> &BTreeMap<BlobHash, Seq> {
        &self.erased
    }

    /// The blobs that have been written off, and by which record.
    pub fn lost(&self) -> &BTreeMap<BlobHash, Seq> {
        &self.lost
    }

    /// The facts about a record and its signer, unless the record was forbidden.
    pub fn record_info(&self, seq: Seq) -> Option<(&RecordInfo, &Member)> {
        let info = self.any_record_info(seq)?;
        Some((info, self.members.get(info.member?)?))
    }

    fn any_record_info(&self, seq: Seq) -> Option<&RecordInfo> {
        self.records.get(usize::try_from(seq.0.checked_sub(1)?).ok()?)
    }

    /// The hash of a record.
    pub fn hash(&self, seq: Seq) -> Option<RecordHash> {
        self.any_record_info(seq).map(|info| info.hash)
    }

    /// The effective time of a record.
    pub fn time(&self, seq: Seq) -> Option<Timestamp> {
        self.any_record_info(seq).map(|info| info.at)
    }

    /// The last record at or before an instant; 0 if the ledger began later.
    pub fn seq_at(&self, at: Timestamp) -> Seq {
        Seq(self.records.partition_point(|info| info.at <= at) as u64)
    }

    /// The latest of the recent records whose request id satisfies `wanted`.
    pub fn recent_request(&self, wanted: impl Fn(RequestId) -> bool) -> Option<(Seq, RequestId)> {
        let recent = (1..=self.seq().0).rev().take(limits::RECENT_REQUESTS as usize).map(Seq);
        let mut requests =
            recent.filter_map(|seq| self.record_info(seq).map(|(info, _)| (seq, info.request)));
        requests.find(|(_, id)| wanted(*id))
    }
}
