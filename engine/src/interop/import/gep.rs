//! Importing genes, capsules and events in the format of the Gene Evolution Protocol (GEP).
//!
//! Each asset's id is checked against its content. A gene is only proposed, and never made live.

use std::collections::BTreeSet;
use std::path::Path;

use evoledger_formats::gene::{Asset, Gene};
use evoledger_schemas::Form;
use evoledger_schemas::outside::{ClaimKind, Source};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Imported, Item, Locate, Skipped, SourcePosition, import_items, imported_draft, imported_place,
    live_at, source_text, timestamp, with_main_text,
};
use crate::error::{Error, ErrorCode, Result};
use crate::interop::export_gep::gep_assets;
use crate::project::Project;
use crate::views::Words;

const FILES: [&str; 5] =
    ["genes.json", "genes.jsonl", "capsules.json", "capsules.jsonl", "events.jsonl"];

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow, rename = "genes", alias = "capsules")]
    assets: Vec<&'a RawValue>,
}

impl Project {
    /// Brings in a folder of assets, or the project that has one at `assets/gep`.
    pub fn import_gep(&self, dir: &Path, dry_run: bool) -> Result<Imported> {
        let dir = self.absolute(dir);
        let found = [dir.clone(), dir.join("assets/gep")]
            .into_iter()
            .find(|dir| FILES.iter().any(|file| dir.join(file).exists()));
        let found = found.ok_or_else(|| {
            let message = format!(
                "{} has no genes.json, capsules.json or events.jsonl",
                self.display_path(&dir)
            );
            Error::input(ErrorCode::NotFound, message, "give the folder that holds them")
        })?;
        let mut items = Vec::new();
        let mut skipped = Vec::new();
        for name in FILES {
            let Some((file, text)) = source_text(self, &found.join(name), &mut skipped) else {
                continue;
            };
            let assets = if name.ends_with(".jsonl") || text.trim().is_empty() {
                Ok(file.lines(&text).collect())
            } else {
                assets_in_list(&file, &text)
            };
            for (spot, asset) in assets.map_err(|fault| skipped.push(fault)).unwrap_or_default() {
                parse_asset(spot, asset)
                    .map_or_else(|fault| skipped.push(fault), |item| items.push(item));
            }
        }
        // An asset that this ledger would itself export counts as already known.
        let own = self.read(gep_assets)?;
        let own: BTreeSet<_> = own.iter().flatten().map(Asset::asset_id).collect();
        let known = items.extract_if(.., |item| own.contains(&item.key)).count();
        let imported = import_items(self, Source::Gep, &items, &skipped, dry_run)?;
        Ok(Imported { known: imported.known + known, ..imported })
    }
}

/// The assets in a file's list, each with the line that it starts on.
fn assets_in_list<'a>(
    file: &SourcePosition,
    text: &'a str,
) -> Result<Vec<(SourcePosition, &'a str)>, Skipped> {
    let assets = if text.trim_start().starts_with('[') {
        file.parse(text)?
    } else {
        file.parse::<List<'_>>(text)?.assets
    };
    let mut line = 1;
    let mut counted = 0;
    let located = assets.into_iter().map(|asset: &RawValue| {
        let start = asset.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        (SourcePosition(file.0.clone(), Some(line)), asset.get())
    });
    Ok(located.collect())
}

/// Parses one asset as an item to import, and checks its `asset_id`.
fn parse_asset(spot: SourcePosition, text: &str) -> Result<Item<'static>, Skipped> {
    let asset: Asset = spot.parse(text)?;
    let id = asset.text("id").unwrap_or("it");
    let key = asset.asset_id();
    if let Some(claimed) = asset.text("asset_id").filter(|claimed| *claimed != key) {
        return Err(spot.skip(format!(
            "{id} has been changed: its asset_id is {claimed}, and its content's is {key}"
        )));
    }
    let (kind, about) = match asset.text("type") {
        Some("Gene") => (ClaimKind::Gene, None),
        Some("Capsule") => (ClaimKind::Capsule, asset.text("gene").map(Into::into)),
        Some("EvolutionEvent") => {
            (ClaimKind::Evolution, Some(asset.texts("genes_used").join(", ")))
        }
        Some("ValidationReport") => (ClaimKind::Validation, asset.text("gene_id").map(Into::into)),
        other => {
            return Err(spot.skip(format!(
                "its type, {}, is not one of the protocol's",
                other.unwrap_or("none")
            )));
        }
    };
    let about = about
        .filter(|genes| !genes.is_empty())
        .map_or(String::new(), |genes| format!(", with {genes}"));
    let summary = asset
        .text("summary")
        .or(asset.text("intent"))
        .map_or(String::new(), |summary| format!(": {summary}"));
    let words = Words {
        message: Some(format!("{id}{about}{summary}")),
        verdict: asset.text("outcome/status").map(Into::into),
        id: Some(key.clone()),
        ..Words::default()
    };
    let locate = (kind == ClaimKind::Gene)
        .then(|| gene_locator(&asset).map_err(|why| spot.skip(why)))
        .transpose()?;
    let at = ["meta/at", "created_at", "content/created_at", "env_fingerprint/captured_at"]
        .into_iter()
        .find_map(|path| timestamp(asset.text(path)?));
    Ok(Item { spot, kind, key, at, words, file: Some(text.into()), locate })
}

/// Returns the locator that turns a gene asset into a draft, or why the gene is incomplete.
fn gene_locator(asset: &Asset) -> Result<Locate<'static>, &'static str> {
    let gene = asset.gene();
    let id = asset.text("id").unwrap_or_default().to_owned();
    let name = id
        .to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    if name.is_empty() || gene.keywords.is_empty() || gene.strategy.is_empty() {
        return Err("a gene needs an id, signals_match and a strategy");
    }
    Ok(Box::new(move |snapshot, _| {
        let place = imported_place(snapshot, &name, Form::Folder, None)?;
        let base = live_at(snapshot, &place);
        let live = snapshot
            .content
            .main_file(&snapshot.content.manifest(base)?)?
            .and_then(|bytes| Gene::in_skill(&bytes));
        let version = base
            .filter(|_| live.as_ref() == Some(&gene))
            .map_or_else(|| with_main_text(snapshot, base, gene.skill_md(&name).as_bytes()), Ok)?;
        imported_draft(
            snapshot,
            place,
            base,
            version,
            &format!("Imported from the GEP gene {id}. Its validation commands were not run."),
        )
    }))
}
