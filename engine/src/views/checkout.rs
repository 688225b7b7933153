//! The `checkout` command, which writes the skills of a past moment, or one candidate, into an
//! empty directory. The tracked skill folders are not touched.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use evoledger_ledger::{Durability, IoContext, platform};
use evoledger_schemas::{CandidateId, Form, Place, VersionHash};
use serde::Serialize;

use super::inbox::proposed_with;
use super::past::{past_at, versions_at};
use super::skills::{DriftReport, live_set_at};
use super::when::{Moment, When};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, real_path};
use crate::worktree::{Worktree, materialise};

/// What a checkout wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checkout {
    /// The moment that was checked out; `None` for a candidate.
    pub moment: Option<Moment>,
    /// Each skill's path, relative to the directory.
    pub skills: Vec<String>,
    /// How many files and links were written.
    pub files: usize,
    /// The files that are left out because they have been erased.
    pub erased: Vec<String>,
    /// When any of these versions is known to have differed on disk.
    pub drift: Vec<DriftReport>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

impl Project {
    /// Writes the live set as it was into an empty directory, laid out as in the root. If several
    /// roots were tracked then, each gets a folder with its name.
    pub fn checkout(&self, at: Option<When>, dir: &Path) -> Result<Checkout> {
        self.read(|snapshot| {
            let live_set = live_set_at(snapshot, at)?;
            let past = past_at(snapshot, at)?;
            let skills: Vec<_> = versions_at(snapshot, &past).into_iter().collect();
            let roots = snapshot.state.roots_at(past.moment.seq).count() + past.roots.len();
            let written = check_out(snapshot, &skills, roots > 1, dir)?;
            Ok(Checkout { moment: Some(live_set.moment), drift: live_set.drift, ..written })
        })
    }

    /// Writes one candidate into an empty directory, at the path that it would have there.
    pub fn checkout_candidate(&self, id: CandidateId, dir: &Path) -> Result<Checkout> {
        self.read(|snapshot| {
            let change = &snapshot.candidate(id)?.change;
            check_out_draft(snapshot, id, &change.place, change.version, dir)
        })
    }
}

/// Writes `version` into `dir` as the files of candidate `id`. A plugin comes with its skills.
/// Fails for a removal, which has none.
pub(crate) fn check_out_draft(
    snapshot: &Snapshot<'_>,
    id: CandidateId,
    place: &Place,
    version: Option<VersionHash>,
    dir: &Path,
) -> Result<Checkout> {
    let version = version.ok_or_else(|| {
        let hint = format!("see what it would remove with `evoledger diff {id}`");
        Error::input(ErrorCode::NotFound, format!("{id} is a removal, so it has no files"), hint)
    })?;
    let mut skills = BTreeMap::from([(place, Some(version))]);
    if place.form.may_hold_skills() {
        let worktree = Worktree::new(snapshot);
        let live = snapshot.state.live().map(|skill| (&skill.place, skill.version));
        let parts = proposed_with(snapshot, snapshot.candidate(id)?);
        let parts = parts.into_iter().map(|part| (&part.change.place, part.change.version));
        skills.extend(
            live.chain(parts).filter(|(it, _)| *it != place && worktree.lies_in(it, place)),
        );
    }
    let skills: Vec<_> =
        skills.into_iter().filter_map(|(place, version)| Some((place, version?))).collect();
    check_out(snapshot, &skills, snapshot.state.roots().count() > 1, dir)
}

/// Writes versions into a new or empty directory, and removes what it wrote if any of them fails.
/// If `several_roots` is set, each skill goes under a folder named after its root.
pub(crate) fn check_out(
    snapshot: &Snapshot<'_>,
    skills: &[(&Place, VersionHash)],
    several_roots: bool,
    dir: &Path,
) -> Result<Checkout> {
    // Resolved first: `new/../old` does not exist until `new` is made, and then it is `old`.
    let dir = real_path(&snapshot.project.absolute(dir));
    if snapshot.state.is_damaged() {
        return Err(Error::inconsistent());
    }
    snapshot.require_outside(&dir, true)?;
    let existed = dir.exists();
    if existed && !fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_none()) {
        let message = format!("{} is not an empty directory", snapshot.project.display_path(&dir));
        return Err(Error::input(
            ErrorCode::NotEmpty,
            message,
            "give a new or empty one; nothing is overwritten",
        ));
    }
    fs::create_dir_all(&dir).while_trying("create", &dir)?;

    let mut written = Checkout {
        moment: None,
        skills: Vec::new(),
        files: 0,
        erased: Vec::new(),
        drift: Vec::new(),
        warnings: Vec::new(),
    };
    let tops: Vec<_> =
        skills.iter().map(|(place, _)| *place).filter(|it| it.form == Form::Top).collect();
    let result = skills.iter().try_for_each(|(place, version)| {
        let path = path_in_checkout(snapshot, place, &tops, several_roots);
        let whole = snapshot.content.manifest(*version)?;

        let erased: Vec<_> = whole
            .blobs()
            .filter(|(_, blob)| snapshot.content.is_gone(*blob))
            .map(|(file, _)| file.clone())
            .collect();
        written.erased.extend(erased.iter().map(|file| {
            if place.form == Form::File { path.clone() } else { format!("{path}/{file}") }
        }));
        let manifest = whole.filtered(|file| !erased.contains(file));
        if manifest.entries().is_empty() {
            return Ok(());
        }
        materialise(
            &snapshot.content,
            &manifest,
            place.form,
            (&dir, &path),
            None,
            Durability::Unsynced,
        )
        .map_err(|error| error.within(place))?;
        written.files += manifest.entries().len();
        written.skills.push(path);
        snapshot.project.env.report("writing skills", written.skills.len(), Some(skills.len()));
        Ok(())
    });
    written.skills.sort();
    written.warnings.extend(
        written
            .erased
            .iter()
            .map(|path| format!("{path} has been erased or lost, and is left out")),
    );
    // A partial checkout could be mistaken for a complete one, so it is removed.
    if result.is_err() {
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        if !existed {
            let _ = fs::remove_dir(&dir);
        }
    }
    result.map(|()| written)
}

/// Where a checkout puts the skill at `place`. One that lies in any of `tops`, the roots that are
/// themselves a plugin or a skill, goes inside that one's folder, so that a plugin comes out whole.
fn path_in_checkout(
    snapshot: &Snapshot<'_>,
    place: &Place,
    tops: &[&Place],
    several_roots: bool,
) -> String {
    let in_project = |place: &Place| {
        let root = snapshot.state.all_roots().iter().rev().find(|root| root.name == place.root)?;
        Some(Path::new(".").join(root.path.as_str()).join(place.in_root()))
    };
    let inside_top = tops.iter().find_map(|top| {
        let way = in_project(place)?.strip_prefix(in_project(top)?).ok()?.to_owned();
        let is_below = way.iter().all(|part| part != ".." && part != "~");
        is_below.then(|| Path::new(top.root.as_str()).iter().chain(&way).collect::<PathBuf>())
    });
    match inside_top {
        Some(path) => platform::with_slashes(&path),
        None if several_roots => place.to_string(),
        None => place.path.to_string(),
    }
}
