//! Copying a ledger to another folder or database, to move it or to back it up.
//!
//! The target must be empty or hold the start of the same log. Only what it lacks is copied.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use evoledger_ledger::{
    self as ledger, Cursor, End, FileStore, IoContext, Signed, git, in_parallel, read_blob, walk,
};
use evoledger_projections::State;
use evoledger_schemas::{BlobHash, RecordHash, Seq};
use serde::Serialize;

use crate::audit::{Anchors, verify_state};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{
    COPIED, Environment, Location, POINTER, Project, address_in, hide_from_git, ledger_dir_at,
    ledger_in_folder, prepare_backup,
};

const BLOBS_AT_ONCE: usize = 16;
const ITEMS_PER_WRITE: usize = 1024;
const BYTES_PER_WRITE: usize = 16 << 20;

/// What a copy did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// The target, without any password.
    pub to: String,
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The last record, which both now have.
    pub seq: Seq,
    /// Its hash.
    pub head: RecordHash,
    /// How many records were new there.
    pub records: u64,
    /// How many blobs were new there.
    pub blobs: usize,
    /// How many blobs were destroyed there, because they have been erased.
    pub erased: usize,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// Verifies `from`, by default the project's ledger, and adds to `to` whatever that lacks. Each is a
/// project's folder or a `postgres://` address. With `switch`, the project uses `to` from then on.
pub fn copy(env: &Environment, from: Option<&Path>, to: &Path, switch: bool) -> Result<Copied> {
    let source = Project::find(Environment {
        ledger: from.map(Into::into).or(env.ledger.clone()),
        ..env.clone()
    })?;
    let here = if switch { Project::find(env.clone())? } else { source.clone() };
    let target = match address_in(Some(to), env)? {
        Some(address) => {
            let mut database = here.on_database(address, true);
            database.expected = None;
            database
        }
        None => {
            copy_destination(Project::at(env.clone(), &ledger_dir_at(&here.absolute(to))), &here)
        }
    };
    let shown = target.describe_location();
    let is_same = match (&source.location, &target.location) {
        (Location::Database(from), Location::Database(to)) => from.to_string() == to.to_string(),
        (Location::Database(_), _) | (_, Location::Database(_)) => false,
        _ => source.ledger_dir == target.ledger_dir || (source.folder == target.folder && !switch),
    };
    // A move out of the working tree may have copied everything, and stopped before clearing up.
    let is_clearing_up =
        is_same && switch && FileStore::exists(&here.folder) && here.folder != here.ledger_dir;
    if is_same && !is_clearing_up {
        return Err(Error::input(
            ErrorCode::InvalidInput,
            format!("{shown} is the ledger itself"),
            "name where to copy it to",
        ));
    } else if switch && here.folder != target.folder {
        return Err(Error::input(
            ErrorCode::InvalidInput,
            "a project can switch only to a database, or to its own folder",
            "leave out --switch",
        ));
    }
    if switch && matches!(source.location, Location::Committed) {
        require_all_pulled(&source.folder)?;
    }
    // A record that came between the copy and the switch would be left behind.
    let _source_lock = (switch && !is_same).then(|| source.store.lock()).transpose()?;
    let (verified, state) = verify_state(&source, &Anchors::default())?;
    let own = here.expected.or_else(|| ledger_in_folder(&here.ledger_dir));
    if switch && own.is_some_and(|own| own != verified.ledger) {
        return Err(Error::input(
            ErrorCode::InvalidInput,
            "this project has another ledger than the source",
            "leave out --switch",
        ));
    }
    if matches!(target.location, Location::Folder) && !target.folder.join(".gitignore").exists() {
        let is_beside_code =
            here.work_tree.as_ref().is_some_and(|tree| target.dir().starts_with(&tree.top));
        if switch {
            hide_from_git(&target.folder, env.durability())?;
        } else {
            prepare_backup(&target.folder, is_beside_code, env.durability())?;
        }
    }
    target.store.create()?;
    let lock = target.store.lock()?;
    let head = last_shared(&target, &state).map_err(|error| error.within(&shown))?;
    target.store.salvage_packs()?;
    let (blobs, erased) = copy_blobs(&source, &target, &state)?;
    copy_records(&source, &target, &state, head)?;
    destroy_erased(&target, &state)
        .map_err(|error| error.within("all is copied, but erased content is still there"))?;
    target.pack_if_due(&state);
    drop(lock);
    if switch {
        switch_to(&here, &target, verified.ledger)?;
    } else if matches!(source.location, Location::GitDir) {
        // A failure is ignored: without this marker file, `status` only goes on advising a copy.
        let _ = env.durability().replace(&source.machine_file(COPIED), b"");
    }
    let seq = state.seq();
    let had = head.map_or(0, |head| head.seq.0);
    Ok(Copied {
        to: shown,
        ledger: verified.ledger,
        seq,
        head: verified.head,
        records: seq.0 - had,
        blobs,
        erased,
        warnings: verified.warnings,
    })
}

/// Fails if git knows of records that the committed log in `folder` lacks, since moving it would drop them.
fn require_all_pulled(folder: &Path) -> Result<()> {
    let ask = |args: &[&str]| git::output(git::command(folder).args(args)).unwrap_or_default();
    let log = || std::fs::read(folder.join("log.jsonl")).unwrap_or_default();
    let (message, hint) = if !ask(&["ls-files", "--unmerged", "--", "log.jsonl"]).is_empty() {
        let hint = "for a fork, run `fork resolve` with evoledger 0.1; if the ledger has moved, see the changelog";
        ("git has a conflict in the ledger's log", hint)
    } else if !log().starts_with(&ask(&["cat-file", "blob", "@{upstream}:./log.jsonl"])) {
        ("this branch's upstream has records that it lacks", "run `git pull` first")
    } else {
        return Ok(());
    };
    Err(Error::refused(ErrorCode::Conflict, message, hint))
}

/// Returns `project`, set to the directory that should receive the copy. That is inside git's
/// directory for the current project (`here`), or for a clone that has a ledger. A backup is a
/// plain folder wherever it is put.
fn copy_destination(project: Project, here: &Project) -> Project {
    let is_project = |dir: &PathBuf| {
        project.folder == here.folder
            || FileStore::exists(dir)
            || project.folder.join(POINTER).exists()
    };
    let dir = project
        .dir_in_git(here.expected.filter(|_| project.folder == here.folder))
        .filter(is_project);
    dir.map_or_else(|| project.clone(), |dir| project.kept_in(&dir))
}

/// Makes this project use `target`, which has all of its ledger.
fn switch_to(project: &Project, target: &Project, ledger: RecordHash) -> Result<()> {
    if !matches!(target.location, Location::GitDir) {
        return target.point_here(ledger);
    }
    target.take_over_installed()?;
    match project.location {
        // The target is the local copy of a shared branch, and the ledger is still on that branch.
        Location::Branch(_) => project.point_here(ledger)?,
        _ => target.shared_by_another().as_ref().unwrap_or(target).point_here(ledger)?,
    }
    let durability = project.env.durability();
    if FileStore::exists(&project.folder) {
        // Another branch's leftovers must stay hidden from git, too.
        hide_from_git(&project.folder, durability)?;
        for name in ["log.jsonl", "layout", "blobs", "cache", "local", ".gitattributes"] {
            let path = project.folder.join(name);
            if path.exists() {
                durability.remove(&path).while_trying("remove", &path)?;
            }
        }
    }
    Ok(durability.sync(&project.folder)?)
}

/// Returns the last record in `project`'s store, or `None` if it is empty. Fails unless its records
/// are the first records of `source`.
fn last_shared(project: &Project, source: &State) -> Result<Option<Cursor>> {
    let mut head = None;
    let end = walk::<Error>(&*project.store, None, |record| {
        let Cursor { seq, hash, .. } = *head.insert(record.cursor);
        project.env.report("comparing records", seq.0 as usize, None);
        let (message, hint) = match source.hash(seq) {
            Some(own) if own == hash => return Ok(()),
            _ if seq == Seq::FIRST => {
                ("it has another ledger".into(), "copy to a new folder, database or schema")
            }
            Some(_) => (
                format!("the two have forked: it has another record at seq {seq}"),
                "copy to a new folder, choose one of the two, and make the other's decisions again",
            ),
            None => (
                format!("it goes on past seq {}, where the source ends", source.seq()),
                "copy the other way; if that is a surprise, the source has lost records",
            ),
        };
        Err(Error::refused(ErrorCode::Fork, message, hint).at(seq))
    })?;
    match end {
        End::Foreign(_) => Err(ledger::Error::Broken {
            seq: head.map_or(Seq::FIRST, |head| head.seq.next()),
            fault: ledger::Fault::WrongLedger,
        }
        .into()),
        _ => Ok(head),
    }
}

/// Copies the blobs that the target lacks. Returns how many it copied, and how many erased blobs
/// the target still has.
fn copy_blobs(project: &Project, target: &Project, state: &State) -> Result<(usize, usize)> {
    let had: BTreeSet<_> = target.store.list_blobs()?.into_iter().collect();
    let wanted = project.store.list_blobs()?;
    let erased = state.erased();
    // A blob that is damaged in the target is written again.
    let is_there = |hash: &BlobHash| had.contains(hash) && read_blob(&*target.store, *hash).is_ok();
    let wanted: Vec<_> = in_parallel(&wanted, |hash| {
        (!erased.contains_key(hash) && !is_there(hash)).then_some(*hash)
    })
    .into_iter()
    .flatten()
    .collect();
    let mut batch = Vec::<Vec<u8>>::new();
    let mut done = 0;
    for hashes in wanted.chunks(BLOBS_AT_ONCE) {
        batch.extend(
            in_parallel(hashes, |hash| read_blob(&*project.store, *hash))
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?,
        );
        done += hashes.len();
        if done == wanted.len()
            || batch.len() >= ITEMS_PER_WRITE
            || batch.iter().map(Vec::len).sum::<usize>() >= BYTES_PER_WRITE
        {
            target.store.put_blobs(&std::mem::take(&mut batch))?;
            project.env.report("copying blobs", done, Some(wanted.len()));
        }
    }
    Ok((wanted.len(), erased.keys().filter(|hash| had.contains(hash)).count()))
}

/// Appends to `target`, in batches, the records that follow its last record, `head`.
fn copy_records(
    project: &Project,
    target: &Project,
    state: &State,
    mut head: Option<Cursor>,
) -> Result<()> {
    let had = head.map_or(0, |head| head.seq.0 as usize);
    let all = state.seq().0 as usize;
    let mut lines = project.store.read(Default::default())?.take(all).skip(had);
    while head.map_or(0, |head| head.seq.0) < state.seq().0 {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < ITEMS_PER_WRITE
            && bytes < BYTES_PER_WRITE
            && let Some(line) = lines.next().transpose()?
        {
            bytes += line.bytes.len();
            batch.push(line.bytes);
        }
        // The source may have changed since it was verified, so each record is compared with
        // `state`.
        let records: Result<Vec<_>, _> =
            in_parallel(&batch, |line| Signed::from_line(line.clone())).into_iter().collect();
        let first = head.map_or(1, |head| head.seq.0 + 1);
        let is_same = |records: &Vec<Signed>| {
            !records.is_empty()
                && (first..)
                    .zip(records)
                    .all(|(seq, record)| state.hash(Seq(seq)) == Some(record.hash()))
        };
        let records = records.ok().filter(is_same).ok_or(ledger::Error::HeadMoved)?;
        let offset = target.store.append(head.as_ref(), &records)?.offset;
        head = records
            .iter()
            .fold(head, |head, record| Some(Cursor::after(head.as_ref(), record, offset)));
        project.env.report("copying records", first as usize + records.len() - 1, Some(all));
    }
    Ok(())
}

fn destroy_erased(project: &Project, state: &State) -> Result<()> {
    let erased: Vec<_> = state.erased().keys().copied().collect();
    if !erased.is_empty() {
        project.store.destroy(&erased)?;
    }
    Ok(())
}
