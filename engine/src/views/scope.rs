//! Checking a candidate's edits against its episode's contract.
//!
//! The contract's *scope* says which files and Markdown sections may change, and by how many lines.
//! This file splits a change into edited parts, reports those outside the scope as *breaches*, and
//! lists the defects and requirements that an edit can address.

use std::rc::Rc;

use evoledger_formats::episode::{Contract, Scope};
use evoledger_formats::sequence::{DiffTag, steps};
use evoledger_formats::skill::{Trail, changed_sections, sections, shown_path, text_of};
use evoledger_formats::text::with_line_feeds;
use evoledger_projections::{Candidate, Episode};
use evoledger_schemas::episode::Cause;
use evoledger_schemas::payload::Origin;
use evoledger_schemas::{MAIN_FILE, Node, Place, RelPath, VersionHash, is_main_file};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::episodes::attribution_findings;
use crate::error::{Error, Result};
use crate::project::Snapshot;

/// One of a candidate's changes, and what it is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MappedChange {
    /// A file, or `FILE#HEADING`.
    pub change: String,
    /// The defects and requirements that it answers.
    pub addresses: Vec<Requirement>,
}

/// A diagnosed defect, or something that a contract requires.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requirement {
    /// Such as `defect-1`, `target` or `invariant-2`.
    pub id: String,
    /// What it says.
    pub text: String,
}

/// A changed file, or a changed section of a Markdown file.
pub(crate) struct EditedPart {
    path: RelPath,
    /// The headings that lead to the changed section; `None` if the part is a whole file.
    section: Option<Trail>,
    /// The skill's place. It is needed because a single-file skill is shown under its own file
    /// name.
    place: Place,
    /// The sections that the file had before.
    before: Rc<[Trail]>,
}

/// Every part that differs between two versions of a skill.
pub(crate) struct EditedParts {
    pub(crate) parts: Vec<EditedPart>,
    /// How many lines are added and removed, unless a binary file or a link changes too.
    lines: Option<u64>,
}

impl EditedPart {
    pub(crate) fn is_in_file(&self, pattern: &str) -> bool {
        names_file(pattern, &self.path, Some(&self.place))
    }

    /// Whether this part is in the named section. If the file had that heading before, only that
    /// section counts, and not one of the same name that is added elsewhere.
    pub(crate) fn is_in_section(&self, name: &str) -> bool {
        let (file, heading) = split_section(name);
        let mut known = self
            .before
            .iter()
            .filter(|trail| is_under(&trail[trail.len().saturating_sub(1)..], heading))
            .peekable();
        self.is_in_file(file)
            && match &self.section {
                None => true,
                Some(trail) if known.peek().is_none() => is_under(trail, heading),
                Some(trail) => known.any(|section| trail.starts_with(section)),
            }
    }

    /// Whether `scope` allows this part to change. If the scope names sections of a file, only
    /// those sections of it may change. A scope that names nothing allows everything.
    fn is_in(&self, scope: &Scope) -> bool {
        let mut sections =
            scope.sections.iter().filter(|name| self.is_in_file(split_section(name).0)).peekable();
        if sections.peek().is_some() {
            return sections.any(|name| self.is_in_section(name));
        }
        (scope.files.is_empty() && scope.sections.is_empty())
            || scope.files.iter().any(|file| self.is_in_file(file))
    }
}

impl std::fmt::Display for EditedPart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.section.as_ref().and_then(|trail| trail.last()) {
            Some(heading) => write!(f, "{}#{heading}", shown_path(&self.place, &self.path)),
            None => f.write_str(shown_path(&self.place, &self.path)),
        }
    }
}

impl EditedParts {
    /// Returns a message for each way in which these edits leave `scope`. `moves` says whether the
    /// skill is also renamed or moved.
    pub(crate) fn breaches(&self, scope: &Scope, moves: bool) -> Vec<String> {
        let outside = self.parts.iter().filter(|edit| !edit.is_in(scope));
        let mut breaches: Vec<_> =
            outside.map(|edit| format!("{edit} is outside the contract's scope")).collect();
        breaches.extend(scope.max_lines.and_then(|limit| {
            match self.lines {
                Some(lines) => (lines > limit)
                    .then(|| format!("{lines} lines change, and the contract allows {limit}")),
                None => Some(
                    "the contract limits changed lines, which cannot be counted in a binary file or link"
                        .into(),
                ),
            }
        }));
        let is_bounded = !(scope.files.is_empty() && scope.sections.is_empty());
        if moves && is_bounded {
            breaches.push("it moves the skill, which is outside the contract's scope".into());
        }
        breaches
    }
}

/// Splits a section's name, `FILE.md#HEADING`, into file and heading. A bare heading is in
/// `SKILL.md`.
pub(crate) fn split_section(name: &str) -> (&str, &str) {
    let (file, heading) = name
        .split_once('#')
        .filter(|(file, _)| file.to_lowercase().ends_with(".md"))
        .unwrap_or((MAIN_FILE, name));
    (file, heading.trim_start_matches('#').trim())
}

/// Whether any heading in `trail` is `heading`, ignoring case.
pub(crate) fn is_under(trail: &[String], heading: &str) -> bool {
    trail.iter().any(|title| title.to_lowercase() == heading.to_lowercase())
}

/// Whether a pattern matches a file of the skill at `place`, or a folder that it is in.
pub(crate) fn names_file(pattern: &str, path: &RelPath, place: Option<&Place>) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let mut names =
        path.folders().chain([path.as_str()]).chain(place.map(|place| shown_path(place, path)));
    names.any(|name| WildMatch::new(pattern).matches(name))
        || (is_main_file(path.as_str()) && is_main_file(pattern))
}

/// Returns the files and Markdown sections that differ between two versions, and the lines changed.
pub(crate) fn edits_between(
    snapshot: &Snapshot<'_>,
    place: &Place,
    base: Option<VersionHash>,
    version: Option<VersionHash>,
) -> Result<EditedParts> {
    let manifests = [snapshot.content.manifest(base)?, snapshot.content.manifest(version)?];
    let mut edits = EditedParts { parts: Vec::new(), lines: Some(0) };
    for path in manifests[0].differences(&manifests[1]) {
        let [old, new] = manifests.each_ref().map(|manifest| match manifest.entries().get(path) {
            Some(Node::File { blob, .. }) => {
                Ok(text_of(path, &snapshot.content.blob_or_nothing(*blob)?)
                    .map(|text| with_line_feeds(&text).into_owned()))
            }
            Some(Node::Link(_)) => Ok(None),
            None => Ok::<_, Error>(Some(String::new())),
        });
        let (old, new) = (old?, new?);
        let lines = old.as_ref().zip(new.as_ref()).map(|(old, new)| {
            let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
            let changes =
                steps(&old, &new, None).into_iter().filter(|it| it.tag() != DiffTag::Equal);
            changes.map(|it| (it.old_range().len() + it.new_range().len()) as u64).sum::<u64>()
        });
        edits.lines = edits.lines.zip(lines).map(|(sum, lines)| sum + lines);
        let mut changed = Vec::new();
        let mut before = Rc::default();
        if path.as_str().to_lowercase().ends_with(".md") {
            let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
            changed.extend(changed_sections(&old, &new).into_iter().map(Some));
            before = sections(&old).into_iter().map(|(trail, _)| trail).collect();
        }
        if changed.is_empty() {
            changed.push(None);
        }
        edits.parts.extend(changed.into_iter().map(|section| EditedPart {
            path: path.clone(),
            section,
            place: place.clone(),
            before: Rc::clone(&before),
        }));
    }
    Ok(edits)
}

/// Returns a message for each way in which a candidate leaves `scope`.
pub(crate) fn scope_breaches(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    scope: &Scope,
) -> Result<Vec<String>> {
    Ok(edits_between(
        snapshot,
        &candidate.change.place,
        candidate.change.base,
        candidate.change.version,
    )?
    .breaches(scope, candidate.moves))
}

/// Returns a message for each way in which a candidate leaves the scope of its own contract, if
/// any.
pub(super) fn contract_breaches(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<Vec<String>> {
    contract_text_of(snapshot, candidate)?
        .map_or(Ok(Vec::new()), |contract| scope_breaches(snapshot, candidate, &contract.scope))
}

/// Reads a contract's scope. Fails if the contract's text is erased or lost, since an empty scope
/// in its place would allow every edit.
pub(crate) fn read_contract_scope(
    snapshot: &Snapshot<'_>,
    contract: evoledger_schemas::ProseHash,
) -> Result<Scope> {
    let hint = "amend it with `evoledger episode contract`";
    snapshot
        .content
        .require_document(contract)
        .map(|contract: Contract| contract.scope)
        .map_err(|error| error.within("the contract").with_hint(hint))
}

/// Reads the contract that a candidate is judged under, if it has one.
pub(crate) fn contract_text_of(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<Option<Contract>> {
    snapshot
        .state
        .contract_of(candidate)
        .map(|contract| snapshot.content.document(contract.draft.text))
        .transpose()
}

/// Returns a warning for each open episode on the candidate's skill, if the candidate is undecided
/// and belongs to no episode. Its approver should know that it goes around that work.
pub(crate) fn bypassed_episodes(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Vec<String> {
    if candidate.remit.is_some() || candidate.outcome.is_some() {
        return Vec::new();
    }
    let open = snapshot
        .state
        .open_episodes()
        .filter(|episode| episode.skill == Some(candidate.change.skill))
        // The loop repairs a skill's routing with a candidate that changes its description.
        .filter(|episode| {
            let blamed = episode.attribution.as_ref().and_then(|(_, found)| found.blamed().next());
            (candidate.origin, blamed) != (Origin::Eval, Some(Cause::Routing))
        });
    let warning = |episode: &Episode| {
        let blamed = episode.attribution.as_ref().and_then(|(_, found)| found.blamed().next());
        let state = match blamed {
            _ if !episode.contracts.is_empty() => "has a contract for this skill".to_owned(),
            Some(cause) => format!("blames the {cause}"),
            None => "is still diagnosing this skill".to_owned(),
        };
        format!("{} is no part of {}, which {state}", candidate.id, episode.id)
    };
    open.map(warning).collect()
}

/// Returns what an episode's candidates may say that an edit addresses: the diagnosed defects, and
/// the contract's target and invariants.
pub(crate) fn requirements_of(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
) -> Result<Vec<Requirement>> {
    let numbered = |kind: &'static str| {
        move |(number, text)| Requirement { id: format!("{kind}-{number}"), text }
    };
    let mut all: Vec<_> = (1_u32..)
        .zip(attribution_findings(snapshot, episode)?.defects)
        .map(numbered("defect"))
        .collect();
    if let Some(Contract { target, invariants, .. }) = contract_in_force(snapshot, episode)? {
        all.push(Requirement { id: "target".into(), text: target });
        all.extend(
            (1..)
                .zip(invariants.into_iter().map(|invariant| invariant.text))
                .map(numbered("invariant")),
        );
    }
    Ok(all)
}

/// Reads an episode's latest confirmed contract, if it has one.
fn contract_in_force(snapshot: &Snapshot<'_>, episode: &Episode) -> Result<Option<Contract>> {
    episode
        .contracts
        .last()
        .map(|contract| snapshot.content.document(contract.draft.text))
        .transpose()
}
