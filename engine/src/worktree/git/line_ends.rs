//! Which files git would commit with other line ends than they have on disk.
//!
//! With `core.autocrlf`, or the attribute `text` or `eol`, git may write CRLF and stores LF. A skill
//! must have one version in every clone, so it is read as git would store it. The rules are those of
//! gitattributes(5). Git is asked only once a file with CRLF has been seen.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use evoledger_ledger::{git, platform};

use super::repo::{is_ignored_by_git, pathspec};
use crate::project::GitWorkTree;

/// What has been learnt about each working tree, by its top. It is `None` where git cannot be run.
#[derive(Default)]
pub(crate) struct LineEnds(RefCell<BTreeMap<PathBuf, Option<Settings>>>);

/// A file whose line ends git converts.
pub(crate) struct Converted {
    /// Its bytes as git stores them.
    pub(crate) stored: Vec<u8>,
    /// Whether every clone has it with CRLF, as a batch file may need.
    pub(crate) is_crlf_everywhere: bool,
}

struct Settings {
    top: PathBuf,
    has_autocrlf: bool,
    /// A running `git check-attr --stdin`.
    attributes: Child,
    answers: BufReader<ChildStdout>,
    /// For each folder that has been listed, the files that git tracks under it, and whether it has each
    /// with CRLF.
    tracked: BTreeMap<PathBuf, BTreeMap<PathBuf, bool>>,
}

impl LineEnds {
    /// Returns how git would convert `bytes` if they were in the file at the real path `file`, which is
    /// or lies in the skill at `skill`. Neither need exist.
    pub(crate) fn convert(&self, skill: &Path, file: &Path, bytes: &[u8]) -> Option<Converted> {
        memchr::memmem::find(bytes, b"\r\n")?;
        let top = GitWorkTree::around(skill)?.top;
        let mut known = self.0.borrow_mut();
        let settings = known.entry(top).or_insert_with_key(|top| Settings::read(top)).as_mut()?;
        let file = file.strip_prefix(&settings.top).ok()?;
        let skill = skill.strip_prefix(&settings.top).ok()?;
        let [text, crlf, eol] = settings.attributes_of(file)?;
        // `crlf` is an older name for `text`.
        let text = if text == "unspecified" { crlf } else { text };
        let is_text = match (text.as_str(), eol.as_str()) {
            ("unset", _) => false,
            ("auto", _) => settings.is_taken_for_text(skill, file, bytes),
            ("set" | "input", _) | (_, "lf" | "crlf") => true,
            _ => settings.has_autocrlf && settings.is_taken_for_text(skill, file, bytes),
        };
        (is_text && !settings.is_ignored(skill, file))
            .then(|| Converted { stored: with_lf(bytes), is_crlf_everywhere: eol == "crlf" })
    }

    /// Returns the `stored` bytes of a file with CRLF, if every clone has them so.
    pub(crate) fn crlf_everywhere(
        &self,
        skill: &Path,
        file: &Path,
        stored: &[u8],
    ) -> Option<Vec<u8>> {
        // Only an attribute that is committed holds in every clone, and looking for one spares asking git.
        let names_crlf = |dir: &Path| {
            let attributes = std::fs::read(dir.join(".gitattributes")).unwrap_or_default();
            memchr::memmem::find(&attributes, b"eol=crlf").is_some()
        };
        file.ancestors().skip(1).find(|dir| names_crlf(dir))?;
        let lines: Vec<_> = stored.split(|byte| *byte == b'\n').collect();
        let written = (!stored.contains(&b'\r')).then(|| lines.join(&b"\r\n"[..]))?;
        self.convert(skill, file, &written)?.is_crlf_everywhere.then_some(written)
    }
}

impl Settings {
    fn read(top: &Path) -> Option<Self> {
        let setting = ["config", "--type=bool-or-str", "core.autocrlf"];
        let autocrlf = git::output(git::command(top).args(setting)).unwrap_or_default();
        let mut ask = git::command(top);
        ask.args(["check-attr", "--stdin", "-z", "text", "crlf", "eol"]).env("GIT_FLUSH", "1");
        ask.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut attributes = ask.spawn().ok()?;
        Some(Self {
            top: top.to_owned(),
            has_autocrlf: matches!(
                &autocrlf.trim_ascii().to_ascii_lowercase()[..],
                b"true" | b"input"
            ),
            answers: BufReader::new(attributes.stdout.take()?),
            attributes,
            tracked: BTreeMap::new(),
        })
    }

    /// The attributes `text`, `crlf` and `eol` of a path from the top.
    fn attributes_of(&mut self, file: &Path) -> Option<[String; 3]> {
        let question = platform::with_slashes(file) + "\0";
        self.attributes.stdin.as_mut()?.write_all(question.as_bytes()).ok()?;
        // Each answer is three fields: the path, the attribute and its value.
        let fields = self.answers.by_ref().split(0).take(9).collect::<Result<Vec<_>, _>>().ok()?;
        let [_, _, text, _, _, crlf, _, _, eol] = &fields[..] else { return None };
        Some([text, crlf, eol].map(|value| String::from_utf8_lossy(value).into_owned()))
    }

    /// Whether git has a file of `skill` with CRLF. It is `None` if git does not track the file.
    fn is_committed_with_crlf(&mut self, skill: &Path, file: &Path) -> Option<bool> {
        // One listing serves all the skills of a root.
        let folder = skill.parent().unwrap_or(skill);
        let list = || {
            let mut git = git::command(&self.top);
            git.args(["ls-files", "--eol", "-z", "--"]).arg(pathspec(folder));
            let listed = git::output(&mut git).unwrap_or_default();
            let listed = String::from_utf8_lossy(&listed);
            let has_crlf = |ends: &str| ends.starts_with("i/crlf") || ends.starts_with("i/mixed");
            let entries = listed.split('\0').filter_map(|entry| entry.split_once('\t'));
            entries.map(|(ends, path)| (path.into(), has_crlf(ends))).collect()
        };
        self.tracked.entry(folder.to_owned()).or_insert_with(list).get(file).copied()
    }

    /// Whether git converts a file when it is left to decide. It does not if the file looks binary, or is
    /// committed with CRLF already.
    fn is_taken_for_text(&mut self, skill: &Path, file: &Path, bytes: &[u8]) -> bool {
        !looks_binary(bytes) && self.is_committed_with_crlf(skill, file) != Some(true)
    }

    /// Whether git would never commit a file, and so never convert it.
    fn is_ignored(&mut self, skill: &Path, file: &Path) -> bool {
        self.is_committed_with_crlf(skill, file).is_none() && is_ignored_by_git(&self.top, file)
    }
}

impl Drop for Settings {
    fn drop(&mut self) {
        // Waiting closes git's input, which makes it exit.
        let _ = self.attributes.wait();
    }
}

/// Whether `bytes` have a NUL, a carriage return by itself, or more than one control character for
/// every 128 others.
fn looks_binary(bytes: &[u8]) -> bool {
    let is_lone = |at: usize| bytes.get(at + 1) != Some(&b'\n');
    // An old DOS file ends with a Ctrl-Z.
    let text = bytes.strip_suffix(b"\x1a").unwrap_or(bytes);
    let in_lines = || text.iter().filter(|byte| !b"\r\n".contains(byte));
    let is_control = |byte: &&u8| byte.is_ascii_control() && !b"\x08\t\x0c\x1b".contains(byte);
    let controls = in_lines().filter(is_control).count();
    bytes.contains(&0)
        || memchr::memchr_iter(b'\r', bytes).any(is_lone)
        || controls > (in_lines().count() - controls) / 128
}

fn with_lf(bytes: &[u8]) -> Vec<u8> {
    let is_kept = |&(at, _): &(usize, &u8)| !bytes[at..].starts_with(b"\r\n");
    bytes.iter().enumerate().filter(is_kept).map(|(_, byte)| *byte).collect()
}
