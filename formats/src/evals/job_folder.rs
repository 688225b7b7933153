//! Gathering a Harbor job's folder into one file, which can be read and put on record like any
//! other.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use evoledger_schemas::limits;

use super::harbor;
use crate::document::json_values;
use crate::error::{Error, Problem, Result};
use crate::text::decode;

const RESULT: &str = "result.json";

/// Returns the `result.json` of a Harbor job and those of its trials, unchanged and one after
/// another in order of their paths.
pub fn read_job_folder(folder: &Path) -> Result<Vec<u8>> {
    let mut paths = vec![folder.join(RESULT)];
    for entry in fs::read_dir(folder).map_err(|error| unreadable(folder, &error))? {
        paths.push(entry.map_err(|error| unreadable(folder, &error))?.path().join(RESULT));
    }
    paths.retain(|path| path.is_file());
    paths.sort();
    if paths.is_empty() {
        return Err(not_harbors(folder, "it is a folder with no result.json in it"));
    }
    let mut joined = Vec::new();
    for path in paths {
        let start = joined.len();
        fs::File::open(&path)
            .and_then(|file| file.take(limits::FILE_BYTES).read_to_end(&mut joined))
            .map_err(|error| unreadable(&path, &error))?;
        joined.push(b'\n');
        if joined.len() as u64 > limits::FILE_BYTES {
            let message =
                format!("its results are past the limit of {} MiB", limits::FILE_BYTES >> 20);
            let error = Error::new(Problem::TooLarge, message, "give its scores as a plain table");
            return Err(error.within(folder.display()));
        }
        let text = decode(&joined[start..]).map_err(|error| error.within(path.display()))?;
        let values = json_values(&text).map_err(|error| {
            let hint = "let the job finish, or run it again";
            Error::at("it is not whole JSON", error, hint).within(path.display())
        })?;
        if !values.first().is_some_and(harbor::is_result) {
            return Err(not_harbors(&path, "it is not the result of a Harbor job or trial"));
        }
    }
    Ok(joined)
}

fn not_harbors(path: &Path, problem: &str) -> Error {
    let hint = "name a results file, or the folder of one Harbor job";
    Error::new(Problem::UnknownLayout, problem, hint).within(path.display())
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::at(&format!("cannot read {}", path.display()), error, "check its permissions")
}
