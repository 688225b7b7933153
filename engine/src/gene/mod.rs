//! Strategy genes: skills with a fixed, short form. They are proposed, gated and rolled back like
//! any other.

mod asset;
mod matching;
mod text;

pub(crate) use asset::Asset;
use evoledger_projections::Skill;
use evoledger_schemas::{BlobHash, MAIN_FILE, VersionHash, limits};
use serde::Serialize;
pub use text::Gene;

use crate::context::Context;
use crate::error::quoted;
use crate::select::label;
use crate::{Error, Project, Proposal, Receipt, Result};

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
    /// It, as it goes into a prompt.
    pub prompt: String,
    /// About how many tokens that has.
    pub tokens: u64,
    /// What is wrong with it.
    pub problems: Vec<String>,
    /// For a match, its keywords that the task has.
    pub matched: Vec<String>,
}

impl Project {
    /// The live genes, by name.
    pub fn genes(&self) -> Result<Vec<GeneEntry>> {
        self.read(|context| {
            let entries =
                context.state.live().filter_map(|skill| context.gene_entry(skill).transpose());
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        })
    }

    /// The one live gene that best fits a task, if any has a keyword in it. Only shared genes and
    /// those of `personality` are looked at.
    pub fn match_gene(&self, task: &str, personality: Option<&str>) -> Result<Option<GeneEntry>> {
        let mut entries = self.genes()?;
        entries.retain(|entry| {
            entry.personality.is_none() || entry.personality.as_deref() == personality
        });
        let best =
            matching::best(&entries.iter().map(|entry| &entry.gene).collect::<Vec<_>>(), task);
        Ok(best.map(|(index, matched)| GeneEntry { matched, ..entries.swap_remove(index) }))
    }

    /// Proposes a gene in canonical form. Of `how`, the skill and the path are not used.
    pub fn propose_gene(&self, name: &str, gene: &Gene, how: &Proposal) -> Result<Receipt> {
        let gene = gene.canonical();
        if gene.keywords.is_empty() || gene.summary.is_empty() || gene.strategy.is_empty() {
            return Err(Error::input(
                "invalid_input",
                gene.problems().join("; "),
                "a gene needs keywords, a summary and a strategy",
            ));
        }
        let own_name = name.trim_end_matches('/').rsplit('/').next().unwrap_or(name);
        self.propose_text(name, &gene.skill_md(own_name), how.clone())
    }

    /// Proposes a live gene with one more AVOID item.
    pub fn propose_avoid(&self, name: &str, failure: &str, how: &Proposal) -> Result<Receipt> {
        let item = text::tidy(failure);
        if !(1..=limits::AVOID_CHARS).contains(&item.chars().count()) {
            let message = format!("an AVOID item has 1 to {} characters", limits::AVOID_CHARS);
            return Err(Error::input(
                "invalid_input",
                message,
                "say the lesson in a line, and give the log with --evidence",
            ));
        }
        let (skill, bytes) = self.read(|context| {
            let skill = context.find_skill(name)?;
            Ok((
                skill.clone(),
                context
                    .content
                    .main_file(&context.content.manifest(skill.version)?)?
                    .unwrap_or_default(),
            ))
        })?;
        let no_gene = || {
            Error::input(
                "not_found",
                format!("{name} is not a live gene"),
                "see them with `evoledger gene`",
            )
        };
        let mut gene = Gene::in_skill(&bytes).ok_or_else(no_gene)?;
        if !gene.is_all_of(&bytes) {
            let hint = format!(
                "first run `evoledger gene propose` on the SKILL.md of {}, and see what that \
                 changes",
                quoted(name)
            );
            return Err(Error::input(
                "invalid_input",
                format!("{name} is not in canonical form, so text could be lost"),
                hint,
            ));
        }
        gene.avoid.push(item.clone());
        let rationale = how.rationale.clone().or(Some(format!("Avoid: {item}")));
        let how = Proposal {
            base: skill.version.map(|version| version.to_string()),
            rationale,
            ..how.clone()
        };
        self.propose_text(
            &skill.id.to_string(),
            &gene.in_place_of(&bytes).ok_or_else(no_gene)?,
            how,
        )
    }

    fn propose_text(&self, skill: &str, text: &str, how: Proposal) -> Result<Receipt> {
        let scratch = crate::disk::scratch_dir()?;
        let path = scratch.path().join(MAIN_FILE);
        self.env.durability().place(&path, text.as_bytes(), scratch.path())?;
        let proposal = Proposal { path: Some(path), skill: Some(skill.to_owned()), ..how };
        self.write(&crate::ops::subject("gene", [skill]), |context| {
            context.plan_proposal(&proposal)
        })
    }
}

impl Context<'_> {
    pub(crate) fn gene_entry(&self, skill: &Skill) -> Result<Option<GeneEntry>> {
        let bytes =
            self.content.main_file(&self.content.manifest(skill.version)?)?.unwrap_or_default();
        let root = self.state.root(&skill.place.root);
        Ok(Gene::in_skill(&bytes).zip(skill.version).map(|(gene, hash)| GeneEntry {
            name: label(self.state, &skill.place),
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
}
