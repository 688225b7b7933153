//! Bringing in other tools' records. Sources are only read, and nothing in them is run.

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

/// Facts in one record. This keeps it far below the limit on its size.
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
    /// Why.
    pub why: String,
}

/// Where something is in a source.
#[derive(Debug, Clone)]
struct Spot(String, Option<usize>);

impl Spot {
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

    fn parse<'a, T: serde::Deserialize<'a>>(&self, text: &'a str) -> Result<T, Skipped> {
        serde_json::from_str(text).map_err(|error| {
            let why = error.to_string();
            let why = why.rsplit_once(" at line ").map_or(why.as_str(), |(why, _)| why);
            Self(self.0.clone(), self.1.or(Some(error.line().max(1))))
                .skip(format!("it is not the JSON expected: {why}"))
        })
    }
}

type Located = (Option<ClaimedVersion>, Option<Draft>);
type Locate<'a> = Box<dyn Fn(&Snapshot<'_>, &mut Words) -> Result<Located> + 'a>;

/// One fact as it was read.
pub(crate) struct Item<'a> {
    spot: Spot,
    kind: ClaimKind,
    /// Whatever tells it from all others of its source.
    key: String,
    at: Option<Timestamp>,
    words: Words,
    file: Option<Vec<u8>>,
    /// Finds the version that it is about in this ledger's terms, and the candidate that it becomes.
    locate: Option<Locate<'a>>,
}

fn timestamp(text: &str) -> Option<Timestamp> {
    Some(Timestamp::from_millis(
        chrono::DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis(),
    ))
}

pub(crate) fn key_of(source: Source, key: &str) -> BlobHash {
    BlobHash::of(format!("{source}\n{key}").as_bytes())
}

/// A source's file as text. One that is absent is none, and no fault.
fn source_text(
    project: &Project,
    path: &Path,
    skipped: &mut Vec<Skipped>,
) -> Option<(Spot, String)> {
    let spot = Spot(project.shown(path), None);
    let text = read_text(path.symlink_metadata().is_ok().then_some(path)?);
    text.map_err(|error| skipped.push(spot.skip(error))).ok().map(|text| (spot, text))
}

fn run_import(
    project: &Project,
    dry_run: bool,
    work: impl Fn(&mut Transaction<'_>, &mut Imported) -> Result<()>,
) -> Result<Imported> {
    let import = |transaction: &mut Transaction<'_>| {
        let (before, mut result) =
            (transaction.snapshot().state.seq(), Imported { dry_run, ..Imported::default() });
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
        (result.known, result.skipped) = (items.len() - new.len(), skipped.to_vec());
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
    file.map(|file| snapshot.content.require_not_erased(file)).transpose()?;
    file.map(|file| screen_file(snapshot, "its record", file)).transpose()?;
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
    let (key, words, versions) = (
        key_of(source, &item.key),
        snapshot.content.add_document(&words)?,
        version.into_iter().collect(),
    );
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

/// Where the skill with this name is, in `root` or else in any; or where a new one would go.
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

/// `base`, with this as its `SKILL.md`.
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

/// A draft from another tool's queue, and the same as a fact has it.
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
