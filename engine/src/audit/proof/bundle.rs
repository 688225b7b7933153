//! Checking a bundle, the zip file that `audit::export::bundle` writes, with no ledger and no key.
//!
//! The bundle is unpacked into a scratch folder and replayed as a ledger. Its rows are then derived
//! again from its log, and compared with those that it holds.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use evoledger_formats::message::listed;
use evoledger_ledger::{Checkpoint, IoContext, read_blob};
use evoledger_projections::State;
use evoledger_schemas::{BlobHash, limits};
use serde::Serialize;
use serde_json::Value;

use super::Anchors;
use super::checkpoint::check_against_checkpoint;
use super::rows::compare_rows;
use super::verify::Verified;
use crate::audit::export::bundle::{
    BundleManifest, CHECKPOINT, LOG, MANIFEST, REPORT, ROWS, USE, derive_bundle,
};
use crate::audit::export::report::write_report;
use crate::audit::export::{Export, require_replaceable, write_atomically};
use crate::error::{Error, ErrorCode, ErrorKind, Result};
use crate::project::{Environment, Project, Snapshot, scratch_dir};

/// A bundle that passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VerifiedBundle {
    /// The result of verifying the bundle's log.
    #[serde(flatten)]
    pub chain: Verified,
    /// Its filter and rows, derived again.
    pub export: Export,
    /// Who signed its own checkpoint.
    pub signed_by: String,
}

/// Checks a bundle's chain and blobs, and holds each of its rows against the chain.
///
/// Only data is checked, so that a release can improve the report and the wording without accusing
/// an older bundle. A report that can be relied on is written afresh to `report_to`.
pub fn verify_bundle(
    env: &Environment,
    path: &Path,
    anchors: &Anchors,
    report_to: Option<&Path>,
) -> Result<VerifiedBundle> {
    let checkpoints = anchors.read(env)?;
    let scratch = scratch_dir()?;
    unpack(&env.cwd.join(path), scratch.path())?;
    let project = Project::at(env.clone(), scratch.path());
    // The hints for a ledger's keeper are of no use to an auditor.
    let (verified, state) = check_unpacked(&project, anchors, &checkpoints).map_err(|error| {
        match error.error_code() {
            ErrorCode::BadBundle | ErrorCode::CheckpointMismatch => error,
            _ if error.kind() == ErrorKind::Integrity => error.with_hint(bad_bundle("").hint()),
            _ => error,
        }
    })?;
    if let Some(path) = report_to.map(|path| project.absolute(path)) {
        require_replaceable(&project, &path)?;
        write_atomically(&project, &path, |file| {
            let mut out = BufWriter::new(file);
            write_report(&Snapshot::new(&project, &state), &verified.export, &mut out)?;
            Ok(out.flush().while_trying("write", &path)?)
        })?;
    }
    Ok(verified)
}

/// Checks the unpacked bundle that `project` is opened on. Returns the result and the replayed
/// state.
fn check_unpacked(
    project: &Project,
    anchors: &Anchors,
    checkpoints: &[Checkpoint],
) -> Result<(VerifiedBundle, State)> {
    let open = |name: &str| {
        File::open(project.ledger_dir.join(name))
            .map_err(|_| bad_bundle(format!("the bundle has no {name}")))
    };
    // Each file is read only up to a limit, so that a huge one cannot fill memory.
    let read = |name: &str, limit: u64| {
        let mut bytes = Vec::new();
        open(name)?.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes).map_err(bad_bundle)
    };
    let manifest = read(MANIFEST, limits::PROSE_BYTES)?;
    if serde_json::from_slice::<Value>(&manifest).is_ok_and(|json| BundleManifest::is_later(&json))
    {
        return Err(Error::input(
            ErrorCode::UpgradeRequired,
            "a later release wrote this bundle",
            "upgrade evoledger",
        ));
    }
    let manifest: BundleManifest = serde_json::from_slice(&manifest)
        .map_err(|error| bad_bundle(format!("{MANIFEST} is malformed: {error}")))?;
    open(LOG)?;
    let state = project.fold_log(|_, _| ())?;
    project.require_valid_log(&state)?;
    let mut chain = Verified::of(&state, anchors, checkpoints)?;

    let own = Checkpoint::parse(&String::from_utf8_lossy(&read(CHECKPOINT, limits::PROSE_BYTES)?))
        .ok_or_else(|| bad_bundle("its checkpoint is malformed"))?;
    let signed_by = check_against_checkpoint(&state, &own)?.name.to_string();
    anchors
        .require_signer(&project.env, &own)
        .or_else(|error| if checkpoints.is_empty() { Err(error) } else { Ok(()) })?;
    if own.size != chain.records {
        return Err(bad_bundle("its checkpoint does not cover its whole log"));
    }
    let stored = project.store.list_blobs()?;
    stored.iter().try_for_each(|hash| read_blob(&*project.store, *hash).map(drop))?;
    chain.blobs = stored.len();

    let (export, rows, uses) = derive_bundle(&Snapshot::new(project, &state), &manifest.export)?;
    // Another release's wording may be longer, but not by much.
    let reworded = compare_rows(&read(ROWS, 2 * rows.len() as u64 + limits::PROSE_BYTES)?, &rows)?;
    if (export.filter.with_use || open(USE).is_ok()) && read(USE, uses.len() as u64)? != uses {
        return Err(bad_bundle(format!("{USE} is not what the chain gives")));
    }
    if export != manifest.export || !manifest.is_known() {
        return Err(bad_bundle(format!("{MANIFEST} misstates the rows or the head")));
    }
    if !reworded.is_empty() {
        chain.warnings.push(format!(
            "in {ROWS}, the `detail` of seq {} is not worded as this release words it; do not rely \
             on that text, and read it in the report from --report FILE",
            listed(reworded)
        ));
    }
    chain
        .caveats
        .push(format!("that its {REPORT} was altered; write a checked one with --report FILE"));
    Ok((VerifiedBundle { chain, export, signed_by }, state))
}

/// Unpacks the bundle at `path` into `dir`. Only the fixed file names and blob hashes are accepted,
/// so no name in the archive can lead outside `dir`. The total size is limited too.
fn unpack(path: &Path, dir: &Path) -> Result<()> {
    let file = File::open(path).while_trying("read", path)?;
    let mut budget = limits::FILE_BYTES
        + limits::BUNDLE_RATIO * file.metadata().while_trying("read", path)?.len();
    let unreadable = |error: &dyn std::fmt::Display| {
        bad_bundle(format!("{} cannot be read as a bundle: {error}", path.display()))
    };
    let too_large = || {
        Error::input(
            ErrorCode::TooLarge,
            "the bundle unpacks to far more than any real one",
            "do not rely on it",
        )
    };
    let mut archive =
        zip::ZipArchive::new(BufReader::new(&file)).map_err(|error| unreadable(&error))?;
    let directory = archive.central_directory_start();
    let count = archive.len();
    for index in 0..count {
        let mut member = archive.by_index(index).map_err(|error| unreadable(&error))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let blob = name
            .strip_prefix("blobs/")
            .and_then(|rest| rest.split_once('/'))
            .filter(|(folder, _)| folder.len() == 2);
        let is_blob = blob
            .is_some_and(|(folder, rest)| format!("{folder}{rest}").parse::<BlobHash>().is_ok());
        if member.is_dir() {
            continue;
        } else if !is_blob
            && ![MANIFEST, LOG, CHECKPOINT, ROWS, USE, REPORT].contains(&name.as_str())
        {
            return Err(bad_bundle(format!("it holds {name}, which is no part of a bundle")));
        }
        if member.size() > budget {
            return Err(too_large());
        }
        let out = dir.join(&name);
        let mut out = fs::create_dir_all(out.parent().unwrap_or(dir))
            .and_then(|()| File::create(&out))
            .while_trying("write", &out)?;
        budget -= io::copy(&mut member.by_ref().take(budget), &mut out)
            .map_err(|error| unreadable(&error))?;
        if budget == 0 {
            return Err(too_large());
        }
    }
    drop(archive);
    // If two files had one name, another program might show the one that was not checked.
    let listed = count_members(&file, directory).map_err(|error| unreadable(&error))?;
    if listed == count { Ok(()) } else { Err(bad_bundle("it holds two files with one name")) }
}

/// How many entries a zip file's central directory has.
fn count_members(file: &File, directory: u64) -> io::Result<usize> {
    let mut reader = BufReader::new(file);
    let mut header = [0; 46];
    let mut count = 0;
    reader.seek(SeekFrom::Start(directory))?;
    while reader.read_exact(&mut header).is_ok() && header.starts_with(b"PK\x01\x02") {
        // The lengths of its name, its extra field and its comment.
        reader.seek_relative(
            header[28..34]
                .as_chunks()
                .0
                .iter()
                .map(|length| i64::from(u16::from_le_bytes(*length)))
                .sum(),
        )?;
        count += 1;
    }
    Ok(count)
}

pub(super) fn bad_bundle(why: impl ToString) -> Error {
    Error::integrity(ErrorCode::BadBundle, why)
        .with_hint("do not rely on it; keep it, and ask for another")
}
