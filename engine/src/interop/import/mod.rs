//! Importing other tools' records. Sources are only read, and nothing in them is run.
//!
//! What a source says is recorded as a "fact": a claim, which makes nothing live. A pending draft
//! also becomes a candidate. Each submodule reads one kind of source; this file holds what they
//! share, including the keys that keep a fact from being imported twice.

pub(super) mod drafts;
pub(super) mod ethos;
pub(super) mod gep;
pub(super) mod git;
pub(super) mod ledger;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evoledger_projections::Root;
use evoledger_schemas::outside::{ClaimKind, ClaimedVersion, FactImported, Source};
use evoledger_schemas::payload::Origin;
use evoledger_schemas::{BlobHash, Event, Form, Place, Seq, Timestamp, VersionHash};
use serde::Serialize;

use crate::error::{Error, ErrorCode, ErrorKind, Result};
use crate::project::{Access, Project, Snapshot, read_text};
use crate::skills::{Draft, Proposals, bare_draft, with_main_file};
use crate::transaction::{Plan, Request, Transaction, screen_file, screen_version, write_several};
use crate::views::{CandidateSummary, Words, candidate_summary, shortened};

/// The most facts in one record, which keeps a record far below the limit on its size.
const FACTS_AT_ONCE: usize = 256;

/// What an import brought in, or would.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// How many facts are new.
    pub imported: usize,
    /// How many of each kind.
    pub kinds: BTreeMap<ClaimKind, usize>,
    /// How many were on record already.
    pub known: usize,
    /// The drafts that entered the inbox.
    pub candidates: Vec<CandidateSummary>,
    /// Everything that could not be taken.
    pub skipped: Vec<Skipped>,
    /// The ledger's last record.
    pub seq: Option<Seq>,
    /// Whether nothing was recorded because this was only a trial.
    pub dry_run: bool,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// Something in a source that an import could not take.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its file; in git, `commit:path`.
    pub file: String,
    /// Its line, unless the whole file is meant.
    pub line: Option<usize>,
    /// Why it was skipped.
    pub why: String,
}

/// A position in a source: a file, and a line unless the whole file is meant.
#[derive(Debug, Clone)]
struct SourcePosition(String, Option<usize>);

impl SourcePosition {
    fn skip(&self, why: impl ToString) -> Skipped {
        Skipped { file: self.0.clone(), line: self.1, why: why.to_string() }
    }

    /// The lines of a file that are not blank.
    fn lines<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Self, &'a str)> {
        (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.trim().is_empty())
            .map(|(number, line)| (Self(self.0.clone(), Some(number)), line))
    }

    /// Parses `text`, which was found at this position, as JSON.
    fn parse<'a, T: serde::Deserialize<'a>>(&self, text: &'a str) -> Result<T, Skipped> {
        serde_json::from_str(text).map_err(|error| {
            let why = error.to_string();
            let why = why.rsplit_once(" at line ").map_or(why.as_str(), |(why, _)| why);
            Self(self.0.clone(), self.1.or(Some(error.line().max(1))))
                .skip(format!("it is not the JSON expected: {why}"))
        })
    }
}

/// The version that a fact is about, and the draft to propose if the fact is a pending one.
type Located = (Option<ClaimedVersion>, Option<Draft>);
/// Works out an item's [`Located`] against the ledger. It may add a note to the item's words.
type Locate<'a> = Box<dyn Fn(&Snapshot<'_>, &mut Words) -> Result<Located> + 'a>;

/// One fact as it was read from a source, before it is matched to this ledger's skills.
pub(crate) struct Item<'a> {
    spot: SourcePosition,
    kind: ClaimKind,
    /// A text that identifies the item within its source.
    key: String,
    at: Option<Timestamp>,
    words: Words,
    file: Option<Vec<u8>>,
    /// Finds the version that it is about in this ledger's terms, and the candidate that it becomes.
    locate: Option<Locate<'a>>,
}

/// Runs `work` in a transaction, or in a dry run, and counts the facts and candidates that it
/// added.
fn run_import(
    project: &Project,
    dry_run: bool,
    work: impl Fn(&mut Transaction<'_>, &mut Imported) -> Result<()>,
) -> Result<Imported> {
    let import = |transaction: &mut Transaction<'_>| {
        let before = transaction.snapshot().state.seq();
        let mut result = Imported { dry_run, ..Imported::default() };
        work(transaction, &mut result)?;
        result.warnings.append(transaction.warnings());
        let snapshot = transaction.snapshot();
        for fact in snapshot.state.facts().rev().take_while(|fact| fact.seq > before) {
            result.imported += 1;
            *result.kinds.entry(fact.claim.kind).or_default() += 1;
        }
        result.candidates = snapshot
            .state
            .candidates_from(before.next())
            .map(|c| candidate_summary(&snapshot, c))
            .collect::<Result<_>>()?;
        result.seq = Some(if dry_run { before } else { snapshot.state.seq() });
        Ok(result)
    };
    if !dry_run {
        return write_several(project, import);
    }
    let state = project.fold_and_validate_log(Access::Read, |_, _| ())?;
    let member = project.signing_identity(&state)?.member();
    import(&mut Transaction::dry_run(project, &mut Request::of_several(), state, member))
}

/// Records the items that are not on record yet. An item that fails is skipped, unless the failure
/// is one of the ledger's integrity.
fn import_items(
    project: &Project,
    source: Source,
    items: &[Item<'_>],
    skipped: &[Skipped],
    dry_run: bool,
) -> Result<Imported> {
    run_import(project, dry_run, |transaction, result| {
        let mut known: BTreeSet<_> =
            transaction.snapshot().state.facts().map(|fact| fact.claim.key).collect();
        let new: Vec<_> =
            items.iter().filter(|item| known.insert(key_of(source, &item.key))).collect();
        result.known = items.len() - new.len();
        result.skipped = skipped.to_vec();
        for (index, chunk) in new.chunks(FACTS_AT_ONCE).enumerate() {
            let plan = {
                let snapshot = &transaction.snapshot();
                let mut proposals = Proposals::new(snapshot.state);
                for (done, item) in (index * FACTS_AT_ONCE + 1..).zip(chunk) {
                    project.env.report("importing", done, Some(new.len()));
                    match fact_event(snapshot, source, item, &mut proposals, &mut result.skipped) {
                        Ok(fact) => proposals.events.push(fact),
                        Err(error) if error.kind() == ErrorKind::Integrity => {
                            return Err(error);
                        }
                        Err(error) => result.skipped.push(item.spot.skip(error)),
                    }
                }
                Plan::of_all(proposals.events)
            };
            transaction.append(plan)?;
        }
        result.skipped.sort();
        Ok(())
    })
}

/// Returns the event for one item, after screening it for secrets and erased content. A new draft
/// is added to `proposals`.
fn fact_event(
    snapshot: &Snapshot<'_>,
    source: Source,
    item: &Item<'_>,
    proposals: &mut Proposals<'_>,
    skipped: &mut Vec<Skipped>,
) -> Result<Event> {
    let mut words =
        Words { message: item.words.message.as_deref().map(shortened), ..item.words.clone() };
    let (version, draft) = item
        .locate
        .as_ref()
        .map(|locate| locate(snapshot, &mut words))
        .transpose()?
        .unwrap_or_default();
    let file = item.file.clone().map(|bytes| snapshot.content.add_bytes(bytes));
    if let Some(file) = file {
        snapshot.content.require_not_erased(file)?;
        screen_file(snapshot, "its record", file)?;
    }
    if let Some(ClaimedVersion { place, version: Some(version) }) = &version {
        screen_version(snapshot, place, *version, live_at(snapshot, place))?;
    }
    let is_new = |draft: &Draft| {
        let mut waiting = snapshot.state.undecided().map(|c| &c.change);
        draft.version != draft.skill.and_then(|id| snapshot.state.skill(id)?.version)
            && !waiting.any(|other| (&other.place, other.version) == (&draft.place, draft.version))
    };
    let candidate = draft.filter(is_new).map(|draft| proposals.add(&draft)).transpose()?;
    skipped.extend(words.note.iter().map(|note| item.spot.skip(note)));
    let key = key_of(source, &item.key);
    let words = snapshot.content.add_document(&words)?;
    let versions = version.into_iter().collect();
    Ok(Event::FactImported(FactImported {
        source,
        kind: item.kind,
        key,
        at: item.at,
        lineage: None,
        versions,
        candidate,
        words,
        file,
    }))
}

/// Returns the place of the live skill called `name`, in `root` or else in any root. If there is
/// none, returns the place where a new skill would go.
fn imported_place(
    snapshot: &Snapshot<'_>,
    name: &str,
    form: Form,
    root: Option<&Root>,
) -> Result<Place> {
    let is_here =
        |place: &&Place| place.name() == name && root.is_none_or(|root| root.name == place.root);
    if let Some(place) = snapshot.state.live().map(|skill| &skill.place).find(is_here) {
        return Ok(place.clone());
    }
    let shared = snapshot.state.roots().min_by_key(|root| root.personality.is_some());
    let root = root.or(shared).ok_or_else(|| {
        Error::input(
            ErrorCode::NotFound,
            "no root is tracked",
            "add one with `evoledger root add PATH`",
        )
    })?;
    let path = if form == Form::File { format!("{name}.md") } else { name.to_owned() };
    Ok(Place { root: root.name.clone(), path: path.parse()?, form })
}

/// Stores and returns the version that is `base` with `bytes` as its `SKILL.md`.
fn with_main_text(
    snapshot: &Snapshot<'_>,
    base: Option<VersionHash>,
    bytes: &[u8],
) -> Result<VersionHash> {
    Ok(snapshot.content.add_manifest(&with_main_file(
        snapshot,
        base,
        snapshot.content.add_bytes(bytes.to_vec()),
    )?))
}

/// Returns the claimed version for another tool's pending draft, and the draft to propose unless it
/// is the same as `base`.
fn imported_draft(
    snapshot: &Snapshot<'_>,
    place: Place,
    base: Option<VersionHash>,
    version: VersionHash,
    rationale: &str,
) -> Result<Located> {
    let skill = snapshot.state.skill_for(&place).map(|skill| skill.id);
    let mut draft = bare_draft(snapshot, skill, &place, (base, Some(version)), Origin::Legacy)?;
    draft.rationale = Some(snapshot.content.add_prose("rationale", &shortened(rationale))?);
    Ok((
        Some(ClaimedVersion { place, version: Some(version) }),
        Some(draft).filter(|_| base != Some(version)),
    ))
}

fn live_at(snapshot: &Snapshot<'_>, place: &Place) -> Option<VersionHash> {
    snapshot.state.skill_for(place)?.version
}

/// Reads a source's file as text. Returns `None` if the file is absent, or if it cannot be read, in
/// which case it is added to `skipped`.
fn source_text(
    project: &Project,
    path: &Path,
    skipped: &mut Vec<Skipped>,
) -> Option<(SourcePosition, String)> {
    let spot = SourcePosition(project.display_path(path), None);
    let text = read_text(path.symlink_metadata().is_ok().then_some(path)?);
    text.map_err(|error| skipped.push(spot.skip(error))).ok().map(|text| (spot, text))
}

/// Returns the hash by which a later import recognises a fact as already on record.
pub(crate) fn key_of(source: Source, key: &str) -> BlobHash {
    BlobHash::of(format!("{source}\n{key}").as_bytes())
}

fn timestamp(text: &str) -> Option<Timestamp> {
    Some(Timestamp::from_millis(
        chrono::DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis(),
    ))
}
