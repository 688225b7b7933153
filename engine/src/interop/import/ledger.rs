//! Importing the history of what was live in another ledger, and restarting a project on a new
//! ledger.
//!
//! A restart is the way to go on when nobody can sign for the old ledger any more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evoledger_formats::message::listed;
use evoledger_ledger::{IoContext, platform};
use evoledger_projections::Period;
use evoledger_schemas::outside::{ClaimKind, ClaimedVersion, FactImported, Lineage, Source};
use evoledger_schemas::{Event, Name, Place, Seq, VersionHash};

use super::{Imported, Skipped, SourcePosition, key_of, run_import};
use crate::audit::{Anchors, verify_state};
use crate::error::{Error, ErrorCode, ErrorKind, Refusal, Result};
use crate::project::{
    Environment, Location, Pointer, Project, Snapshot, scratch_dir, set_aside_at,
};
use crate::team::{Init, NewRoot, start_ledger};
use crate::transaction::{Plan, Receipt, screen_version};
use crate::views::{Words, audit_entry, shortened};
use crate::worktree::{DiskState, Worktree};

/// How many records of the other ledger become one record here. Their files are held in memory
/// together.
const RECORDS_AT_ONCE: usize = 32;

/// What one record did to one root.
type RootChange = ((Seq, Name), BTreeMap<Place, Option<VersionHash>>);

impl Project {
    /// Sets the project's ledger aside, starts a new one with the same roots, and imports the old one.
    pub fn restart(env: Environment, init: &Init) -> Result<(Self, Receipt)> {
        let old = Self::open(env.clone())?;
        if env.agent_only {
            return Err(Refusal::NoAgent(None).into());
        } else if matches!(old.location, Location::Committed | Location::Database(_)) {
            let message = format!("the ledger at {} cannot be set aside", old.describe_location());
            return Err(Error::input(
                ErrorCode::InvalidInput,
                message,
                "first run `evoledger copy . --switch`",
            ));
        }
        let (verified, state) = verify_state(&old, &Anchors::default())?;
        require_all_as_decided(&Snapshot::new(&old, &state))?;
        let roots = state.roots().map(|root| {
            let personality = root.personality.as_ref().map(ToString::to_string);
            let name = Some(root.name.to_string());
            Ok(NewRoot { name, personality, ..NewRoot::at(old.root_dir(&root.path)?) })
        });
        let mut roots: Vec<_> = roots.collect::<Result<_>>()?;
        roots.retain(|root| root.path.is_dir());
        roots.extend(init.roots.iter().map(NewRoot::at));
        let init = Init { ignore: [state.ignore(), &init.ignore].concat(), ..init.clone() };

        let durability = env.durability();
        let kept = &set_aside_at(&old.ledger_dir, verified.ledger);
        let pointer = Pointer::read(&old.folder)?;
        let lock = platform::kept_for_move(old.lock_files()?);
        // This closes the packs that verifying has opened.
        old.store.stamp()?;
        durability.rename(&old.ledger_dir, kept).while_trying("move", &old.ledger_dir)?;
        let mut new = Self::at(Environment { accept_head: true, ..env }, &old.folder);
        if let Some(dir) = new.dir_in_git(None) {
            new = new.kept_in(&dir);
        }
        let started = start_ledger(&new, &init, &roots);
        if started.is_err() && new.is_empty() {
            let _ = durability.remove(&old.ledger_dir);
            durability.rename(kept, &old.ledger_dir).while_trying("move", kept)?;
            Pointer::write(pointer.as_ref(), &old.folder, durability)?;
        }
        drop(lock);
        let mut receipt = started?;
        let shown = new.display_path(kept);
        let imported = new.import_ledger(kept, false).map_err(|error| {
            let hint = format!("put that right, then run `evoledger import ledger {shown}`");
            error
                .within("the new ledger is started, but the old one is not imported")
                .with_hint(hint)
        })?;
        receipt
            .warnings
            .extend(imported.skipped.iter().map(|it| format!("{}: {}", it.file, it.why)));
        receipt.warnings.push(format!(
            "what was live in the old ledger is imported as history; its members, policy, cases and \
             waiting candidates are not. It is kept whole: read it with --ledger {shown}"
        ));
        Ok((new, receipt))
    }

    /// Verifies the ledger at `path`, and brings in what it had live as the past of the roots that have
    /// the same names here.
    pub fn import_ledger(&self, path: &Path, dry_run: bool) -> Result<Imported> {
        let env =
            Environment { ledger: Some(path.to_owned()), accept_head: true, ..self.env.clone() };
        // A scratch config folder keeps the other ledger's head out of what this user remembers.
        let home = scratch_dir()?;
        let other = Self::find(Environment { config_dir: home.path().into(), ..env })?;
        let state = verify_state(&other, &Anchors::default())?.1;
        let mut steps = BTreeMap::<_, BTreeMap<_, _>>::new();
        for skill in state.skills() {
            let mut was: Option<&Place> = None;
            for Period { seq, place, version, .. } in state.periods(skill.id) {
                if let Some(left) = was.replace(place).filter(|was| *was != place) {
                    steps
                        .entry((*seq, left.root.clone()))
                        .or_default()
                        .entry(left.clone())
                        .or_insert(None);
                }
                steps
                    .entry((*seq, place.root.clone()))
                    .or_default()
                    .insert(place.clone(), *version);
            }
        }
        let (steps, source): (Vec<RootChange>, _) =
            (steps.into_iter().collect(), Snapshot::new(&other, &state));
        run_import(self, dry_run, |transaction, result| {
            if transaction.snapshot().state.hash(Seq::FIRST) == state.hash(Seq::FIRST) {
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    "that is this ledger",
                    "name another one",
                ));
            }
            let known: BTreeSet<_> =
                transaction.snapshot().state.facts().map(|fact| fact.claim.key).collect();
            let mut begun = BTreeSet::new();
            for chunk in steps.chunks(RECORDS_AT_ONCE) {
                let plan = {
                    let snapshot = &transaction.snapshot();
                    let mut events = Vec::<Event>::new();
                    for step @ ((seq, root), _) in chunk {
                        let record = source.record_info(*seq)?.0.hash;
                        let first = begun.insert(root);
                        let key = key_of(Source::Ledger, &format!("{record}:{root}"));
                        if known.contains(&key) {
                            result.known += 1;
                        } else if snapshot.state.root(root).is_some() {
                            let commit = record.to_string().parse()?;
                            let lineage = Some(Lineage { root: root.clone(), commit, first });
                            let fact = fact_from(snapshot, &source, step, &mut result.skipped)?;
                            events.push(FactImported { key, lineage, ..fact }.into());
                        } else if first {
                            let spot = SourcePosition(format!("the root {root}"), None);
                            result.skipped.push(spot.skip("no root has that name here"));
                        }
                    }
                    Plan::of_all(events)
                };
                transaction.append(plan)?;
            }
            Ok(())
        })
    }
}

/// Fails unless every skill on disk matches the record. A new ledger adopts what is on disk, which
/// must not undo a decision or bring in a hand edit.
fn require_all_as_decided(snapshot: &Snapshot<'_>) -> Result<()> {
    let surveyed = Worktree::new(snapshot).survey()?.0;
    let differing = surveyed.iter().filter(|entry| entry.state != DiskState::Clean);
    match listed(differing.map(|entry| entry.place.name())) {
        none if none.is_empty() => Ok(()),
        names => Err(Error::refused(
            ErrorCode::LiveEdited,
            format!(
                "a new ledger adopts what is on disk, and that differs from the record in {names}"
            ),
            "move any edited or untracked skill out of its root, run `evoledger sync`, and try \
                 again; propose the edits afterwards",
        )),
    }
}

/// Returns the fact for what one record of `source` did to one root. The caller sets its key and
/// lineage.
fn fact_from(
    snapshot: &Snapshot<'_>,
    source: &Snapshot<'_>,
    ((seq, _), changes): &RootChange,
    skipped: &mut Vec<Skipped>,
) -> Result<FactImported> {
    let mut versions = Vec::new();
    for (place, version) in changes {
        let version = match version.map(|version| take_version(snapshot, source, place, version)) {
            Some(Err(error)) if error.kind() == ErrorKind::Refused => {
                // An earlier version must not pass for this one, so the skill counts as absent.
                skipped.push(SourcePosition(format!("{place} at seq {seq}"), None).skip(error));
                None
            }
            taken => taken.transpose()?,
        };
        versions.push(ClaimedVersion { place: place.clone(), version });
    }
    let mut rows = source.state.audit_from(*seq).take_while(|row| row.seq == *seq);
    let entry =
        rows.find(|row| row.change.is_some()).map(|row| audit_entry(source, row)).transpose()?;
    let words = Words {
        author: Some(source.signer_of(*seq)?),
        message: entry.and_then(|entry| Some(shortened(&entry.reason?))),
        id: Some(format!("seq {seq}")),
        ..Words::default()
    };
    Ok(FactImported {
        source: Source::Ledger,
        kind: ClaimKind::Commit,
        key: key_of(Source::Ledger, ""),
        at: source.state.time(*seq),
        lineage: None,
        versions,
        candidate: None,
        words: snapshot.content.add_document(&words)?,
        file: None,
    })
}

/// Copies a version from `source`, without the files that this ledger leaves out, and screens it
/// for secrets. Returns its hash here.
fn take_version(
    snapshot: &Snapshot<'_>,
    source: &Snapshot<'_>,
    place: &Place,
    version: VersionHash,
) -> Result<VersionHash> {
    let manifest = source.content.require_manifest(Some(version))?;
    for (_, blob) in manifest.blobs().filter(|(_, blob)| !source.content.is_gone(*blob)) {
        snapshot.content.add_bytes(source.content.blob(blob)?);
    }
    let manifest = Worktree::new(snapshot).visible(manifest, place)?;
    manifest.blobs().try_for_each(|(_, blob)| source.content.blob(blob).map(drop))?;
    let version = snapshot.content.add_manifest(&manifest);
    screen_version(snapshot, place, version, None).map(|()| version)
}
