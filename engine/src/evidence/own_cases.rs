//! Finding the test cases that people have already: in a file or folder, or inside a skill.

use std::path::{Path, PathBuf};

use evoledger_formats::cases::{Files, NewCase, Suite, Task, own_cases, read_cases};
use evoledger_ledger::platform;
use evoledger_schemas::evidence::Slice;
use evoledger_schemas::{BlobHash, CandidateId, Manifest, Node, SkillId, VersionHash, limits};
use walkdir::WalkDir;

use super::replay::bench::Bench;
use super::replay::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Content, Keyring, Project, Snapshot, read_file, skill_label};
use crate::views::case_labels;
use crate::worktree::Mark;

/// One in this many cases is trained on, when nobody has said which.
const TRAINING_SHARE: usize = 3;

impl Project {
    /// Reads a file of cases, or a folder of them.
    pub fn read_cases(&self, path: &Path) -> Result<Suite> {
        let full = self.absolute(path);
        let bytes = (!full.is_dir()).then(|| read_file(&full)).transpose()?;
        // A case names its files from its own folder, or from the top of its skill.
        let above = || full.ancestors().skip(1);
        let top = above().take(3).find(|dir| Mark::of(dir) != Mark::Nothing);
        let top = top.or(above().find(|dir| !dir.ends_with("evals"))).unwrap_or(&full);
        let inner = platform::with_slashes(full.strip_prefix(top).unwrap_or(&full));
        let files = OnDisk { top: top.to_owned(), given: (inner.clone(), bytes) };
        require_some(read_cases(&files, &inner)?, &path.display().to_string())
    }

    /// Reads the cases that a skill's live version carries, such as its `evals/evals.json`.
    pub fn own_cases(&self, skill: &str) -> Result<Suite> {
        self.read(|snapshot| {
            let skill = snapshot.find_skill(skill)?;
            let live = format!("the live version of {}", skill_label(snapshot.state, &skill.place));
            let mut suite = require_some(cases_in_version(snapshot, skill.version)?, &live)?;
            let frozen = frozen_tasks(snapshot, skill.id)?;
            for case in &mut suite.cases {
                if frozen.iter().any(|(label, task)| *label == case.id && *task != case.task) {
                    let old = std::mem::take(&mut case.id);
                    case.id = format!("{old}-{}", BlobHash::of(case.task.fingerprint().as_bytes()).short());
                    suite.notes.push(format!(
                        "{old} has changed since it was frozen, and is taken as {}; retire the old one with `evoledger cases set`.",
                        case.id
                    ));
                }
            }
            Ok(suite)
        })
    }

    /// Like [`Self::own_cases`], but only for a person, and if the skill has no frozen cases yet.
    pub fn cases_to_offer(&self, skill: &str) -> Result<Option<Suite>> {
        self.read(|snapshot| {
            let skill = snapshot.find_skill(skill)?;
            let frozen = frozen_tasks(snapshot, skill.id)?;
            if frozen.iter().any(|(_, task)| task.brought_by.is_none()) || !is_person(snapshot)? {
                return Ok(None);
            }
            Ok(Some(cases_in_version(snapshot, skill.version)?).filter(|it| !it.cases.is_empty()))
        })
    }
}

/// Fails if `source` gave no cases, and says why each that it has was left out.
fn require_some(suite: Suite, source: &str) -> Result<Suite> {
    if suite.cases.is_empty() {
        let hint = [
            &suite.notes[..],
            &["give a file that has some, or write one with `evoledger cases draft`".into()],
        ]
        .concat();
        return Err(Error::input(
            ErrorCode::NotFound,
            format!("{source} has no case that can be run"),
            hint.join("\n"),
        ));
    }
    Ok(suite)
}

/// Makes some of these cases triggers, for the loop to train on, unless some are already.
pub fn set_aside_for_training(cases: &mut [NewCase]) {
    if cases.len() > 1 && cases.iter().all(|case| case.settings.slice != Some(Slice::Trigger)) {
        let undeclared = cases.iter_mut().filter(|case| case.settings.slice.is_none());
        undeclared
            .step_by(TRAINING_SHARE)
            .for_each(|case| case.settings.slice = Some(Slice::Trigger));
    }
}

/// Returns the cases that a candidate adds or edits, and that `settings` can run, as its triggers. Its
/// author knew them, so they are no evidence of a gain. Only a person can freeze them.
pub(super) fn brought_cases(
    snapshot: &Snapshot<'_>,
    id: CandidateId,
    settings: &Replay,
) -> Result<Vec<NewCase>> {
    let change = &snapshot.candidate(id)?.change;
    let mut cases = cases_in_version(snapshot, change.version)?.cases;
    if cases.is_empty() || !is_person(snapshot)? {
        return Ok(Vec::new());
    }
    // If the live version's cases are broken, all of the candidate's are its own.
    let live = cases_in_version(snapshot, change.base).unwrap_or_default().cases;
    let bench = Bench::new(snapshot, settings)?;
    cases.retain(|case| live.iter().all(|old| old.task != case.task) && bench.can_take(&case.task));
    let trigger = |case: NewCase| {
        let mut case =
            NewCase::new(format!("{id}/{}", case.id), Task { brought_by: Some(id), ..case.task });
        case.settings.slice = Some(Slice::Trigger);
        case
    };
    Ok(cases.into_iter().map(trigger).collect())
}

pub(super) fn cases_in_version(
    snapshot: &Snapshot<'_>,
    version: Option<VersionHash>,
) -> Result<Suite> {
    let content = &snapshot.content;
    Ok(own_cases(&InVersion { content, manifest: content.manifest(version)? })?)
}

/// The label and task of each of a skill's frozen cases, retired and locked ones included.
pub(super) fn frozen_tasks(snapshot: &Snapshot<'_>, skill: SkillId) -> Result<Vec<(String, Task)>> {
    let cases = snapshot.state.cases(skill).zip(case_labels(snapshot, skill)?);
    let frozen = cases.filter_map(|(case, label)| Some((label, case.content?)));
    frozen.map(|(label, task)| Ok((label, snapshot.content.document(task)?))).collect()
}

fn is_person(snapshot: &Snapshot<'_>) -> Result<bool> {
    let signer = Keyring::new(&snapshot.project.env).member(snapshot.state)?.name;
    Ok(snapshot.state.member(signer.as_str()).is_some_and(|member| member.is_person()))
}

struct InVersion<'a> {
    content: &'a Content<'a>,
    manifest: Manifest,
}

impl Files for InVersion<'_> {
    fn paths(&self) -> Vec<String> {
        self.manifest.blobs().map(|(path, _)| path.to_string()).collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let Node::File { blob, .. } = self.manifest.entries().get(path)? else { return None };
        self.content.blob(*blob).ok()
    }
}

struct OnDisk {
    top: PathBuf,
    /// The path that the user gave, and its bytes if it is a file. A pipe can be read only once.
    given: (String, Option<Vec<u8>>),
}

impl Files for OnDisk {
    fn paths(&self) -> Vec<String> {
        let walk = WalkDir::new(&self.top).sort_by_file_name().into_iter();
        let walk =
            walk.filter_entry(|it| it.file_name() != ".git" && it.file_name() != "node_modules");
        let files = walk.flatten().take(limits::ROOT_FOLDERS).filter(|it| it.file_type().is_file());
        files
            .filter_map(|it| {
                platform::recorded_name(it.path().strip_prefix(&self.top).ok()?).map(String::from)
            })
            .collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        if path == self.given.0 {
            self.given.1.clone()
        } else {
            read_file(&self.top.join(path)).ok()
        }
    }
}
