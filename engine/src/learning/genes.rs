//! Strategy genes: skills with a fixed, short form. They are proposed, gated and rolled back like
//! any other.

use evoledger_formats::gene::{Gene, one_line};
use evoledger_formats::message::quoted;
use evoledger_schemas::{MAIN_FILE, limits};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, scratch_dir};
use crate::skills::{Proposal, plan_proposal};
use crate::transaction::{Receipt, subject, write_one};

impl Project {
    /// Proposes a gene in canonical form. `how` gives the rest of the proposal; its `skill` and
    /// `path` are ignored.
    pub fn propose_gene(&self, name: &str, gene: &Gene, how: &Proposal) -> Result<Receipt> {
        let gene = gene.canonical();
        if !gene.is_usable() {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                gene.problems().join("; "),
                "a gene needs keywords, a summary and a strategy",
            ));
        }
        let own_name = name.trim_end_matches('/').rsplit('/').next().unwrap_or(name);
        propose_text(self, name, &gene.skill_md(own_name), how.clone())
    }

    /// Proposes a new version of a live gene, with `failure` added to its list of things to avoid.
    pub fn propose_avoid(&self, name: &str, failure: &str, how: &Proposal) -> Result<Receipt> {
        let item = one_line(failure);
        if !(1..=limits::AVOID_CHARS).contains(&item.chars().count()) {
            let message = format!("an AVOID item has 1 to {} characters", limits::AVOID_CHARS);
            return Err(Error::input(
                ErrorCode::InvalidInput,
                message,
                "say the lesson in a line, and give the log with --evidence",
            ));
        }
        let (skill, bytes) = self.read(|snapshot| {
            let skill = snapshot.find_skill(name)?;
            Ok((
                skill.clone(),
                snapshot
                    .content
                    .main_file(&snapshot.content.manifest(skill.version)?)?
                    .unwrap_or_default(),
            ))
        })?;
        let no_gene = || {
            Error::input(
                ErrorCode::NotFound,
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
                ErrorCode::InvalidInput,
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
        propose_text(
            self,
            &skill.id.to_string(),
            &gene.in_place_of(&bytes).ok_or_else(no_gene)?,
            how,
        )
    }
}

/// Proposes `text` as the skill's `SKILL.md`, by way of a scratch file.
fn propose_text(project: &Project, skill: &str, text: &str, how: Proposal) -> Result<Receipt> {
    let scratch = scratch_dir()?;
    let path = scratch.path().join(MAIN_FILE);
    project.env.durability().place(&path, text.as_bytes(), scratch.path())?;
    let proposal = Proposal { path: Some(path), skill: Some(skill.to_owned()), ..how };
    write_one(project, &subject("gene", [skill]), |snapshot| plan_proposal(snapshot, &proposal))
}
