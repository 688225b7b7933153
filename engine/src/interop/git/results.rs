//! The eval results and scans that come with a change in git, and which changed skill each is for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use evoledger_formats::evals::{CandidateKind, EvalFiles, Paired};
use evoledger_formats::message::listed;
use evoledger_projections::Candidate;
use evoledger_schemas::Place;

use crate::error::Result;
use crate::evidence::{judge_submission, plan_scan, read_runs, submission_for};
use crate::project::Snapshot;
use crate::transaction::Plan;

/// One piece of evidence on a changed skill.
pub(super) enum Measurement {
    /// An eval run, and whether it was declared a separate one.
    Run(Box<Paired>, bool),
    /// A scanner's report.
    Scan(PathBuf),
}

impl Measurement {
    /// Plans its record, unless that is there already. Nothing is promoted automatically here, since
    /// the candidate goes live with its merge or not at all.
    pub(super) fn plan(&self, snapshot: &Snapshot<'_>, candidate: &Candidate) -> Result<Plan> {
        match self {
            Self::Scan(report) => plan_scan(snapshot, candidate, report),
            Self::Run(run, is_separate) => {
                match submission_for(snapshot, candidate, run, None, *is_separate)? {
                    Ok(submission) => Ok(Plan::of(judge_submission(snapshot.state, &submission)?)),
                    Err(_on_record) => Ok(Plan::default()),
                }
            }
        }
    }
}

/// Reads each file of `evidence`, and returns what it holds with the index of the `changed` skill
/// that it is named for. A file that is named for none gets a warning.
pub(super) fn read_measurements(
    snapshot: &Snapshot<'_>,
    evidence: &EvalFiles,
    changed: &[(&Place, CandidateKind)],
    warnings: &mut Vec<String>,
) -> Result<Vec<(usize, Measurement)>> {
    let cwd = &snapshot.project.env.cwd;
    let mut measurements = Vec::new();
    for (file, mut files) in evidence.one_by_one() {
        let given = file
            .to_str()
            .filter(|_| !cwd.join(&file).exists())
            .and_then(|text| text.split_once('='));
        let path = given.map_or(file.as_path(), |(_, path)| Path::new(path));
        let names: Vec<&OsStr> = match given {
            Some((skill, _)) => {
                files
                    .files
                    .iter_mut()
                    .chain(&mut files.candidate)
                    .for_each(|file| *file = path.into());
                vec![skill.as_ref()]
            }
            None => [file.file_stem(), file.file_prefix(), file.parent().and_then(Path::file_name)]
                .into_iter()
                .flatten()
                .collect(),
        };
        let called = |name: &&OsStr| {
            let is_it = |place: &Place| **name == *place.name() || **name == *place.to_string();
            let all = changed.iter().enumerate().filter(|(_, (place, _))| is_it(place));
            all.min_by_key(|(_, (place, _))| place.form.may_hold_skills()).map(|(index, _)| index)
        };
        let is_anothers = snapshot
            .state
            .live()
            .any(|skill| names.iter().any(|name| **name == *skill.place.name()));
        let only = (changed.len() == 1 && given.is_none() && !is_anothers).then_some(0);
        match names.iter().find_map(called).or(only) {
            None if changed.is_empty() => {}
            None => warnings.push(format!(
                "{} was not used, as it is named for none of {}; give it as SKILL=FILE",
                file.display(),
                listed(changed.iter().map(|(place, _)| place.name()))
            )),
            Some(index) if snapshot.project.is_scan(path) => {
                measurements.push((index, Measurement::Scan(path.into())));
            }
            Some(index) => {
                for run in read_runs(cwd, &files, Some(changed[index].1))? {
                    measurements.push((index, Measurement::Run(run.into(), files.separate_run)));
                }
            }
        }
    }
    Ok(measurements)
}
