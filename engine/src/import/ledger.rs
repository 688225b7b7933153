//! Another ledger's live history: the way on when nobody can sign for that ledger any more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evoledger_ledger::{IoContext, Store};
use evoledger_projections::Period;
use evoledger_schemas::outside::{ClaimKind, ClaimedVersion, FactImported, Lineage, Source};
use evoledger_schemas::{Event, Name, Place, Seq, VersionHash};

use super::{Imported, Skipped, Spot, key_of};
use crate::claims::{Words, shortened};
use crate::context::Context;
use crate::error::listed;
use crate::location::{Location, Pointer, set_aside_at};
use crate::rules::{Command, Refusal};
use crate::{
    Anchors, DiskState, Environment, Error, ErrorKind, Init, NewRoot, Project, Receipt, Result,
};

/// Records of the other ledger that become one record here. Their files are held in memory together.
const RECORDS_AT_ONCE: usize = 32;

/// What one record did to one root.
type Step = ((Seq, Name), BTreeMap<Place, Option<VersionHash>>);

impl Project {
    /// Sets the project's ledger aside, starts a new one with the same roots, and imports the old one.
    pub fn restart(env: Environment, init: &Init) -> Result<(Self, Receipt)> {
        let old = Self::open(env.clone())?;
        if env.agent_only {
            return Err(Refusal::NoAgent(None).into());
        } else if matches!(old.location, Location::Committed | Location::Database(_)) {
            let message = format!("the ledger at {} cannot be set aside", old.whereabouts());
            return Err(Error::input(
                "invalid_input",
                message,
                "first run `evoledger copy . --switch`",
            ));
        }
        let (verified, state) = old.verify_state(&Anchors::default())?;
        Context::new(&old, &state).require_all_as_decided()?;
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
        let lock = old.files().lock()?;
        durability.rename(&old.ledger_dir, kept).while_trying("move", &old.ledger_dir)?;
        let mut new = Self::at(Environment { accept_head: true, ..env }, &old.folder);
        if let Some(dir) = new.dir_in_git(None) {
            new = new.kept_in(&dir);
        }
        let started = new.start(&init, &roots);
        if started.is_err() && new.is_empty() {
            let _ = durability.remove(&old.ledger_dir);
            durability.rename(kept, &old.ledger_dir).while_trying("move", kept)?;
            Pointer::write(pointer.as_ref(), &old.folder, durability)?;
        }
        drop(lock);
        let (mut receipt, shown) = (started?, new.shown(kept));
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
        // With a home of its own, reading it leaves no trace in what this user remembers.
        let home = crate::disk::scratch_dir()?;
        let other = Self::find(Environment { config_dir: home.path().into(), ..env })?;
        let state = other.verify_state(&Anchors::default())?.1;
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
        let (steps, source): (Vec<Step>, _) =
            (steps.into_iter().collect(), Context::new(&other, &state));
        self.import(dry_run, |batch, result| {
            if batch.context().state.hash(Seq::FIRST) == state.hash(Seq::FIRST) {
                return Err(Error::input(
                    "invalid_input",
                    "that is this ledger",
                    "name another one",
                ));
            }
            let known: BTreeSet<_> =
                batch.context().state.facts().map(|fact| fact.claim.key).collect();
            let mut begun = BTreeSet::new();
            for chunk in steps.chunks(RECORDS_AT_ONCE) {
                batch.write(|context| {
                    let mut events = Vec::<Event>::new();
                    for step @ ((seq, root), _) in chunk {
                        let (record, first) = (source.mark(*seq)?.0.hash, begun.insert(root));
                        let key = key_of(Source::Ledger, &format!("{record}:{root}"));
                        if known.contains(&key) {
                            result.known += 1;
                        } else if context.state.root(root).is_some() {
                            let commit = record.to_string().parse()?;
                            let lineage = Some(Lineage { root: root.clone(), commit, first });
                            let fact = context.fact_from(&source, step, &mut result.skipped)?;
                            events.push(FactImported { key, lineage, ..fact }.into());
                        } else if first {
                            let spot = Spot(format!("the root {root}"), None);
                            result.skipped.push(spot.skip("no root has that name here"));
                        }
                    }
                    Ok(Command::Note(events).into())
                })?;
            }
            Ok(())
        })
    }
}

impl Context<'_> {
    /// A new ledger adopts what is on disk, which must not undo a decision or carry a hand edit in.
    fn require_all_as_decided(&self) -> Result<()> {
        let standings = self.survey()?.0;
        let differing = standings.iter().filter(|standing| standing.state != DiskState::Clean);
        match listed(differing.map(|standing| standing.place.name())) {
            none if none.is_empty() => Ok(()),
            names => Err(Error::refused(
                "live_edited",
                format!(
                    "a new ledger adopts what is on disk, and that differs from the record in {names}"
                ),
                "move any edited or untracked skill out of its root, run `evoledger sync`, and try \
                 again; propose the edits afterwards",
            )),
        }
    }

    /// A step as a fact, with no key or lineage yet.
    fn fact_from(
        &self,
        source: &Context<'_>,
        ((seq, _), changes): &Step,
        skipped: &mut Vec<Skipped>,
    ) -> Result<FactImported> {
        let mut versions = Vec::new();
        for (place, version) in changes {
            let version = match version.map(|version| self.take_version(source, place, version)) {
                Some(Err(error)) if error.kind() == ErrorKind::Refused => {
                    // An earlier version must not pass for this one, so the skill counts as absent.
                    skipped.push(Spot(format!("{place} at seq {seq}"), None).skip(error));
                    None
                }
                taken => taken.transpose()?,
            };
            versions.push(ClaimedVersion { place: place.clone(), version });
        }
        let mut rows = source.state.audit_from(*seq).take_while(|row| row.seq == *seq);
        let entry =
            rows.find(|row| row.change.is_some()).map(|row| source.audit_entry(row)).transpose()?;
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
            words: self.content.add_document(&words)?,
            file: None,
        })
    }

    fn take_version(
        &self,
        source: &Context<'_>,
        place: &Place,
        version: VersionHash,
    ) -> Result<VersionHash> {
        let manifest = source.content.true_manifest(Some(version))?;
        for (_, blob) in manifest.blobs().filter(|(_, blob)| !source.content.is_gone(*blob)) {
            self.content.add_bytes(source.content.blob(blob)?);
        }
        let manifest = self.visible(manifest, place)?;
        manifest.blobs().try_for_each(|(_, blob)| source.content.blob(blob).map(drop))?;
        let version = self.content.add_manifest(&manifest);
        self.screen_version(place, version, None).map(|()| version)
    }
}
