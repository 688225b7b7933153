//! A candidate's *findings*: what a reviewer should notice about it. A high one needs a person to
//! accept the risk, and the rest are notes.
//!
//! They come from the files that the candidate changes, from the ledger's history, and from other
//! tools' scans. While a candidate waits they are worked out afresh, so a proposer cannot understate
//! them. Once it is decided, they are the ones that went on record with the decision.

use evoledger_formats::findings::{self, Finding, Kind, Lines, reference_to, undoes};
use evoledger_formats::secrets::without_tokens;
use evoledger_formats::skill::{FrontMatter, shown_path, text_of};
use evoledger_projections::{Action, Candidate, Outcome, Period, Scan};
use evoledger_schemas::payload::{Change, FindingsShown};
use evoledger_schemas::{Form, MAIN_FILE, Manifest, Node, ProseHash, RelPath, is_main_file};
use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::project::{Content, Snapshot, skill_label};

/// How many of a skill's latest changes a draft is checked for undoing.
const CHANGES_LOOKED_BACK: usize = 20;

/// What is kept of another tool's scan, beside its report.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ScanResult {
    pub(crate) tool: String,
    pub(crate) findings: Vec<Finding>,
}

/// Returns a candidate's findings, the high ones first.
pub(crate) fn findings_of(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Result<Vec<Finding>> {
    let content = &snapshot.content;
    if candidate.outcome.is_some() || candidate.defect.is_some() {
        return candidate.shown.map_or(Ok(Vec::new()), |shown| content.document(shown));
    }
    let change = snapshot.state.promotion(candidate);
    let (old, new) = (content.manifest(change.base)?, content.manifest(change.version)?);
    let mut all = findings::in_change(&old, &new, |blob| content.blob_or_nothing(blob))?;
    all.extend(taken_names(snapshot, &change, &old, &new)?);
    // This reads many old versions, and gives the same until the skill changes, or content goes or returns.
    let state = snapshot.state;
    let latest = state.period(change.skill).map(|period| period.seq);
    let lost: Vec<_> = state.lost().keys().map(|blob| content.is_gone(*blob)).collect();
    let inputs = (&change, latest, state.erased().len(), lost);
    let undone = || undone_changes(snapshot, &change, &old, &new);
    all.extend(state.answer_about(candidate.id, inputs, undone)?);
    all.extend(turned_down_before(snapshot, &change));
    if change.place.form == Form::File {
        all.iter_mut().for_each(|finding| finding.file = change.place.path.to_string());
    }
    if affects_others(snapshot, &change, &old, &new) {
        all.extend(references_to(snapshot, &change)?);
    }
    for scan in snapshot.state.scans_of(candidate) {
        all.extend(scanned(content, scan)?);
    }
    // A finding quotes the skill, and goes on to pull requests and the record.
    for finding in &mut all {
        finding.message = without_tokens(&finding.message);
    }
    findings::sort(&mut all);
    Ok(all)
}

/// Like [`findings_of`], but damaged content gives a warning and no findings. One such candidate must
/// not keep the inbox from being listed, or itself from being rejected.
pub(crate) fn findings_if_readable(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<Vec<Finding>> {
    match findings_of(snapshot, candidate) {
        Err(error) if error.kind() == ErrorKind::Integrity => {
            (snapshot.project.env.warn)(&format!("{} has unknown findings: {error}", candidate.id));
            Ok(Vec::new())
        }
        findings => findings,
    }
}

/// Returns the event that puts `findings` on record with a decision, unless there are none. The
/// reason `accepted` is kept only if there is a risk to accept.
pub(crate) fn findings_event(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    findings: &[Finding],
    accepted: Option<ProseHash>,
) -> Result<Option<FindingsShown>> {
    if findings.is_empty() {
        return Ok(None);
    }
    let high = count_high(findings);
    Ok(Some(FindingsShown {
        candidate: candidate.id,
        findings: snapshot.content.add_document(&findings)?,
        high,
        accepted: accepted.filter(|_| high > 0),
    }))
}

pub(crate) fn count_high(findings: &[Finding]) -> u32 {
    findings.iter().filter(|finding| finding.is_high()).count().try_into().unwrap_or(u32::MAX)
}

/// Returns a line for each scan of a candidate: the tool, and who handed its report in.
pub(super) fn scans_in_words(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<Vec<String>> {
    let describe = |scan: &Scan| {
        let tool = snapshot.content.document::<ScanResult>(scan.findings)?.tool;
        Ok(format!("{tool}, given by {} at seq {}", snapshot.signer_of(scan.seq)?, scan.seq))
    };
    snapshot.state.scans_of(candidate).map(describe).collect()
}

/// Returns a scan's findings. The chain says how many are high, so erasing them hides no risk.
fn scanned(content: &Content<'_>, scan: &Scan) -> Result<Vec<Finding>> {
    let mut findings = content.document::<ScanResult>(scan.findings)?.findings;
    if count_high(&findings) < scan.high {
        let message = format!("the scan at seq {} had high findings, now unreadable", scan.seq);
        let finding = Finding::new(Kind::Scanner, MAIN_FILE, None, message);
        findings.push(Finding { severity: findings::Severity::High, ..finding });
    }
    Ok(findings)
}

/// Finds each other live skill whose name the change takes: as its folder's name, by which Claude
/// Code knows it, or in its front matter, by which Codex does.
fn taken_names(
    snapshot: &Snapshot<'_>,
    change: &Change,
    old: &Manifest,
    new: &Manifest,
) -> Result<Vec<Finding>> {
    let declared = |manifest| -> Result<Option<String>> {
        let front = snapshot.content.main_file(manifest)?.and_then(|it| FrontMatter::parse(&it));
        Ok(front.and_then(|front| front.text("name").map(str::to_owned)))
    };
    let before = declared(old)?;
    let mut names: Vec<_> =
        declared(new)?.filter(|name| Some(name) != before.as_ref()).into_iter().collect();
    names.extend(snapshot.state.is_arrival(change).then(|| change.place.name().to_owned()));
    let others = names.iter().flat_map(|name| snapshot.state.namesakes(change, name));
    let finding = |place| {
        Finding::new(Kind::NameTaken, MAIN_FILE, None, format!("takes the name of {place}"))
    };
    Ok(others.map(|other| finding(&other.place)).collect())
}

/// Finds each recent decision on the skill that the change takes back, as happens when a draft was
/// copied before that decision went live.
fn undone_changes(
    snapshot: &Snapshot<'_>,
    change: &Change,
    old: &Manifest,
    new: &Manifest,
) -> Result<Vec<Finding>> {
    let content = &snapshot.content;
    let mut found = Vec::new();
    if change.base.is_none() || change.version.is_none() {
        return Ok(found);
    }
    let periods: Vec<_> =
        snapshot.state.periods(change.skill).rev().take(CHANGES_LOOKED_BACK + 1).collect();
    let versions = periods.iter().map(|period| content.manifest(period.version));
    let versions = versions.collect::<Result<Vec<_>>>()?;
    for path in old.differences(new) {
        let lines_in = |version| text_at(content, version, path).map(|text| Lines::of(&text));
        let (live, draft) = (lines_in(old)?, lines_in(new)?);
        // What one change started from is what the one before it made, and is read only once.
        let mut made = None;
        for ([later, earlier], [after, before]) in
            periods.array_windows().zip(versions.array_windows())
        {
            if before.entries().get(path) == after.entries().get(path) {
                continue;
            } else if earlier.version.is_none() || !is_standing_decision(snapshot, later) {
                made = None;
                continue;
            }
            let after = made.take().map_or_else(|| lines_in(after), Ok)?;
            let before = made.insert(lines_in(before)?);
            if let Some(line) = undoes([before, &after, &live, &draft]) {
                let what = later.candidate.map_or("the change".into(), |id| id.to_string());
                let message = format!("undoes {what}, which went live at seq {}", later.seq);
                found.push(Finding::new(Kind::UndoesChange, path.as_str(), Some(line), message));
            }
        }
    }
    Ok(found)
}

/// Whether a period began with a change that someone wanted, and that has not been rolled back.
fn is_standing_decision(snapshot: &Snapshot<'_>, period: &Period) -> bool {
    let outcome = period.candidate.and_then(|id| snapshot.state.candidate(id)?.outcome);
    !matches!(period.action, Action::Rollback | Action::Adopt | Action::Release)
        && !matches!(outcome, Some((Outcome::RolledBack, _)))
}

/// The text of a file in a version. A binary file stands as its hash, and an absent one is empty.
fn text_at(content: &Content<'_>, manifest: &Manifest, path: &RelPath) -> Result<String> {
    let Some(&Node::File { blob, .. }) = manifest.entries().get(path) else {
        return Ok(String::new());
    };
    let bytes = content.blob_or_nothing(blob)?;
    Ok(text_of(path, &bytes).map_or_else(|| blob.to_string(), Into::into))
}

fn turned_down_before(snapshot: &Snapshot<'_>, change: &Change) -> Option<Finding> {
    let earlier = snapshot.state.turned_down_before(change)?;
    let message = format!("these bytes were {} as {}", snapshot.state.status(earlier), earlier.id);
    Some(Finding::new(Kind::RejectedBefore, MAIN_FILE, None, message))
}

/// Whether a change could break another skill that relies on this one: the skill goes or moves, or a
/// file of it other than `SKILL.md` changes or goes.
fn affects_others(
    snapshot: &Snapshot<'_>,
    change: &Change,
    old: &Manifest,
    new: &Manifest,
) -> bool {
    let is_changed = |(path, node): (&RelPath, &Node)| {
        !is_main_file(path.as_str()) && new.entries().get(path) != Some(node)
    };
    let moves = change.base.is_some() && snapshot.state.is_arrival(change);
    change.version.is_none() || moves || old.entries().iter().any(is_changed)
}

/// Returns a note for each other live skill that refers to the skill of `change`, by its live name.
pub(crate) fn references_to(snapshot: &Snapshot<'_>, change: &Change) -> Result<Vec<Finding>> {
    let name = snapshot.skill(change.skill)?.place.name();
    let mut found = Vec::new();
    for other in snapshot.state.live().filter(|other| other.place.name() != name) {
        let manifest = snapshot.content.manifest(other.version)?;
        for path in manifest.entries().keys() {
            if let Some(line) = reference_to(name, &text_at(&snapshot.content, &manifest, path)?) {
                let label = skill_label(snapshot.state, &other.place);
                let file = match other.place.form {
                    Form::File => shown_path(&other.place, path).to_owned(),
                    _ => format!("{label}/{path}"),
                };
                let message = format!("{label} refers to {name}");
                found.push(Finding::new(Kind::ReferredTo, &file, Some(line), message));
                break;
            }
        }
    }
    Ok(found)
}
