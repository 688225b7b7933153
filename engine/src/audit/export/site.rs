//! The live set as a static site, in the layout that skill installers look for under
//! `.well-known/agent-skills`. Its bytes come from the ledger, and never from the skill folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use evoledger_formats::agents::Reach;
use evoledger_formats::cases::is_eval_path;
use evoledger_formats::skill::FrontMatter;
use evoledger_ledger::IoContext;
use evoledger_projections::{Action, Skill};
use evoledger_schemas::{MAIN_FILE, Manifest, Node, RecordHash, Seq, VersionHash, is_main_file};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};
use zip::write::SimpleFileOptions;

use super::unwritten;
use crate::audit::proof::checkpoint::{lock_to_sign, sign_checkpoint};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Project, Snapshot, check_path, real_path};
use crate::transaction::is_declared_not_secret;
use crate::worktree::{Worktree, is_litter};

const FOLDER: &str = ".well-known/agent-skills";
const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
const INDEX: &str = "index.json";
const CHECKPOINT: &str = "checkpoint.txt";
/// The file that ties the index to the ledger. It also says which files the next export may replace.
const OWN_FILE: &str = "evoledger.json";
/// The limits of the index, and of what installers unpack.
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1_024;
const ARCHIVE_FILES: usize = 1_000;
const ARCHIVE_BYTES: usize = 50 << 20;

/// What a site holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The record whose live set this is. The checkpoint covers the log up to there.
    pub seq: Seq,
    /// Each skill's version, by name.
    pub skills: BTreeMap<String, VersionHash>,
    /// Each live skill that is left out, and why.
    pub warnings: Vec<String>,
}

/// One entry of the index, with the file that it leads to.
#[derive(Serialize)]
struct Entry {
    name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    description: String,
    url: String,
    digest: String,
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl Project {
    /// Writes the live set under `dir`, with a signed checkpoint. An earlier site there is replaced
    /// whole, so that what is no longer live can no longer be fetched. Nothing else in `dir` is touched.
    pub fn export_site(&self, dir: &Path) -> Result<Site> {
        let target = real_path(&self.absolute(dir).join(FOLDER));
        let _lock = lock_to_sign(self)?;
        let state = self.fold_and_validate_log(Access::Write, |_, _| ())?;
        let snapshot = Snapshot::new(self, &state);
        snapshot.require_outside(&target, true)?;
        let earlier = published_in(&target);
        if let Some(foreign) = foreign_file_in(&target, earlier.as_deref()) {
            let message =
                format!("{} is no part of an earlier export", self.display_path(&foreign));
            return Err(Error::input(
                ErrorCode::NotEmpty,
                message,
                "move it away, or give another folder",
            ));
        }
        let checkpoint = sign_checkpoint(&snapshot)?.0;

        let mut site = Site {
            ledger: snapshot.ledger()?,
            seq: state.seq(),
            skills: BTreeMap::new(),
            warnings: Vec::new(),
        };
        let mut entries = Vec::new();
        let worktree = Worktree::new(&snapshot);
        for (skill, version) in state.live().filter_map(|skill| Some((skill, skill.version?))) {
            let entry = match site.skills.get(skill.place.name()) {
                Some(listed) if *listed == version => continue,
                Some(_) => Err("another root's skill has its name".into()),
                None => match worktree.why_private(skill)? {
                    Some(why) if !is_declared_not_secret(&snapshot) => {
                        if earlier.iter().flatten().any(|name| name == skill.place.name()) {
                            let message = format!("{} is on the site, and {why}", skill.place);
                            let hint = "to publish it again, add --not-secret; to take it off, delete the site first";
                            return Err(Error::refused(ErrorCode::NotShared, message, hint));
                        }
                        Err(format!("it {why}; to publish it, add --not-secret"))
                    }
                    _ => entry_for(&snapshot, skill)?.map_err(String::from),
                },
            };
            match entry {
                Ok(entry) => {
                    if state.period(skill.id).is_some_and(|it| it.action == Action::Record) {
                        site.warnings.push(format!(
                            "{} is a hand edit that a person recorded, and never passed the gate",
                            skill.place
                        ));
                    }
                    site.skills.insert(entry.name.clone(), version);
                    entries.push(entry);
                }
                Err(why) => site.warnings.push(format!("{} is left out: {why}", skill.place)),
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let index = json!({ "$schema": SCHEMA, "skills": entries });
        let own = json!({ "ledger": site.ledger, "seq": site.seq, "skills": site.skills });
        let texts = [
            (INDEX, format!("{index:#}\n")),
            (OWN_FILE, format!("{own:#}\n")),
            (CHECKPOINT, checkpoint.to_string()),
        ];
        let texts = texts.iter().map(|(name, text)| (*name, text.as_bytes()));
        replace_folder(
            &target,
            entries.iter().map(|it| (it.url.as_str(), &it.bytes[..])).chain(texts),
        )?;
        Ok(site)
    }
}

/// Where a skill is published: if it is one file, and if it is more.
fn urls_of(name: &str) -> [String; 2] {
    [format!("{name}/{MAIN_FILE}"), format!("{name}.zip")]
}

/// Returns the names of the skills that an earlier export wrote to `target`, if one did.
fn published_in(target: &Path) -> Option<Vec<String>> {
    let own: Value = serde_json::from_slice(&fs::read(target.join(OWN_FILE)).ok()?).ok()?;
    Some(own["skills"].as_object()?.keys().cloned().collect())
}

/// Returns a file at or under `target` that no export wrote, and that replacing the folder would lose.
fn foreign_file_in(target: &Path, published: Option<&[String]>) -> Option<PathBuf> {
    let mut written = BTreeSet::new();
    if let Some(skills) = published {
        written.extend([INDEX, CHECKPOINT, OWN_FILE].map(|name| target.join(name)));
        written.extend(skills.iter().flat_map(|name| urls_of(name)).map(|url| target.join(url)));
    }
    let files = WalkDir::new(target).into_iter().flatten().filter(|it| !it.file_type().is_dir());
    files.map(DirEntry::into_path).find(|file| !written.contains(file) && !is_litter(file))
}

/// Returns a skill's entry, or why installers could not take it.
fn entry_for(snapshot: &Snapshot<'_>, skill: &Skill) -> Result<Result<Entry, &'static str>> {
    let content = &snapshot.content;
    let name = skill.place.name();
    // A skill's cases may be held out, and a site is public.
    let manifest = content.manifest(skill.version)?.filtered(|path| !is_eval_path(path.as_str()));
    let is_page = snapshot
        .state
        .root(&skill.place.root)
        .and_then(|root| Reach::of(Path::new(root.path.as_str())))
        .is_some_and(Reach::is_of_pages);
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
    };
    let Some(main) = content.main_file(&manifest)?.filter(|_| !is_page) else {
        return Ok(Err("it is a plugin's own files, a command or a subagent"));
    };
    let front = FrontMatter::parse(&main).filter(|front| front.text("name").is_some());
    let description = front.as_ref().and_then(|front| front.text("description"));
    if manifest.blobs().any(|(_, blob)| content.is_gone(blob)) {
        return Ok(Err("part of it is erased or lost"));
    } else if name.len() > NAME_CHARS || !name.split('-').all(is_word) {
        return Ok(Err(
            "installers take only names of lower-case letters, digits and single hyphens",
        ));
    } else if manifest.entries().values().any(|node| matches!(node, Node::Link(_))) {
        return Ok(Err("installers take no symbolic links"));
    }
    let Some(description) = description else {
        return Ok(Err("installers need a name and a description in its front matter"));
    };
    let [page_url, archive_url] = urls_of(name);
    let (kind, url, bytes) = if manifest.entries().len() == 1 {
        ("skill-md", page_url, main.clone())
    } else {
        let Some(archive) = archive_of(snapshot, &manifest)? else {
            return Ok(Err("installers unpack at most 1,000 files and 50 MiB"));
        };
        ("archive", archive_url, archive)
    };
    Ok(Ok(Entry {
        name: name.to_owned(),
        kind,
        description: description.chars().take(DESCRIPTION_CHARS).collect(),
        url,
        digest: format!("sha256:{}", hex::encode(Sha256::digest(&bytes))),
        bytes,
    }))
}

/// Packs a version, unless it is too large. The same version always gives the same bytes, so its
/// digest changes only when it does.
fn archive_of(snapshot: &Snapshot<'_>, manifest: &Manifest) -> Result<Option<Vec<u8>>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut size = 0;
    for (path, node) in manifest.entries() {
        let Node::File { blob, exec } = *node else { continue };
        let bytes = snapshot.content.blob(blob)?;
        size += bytes.len();
        let options = SimpleFileOptions::default()
            .last_modified_time(zip::DateTime::default())
            .unix_permissions(if exec { 0o755 } else { 0o644 });
        let name = if is_main_file(path.as_str()) { MAIN_FILE } else { path.as_str() };
        zip.start_file(name, options).map_err(unwritten)?;
        zip.write_all(&bytes).map_err(unwritten)?;
    }
    let fits = size <= ARCHIVE_BYTES && manifest.entries().len() <= ARCHIVE_FILES;
    Ok(fits.then_some(zip.finish().map_err(unwritten)?.into_inner()))
}

/// Writes `files` beside `target`, and then puts them in its place.
fn replace_folder<'a>(
    target: &Path,
    files: impl Iterator<Item = (&'a str, &'a [u8])>,
) -> Result<()> {
    let parent = target.parent().unwrap_or(target);
    fs::create_dir_all(parent).while_trying("create", parent)?;
    let scratch = tempfile::tempdir_in(parent).while_trying("write", parent)?;
    let [new, old] = ["new", "old"].map(|name| scratch.path().join(name));
    for (name, bytes) in files {
        check_path(name)?;
        let path = new.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&new))
            .and_then(|()| fs::write(&path, bytes))
            .while_trying("write", &path)?;
    }
    if target.exists() {
        fs::rename(target, &old).while_trying("replace", target)?;
    }
    Ok(fs::rename(&new, target).while_trying("write", target)?)
}
