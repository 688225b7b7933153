//! The `search` command: when a text entered and left any skill.
//!
//! As with `git log -S`, a change counts if it alters how often a file has the text. So a line that is
//! only moved, and a file that is only renamed, do not count.

use std::collections::{BTreeMap, HashMap};

use evoledger_formats::skill::shown_path;
use evoledger_projections::Action;
use evoledger_schemas::{BlobHash, Manifest, Node, RelPath, Seq, SkillId, VersionHash};
use serde::Serialize;

use super::history::{Cause, Provenance, Step, imported_steps, renamed_from, steps_of, text_in};
use super::withholding::withhold_from_agent;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};

/// The changes that added or removed a text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Search {
    /// The changes: those of imported commits, and then those on record, oldest first.
    pub hits: Vec<Hit>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// One change to how often one file has a text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hit {
    /// The skill's name then.
    pub skill: String,
    /// Its id, unless only imported history knows of it.
    pub skill_id: Option<SkillId>,
    /// The file's path in the skill.
    pub file: String,
    /// Whether the file has the text more often afterwards, or less.
    pub change: Direction,
    /// How often the file has the text afterwards.
    pub count: usize,
    /// Who made the change, when and why.
    #[serde(flatten)]
    pub provenance: Provenance,
}

/// Which way a text went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// It entered the file.
    Added,
    /// It left the file.
    Removed,
}

/// One file's part in a step.
struct Edit<'a> {
    step: Step<'a>,
    path: RelPath,
    before: Option<BlobHash>,
    after: Option<BlobHash>,
}

struct Searcher<'a, 'b> {
    snapshot: &'b Snapshot<'a>,
    text: String,
    ignore_case: bool,
    /// How often each file that has been read has the text.
    counts: HashMap<BlobHash, usize>,
    /// The version that each skill's latest step led to, which its next step starts from.
    manifests: HashMap<VersionHash, Manifest>,
    /// How many changes could not be searched, because one side is erased or lost.
    unread: usize,
}

impl Project {
    /// Finds every change that added `text` to a live skill, or removed it.
    pub fn search(&self, text: &str, ignore_case: bool) -> Result<Search> {
        if text.trim().is_empty() {
            let hint = "give a word or a phrase, in quotes";
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "there is nothing to look for",
                hint,
            ));
        }
        let text = if ignore_case { text.to_lowercase() } else { text.to_owned() };
        self.read(|snapshot| {
            withhold_from_agent(snapshot, None)?;
            let (counts, manifests) = Default::default();
            let mut searcher =
                Searcher { snapshot, text: text.clone(), ignore_case, counts, manifests, unread: 0 };
            let mut hits = Vec::new();
            for steps in all_steps(snapshot).chunk_by(|a, b| a.cause.is_same_as(b.cause)) {
                hits.extend(searcher.hits_in(steps)?);
            }
            let unread = searcher.unread;
            let warning = format!("{unread} of the changes to files could not be searched, as one side is erased or lost");
            Ok(Search { hits, warnings: (unread > 0).then_some(warning).into_iter().collect() })
        })
    }
}

/// Returns the imported steps, and then those on record. An adoption goes on from the last commit.
fn all_steps<'a>(snapshot: &Snapshot<'a>) -> Vec<Step<'a>> {
    let state = snapshot.state;
    let mut steps = imported_steps(state);
    let mut committed: BTreeMap<_, _> = steps.iter().map(|step| (step.place, step.after)).collect();
    let mut decided: Vec<_> =
        state.skills().iter().flat_map(|it| steps_of(state, it.id, Seq(0))).collect();
    decided.sort_by_key(|step| step.cause.seq());
    for mut step in decided {
        if matches!(step.cause, Cause::Decision(_, period) if period.action == Action::Adopt) {
            step.before = committed.remove(step.place).flatten();
        }
        steps.push(step);
    }
    steps
}

impl<'a> Searcher<'a, '_> {
    /// Returns the hits in the steps of one record or commit.
    fn hits_in(&mut self, steps: &[Step<'a>]) -> Result<Vec<Hit>> {
        let mut edits = Vec::new();
        for step in steps {
            edits.extend(self.edits_of(step)?);
        }
        self.join_renames(&mut edits)?;
        let mut hits = Vec::new();
        for Edit { step, path, before, after } in edits {
            let (before, count) = (self.count(&path, before)?, self.count(&path, after)?);
            if before != count {
                hits.push(Hit {
                    skill: step.place.name().to_owned(),
                    skill_id: step.skill(self.snapshot.state).map(|skill| skill.id),
                    file: shown_path(step.place, &path).to_owned(),
                    change: if count > before { Direction::Added } else { Direction::Removed },
                    count,
                    provenance: step.cause.provenance(self.snapshot)?,
                });
            }
        }
        Ok(hits)
    }

    fn edits_of(&mut self, step: &Step<'a>) -> Result<Vec<Edit<'a>>> {
        let content = &self.snapshot.content;
        let known = step.before.and_then(|version| self.manifests.remove(&version));
        let old = known.map_or_else(|| content.manifest(step.before), Ok)?;
        let new = content.manifest(step.after)?;
        let mut edits = Vec::new();
        for path in old.differences(&new) {
            let [before, after] = [&old, &new].map(|side| match side.entries().get(path) {
                Some(Node::File { blob, .. }) => Some(*blob),
                _ => None,
            });
            if [before, after].into_iter().flatten().any(|blob| content.is_gone(blob)) {
                self.unread += 1;
            } else {
                edits.push(Edit { step: *step, path: path.clone(), before, after });
            }
        }
        self.manifests.extend(step.after.map(|version| (version, new)));
        Ok(edits)
    }

    /// Makes one edit of each file that went with the text and the file that it became.
    fn join_renames(&mut self, edits: &mut Vec<Edit<'a>>) -> Result<()> {
        let mut gone = Vec::new();
        for edit in edits.extract_if(.., |edit| edit.after.is_none()) {
            if self.count(&edit.path, edit.before)? > 0 {
                gone.push((self.text(&edit.path, edit.before)?, edit));
            }
        }
        for edit in edits.iter_mut().filter(|edit| edit.before.is_none()) {
            if !gone.is_empty() {
                let text = self.text(&edit.path, edit.after)?;
                let index = renamed_from(&text, gone.iter().map(|(old, _)| old.as_str()));
                edit.before = index.and_then(|index| gone.remove(index).1.before);
            }
        }
        edits.extend(gone.into_iter().map(|(_, edit)| edit));
        Ok(())
    }

    fn text(&self, path: &RelPath, blob: Option<BlobHash>) -> Result<String> {
        let text = blob.map(|blob| text_in(&self.snapshot.content, path, blob)).transpose()?;
        Ok(text.flatten().unwrap_or_default())
    }

    fn count(&mut self, path: &RelPath, blob: Option<BlobHash>) -> Result<usize> {
        let Some(hash) = blob else { return Ok(0) };
        if let Some(count) = self.counts.get(&hash) {
            return Ok(*count);
        }
        let text = self.text(path, blob)?;
        let text = if self.ignore_case { text.to_lowercase() } else { text };
        Ok(*self.counts.entry(hash).or_insert(text.matches(&self.text).count()))
    }
}
