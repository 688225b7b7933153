//! What a change asks of the agent that loads it: more context, or more tools.

use evoledger_projections::Candidate;
use evoledger_schemas::{Manifest, VersionHash, is_main_file};
use serde::Serialize;

use super::{FrontMatter, text_of};
use crate::content::Content;
use crate::context::Context;
use crate::{Error, Result};

/// How much a candidate adds.
///
/// Every model has its own tokenizer, so tokens are an estimate: one for every four ASCII
/// characters, and one for every other character.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// Tokens in the base's `SKILL.md`, which an agent loads whole.
    pub tokens_before: u64,
    /// Tokens in the candidate's.
    pub tokens_after: u64,
    /// Tokens in all of the base's text files.
    pub total_tokens_before: u64,
    /// Tokens in all of the candidate's.
    pub total_tokens_after: u64,
    /// Entries of `allowed-tools` that the base does not have.
    pub new_allowed_tools: Vec<String>,
    /// Entries of `required_tools` that the base does not have.
    pub new_required_tools: Vec<String>,
}

impl Growth {
    pub(crate) fn between(
        content: &Content<'_>,
        base: &Manifest,
        draft: &Manifest,
    ) -> Result<Self> {
        let front = |manifest| content.main_file(manifest).map(|bytes| FrontMatter::parse(&bytes?));
        let fronts = [front(base)?, front(draft)?];
        let new_tools = |key| {
            let [old, new] =
                fronts.each_ref().map(|f| f.as_ref().map(|f| f.tools(key)).unwrap_or_default());
            new.difference(&old).cloned().collect()
        };
        let (tokens_before, total_tokens_before) = tokens(content, base)?;
        let (tokens_after, total_tokens_after) = tokens(content, draft)?;
        Ok(Self {
            tokens_before,
            tokens_after,
            total_tokens_before,
            total_tokens_after,
            new_allowed_tools: new_tools("allowed-tools"),
            new_required_tools: new_tools("required-tools"),
        })
    }
}

impl Context<'_> {
    /// The tokens that a version adds to its base's `SKILL.md`, and how many new tools it has.
    pub(crate) fn growth(
        &self,
        base: Option<VersionHash>,
        version: Option<VersionHash>,
    ) -> Result<(i64, u64)> {
        let main = |version| {
            Ok::<_, Error>(
                self.content.manifest(version)?.filtered(|path| is_main_file(path.as_str())),
            )
        };
        let growth = Growth::between(&self.content, &main(base)?, &main(version)?)?;
        let tools = growth.new_allowed_tools.len() + growth.new_required_tools.len();
        Ok((growth.tokens_after.cast_signed() - growth.tokens_before.cast_signed(), tools as u64))
    }

    /// Limits are judged by the growth and the scope that a candidate's author stated, so before they
    /// are relied on, those are measured again.
    pub(crate) fn check_claims(&self, candidate: &Candidate) -> Result<()> {
        let (id, change) = (candidate.id, &candidate.change);
        [change.base, change.version]
            .into_iter()
            .try_for_each(|v| self.content.require_unlost(v))?;
        let claims_scope = candidate.remit.as_ref().is_some_and(|remit| remit.in_scope);
        let contract = self.state.contract_of(candidate).filter(|_| claims_scope);
        let scope = contract.map(|contract| self.scope_in(contract.draft.text)).transpose()?;
        let what = if self.growth(change.base, change.version)?
            != (candidate.token_growth, candidate.new_tools)
        {
            format!("how much {id} grows")
        } else if let Some(scope) = scope
            && !self.breaches(candidate, &scope)?.is_empty()
        {
            format!("that {id} keeps to its scope")
        } else {
            return Ok(());
        };
        let message = format!("the record at seq {} misstates {what}", candidate.proposed);
        Err(Error::integrity("forbidden_record", message)
            .at(candidate.proposed)
            .with_hint("reject it, and find out who holds that key"))
    }
}

pub(crate) fn estimate_tokens(text: &str) -> u64 {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<u64>().div_ceil(4)
}

/// Tokens in the main file, and in all.
fn tokens(content: &Content<'_>, manifest: &Manifest) -> Result<(u64, u64)> {
    let (mut main, mut total) = (0, 0);
    for (path, blob) in manifest.blobs() {
        let tokens =
            text_of(path, &content.blob_or_nothing(blob)?).map_or(0, |text| estimate_tokens(&text));
        total += tokens;
        if manifest.main_file().is_some_and(|(main, _)| main == path) {
            main = tokens;
        }
    }
    Ok((main, total))
}
