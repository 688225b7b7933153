//! `skills-lock.json`, in which the `skills` installer (vercel-labs/skills) notes where each skill
//! came from.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::document::json_values;
use crate::error::{Error, Result};
use crate::text::{decode, without_crlf};

/// The owners on GitHub whose skills the installer takes from its own service, along with a hash that
/// it does not compute.
const SNAPSHOT_OWNERS: [&str; 4] = ["vercel", "vercel-labs", "heygen-com", "zapier"];

/// Printable ASCII in the order of JavaScript's `localeCompare`, which looks at case last.
const COLLATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";

/// A change of line ends.
type Conversion = fn(&[u8]) -> Cow<'_, [u8]>;

/// Where one skill came from.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Locked {
    /// A repository such as `owner/name`, a URL, a package or a local path.
    pub source: String,
    /// The branch or the tag that was asked for.
    #[serde(rename = "ref")]
    pub git_ref: Option<String>,
    /// The path of the skill's `SKILL.md` in the source.
    #[serde(rename = "skillPath")]
    pub skill_path: Option<String>,
    /// The SHA-256 of the skill's folder in the source.
    #[serde(rename = "computedHash")]
    pub hash: Option<String>,
}

/// Reads a lock file. Each skill is under the name of the folder that the installer puts it in.
pub fn read_lock(bytes: &[u8]) -> Result<BTreeMap<String, Locked>> {
    #[derive(Deserialize)]
    struct Lock {
        skills: BTreeMap<String, Locked>,
    }
    let invalid = |error| {
        Error::at("it is not a lock file of skills", error, "mend it, or install the skills again")
    };
    let value = json_values(&decode(bytes)?).map_err(invalid)?.pop().unwrap_or_default();
    let lock: Lock = serde_json::from_value(value).map_err(invalid)?;
    Ok(lock.skills.into_iter().map(|(name, locked)| (folder_name(&name), locked)).collect())
}

impl Locked {
    /// Whether the lock's hash is that of these files, each a path and its bytes. Returns `None` if that
    /// cannot be told.
    ///
    /// `Some(true)` is certain, but `Some(false)` does not prove an edit. The installer hashes the source
    /// and not its copy. It leaves `metadata.json` and `__pycache__` out of the copy, and links out of the
    /// hash, and the copy shows no sign of either.
    pub fn matches(&self, files: &[(&str, Vec<u8>)]) -> Option<bool> {
        let is_sha256 =
            |hash: &&str| hash.len() == 64 && hash.bytes().all(|b| b.is_ascii_hexdigit());
        let expected = self.hash.as_deref().filter(is_sha256)?;
        let mut hashed: Vec<_> = files.iter().filter(|(path, _)| !is_unhashed(path)).collect();
        hashed.sort_by_cached_key(|(path, _)| collation_key(path));

        // Using a skill leaves caches in it, and git may have converted its line ends since.
        let without_caches: Vec<_> =
            hashed.iter().copied().filter(|(path, _)| !is_cache(path)).collect();
        let conversions: [Conversion; 3] = [|bytes| bytes.into(), to_lf, to_crlf];
        let is_match = [&hashed, &without_caches].into_iter().any(|files| {
            conversions
                .iter()
                .any(|convert| folder_hash(files, *convert).eq_ignore_ascii_case(expected))
        });

        let owner = self.source.split('/').next().unwrap_or_default().to_lowercase();
        let is_order_known = hashed.iter().all(|(path, _)| path.is_ascii());
        let is_reproducible = is_order_known && !SNAPSHOT_OWNERS.contains(&owner.as_str());
        (is_match || is_reproducible).then_some(is_match)
    }
}

fn folder_hash(files: &[&(&str, Vec<u8>)], convert: Conversion) -> String {
    let mut hash = Sha256::new();
    for (path, bytes) in files {
        hash.update(path);
        hash.update(convert(bytes));
    }
    hex::encode(hash.finalize())
}

fn to_lf(bytes: &[u8]) -> Cow<'_, [u8]> {
    as_text(bytes).map_or(bytes.into(), |text| without_crlf(text).into_bytes().into())
}

fn to_crlf(bytes: &[u8]) -> Cow<'_, [u8]> {
    let convert = |text| without_crlf(text).replace('\n', "\r\n").into_bytes().into();
    as_text(bytes).map_or(bytes.into(), convert)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn is_unhashed(path: &str) -> bool {
    path.rsplit('/').skip(1).any(|folder| matches!(folder, ".git" | "node_modules"))
}

fn is_cache(path: &str) -> bool {
    path.split('/').any(|name| matches!(name, "__pycache__" | ".DS_Store"))
}

/// Orders paths as `localeCompare` does in English. Outside ASCII it is only a guess.
fn collation_key(path: &str) -> (Vec<usize>, Vec<bool>) {
    let rank = |c: char| COLLATION.find(c.to_ascii_lowercase()).unwrap_or(c as usize);
    path.chars().map(|c| (rank(c), c.is_ascii_uppercase())).unzip()
}

/// Returns the folder in which the installer puts the skill `name`.
fn folder_name(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '_'));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    match joined.trim_matches(['.', '-']) {
        "" => "unnamed-skill".to_owned(),
        folder => folder.chars().take(255).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What version 1.5.18 of the installer wrote for [`files`].
    const HASH: &str = "c201071b044eac76a84bd44913a6ed4644d93e3bf5153a5096148da2b7afc763";

    fn files() -> Vec<(&'static str, Vec<u8>)> {
        let others =
            ["B.md", "b.md", "a-b.md", "a_b.md", "a/b.md", "a.md", "a10.md", "a2.md", ".x"];
        let skill = ("SKILL.md", b"---\nname: My PDF\ndescription: d\n---\n".to_vec());
        others.into_iter().map(|path| (path, b"x\n".to_vec())).chain([skill]).collect()
    }

    fn locked(source: &str, hash: &str) -> Locked {
        let entry = format!(r#"{{"source": "{source}", "ref": "v1", "computedHash": "{hash}"}}"#);
        let lock = format!("\u{feff}{{\"version\": 1,\r\n\"skills\": {{\"My PDF\": {entry}}}}}");
        read_lock(lock.as_bytes()).unwrap().remove("my-pdf").unwrap()
    }

    #[test]
    fn an_untouched_install_matches() {
        let locked = locked("a/b", HASH);
        assert_eq!(locked.git_ref.as_deref(), Some("v1"));
        assert_eq!(locked.matches(&files()), Some(true));
        let converted =
            files().into_iter().map(|(path, bytes)| (path, to_crlf(&bytes).into_owned()));
        assert_eq!(locked.matches(&converted.collect::<Vec<_>>()), Some(true));
    }

    #[test]
    fn a_difference_is_reported_only_where_the_hash_can_be_reproduced() {
        for (source, hash, extra, expected) in [
            ("a/b", HASH, "new.md", Some(false)),
            ("a/b", HASH, "node_modules/a/index.js", Some(true)),
            ("a/b", HASH, "scripts/__pycache__/a.pyc", Some(true)),
            ("a/b", HASH, "é.md", None),
            ("a/b", "", "new.md", None),
            ("vercel-labs/agent-skills", HASH, "new.md", None),
        ] {
            let files = [files(), vec![(extra, Vec::new())]].concat();
            assert_eq!(locked(source, hash).matches(&files), expected, "{source} {extra}");
        }
    }

    #[test]
    fn what_is_no_lock_is_refused() {
        for text in ["", "{}", "<<<<<<< HEAD", r#"{"skills": {"a": {}}}"#] {
            assert!(read_lock(text.as_bytes()).is_err(), "{text}");
        }
    }
}
