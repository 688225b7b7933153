//! Writing a past state, or a candidate, out as files.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_ledger::{Durability, IoContext};
use evoledger_schemas::{CandidateId, Form, Place, VersionHash};
use serde::Serialize;

use crate::context::Context;
use crate::disk::{materialise, resolve};
use crate::{DriftReport, Error, Moment, Project, Result, When};

/// What was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checkout {
    /// The moment, unless it was a candidate.
    pub moment: Option<Moment>,
    /// Each skill's path, relative to the directory.
    pub skills: Vec<String>,
    /// How many files and links.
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
        self.read(|context| {
            let snapshot = context.snapshot(at)?;
            let past = context.past(at)?;
            let skills: Vec<_> = context.versions_at(&past).into_iter().collect();
            let roots = context.state.roots_at(past.moment.seq).count() + past.roots.len();
            let written = context.check_out(&skills, roots > 1, dir)?;
            Ok(Checkout { moment: Some(snapshot.moment), drift: snapshot.drift, ..written })
        })
    }

    /// Writes one candidate into an empty directory, at the path that it would have there.
    pub fn checkout_candidate(&self, id: CandidateId, dir: &Path) -> Result<Checkout> {
        self.read(|context| {
            let change = &context.candidate(id)?.change;
            context.check_out_draft(id, &change.place, change.version, dir)
        })
    }
}

impl Context<'_> {
    pub(crate) fn check_out_draft(
        &self,
        id: CandidateId,
        place: &Place,
        version: Option<VersionHash>,
        dir: &Path,
    ) -> Result<Checkout> {
        let version = version.ok_or_else(|| {
            let hint = format!("see what it would remove with `evoledger diff {id}`");
            Error::input("not_found", format!("{id} is a removal, so it has no files"), hint)
        })?;
        self.check_out(&[(place, version)], self.state.roots().count() > 1, dir)
    }

    fn check_out(
        &self,
        skills: &[(&Place, VersionHash)],
        several: bool,
        dir: &Path,
    ) -> Result<Checkout> {
        // Resolved first: `new/../old` does not exist until `new` is made, and then it is `old`.
        let dir = resolve(&self.project.absolute(dir));
        if self.state.is_damaged() {
            return Err(Error::inconsistent());
        }
        self.require_outside(&dir, true)?;
        let existed = dir.exists();
        if existed && !fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_none()) {
            let message = format!("{} is not an empty directory", self.project.shown(&dir));
            return Err(Error::input(
                "not_empty",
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
        let result = skills.iter().try_for_each(|(place, version)| {
            let path = if several { place.to_string() } else { place.path.to_string() };
            let whole = self.content.manifest(*version)?;

            let erased: Vec<_> = whole
                .blobs()
                .filter(|(_, blob)| self.content.is_gone(*blob))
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
                &self.content,
                &manifest,
                place.form,
                (&dir, &PathBuf::from(&path)),
                None,
                Durability::Unsynced,
            )
            .map_err(|error| error.within(place))?;
            written.files += manifest.entries().len();
            written.skills.push(path);
            self.project.env.report("writing skills", written.skills.len(), Some(skills.len()));
            Ok(())
        });
        written.skills.sort();
        written.warnings.extend(
            written
                .erased
                .iter()
                .map(|path| format!("{path} has been erased or lost, and is left out")),
        );
        // Part of a past state could be taken for the whole of it.
        if result.is_err() {
            for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
            let _ = (!existed).then(|| fs::remove_dir(&dir));
        }
        result.map(|()| written)
    }
}
