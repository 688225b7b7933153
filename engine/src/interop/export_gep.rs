//! Exporting the live genes, their capsules and their history as assets of the Gene Evolution
//! Protocol (GEP). A gene is a short skill of a fixed form, and a capsule is a checked run of one.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use evoledger_formats::gene::{Asset, Gene};
use evoledger_ledger::IoContext;
use evoledger_projections::{Action, Skill};
use evoledger_schemas::Manifest;
use evoledger_schemas::outside::{ClaimKind, Source};
use serde::Serialize;
use serde_json::json;

use crate::audit::write_atomically;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Project, Snapshot};
use crate::views::{diff_files, gene_entry};

/// What an export as GEP holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GepExport {
    /// Each gene's `asset_id`, by its id.
    pub genes: BTreeMap<String, String>,
    /// How many capsules.
    pub capsules: usize,
    /// How many evolution events and validation reports.
    pub events: usize,
}

impl Project {
    /// Writes `genes.json`, `capsules.json` and `events.jsonl` into a new or empty directory.
    pub fn export_gep(&self, dir: &Path) -> Result<GepExport> {
        let dir = self.absolute(dir);
        let state = self.fold_and_validate_log(Access::Read, |_, _| ())?;
        let snapshot = Snapshot::new(self, &state);
        snapshot.require_outside(&dir, true)?;
        if dir.exists() && !fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_none()) {
            let message = format!("{} is not an empty directory", self.display_path(&dir));
            return Err(Error::input(
                ErrorCode::NotEmpty,
                message,
                "give a new or empty one; nothing is overwritten",
            ));
        }
        let [genes, capsules, events] = gep_assets(&snapshot)?;
        let lines = events.iter().map(|event| format!("{}\n", json!(event))).collect();
        let list =
            |name: &str, assets: &[Asset]| format!("{:#}\n", json!({"version": 1, name: assets}));
        self.env.durability().create_dirs(&dir)?;
        for (name, text) in [
            ("genes.json", list("genes", &genes)),
            ("capsules.json", list("capsules", &capsules)),
            ("events.jsonl", lines),
        ] {
            let path = dir.join(name);
            write_atomically(self, &path, |file| {
                Ok(file.write_all(text.as_bytes()).while_trying("write", &path)?)
            })?;
        }
        let ids = genes
            .iter()
            .map(|gene| (gene.text("id").unwrap_or_default().to_owned(), gene.asset_id()));
        Ok(GepExport { genes: ids.collect(), capsules: capsules.len(), events: events.len() })
    }
}

/// Returns the genes, the capsules and the events, in that order. An imported asset is exported as
/// it came in, and so keeps its id.
pub(super) fn gep_assets(snapshot: &Snapshot<'_>) -> Result<[Vec<Asset>; 3]> {
    let [mut genes, mut capsules, mut events] = <[Vec<Asset>; 3]>::default();
    let mut originals = Vec::new();
    for claim in
        snapshot.state.facts().map(|fact| &fact.claim).filter(|claim| claim.source == Source::Gep)
    {
        let bytes = claim
            .file
            .map(|file| snapshot.content.blob_or_nothing(file))
            .transpose()?
            .unwrap_or_default();
        match (serde_json::from_slice::<Asset>(&bytes).map(Asset::sealed), claim.kind) {
            (Ok(asset), ClaimKind::Gene) => {
                originals.extend(claim.versions.first().map(|claimed| (&claimed.place, asset)))
            }
            (Ok(asset), ClaimKind::Capsule) => capsules.push(asset),
            (Ok(asset), _) => events.push(asset),
            (Err(_), _) => {}
        }
    }
    for skill in snapshot.state.live() {
        let Some(entry) = gene_entry(snapshot, skill)? else { continue };
        let own = originals
            .iter()
            .filter(|(place, _)| **place == skill.place || skill.former_places.contains(place));
        let original =
            own.max_by_key(|(_, asset)| asset.gene() == entry.gene).map(|(_, asset)| asset.clone());
        let asset = Asset::of_gene(&entry.name, &entry.gene, original);
        let id = asset.text("id").unwrap_or_default();
        capsules.extend(capsule_assets(snapshot, skill, id, &entry.gene)?);
        events.extend(event_assets(snapshot, skill, id)?);
        genes.push(asset);
    }
    Ok([genes, capsules, events])
}

/// Returns an asset for each capsule of the skill whose gene has the GEP id `id`.
fn capsule_assets(
    snapshot: &Snapshot<'_>,
    skill: &Skill,
    id: &str,
    gene: &Gene,
) -> Result<Vec<Asset>> {
    let own = snapshot.state.capsules().filter(|capsule| capsule.recorded.skill == skill.id);
    let assets = own.map(|capsule| {
        let run = &capsule.recorded;
        let mark = snapshot.record_info(capsule.seq)?.0;
        let then = snapshot
            .content
            .main_file(&snapshot.content.manifest(run.version)?)?
            .and_then(|bytes| Gene::in_skill(&bytes));
        let fields = json!({
            "gene": id,
            "trigger": then.as_ref().unwrap_or(gene).keywords,
            "summary": snapshot.content.prose(run.task)?,
            "confidence": run.score,
            // A capsule records a run of the gene, and no change to it.
            "blast_radius": {"files": 0, "lines": 0},
            "outcome": {"status": "success", "score": run.score},
            "content": {"created_at": mark.at},
        });
        Ok(Asset::new("Capsule", &format!("capsule_{}", mark.hash.short()), fields).sealed())
    });
    assets.collect()
}

/// Returns an evolution event for each decision that changed the gene, each linked to the one
/// before.
fn event_assets(snapshot: &Snapshot<'_>, skill: &Skill, id: &str) -> Result<Vec<Asset>> {
    let mut events = Vec::new();
    let mut parent = None;
    let mut before = Manifest::default();
    for period in snapshot.state.periods(skill.id) {
        let after = snapshot.content.manifest(period.version)?;
        let files = diff_files(&snapshot.content, &period.place, &before, &after)?;
        before = after;
        if period.action == Action::Adopt {
            continue;
        }
        let lines: usize = files.iter().map(|file| file.lines_added + file.lines_removed).sum();
        let mark = snapshot.record_info(period.seq)?.0;
        let own = format!("evt_{}_{}", mark.hash.short(), skill.id);
        let undoes = period.action == Action::Rollback;
        let (status, score) = if undoes { ("failed", 0) } else { ("success", 1) };
        let fields = json!({
            "intent": if undoes { "repair" } else if parent.is_none() { "innovate" } else { "optimize" },
            "parent": parent.replace(own.clone()),
            "signals": [],
            "genes_used": [id],
            "mutation_id": format!("mut_{}_{}", mark.hash.short(), skill.id),
            "blast_radius": {"files": files.len(), "lines": lines},
            "source_type": if undoes { "reused" } else { "generated" },
            "outcome": {"status": status, "score": score},
            "meta": {"at": mark.at, "action": period.action, "record": mark.hash, "version": period.version},
        });
        events.push(Asset::new("EvolutionEvent", &own, fields).sealed());
    }
    Ok(events)
}
