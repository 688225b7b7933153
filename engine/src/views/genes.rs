//! Listing strategy genes, and choosing one for a task. A *gene* is a skill that holds a short,
//! structured strategy, with keywords that say which tasks it fits.

use evoledger_formats::gene::{Gene, best_match};
use evoledger_projections::Skill;
use evoledger_schemas::{BlobHash, VersionHash};
use serde::Serialize;

use crate::error::Result;
use crate::project::{Project, Snapshot, skill_label};

/// A live gene.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GeneEntry {
    /// Its name as a skill.
    pub name: String,
    /// Its version as a skill.
    pub hash: VersionHash,
    /// The hash of `prompt`.
    pub content_hash: BlobHash,
    /// The personality that its root belongs to, unless that is shared.
    pub personality: Option<String>,
    /// Its fields.
    #[serde(flatten)]
    pub gene: Gene,
    /// The gene's text as it goes into a prompt.
    pub prompt: String,
    /// An estimate of the tokens in `prompt`.
    pub tokens: u64,
    /// What is wrong with it.
    pub problems: Vec<String>,
    /// In the result of [`Project::match_gene`], the gene's keywords that occur in the task.
    pub matched: Vec<String>,
}

impl Project {
    /// The live genes, by name.
    pub fn genes(&self) -> Result<Vec<GeneEntry>> {
        self.read(|snapshot| {
            let entries =
                snapshot.state.live().filter_map(|skill| gene_entry(snapshot, skill).transpose());
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        })
    }

    /// Returns the live gene that best fits a task, or `None` if the task has no gene's keywords.
    /// Only shared genes and those of `personality` are considered.
    pub fn match_gene(&self, task: &str, personality: Option<&str>) -> Result<Option<GeneEntry>> {
        let mut entries = self.genes()?;
        entries.retain(|entry| {
            entry.personality.is_none() || entry.personality.as_deref() == personality
        });
        let best = best_match(&entries.iter().map(|entry| &entry.gene).collect::<Vec<_>>(), task);
        Ok(best.map(|(index, matched)| GeneEntry { matched, ..entries.swap_remove(index) }))
    }
}

/// Returns a skill as a gene, or `None` if it is not live or is not a gene.
pub(crate) fn gene_entry(snapshot: &Snapshot<'_>, skill: &Skill) -> Result<Option<GeneEntry>> {
    let bytes =
        snapshot.content.main_file(&snapshot.content.manifest(skill.version)?)?.unwrap_or_default();
    let root = snapshot.state.root(&skill.place.root);
    Ok(Gene::in_skill(&bytes).zip(skill.version).map(|(gene, hash)| GeneEntry {
        name: skill_label(snapshot.state, &skill.place),
        hash,
        content_hash: gene.content_hash(),
        personality: root.and_then(|root| Some(root.personality.as_ref()?.to_string())),
        prompt: gene.prompt(),
        tokens: gene.tokens(),
        problems: Gene::problems_in(&bytes),
        matched: Vec::new(),
        gene,
    }))
}
