//! Bringing in other tools' records. Sources are only read, and nothing in them is run.

mod drafts;
mod ethos;
mod gep;
mod git;
mod ledger;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evoledger_projections::Root;
use evoledger_schemas::outside::{ClaimKind, ClaimedVersion, FactImported, Source};
use evoledger_schemas::{BlobHash, Event, Form, Place, Seq, Timestamp, VersionHash};
pub use git::GitHistory;
use serde::Serialize;

use crate::batch::Batch;
use crate::claims::{Words, shortened};
use crate::context::Context;
use crate::rules::{Command, Draft, Proposals};
use crate::{CandidateSummary, Error, ErrorKind, Project, Result};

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
type Locate<'a> = Box<dyn Fn(&Context<'_>, &mut Words) -> Result<Located> + 'a>;

/// One fact as it was read.
struct Item<'a> {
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

fn key_of(source: Source, key: &str) -> BlobHash {
    BlobHash::of(format!("{source}\n{key}").as_bytes())
}

impl Project {
    /// A source's file as text. One that is absent is none, and no fault.
    fn source_text(&self, path: &Path, skipped: &mut Vec<Skipped>) -> Option<(Spot, String)> {
        let spot = Spot(self.shown(path), None);
        let bytes = crate::disk::read_file(path.symlink_metadata().is_ok().then_some(path)?);
        bytes
            .map_err(|error| skipped.push(spot.skip(error)))
            .ok()
            .map(|bytes| (spot, crate::sheet::decode(&bytes)))
    }

    fn import(
        &self,
        dry_run: bool,
        work: impl Fn(&mut Batch<'_>, &mut Imported) -> Result<()>,
    ) -> Result<Imported> {
        self.batch(dry_run, |batch| {
            let (before, mut result) =
                (batch.context().state.seq(), Imported { dry_run, ..Imported::default() });
            work(batch, &mut result)?;
            result.warnings.append(&mut batch.warnings);
            let context = batch.context();
            for fact in context.state.facts().rev().take_while(|fact| fact.seq > before) {
                result.imported += 1;
                *result.kinds.entry(fact.claim.kind).or_default() += 1;
            }
            result.candidates = context
                .state
                .candidates_from(before.next())
                .map(|c| context.summary(c))
                .collect::<Result<_>>()?;
            result.seq = Some(if dry_run { before } else { context.state.seq() });
            Ok(result)
        })
    }

    fn import_items(
        &self,
        source: Source,
        items: &[Item<'_>],
        skipped: &[Skipped],
        dry_run: bool,
    ) -> Result<Imported> {
        self.import(dry_run, |batch, result| {
            let mut known: BTreeSet<_> =
                batch.context().state.facts().map(|fact| fact.claim.key).collect();
            let new: Vec<_> =
                items.iter().filter(|item| known.insert(key_of(source, &item.key))).collect();
            (result.known, result.skipped) = (items.len() - new.len(), skipped.to_vec());
            for (index, chunk) in new.chunks(FACTS_AT_ONCE).enumerate() {
                batch.write(|context| {
                    let mut proposals = Proposals::new(context.state);
                    for (done, item) in (index * FACTS_AT_ONCE + 1..).zip(chunk) {
                        self.env.report("importing", done, Some(new.len()));
                        match context.fact(source, item, &mut proposals, &mut result.skipped) {
                            Ok(fact) => proposals.events.push(fact),
                            Err(error) if error.kind() == ErrorKind::Integrity => {
                                return Err(error);
                            }
                            Err(error) => result.skipped.push(item.spot.skip(error)),
                        }
                    }
                    Ok(Command::Note(proposals.events).into())
                })?;
            }
            result.skipped.sort();
            Ok(())
        })
    }
}

impl Context<'_> {
    fn fact(
        &self,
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
            .map(|locate| locate(self, &mut words))
            .transpose()?
            .unwrap_or_default();
        let file = item.file.clone().map(|bytes| self.content.add_bytes(bytes));
        file.map(|file| self.content.require_unerased(file)).transpose()?;
        file.map(|file| self.screen_file("its record", file)).transpose()?;
        if let Some(ClaimedVersion { place, version: Some(version) }) = &version {
            self.screen_version(place, *version, self.live_at(place))?;
        }
        let is_new = |draft: &Draft| {
            let mut waiting = self.state.undecided().map(|c| &c.change);
            draft.version != draft.skill.and_then(|id| self.state.skill(id)?.version)
                && !waiting
                    .any(|other| (&other.place, other.version) == (&draft.place, draft.version))
        };
        let candidate = draft.filter(is_new).map(|draft| proposals.add(&draft)).transpose()?;
        skipped.extend(words.note.iter().map(|note| item.spot.skip(note)));
        let (key, words, versions) = (
            key_of(source, &item.key),
            self.content.add_document(&words)?,
            version.into_iter().collect(),
        );
        Ok(FactImported {
            source,
            kind: item.kind,
            key,
            at: item.at,
            lineage: None,
            versions,
            candidate,
            words,
            file,
        }
        .into())
    }

    /// Where the skill with this name is, in `root` or else in any; or where a new one would go.
    fn place_for(&self, name: &str, form: Form, root: Option<&Root>) -> Result<Place> {
        let is_here = |place: &&Place| {
            place.name() == name && root.is_none_or(|root| root.name == place.root)
        };
        if let Some(place) = self.state.live().map(|skill| &skill.place).find(is_here) {
            return Ok(place.clone());
        }
        let shared = self.state.roots().min_by_key(|root| root.personality.is_some());
        let root = root.or(shared).ok_or_else(|| {
            Error::input(
                "not_found",
                "no root is tracked",
                "add one with `evoledger root add PATH`",
            )
        })?;
        let path = if form == Form::File { format!("{name}.md") } else { name.to_owned() };
        Ok(Place { root: root.name.clone(), path: path.parse()?, form })
    }

    /// `base`, with this as its `SKILL.md`.
    fn with_main_text(&self, base: Option<VersionHash>, bytes: &[u8]) -> Result<VersionHash> {
        Ok(self
            .content
            .add_manifest(&self.with_main_file(base, self.content.add_bytes(bytes.to_vec()))?))
    }

    /// A draft from another tool's queue, and the same as a fact has it.
    fn legacy(
        &self,
        place: Place,
        base: Option<VersionHash>,
        version: VersionHash,
        rationale: &str,
    ) -> Result<Located> {
        let skill = self.state.skill_for(&place).map(|skill| skill.id);
        let mut draft = self.draft(skill, &place, (base, Some(version)), crate::Origin::Legacy)?;
        draft.rationale = Some(self.content.add_prose("rationale", &shortened(rationale))?);
        Ok((
            Some(ClaimedVersion { place, version: Some(version) }),
            Some(draft).filter(|_| base != Some(version)),
        ))
    }

    fn live_at(&self, place: &Place) -> Option<VersionHash> {
        self.state.skill_for(place)?.version
    }
}
