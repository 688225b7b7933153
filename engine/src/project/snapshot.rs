//! A read-only view of a project at one record of its log, with lookups by id.

use std::collections::BTreeSet;
use std::rc::Rc;

use evoledger_projections::{Candidate, Episode, Member, Motion, RecordInfo, Skill, State};
use evoledger_schemas::{CandidateId, EpisodeId, MotionId, Name, RecordHash, Seq, SkillId};

use super::Project;
use super::content::Content;
use crate::error::{Error, ErrorCode, Result};

/// What every read and every decision works from. It cannot change the state or the ledger.
pub(crate) struct Snapshot<'a> {
    pub(crate) project: &'a Project,
    pub(crate) state: &'a State,
    pub(crate) content: Content<'a>,
    /// In a transaction, the member who will sign.
    pub(crate) signer: Option<Name>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(project: &'a Project, state: &'a State) -> Self {
        let content = Content::new(&*project.store, &project.env, state, Rc::default());
        Self { project, state, content, signer: None }
    }

    /// The ledger's id.
    pub(crate) fn ledger(&self) -> Result<RecordHash> {
        self.state.head().map(|head| head.ledger).ok_or_else(Error::inconsistent)
    }

    /// The member who will sign. A read has none, and nor has the record that starts a ledger.
    pub(crate) fn signing_member(&self) -> Option<&'a Member> {
        self.state.member(self.signer.as_ref()?.as_str())
    }

    /// Returns what the state knows of the record at `seq`, and the member who signed it.
    pub(crate) fn record_info(&self, seq: Seq) -> Result<(&'a RecordInfo, &'a Member)> {
        self.state.record_info(seq).ok_or_else(Error::inconsistent)
    }

    pub(crate) fn signer_of(&self, seq: Seq) -> Result<String> {
        Ok(self.record_info(seq)?.1.name.to_string())
    }

    pub(crate) fn skill(&self, id: SkillId) -> Result<&'a Skill> {
        self.state.skill(id).ok_or_else(Error::inconsistent)
    }

    /// The candidates with these ids, each once, in the order given.
    pub(crate) fn candidates(&self, ids: &[CandidateId]) -> Result<Vec<&'a Candidate>> {
        let mut seen = BTreeSet::new();
        ids.iter().filter(|id| seen.insert(**id)).map(|id| self.candidate(*id)).collect()
    }

    pub(crate) fn candidate(&self, id: CandidateId) -> Result<&'a Candidate> {
        self.state.candidate(id).ok_or_else(|| {
            let hint = "see them all with `evoledger list --all`";
            Error::input(ErrorCode::NotFound, format!("there is no candidate {id}"), hint)
        })
    }

    pub(crate) fn motion(&self, id: MotionId) -> Result<&'a Motion> {
        let hint = "see them with `evoledger motion`";
        let missing =
            || Error::input(ErrorCode::NotFound, format!("there is no motion {id}"), hint);
        self.state.motion(id).ok_or_else(missing)
    }

    pub(crate) fn episode(&self, id: EpisodeId) -> Result<&'a Episode> {
        self.state.episode(id).ok_or_else(|| {
            Error::input(
                ErrorCode::NotFound,
                format!("there is no episode {id}"),
                "see them with `evoledger episode --all`",
            )
        })
    }
}
