//! Changing another program's settings files, and keeping all else that is in them.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use evoledger_engine::{ErrorCode, platform};
use evoledger_formats::text::{decode, decode_as_saved, has_crlf, with_crlf};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};

/// A file's path in the project, and its new text.
pub(crate) struct Edit {
    pub(crate) path: &'static str,
    pub(crate) text: String,
}

impl Edit {
    pub(crate) fn write(&self, dir: &Path) -> Outcome {
        replace(&dir.join(self.path), &self.text).map_err(|error| {
            Failure::input(
                ErrorCode::Io,
                format!("cannot write {}: {error}", self.path),
                "put that right, and run this again",
            )
        })
    }
}

/// Writes `text` to `path`. An existing file is replaced atomically, through any symbolic link, and
/// keeps its permissions and line ends.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let keeps_crlf = fs::read(path).is_ok_and(|old| has_crlf(&decode_as_saved(&old)));
    let text = if keeps_crlf { with_crlf(text) } else { text.to_owned() };
    let Ok(real) = platform::canonicalize(path) else {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        return fs::write(path, text);
    };
    let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(real.metadata()?.permissions())?;
    file.as_file().sync_all()?;
    Ok(file.persist(real).map(drop)?)
}

pub(super) struct Edits<'a> {
    dir: &'a Path,
    pub(super) changed: Vec<Edit>,
}

fn malformed(path: &str, why: impl std::fmt::Display) -> Failure {
    Failure::input(
        ErrorCode::InvalidInput,
        format!("{path} cannot be added to: {why}"),
        "nothing was changed; put it right, and run this again",
    )
}

const MISSHAPEN: &str = "a setting in it is of the wrong kind";

impl<'a> Edits<'a> {
    pub(super) fn in_dir(dir: &'a Path) -> Self {
        Self { dir, changed: Vec::new() }
    }

    fn read(&self, path: &str) -> Outcome<String> {
        match fs::read(self.dir.join(path)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(error) => Err(malformed(path, error)),
            Ok(bytes) => decode(&bytes).map_err(|error| malformed(path, error)),
        }
    }

    /// Plans to write one of evoledger's own files. An existing file is left alone, because it may
    /// have been edited.
    pub(super) fn create(&mut self, path: &'static str, text: impl Into<String>) {
        self.changed
            .extend((!self.dir.join(path).exists()).then(|| Edit { path, text: text.into() }));
    }

    /// Plans an edit of a JSON file. `change` returns `None` if the file's shape is not what it
    /// expects.
    pub(super) fn json(
        &mut self,
        path: &'static str,
        change: impl FnOnce(&mut Value) -> Option<()>,
    ) -> Outcome {
        let text = self.read(path)?;
        let old = if text.trim().is_empty() {
            json!({})
        } else {
            serde_json::from_str(&text).map_err(|error| malformed(path, error))?
        };
        let mut new = old.clone();
        change(&mut new).ok_or_else(|| malformed(path, MISSHAPEN))?;
        self.changed.extend((new != old).then(|| Edit { path, text: format!("{new:#}\n") }));
        Ok(())
    }

    pub(super) fn toml(
        &mut self,
        path: &'static str,
        change: impl FnOnce(&mut toml_edit::Item) -> Option<()>,
    ) -> Outcome {
        let mut document: toml_edit::DocumentMut = self
            .read(path)?
            .parse()
            .map_err(|error: toml_edit::TomlError| malformed(path, error.message()))?;
        let old = document.to_string();
        change(document.as_item_mut()).ok_or_else(|| malformed(path, MISSHAPEN))?;
        let text = document.to_string();
        self.changed.extend((text != old).then_some(Edit { path, text }));
        Ok(())
    }
}

/// Returns the value at the path `keys`, creating any objects that are missing.
pub(super) fn at<'a>(mut value: &'a mut Value, keys: &[&str]) -> Option<&'a mut Value> {
    for key in keys {
        if value.is_null() {
            *value = json!({});
        }
        value = value.as_object_mut()?.entry(*key).or_insert(Value::Null);
    }
    Some(value)
}

pub(super) fn list<'a>(value: &'a mut Value, keys: &[&str]) -> Option<&'a mut Vec<Value>> {
    let list = at(value, keys)?;
    if list.is_null() {
        *list = json!([]);
    }
    list.as_array_mut()
}
