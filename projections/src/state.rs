//! Everything that the log has said up to some record.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use evoledger_ledger::{Cursor, End};
use evoledger_schemas::learning::FeedbackGiven;
use evoledger_schemas::{
    BlobHash, CandidateId, Channel, EpisodeId, MotionId, PatternId, Policy, RecordHash, RequestId,
    Seq, SkillId, SkillPattern, Timestamp, limits,
};
use serde::{Deserialize, Serialize};

use crate::series::{Paged, Series};
use crate::shelf::Shelf;
use crate::{
    AuditRow, Candidate, Capsule, Case, Comparison, Episode, Fact, Loop, Member, Merge, Motion,
    Pattern, Period, Root, Scorecard, Skill,
};

/// What grows with one skill's history.
#[derive(Serialize, Deserialize)]
pub(crate) struct SkillFile {
    pub(crate) periods: Series<Period, 16>,
    pub(crate) cases: Series<Case>,
    pub(crate) comparisons: Series<Comparison, 4>,
    /// For each comparison, a few bytes of its versions, so that one is found without reading all.
    pub(crate) prints: Series<u32, 1024>,
    pub(crate) candidates: Series<CandidateId, 256>,
    pub(crate) loops: Series<Loop, 1>,
    /// The attributions that left it as it was.
    pub(crate) upheld: Series<Seq>,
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
            prints: Series::new(id + 6),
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
    pub(crate) skills: Vec<Skill>,
    pub(crate) undecided: BTreeSet<CandidateId>,
    pub(crate) marks: Series<Mark>,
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
    /// One for each of `skills`.
    pub(crate) files: Vec<SkillFile>,
    #[serde(skip)]
    pub(crate) shelf: Option<Rc<Shelf>>,
    /// Whether the shelf has every page as it stands.
    #[serde(skip)]
    pub(crate) is_put_away: bool,
}

/// Who signed a record, and when. Everything else in the state refers to it by its seq.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The record's hash.
    pub hash: RecordHash,
    /// Its effective time, which never goes backwards.
    pub at: Timestamp,
    /// The time that it claims, if that was corrected.
    pub claimed_at: Option<Timestamp>,
    /// How the command arrived.
    pub channel: Channel,
    /// The episode that it is a step of.
    pub episode: Option<EpisodeId>,
    /// The motion that it makes or answers.
    pub motion: Option<MotionId>,
    /// The first pattern that it wrote or withdrew.
    pub pattern: Option<PatternId>,
    /// Whether it reports something that happened, which a pattern may cite.
    pub(crate) is_evidence: bool,
    /// Its index among all members, unless it was not allowed.
    pub(crate) member: Option<usize>,
    pub(crate) request: RequestId,
}

/// A well-signed record that was not allowed, and that no admin has voided yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forbidden {
    /// Its position.
    pub seq: Seq,
    /// What is wrong with it.
    pub why: String,
}

impl Default for State {
    fn default() -> Self {
        Self {
            stamp: String::new(),
            head: None,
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
            skills: Vec::new(),
            undecided: BTreeSet::new(),
            marks: Series::new(0),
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

    /// That record's position; 0 for an empty log.
    pub fn seq(&self) -> Seq {
        self.head.map_or(Seq(0), |head| head.seq)
    }

    /// Whether a part of the cache could not be read. If so, no answer from this state stands.
    pub fn is_damaged(&self) -> bool {
        self.shelf.as_ref().is_some_and(|shelf| shelf.damaged.get())
    }

    /// The records that were passed over, and still wait to be voided.
    pub fn forbidden(&self) -> &[Forbidden] {
        &self.forbidden
    }

    /// The records that acknowledge forbidden ones.
    pub fn voids(&self) -> &[Seq] {
        &self.voids
    }

    /// A line of another ledger's that follows the last record.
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

    /// The time and channel of a record, and its signer, unless it was passed over.
    pub fn mark(&self, seq: Seq) -> Option<(&Mark, &Member)> {
        let mark = self.any_mark(seq)?;
        Some((mark, self.members.get(mark.member?)?))
    }

    fn any_mark(&self, seq: Seq) -> Option<&Mark> {
        self.marks.get(usize::try_from(seq.0.checked_sub(1)?).ok()?)
    }

    /// The hash of a record.
    pub fn hash(&self, seq: Seq) -> Option<RecordHash> {
        self.any_mark(seq).map(|mark| mark.hash)
    }

    /// The effective time of a record.
    pub fn time(&self, seq: Seq) -> Option<Timestamp> {
        self.any_mark(seq).map(|mark| mark.at)
    }

    /// The last record at or before an instant; 0 if the ledger began later.
    pub fn seq_at(&self, at: Timestamp) -> Seq {
        Seq(self.marks.partition_point(|mark| mark.at <= at) as u64)
    }

    /// The latest of the recent records whose request id satisfies `wanted`.
    pub fn recent_request(&self, wanted: impl Fn(RequestId) -> bool) -> Option<(Seq, RequestId)> {
        let recent = (1..=self.seq().0).rev().take(limits::RECENT_REQUESTS as usize).map(Seq);
        recent.filter_map(|seq| Some((seq, self.mark(seq)?.0.request))).find(|(_, id)| wanted(*id))
    }

    /// Moves history out of memory: into the cache, or else into a temporary file. What cannot be
    /// written stays.
    pub fn make_room(&mut self) {
        self.shelve(false);
        self.series_mut().for_each(Paged::shed);
    }

    /// Moves all of it out, so that [`Self::twin`] can be used.
    pub fn put_away(&mut self) {
        self.is_put_away = self.shelf.is_some() && self.shelve(true).is_some();
        self.series_mut().for_each(Paged::shed);
    }

    /// The same state with none of its history loaded, so that what is read through it goes with it.
    pub fn twin(&self) -> Option<Self> {
        let shelf = self.shelf.as_ref().filter(|_| self.is_put_away)?;
        let mut twin: Self = postcard::from_bytes(&postcard::to_stdvec(self).ok()?).ok()?;
        twin.attach(shelf);
        Some(twin)
    }

    pub(crate) fn attach(&mut self, shelf: &Rc<Shelf>) {
        self.series_mut().for_each(|series| series.attach(shelf));
        self.shelf = Some(Rc::clone(shelf));
    }

    pub(crate) fn shelve(&mut self, all: bool) -> Option<()> {
        self.attach(&self.shelf.clone().unwrap_or_default());
        self.series_mut().try_for_each(|series| series.shelve(all))
    }

    fn series_mut(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        let shared: [&mut dyn Paged; 11] = [
            &mut self.motions,
            &mut self.marks,
            &mut self.audit,
            &mut self.candidates,
            &mut self.scorecards,
            &mut self.episodes,
            &mut self.patterns,
            &mut self.feedback,
            &mut self.capsules,
            &mut self.merges,
            &mut self.facts,
        ];
        let own = self.files.iter_mut().flat_map(|file| -> [&mut dyn Paged; 7] {
            [
                &mut file.periods,
                &mut file.cases,
                &mut file.comparisons,
                &mut file.candidates,
                &mut file.loops,
                &mut file.upheld,
                &mut file.prints,
            ]
        });
        shared.into_iter().chain(own)
    }
}
