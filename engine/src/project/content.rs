//! Reads and adds the blobs that records refer to by hash: files, manifests and prose.
//!
//! A manifest lists the files of one version of a skill. Prose is text that someone wrote, stored
//! with a random salt, and a document is JSON kept as prose. A blob is "gone" if it was erased on
//! purpose or written off as lost. Methods for display put a placeholder in its place, whereas
//! `blob`, `require_manifest` and `require_document` fail.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use evoledger_formats::secrets::veiled;
use evoledger_ledger::{Store, platform, read_blob};
use evoledger_projections::State;
use evoledger_schemas::payload::Change;
use evoledger_schemas::{
    BlobHash, BlobRef, Event, Manifest, Node, Nonce, Prose, ProseHash, VersionHash, limits,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::censor::Censor;
use super::environment::Environment;
use super::paths::read_file;
use crate::error::{Error, ErrorCode, Refusal, Result};

/// How much is held in memory on its way to the store.
const BATCH_BYTES: usize = 32 * 1024 * 1024;

/// What stands for a text that has been erased.
const ERASED: &str = "[erased]";
/// What stands for a text that has been written off as lost.
const LOST: &str = "[lost]";

/// The blob of the one file that a lost version is shown to have.
pub(crate) const UNKNOWN: BlobHash = BlobHash::from_bytes([0; 32]);

/// Where the bytes of an unstored blob are: in memory, or in a file that is read again on demand.
enum Source {
    Bytes(Vec<u8>),
    File(PathBuf),
}

/// The blobs that a command has seen or made, and has not stored.
#[derive(Default)]
pub(crate) struct Unstored {
    blobs: RefCell<BTreeMap<BlobHash, Source>>,
    /// What to call each of them in a message.
    names: RefCell<BTreeMap<BlobHash, String>>,
}

/// The blob store, with an overlay of content that a command has seen but not stored.
///
/// Only what the command's events name is ever stored, so a refusal leaves nothing behind.
pub(crate) struct Content<'a> {
    store: &'a dyn Store,
    env: &'a Environment,
    state: &'a State,
    unstored: Rc<Unstored>,
    /// What is taken out of all prose that is read from here on.
    pub(crate) censor: OnceCell<Censor>,
    /// The real path and the manifest of a draft that was fetched, as the disk may not keep its modes.
    pub(crate) fetched: OnceCell<(PathBuf, Manifest)>,
}

impl<'a> Content<'a> {
    pub(crate) fn new(
        store: &'a dyn Store,
        env: &'a Environment,
        state: &'a State,
        unstored: Rc<Unstored>,
    ) -> Self {
        Self { store, env, state, unstored, censor: OnceCell::new(), fetched: OnceCell::new() }
    }

    pub(crate) fn require_not_erased(&self, hash: impl Into<BlobHash>) -> Result<()> {
        self.state
            .erased()
            .get(&hash.into())
            .map_or(Ok(()), |seq| Err(Refusal::Erased(*seq).into()))
    }

    /// Fails if any file of a version has been erased.
    pub(crate) fn require_version_not_erased(&self, version: Option<VersionHash>) -> Result<()> {
        if self.state.erased().is_empty() {
            return Ok(());
        }
        self.require_manifest(version)?.blobs().try_for_each(|(path, blob)| {
            self.require_not_erased(blob).map_err(|error| error.within(path))
        })
    }

    pub(crate) fn is_erased(&self, hash: impl Into<BlobHash>) -> bool {
        self.state.erased().contains_key(&hash.into())
    }

    /// Whether a blob has been erased, or has been written off and not found since.
    pub(crate) fn is_gone(&self, hash: impl Into<BlobHash>) -> bool {
        let hash = hash.into();
        hash == UNKNOWN
            || self.is_erased(hash)
            || (self.state.lost().contains_key(&hash) && self.read_ignoring_erasure(hash).is_err())
    }

    /// What is shown in place of a text that is gone.
    pub(crate) fn placeholder_for(&self, hash: ProseHash) -> String {
        if self.is_erased(hash) { ERASED } else { LOST }.into()
    }

    /// Returns a file's bytes, or no bytes if it is gone. Use it only to show or measure the file.
    pub(crate) fn blob_or_nothing(&self, hash: BlobHash) -> Result<Vec<u8>> {
        if self.is_gone(hash) { Ok(Vec::new()) } else { self.blob(hash) }
    }

    /// Returns a blob's bytes. Fails if it is erased, lost or damaged.
    pub(crate) fn blob(&self, hash: BlobHash) -> Result<Vec<u8>> {
        self.require_not_erased(hash)?;
        self.read_ignoring_erasure(hash)
    }

    /// Returns the manifest of a version, for display. No version has the empty manifest, and a
    /// lost version has a placeholder.
    pub(crate) fn manifest(&self, version: impl Into<Option<VersionHash>>) -> Result<Manifest> {
        or_if_lost(self.require_manifest(version.into()), unknown_version)
    }

    /// Like [`Self::manifest`], but a lost version is an error. Use it for a version that is to be
    /// written out or made live.
    pub(crate) fn require_manifest(&self, version: Option<VersionHash>) -> Result<Manifest> {
        let Some(version) = version else { return Ok(Manifest::default()) };
        Manifest::from_bytes(&self.read_ignoring_erasure(version.into())?)
            .map_err(|e| self.lost_error_or(version, Error::integrity(ErrorCode::BadBlob, e)))
    }

    /// Fails if any of a version has been written off, and not found since.
    pub(crate) fn require_not_lost(&self, version: Option<VersionHash>) -> Result<()> {
        let manifest = self.require_manifest(version)?;
        let mut lost = manifest.blobs().filter(|(_, blob)| self.state.lost().contains_key(blob));
        lost.try_for_each(|(path, blob)| {
            self.blob(blob).map(drop).map_err(|error| error.within(path))
        })
    }

    /// Fails if either side of a change has been written off, so that nobody could review it.
    pub(crate) fn require_change_not_lost(&self, change: &Change) -> Result<()> {
        self.require_not_lost(change.base)?;
        self.require_not_lost(change.version)
    }

    /// Whether the store itself holds all of a version, intact, but for what has been erased on purpose.
    pub(crate) fn is_stored(&self, version: Option<VersionHash>) -> bool {
        let stored = Self::new(self.store, self.env, self.state, Rc::default());
        stored.require_manifest(version).is_ok_and(|all| {
            all.blobs().all(|(_, blob)| stored.is_erased(blob) || stored.blob(blob).is_ok())
        })
    }

    /// The bytes of a manifest's `SKILL.md`, if that is a regular file.
    pub(crate) fn main_file(&self, manifest: &Manifest) -> Result<Option<Vec<u8>>> {
        match manifest.main_file() {
            Some((_, Node::File { blob, .. })) => self.blob_or_nothing(*blob).map(Some),
            _ => Ok(None),
        }
    }

    /// Returns a text for display: censored, or a placeholder if it is gone.
    pub(crate) fn prose(&self, hash: ProseHash) -> Result<String> {
        if self.is_erased(hash) {
            Ok(ERASED.into())
        } else {
            or_if_lost(self.raw_prose(hash).map(|text| self.censored(text)), || LOST.into())
        }
    }

    pub(crate) fn censored(&self, text: String) -> String {
        self.censor.get().map(|censor| censor.text(&text)).unwrap_or(text)
    }

    pub(crate) fn optional_prose(&self, hash: Option<ProseHash>) -> Result<Option<String>> {
        hash.map(|hash| self.prose(hash)).transpose()
    }

    pub(crate) fn add_bytes(&self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.unstored.blobs.borrow_mut().insert(hash, Source::Bytes(bytes));
        hash
    }

    /// Takes note of a file without holding its bytes.
    pub(crate) fn add_file(&self, path: PathBuf) -> Result<BlobHash> {
        let hash = BlobHash::of(&read_file(&path)?);
        self.add_hashed_file(hash, path);
        Ok(hash)
    }

    pub(crate) fn add_manifest(&self, manifest: &Manifest) -> VersionHash {
        VersionHash::from_bytes(*self.add_bytes(manifest.to_bytes()).as_bytes())
    }

    /// Takes note of a file whose hash is known already.
    pub(crate) fn add_hashed_file(&self, hash: BlobHash, path: PathBuf) {
        self.unstored.blobs.borrow_mut().entry(hash).or_insert(Source::File(path));
    }

    /// Adds text that someone wrote, with a salt. Fails if it is blank or too long; `what` names it
    /// in the error.
    pub(crate) fn add_prose(&self, what: &str, text: &str) -> Result<ProseHash> {
        if text.trim().is_empty() {
            let hint = "say it in a few words; it stays on the record";
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("the {what} is blank"),
                hint,
            ));
        } else if text.len() as u64 > limits::PROSE_BYTES {
            let size = text.len();
            let limit = limits::PROSE_BYTES;
            let message = format!("the {what} has {size} bytes, and the limit is {limit}");
            return Err(Error::input(ErrorCode::TooLarge, message, "shorten it"));
        }
        self.add_salted(text).inspect(|hash| self.name((*hash).into(), format!("the {what}")))
    }

    /// Sets what messages call an unstored blob.
    pub(crate) fn name(&self, blob: BlobHash, name: String) {
        self.unstored.names.borrow_mut().insert(blob, name);
    }

    /// Returns what to call a blob in a message: the name that it was given, or else its path.
    pub(crate) fn name_of(&self, blob: BlobHash) -> String {
        match (self.unstored.names.borrow().get(&blob), self.unstored.blobs.borrow().get(&blob)) {
            (Some(name), _) => name.clone(),
            (_, Some(Source::File(path))) => {
                platform::with_slashes(path.strip_prefix(&self.env.cwd).unwrap_or(path))
            }
            _ => "the input".into(),
        }
    }

    /// Whether this command has brought a blob that the store does not have.
    pub(crate) fn is_new(&self, blob: BlobHash) -> Result<bool> {
        let is_seen = self.unstored.blobs.borrow().contains_key(&blob) && !self.is_erased(blob);
        Ok(is_seen && self.store.get_blob(blob)?.is_none())
    }

    /// Adds a document that holds a case's answer. It is veiled, so that an agent's text search
    /// does not find the answer.
    pub(crate) fn add_answer(&self, case: &str, value: &impl Serialize) -> Result<ProseHash> {
        let json = serde_json::to_string(value).expect("documents have only strings as keys");
        self.add_salted(&veiled(&json))
            .inspect(|hash| self.name((*hash).into(), format!("the case {case}")))
    }

    /// Keeps a value as JSON in salted prose, because it holds people's words.
    pub(crate) fn add_document(&self, value: &impl Serialize) -> Result<ProseHash> {
        self.add_salted(&serde_json::to_string(value).expect("documents have only strings as keys"))
    }

    /// Returns a document for display. A document that is gone or malformed gives the default
    /// value, since otherwise whoever wrote a malformed one could break every view of the ledger.
    pub(crate) fn document<T: DeserializeOwned + Default>(&self, hash: ProseHash) -> Result<T> {
        if self.is_erased(hash) {
            return Ok(T::default());
        }
        let text = or_if_lost(self.raw_prose(hash).map(Some), || None)?;
        let parsed = text.map(|text| {
            self.parse(hash, &text).inspect_err(|error| (self.env.warn)(&error.to_string()))
        });
        Ok(parsed.and_then(Result::ok).unwrap_or_default())
    }

    /// Like [`Self::document`], but a document that is gone or malformed is an error. Use it when a
    /// decision depends on the document.
    pub(crate) fn require_document<T: DeserializeOwned>(&self, hash: ProseHash) -> Result<T> {
        self.parse(hash, &self.raw_prose(hash)?)
    }

    pub(crate) fn add_reason(&self, reason: Option<&str>) -> Result<Option<ProseHash>> {
        reason.map(|reason| self.add_prose("reason", reason)).transpose()
    }

    /// Durably stores whatever `events` name that was seen by this command.
    ///
    /// That includes the version that is being replaced, so the store is known to have it, intact,
    /// before it leaves the disk.
    pub(crate) fn store(&self, events: &[Event]) -> Result<()> {
        self.store_named(events.iter().flat_map(Event::blobs))
    }

    /// Stores those of the `named` blobs that this command has seen, with the files of any version
    /// among them.
    pub(crate) fn store_named(&self, named: impl Iterator<Item = BlobRef>) -> Result<()> {
        let is_seen = |hash: &BlobHash| {
            self.unstored.blobs.borrow().contains_key(hash) && !self.is_erased(*hash)
        };
        let mut wanted = BTreeSet::new();
        for reference in named.filter(|r| is_seen(&r.hash())) {
            wanted.insert(reference.hash());
            if let BlobRef::Version(version) = reference {
                wanted
                    .extend(self.manifest(version)?.blobs().map(|(_, blob)| blob).filter(is_seen));
            }
        }
        let mut batch = Vec::new();
        let mut bytes = 0;
        for (done, hash) in (1..).zip(&wanted) {
            let blob = self.blob(*hash)?;
            if blob.len() as u64 > limits::FILE_BYTES {
                let message = format!(
                    "the evidence is larger than the limit of {} MiB",
                    limits::FILE_BYTES >> 20
                );
                return Err(Error::input(
                    ErrorCode::TooLarge,
                    message,
                    "use fewer cases or shorter answers",
                ));
            }
            bytes += blob.len();
            batch.push(blob);
            if bytes >= BATCH_BYTES || batch.len() >= 1024 || done == wanted.len() {
                self.store.put_blobs(&std::mem::take(&mut batch))?;
                self.env.report("storing files", done, Some(wanted.len()));
                bytes = 0;
            }
        }
        Ok(())
    }

    /// Returns the refusal `Lost` if the blob has been written off, and otherwise `error`.
    fn lost_error_or(&self, hash: impl Into<BlobHash>, error: Error) -> Error {
        self.state.lost().get(&hash.into()).map_or(error, |seq| Refusal::Lost(*seq).into())
    }

    /// Reads a blob without asking whether it was erased, since an erasure does not apply to a
    /// manifest.
    fn read_ignoring_erasure(&self, hash: BlobHash) -> Result<Vec<u8>> {
        match self.unstored.blobs.borrow().get(&hash) {
            None => {
                read_blob(self.store, hash).map_err(|error| self.lost_error_or(hash, error.into()))
            }
            Some(Source::Bytes(bytes)) => Ok(bytes.clone()),
            Some(Source::File(path)) => {
                let read = read_file(path).and_then(|bytes| {
                    (BlobHash::of(&bytes) == hash).then_some(bytes).ok_or_else(|| {
                        let message = format!("{} changed while it was being read", path.display());
                        Error::input(
                            ErrorCode::Busy,
                            message,
                            "let the editing finish, then run this again",
                        )
                    })
                });
                // The file may have been moved since it was seen, and the store may have the same.
                read.or_else(|error| read_blob(self.store, hash).map_err(|_| error))
            }
        }
    }

    fn raw_prose(&self, hash: ProseHash) -> Result<String> {
        let blob = self.blob(hash.into())?;
        Prose::text(&blob)
            .map(str::to_owned)
            .map_err(|e| self.lost_error_or(hash, Error::integrity(ErrorCode::BadBlob, e)))
    }

    fn parse<T: DeserializeOwned>(&self, hash: ProseHash, text: &str) -> Result<T> {
        match self.censor.get() {
            None => serde_json::from_str(text),
            Some(censor) => serde_json::from_str(text)
                .and_then(|value| serde_json::from_value(censor.json(value))),
        }
        .map_err(|error| {
            Error::integrity(ErrorCode::BadBlob, format!("blob {hash} is malformed: {error}"))
        })
    }

    fn add_salted(&self, text: &str) -> Result<ProseHash> {
        let prose = Prose::new(Nonce::from_bytes(self.env.random()?), text);
        let hash = prose.hash();
        self.add_bytes(prose.into_bytes());
        Ok(hash)
    }
}

/// The manifest that stands for a lost version: one `SKILL.md`, whose blob is [`UNKNOWN`].
fn unknown_version() -> Manifest {
    let main = "SKILL.md".parse().map(|path| (path, Node::File { blob: UNKNOWN, exec: false }));
    Manifest::new(main.into_iter().collect()).unwrap_or_default()
}

/// Returns `read`, or the result of `instead` if the read failed because the blob is lost.
fn or_if_lost<T>(read: Result<T>, instead: impl FnOnce() -> T) -> Result<T> {
    read.or_else(|error| (error.is(ErrorCode::Lost)).then(instead).ok_or(error))
}
