//! What `skills-lock.json`, which the `skills` installer writes, says about the skills on record.

use std::collections::BTreeMap;

use evoledger_formats::lock::{Locked, read_lock};
use evoledger_ledger::git::without_credentials;
use evoledger_schemas::{Form, Place, VersionHash};

use super::left_out::said_once;
use crate::error::Result;
use crate::project::{Snapshot, read_file};
use crate::worktree::SurveyEntry;

const LOCK: &str = "skills-lock.json";
/// How many of a skill's latest versions are tried against the lock's hash.
const VERSIONS_TRIED: usize = 20;

fn lock(snapshot: &Snapshot<'_>) -> Result<BTreeMap<String, Locked>> {
    let path = snapshot.project.dir().join(LOCK);
    if !path.exists() {
        return Ok(BTreeMap::new());
    }
    Ok(read_lock(&read_file(&path)?).map_err(|error| error.within(LOCK))?)
}

fn source_of(locked: &Locked) -> String {
    let git_ref = locked.git_ref.iter().map(|git_ref| format!(" at {git_ref}"));
    let path = locked.skill_path.iter().map(|path| format!(", {path}"));
    [without_credentials(&locked.source)].into_iter().chain(git_ref).chain(path).collect()
}

/// Returns where the lock says that the skill at `place` was installed from.
pub(super) fn locked_source(snapshot: &Snapshot<'_>, place: &Place) -> Option<String> {
    let lock = lock(snapshot).ok()?;
    let locked = lock.get(place.name()).filter(|_| place.form == Form::Folder)?;
    Some(format!("{}, as {LOCK} says", source_of(locked)))
}

/// Returns a warning for each skill on which the lock disagrees with what is live. If `surveyed` is
/// every skill, that includes those which the lock has and the ledger does not.
pub(super) fn lock_warnings(
    snapshot: &Snapshot<'_>,
    surveyed: &[SurveyEntry<'_>],
    is_all: bool,
) -> Result<Vec<String>> {
    let lock = match lock(snapshot) {
        Ok(lock) => lock,
        Err(error) => return Ok(vec![error.to_string()]),
    };
    let mut warnings = Vec::new();
    for (name, locked) in &lock {
        let disagrees =
            format!("{LOCK} disagrees with what is live: its {name} from {}", source_of(locked));
        let is_it = |entry: &&SurveyEntry<'_>| {
            entry.place.form == Form::Folder && entry.place.name() == name
        };
        let live: Vec<_> =
            surveyed.iter().filter(is_it).filter(|it| it.on_record().is_some()).collect();
        if live.is_empty() && is_all {
            warnings.push(format!("{disagrees} is not live"));
        }
        let answers = live.iter().map(|entry| matches(snapshot, locked, entry.on_record()));
        let answers = answers.collect::<Result<Vec<_>>>()?;
        if live.is_empty() || answers.iter().any(|answer| *answer != Some(false)) {
            continue;
        }
        // The installer also hashes files that it does not copy. So a mismatch is certain only if the
        // hash is that of another version, and otherwise it is mentioned once.
        let mut is_certain = false;
        for entry in live {
            let periods =
                entry.skill.into_iter().flat_map(|skill| snapshot.state.periods(skill.id).rev());
            let earlier = periods.take(VERSIONS_TRIED).map(|period| period.version);
            let since = entry.skill.and_then(|skill| snapshot.state.period(skill.id));
            let proposed = since.into_iter().flat_map(|it| snapshot.state.candidates_from(it.seq));
            let proposed =
                proposed.filter(|it| it.change.place == entry.place).map(|it| it.change.version);
            for version in earlier.chain(entry.seen.clone().ok()).chain(proposed) {
                is_certain = is_certain || matches(snapshot, locked, version)? == Some(true);
            }
        }
        let warning = format!("{disagrees} is another version, which a new install would bring");
        if is_certain {
            warnings.push(warning);
        } else {
            let doubt =
                format!("{warning}, unless the installer hashed a file that it did not copy");
            warnings.extend(said_once(snapshot, [(format!("{name} {:?}", locked.hash), doubt)]));
        }
    }
    Ok(warnings)
}

fn matches(
    snapshot: &Snapshot<'_>,
    locked: &Locked,
    version: Option<VersionHash>,
) -> Result<Option<bool>> {
    let manifest = snapshot.content.manifest(version)?;
    let files = manifest
        .blobs()
        .map(|(path, blob)| Ok((path.as_str(), snapshot.content.blob_or_nothing(blob)?)));
    Ok(locked.matches(&files.collect::<Result<Vec<_>>>()?))
}
