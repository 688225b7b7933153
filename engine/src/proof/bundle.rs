//! Checking a bundle, with no ledger and no key.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use evoledger_ledger::{Checkpoint, IoContext, read_blob};
use evoledger_schemas::{BlobHash, Seq, limits};
use serde::Serialize;
use serde_json::Value;

use super::checkpoint::hold_to;
use super::{Anchors, Verified};
use crate::context::Context;
use crate::disk::scratch_dir;
use crate::export::bundle::{CHECKPOINT, LOG, MANIFEST, Manifest, REPORT, ROWS};

use crate::{Environment, Error, ErrorKind, Export, Project, Result};

/// A bundle that passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VerifiedBundle {
    /// Its chain.
    #[serde(flatten)]
    pub chain: Verified,
    /// Its filter and rows, derived again.
    pub export: Export,
    /// Who signed its own checkpoint.
    pub signed_by: String,
}

fn bad_bundle(why: impl ToString) -> Error {
    Error::integrity("bad_bundle", why).with_hint("do not rely on it; keep it, and ask for another")
}

/// Checks a bundle's chain and blobs, and derives its rows and report again. The report is written
/// afresh to `report_to`.
pub fn verify_bundle(
    env: &Environment,
    path: &Path,
    anchors: &Anchors,
    report_to: Option<&Path>,
) -> Result<VerifiedBundle> {
    let (checkpoints, scratch) = (anchors.read(env)?, scratch_dir()?);
    unpack(&env.cwd.join(path), scratch.path())?;
    let project = Project::at(env.clone(), scratch.path());
    // The hints for a ledger's keeper are of no use to an auditor.
    let check = || {
        check(&project, anchors, &checkpoints).map_err(|error| match error.code() {
            "bad_bundle" | "checkpoint_mismatch" => error,
            _ if error.kind() == ErrorKind::Integrity => error.with_hint(bad_bundle("").hint()),
            _ => error,
        })
    };
    let (verified, report) = check()?;
    if let Some(path) = report_to.map(|path| project.absolute(path)) {
        project.require_replaceable(&path)?;
        project.write_whole(&path, |file| {
            Ok(file.write_all(&report).while_trying("write", &path)?)
        })?;
    }
    Ok(verified)
}

fn check(
    project: &Project,
    anchors: &Anchors,
    checkpoints: &[Checkpoint],
) -> Result<(VerifiedBundle, Vec<u8>)> {
    let open = |name: &str| {
        File::open(project.ledger_dir.join(name))
            .map_err(|_| bad_bundle(format!("the bundle has no {name}")))
    };
    // No member is held in memory beyond what it could rightly be.
    let read = |name: &str, limit: u64| {
        let mut bytes = Vec::new();
        open(name)?.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes).map_err(bad_bundle)
    };
    let manifest = read(MANIFEST, limits::PROSE_BYTES)?;
    if serde_json::from_slice::<Value>(&manifest).is_ok_and(|json| Manifest::is_later(&json)) {
        return Err(Error::input(
            "upgrade_required",
            "a later release wrote this bundle",
            "upgrade evoledger",
        ));
    }
    let manifest: Manifest = serde_json::from_slice(&manifest)
        .map_err(|error| bad_bundle(format!("{MANIFEST} is malformed: {error}")))?;
    open(LOG)?;
    let state = project.replay_log(|_, _| ())?;
    project.require_records(&state)?;
    let mut chain = Verified::of(&state, anchors, checkpoints)?;

    let own = Checkpoint::parse(&String::from_utf8_lossy(&read(CHECKPOINT, limits::PROSE_BYTES)?))
        .ok_or_else(|| bad_bundle("its checkpoint is malformed"))?;
    let signed_by = hold_to(&state, &own)?.name.to_string();
    anchors
        .require_signer(&project.env, &own)
        .or_else(|error| if checkpoints.is_empty() { Err(error) } else { Ok(()) })?;
    if own.size != chain.records {
        return Err(bad_bundle("its checkpoint does not cover its whole log"));
    }
    let stored = project.store.list_blobs()?;
    stored.iter().try_for_each(|hash| read_blob(&*project.store, *hash).map(drop))?;
    chain.blobs = stored.len();

    let (export, rows, report) = Context::new(project, &state).derive_bundle(&manifest.export)?;
    compare_rows(&read(ROWS, rows.len() as u64)?, &rows)?;
    if export != manifest.export || !manifest.is_current() {
        return Err(bad_bundle(format!("{MANIFEST} misstates the rows or the head")));
    } else if read(REPORT, report.len() as u64)? != report {
        return Err(bad_bundle("its report is not the one that its chain gives"));
    }
    Ok((VerifiedBundle { chain, export, signed_by }, report))
}

fn compare_rows(given: &[u8], derived: &[u8]) -> Result<()> {
    let mut theirs = given.split_inclusive(|byte| *byte == b'\n');
    for (number, row) in (1..).zip(derived.split_inclusive(|byte| *byte == b'\n')) {
        if theirs.next() != Some(row) {
            let seq = Seq(serde_json::from_slice::<Value>(row).unwrap_or_default()["seq"]
                .as_u64()
                .unwrap_or_default());
            return Err(bad_bundle(format!(
                "row {number} should be that of seq {seq}, and is missing or altered"
            ))
            .at(seq));
        }
    }
    theirs
        .next()
        .map_or(Ok(()), |_| Err(bad_bundle(format!("{ROWS} has more than the chain gives"))))
}

/// Writes out the members that a bundle may have. No name in it chooses a path.
fn unpack(path: &Path, dir: &Path) -> Result<()> {
    let file = File::open(path).while_trying("read", path)?;
    let mut budget = limits::FILE_BYTES
        + limits::BUNDLE_RATIO * file.metadata().while_trying("read", path)?.len();
    let unreadable = |error: &dyn std::fmt::Display| {
        bad_bundle(format!("{} cannot be read as a bundle: {error}", path.display()))
    };
    let too_large = || {
        Error::input(
            "too_large",
            "the bundle unpacks to far more than any real one",
            "do not rely on it",
        )
    };
    let mut archive =
        zip::ZipArchive::new(BufReader::new(&file)).map_err(|error| unreadable(&error))?;
    let (directory, count) = (archive.central_directory_start(), archive.len());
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
        } else if !is_blob && ![MANIFEST, LOG, CHECKPOINT, ROWS, REPORT].contains(&name.as_str()) {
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
    // Of two members with one name, another program might show the one that was not checked.
    let listed = count_members(&file, directory).map_err(|error| unreadable(&error))?;
    (listed == count).then_some(()).ok_or_else(|| bad_bundle("it holds two files with one name"))
}

/// How many entries a zip file's central directory has.
fn count_members(file: &File, directory: u64) -> io::Result<usize> {
    let (mut reader, mut header, mut count) = (BufReader::new(file), [0; 46], 0);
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
