//! Importing the learning inbox of Ethos, another tool that drafts changes to skills.
//!
//! A draft that still waits there becomes a candidate. Ethos's replays and past decisions are
//! recorded only as its claims.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use evoledger_schemas::outside::{ClaimKind, ClaimedVersion, Source};
use evoledger_schemas::{Form, Place, VersionHash, is_main_file};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::drafts::{children, drafts_in};
use super::{
    Imported, Item, Locate, Located, Skipped, SourcePosition, import_items, imported_draft,
    imported_place, source_text, timestamp, with_main_text,
};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, read_file, real_path};
use crate::views::Words;
use crate::worktree::personality_of;

/// Ethos's `candidate.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    id: String,
    kind: Option<String>,
    origin: Option<String>,
    destination: PathBuf,
    content: String,
    base_hash: Option<String>,
    #[serde(default)]
    evidence: serde_json::Value,
    status: String,
    verdict: Option<String>,
    submitted_at: Option<String>,
    updated_at: Option<String>,
}

/// One of a candidate's `replay-*.json` files.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replay {
    run_id: String,
    verdict: Option<String>,
    target_mean_delta: Option<f64>,
    cases: Vec<serde::de::IgnoredAny>,
}

/// A candidate's `promotion.json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Promotion {
    prior: Option<String>,
    promoted_hash: Option<String>,
    promoted_at: Option<String>,
}

/// One line of Ethos's `audit.jsonl`.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuditLine {
    at: String,
    candidate_id: String,
    action: String,
    from: Option<String>,
    to: Option<String>,
    verdict: Option<String>,
    actor: Option<String>,
    reason: Option<String>,
}

impl Project {
    /// Brings in Ethos's home, its `learning` folder, or any folder of pending drafts.
    pub fn import_ethos(&self, dir: &Path, dry_run: bool) -> Result<Imported> {
        let dir = self.absolute(dir);
        let mut inbox = Inbox::default();
        self.read(|_| Ok(()))?;
        let is_inbox =
            |dir: &PathBuf| dir.join("candidates").is_dir() || dir.join("audit.jsonl").is_file();
        let learning = [dir.join("learning"), dir.clone()].into_iter().find(is_inbox);
        let mut queues: Vec<_> = ["skills/pending", "skills/.pending", "pending", ".pending"]
            .map(|queue| dir.join(queue))
            .into_iter()
            .filter(|queue| queue.is_dir())
            .collect();
        if let Some(learning) = &learning {
            inbox.read(self, learning);
        } else if queues.is_empty() && !dir.join("skills").is_dir() {
            queues.push(dir.clone());
        }
        queues
            .iter()
            .for_each(|queue| drafts_in(self, queue, None, &mut inbox.items, &mut inbox.skipped));
        if learning.is_none() && inbox.items.is_empty() {
            let message =
                format!("{} has neither a learning inbox nor drafts", self.display_path(&dir));
            return Err(Error::input(
                ErrorCode::NotFound,
                message,
                "give ~/.ethos, its learning folder, or a folder of Markdown drafts",
            ));
        }
        import_items(self, Source::Ethos, &inbox.items, &inbox.skipped, dry_run)
    }
}

/// What has been read of an Ethos inbox so far.
#[derive(Default)]
struct Inbox {
    items: Vec<Item<'static>>,
    skipped: Vec<Skipped>,
    /// The lines of the audit log, by the id of their candidate.
    audit: BTreeMap<String, Vec<(SourcePosition, AuditLine)>>,
    /// The bytes that each promotion replaced, by their SHA-256.
    priors: BTreeMap<String, Vec<u8>>,
}

impl Inbox {
    fn read(&mut self, project: &Project, dir: &Path) {
        if let Some((file, text)) =
            source_text(project, &dir.join("audit.jsonl"), &mut self.skipped)
        {
            for (spot, line) in file.lines(&text) {
                match spot.parse::<AuditLine>(line) {
                    Ok(line) => {
                        self.audit.entry(line.candidate_id.clone()).or_default().push((spot, line))
                    }
                    Err(fault) => self.skipped.push(fault),
                }
            }
        }
        let folders: Vec<_> = children(&dir.join("candidates"))
            .into_iter()
            .filter(|folder| folder.is_dir())
            .collect();
        let priors = folders.iter().filter_map(|folder| read_file(&folder.join("prior.md")).ok());
        self.priors = priors.map(|bytes| (sha256(&bytes), bytes)).collect();
        for (done, folder) in (1..).zip(&folders) {
            project.env.report("reading candidates", done, Some(folders.len()));
            self.read_candidate(project, folder).unwrap_or_else(|fault| self.skipped.push(fault));
        }
        let orphans = self.audit.values().flatten();
        self.skipped.extend(orphans.map(|(spot, line)| {
            spot.skip(format!("its candidate, {}, was not taken", line.candidate_id))
        }));
        self.items.sort_by_key(|item| item.at);
    }

    /// Adds the items for one candidate's folder: its proposal, its replays, and each decision on
    /// it.
    fn read_candidate(&mut self, project: &Project, folder: &Path) -> Result<(), Skipped> {
        let absent = || {
            SourcePosition(project.display_path(folder), None)
                .skip("it has no candidate.json that can be read")
        };
        let (spot, text) = source_text(project, &folder.join("candidate.json"), &mut Vec::new())
            .ok_or_else(absent)?;
        let candidate = Rc::new(spot.parse::<Candidate>(&text)?);
        let mut lines = self.audit.remove(&candidate.id).unwrap_or_default();
        if let Some(kind) = candidate.kind.as_deref().filter(|kind| *kind != "skill") {
            return Err(spot.skip(format!("it is of the kind {kind}, and not a skill")));
        }
        let words = |author, message, verdict| Words {
            author,
            message,
            verdict,
            id: Some(candidate.id.clone()),
            ..Words::default()
        };
        let own = Rc::clone(&candidate);
        self.items.push(Item {
            spot: spot.clone(),
            kind: ClaimKind::Proposal,
            key: format!("{} proposal", candidate.id),
            at: candidate.submitted_at.as_deref().and_then(timestamp),
            words: words(
                candidate.origin.clone(),
                candidate.evidence["digest"].as_str().map(Into::into),
                None,
            ),
            file: Some(text.into()),
            locate: Some(Box::new(move |snapshot, words| own.proposal(snapshot, words))),
        });
        let is_replay = |path: &PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with("replay-") && name.ends_with(".json"))
        };
        for path in children(folder).into_iter().filter(is_replay) {
            let Some((spot, text)) = source_text(project, &path, &mut self.skipped) else {
                continue;
            };
            let Ok(replay) = spot.parse::<Replay>(&text).map_err(|fault| self.skipped.push(fault))
            else {
                continue;
            };
            let ran = lines.iter().find(|(_, line)| {
                line.action == "replay" && line.reason.as_ref() == Some(&replay.run_id)
            });
            let gain = replay
                .target_mean_delta
                .map_or(String::new(), |gain| format!(", and {gain:+.3} on the targets"));
            self.items.push(Item {
                spot,
                kind: ClaimKind::Scorecard,
                key: format!("{} replay {}", candidate.id, replay.run_id),
                at: ran
                    .map(|(_, line)| &line.at)
                    .or(candidate.updated_at.as_ref())
                    .and_then(|at| timestamp(at)),
                words: words(
                    None,
                    Some(format!("Replay {}: {} cases{gain}", replay.run_id, replay.cases.len())),
                    replay.verdict,
                ),
                file: Some(text.into()),
                locate: Some(candidate.with_text(Some(candidate.content.clone().into()), None)),
            });
        }
        let promotion = source_text(project, &folder.join("promotion.json"), &mut self.skipped);
        let promotion = promotion
            .and_then(|(spot, text)| {
                spot.parse::<Promotion>(&text).map_err(|fault| self.skipped.push(fault)).ok()
            })
            .unwrap_or_default();
        // The candidate's own files tell of decisions that the audit log has lost.
        let promoted_at = promotion
            .promoted_at
            .as_ref()
            .filter(|_| matches!(candidate.status.as_str(), "promoted" | "rolled_back"));
        for (to, at) in promoted_at
            .map(|at| ("promoted", at))
            .into_iter()
            .chain(candidate.updated_at.as_ref().map(|at| (candidate.status.as_str(), at)))
        {
            if lines.iter().all(|(_, line)| line.to.as_deref() != Some(to)) {
                lines.push((
                    spot.clone(),
                    AuditLine {
                        at: at.clone(),
                        to: Some(to.into()),
                        verdict: candidate.verdict.clone(),
                        ..AuditLine::default()
                    },
                ));
            }
        }
        for (spot, line) in lines.into_iter().filter(|(_, line)| line.from != line.to) {
            let draft = Some(candidate.content.clone().into_bytes());
            let (kind, locate) = match line.to.as_deref() {
                Some("promoted") => {
                    let other = promotion
                        .promoted_hash
                        .clone()
                        .filter(|hash| *hash != sha256(&candidate.content));
                    let known = other.as_ref().and_then(|hash| self.priors.get(hash).cloned());
                    let is_override = line
                        .reason
                        .as_ref()
                        .is_some_and(|reason| reason.contains("override (verdict"));
                    let locate = candidate
                        .with_text(known.clone().or(draft), other.filter(|_| known.is_none()));
                    (if is_override { ClaimKind::Override } else { ClaimKind::Promotion }, locate)
                }
                Some("rejected") => (ClaimKind::Rejection, candidate.with_text(draft, None)),
                Some("rolled_back") => {
                    let prior = read_file(&folder.join("prior.md")).ok();
                    if prior.is_none()
                        && promotion
                            .prior
                            .as_deref()
                            .map_or(candidate.base_hash.is_some(), |prior| prior != "absent")
                    {
                        self.skipped
                            .push(spot.skip("the prior.md that this rollback restored is missing"));
                        continue;
                    }
                    (ClaimKind::Rollback, candidate.with_text(prior, None))
                }
                _ => continue,
            };
            let key = format!("{} {}", candidate.id, line.to.unwrap_or_default());
            let at = timestamp(&line.at);
            self.items.push(Item {
                spot,
                kind,
                key,
                at,
                words: words(line.actor, line.reason, line.verdict),
                file: None,
                locate: Some(locate),
            });
        }
        Ok(())
    }
}

impl Candidate {
    /// Returns the place in this ledger of the skill that the candidate is for. The candidate's
    /// `destination` is a path on the machine where it was made, which may not be this one.
    fn place(&self, snapshot: &Snapshot<'_>) -> Result<Place> {
        let is_folder =
            self.destination.file_name().and_then(|name| name.to_str()).is_some_and(is_main_file);
        let skill = if is_folder {
            self.destination.parent().unwrap_or(&self.destination)
        } else {
            &self.destination
        };
        let name = if is_folder { skill.file_name() } else { skill.file_stem() };
        let real = real_path(skill);
        let personality = skill.parent().and_then(personality_of);
        let holder = snapshot
            .state
            .roots()
            .find(|root| snapshot.root_dir(root).is_ok_and(|dir| real.starts_with(dir)));
        let root = holder.or(snapshot.state.roots().find(|root| root.personality == personality));
        if let (None, Some(personality)) = (root, personality) {
            return Err(Error::input(
                ErrorCode::NotFound,
                format!(
                    "no root is tracked for its personality; add one with `evoledger root add \
                     PATH --personality {personality}`"
                ),
                "",
            ));
        }
        imported_place(
            snapshot,
            &name.unwrap_or_default().to_string_lossy(),
            if is_folder { Form::Folder } else { Form::File },
            root,
        )
    }

    /// Returns the latest version that has been live at `place` and whose `SKILL.md` has the
    /// SHA-256 `hash`.
    fn version_with(
        snapshot: &Snapshot<'_>,
        place: &Place,
        hash: &str,
    ) -> Result<Option<VersionHash>> {
        for period in snapshot
            .state
            .skill_for(place)
            .into_iter()
            .flat_map(|skill| snapshot.state.periods(skill.id).rev())
        {
            if snapshot
                .content
                .main_file(&snapshot.content.manifest(period.version)?)?
                .is_some_and(|bytes| sha256(bytes) == hash)
            {
                return Ok(period.version);
            }
        }
        Ok(None)
    }

    /// Locates the candidate's proposal. It becomes a draft here only if it still waits in Ethos,
    /// and this ledger has had the version that it was drafted on, if any.
    fn proposal(&self, snapshot: &Snapshot<'_>, words: &mut Words) -> Result<Located> {
        let place = self.place(snapshot)?;
        let base = self
            .base_hash
            .as_ref()
            .map(|hash| Self::version_with(snapshot, &place, hash))
            .transpose()?;
        let waits = matches!(self.status.as_str(), "pending_replay" | "pending_review" | "stale");
        if waits && base != Some(None) {
            let base = base.flatten();
            let digest = words.message.clone().unwrap_or_default();
            let rationale = format!("Imported from Ethos, where it is {}. {digest}", self.id);
            return imported_draft(
                snapshot,
                place,
                base,
                with_main_text(snapshot, base, self.content.as_bytes())?,
                rationale.trim(),
            );
        }
        words.note = waits.then(|| {
            "it is on record, but is no candidate: it was drafted on bytes that this ledger has \
             never had"
                .into()
        });
        Ok((
            Some(ClaimedVersion {
                place,
                version: Some(with_main_text(snapshot, None, self.content.as_bytes())?),
            }),
            None,
        ))
    }

    /// Returns a locator for the version whose `SKILL.md` is `text`. If Ethos really wrote other
    /// bytes, `instead` is their SHA-256, and a known version with that hash is preferred.
    fn with_text(
        self: &Rc<Self>,
        text: Option<Vec<u8>>,
        instead: Option<String>,
    ) -> Locate<'static> {
        let own = Rc::clone(self);
        Box::new(move |snapshot, words| {
            let place = own.place(snapshot)?;
            let real = instead
                .as_ref()
                .map(|hash| Self::version_with(snapshot, &place, hash))
                .transpose()?;
            words.note = (real == Some(None)).then(|| {
                "Ethos changed the draft as it promoted it, and those bytes are gone; the draft \
                 stands in for them"
                    .into()
            });
            let version = real
                .flatten()
                .map(Ok)
                .or(text.as_ref().map(|text| with_main_text(snapshot, None, text)))
                .transpose()?;
            Ok((Some(ClaimedVersion { place, version }), None))
        })
    }
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
