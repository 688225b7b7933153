//! Measuring how much more a candidate asks of the agent that loads it, in tokens and in tools, and
//! checking that growth against the policy's limits.

use evoledger_formats::skill::{FrontMatter, estimate_tokens, text_of};
use evoledger_projections::Candidate;
use evoledger_schemas::{Manifest, Policy, VersionHash, is_main_file};
use serde::Serialize;

use super::scope::{read_contract_scope, scope_breaches};
use crate::error::{Error, Result};
use crate::project::{Content, Snapshot};

/// How much a candidate adds.
///
/// Every model has its own tokenizer, so tokens are an estimate: one for every four ASCII
/// characters, and one for every other character.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// Tokens in the base's `SKILL.md`, which an agent loads whole.
    pub tokens_before: u64,
    /// Tokens in the candidate's `SKILL.md`.
    pub tokens_after: u64,
    /// Tokens in all of the base's text files.
    pub total_tokens_before: u64,
    /// Tokens in all of the candidate's text files.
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

/// The growth that a proposal states, and that policy's limits are about.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GrowthCounts {
    /// How many tokens `SKILL.md` gains.
    pub(crate) tokens: i64,
    /// How many tools are newly allowed or required.
    pub(crate) tools: u64,
}

impl GrowthCounts {
    /// Returns the growth that the proposer put in the candidate's record.
    pub(crate) fn stated_by(candidate: &Candidate) -> Self {
        Self { tokens: candidate.token_growth, tools: candidate.new_tools }
    }

    /// Measures the growth from `base` to `version`, reading only their `SKILL.md` files.
    pub(crate) fn measure(
        content: &Content<'_>,
        base: Option<VersionHash>,
        version: Option<VersionHash>,
    ) -> Result<Self> {
        let main_file = |version| {
            Ok::<_, Error>(content.manifest(version)?.filtered(|path| is_main_file(path.as_str())))
        };
        let growth = Growth::between(content, &main_file(base)?, &main_file(version)?)?;
        Ok(Self {
            tokens: growth.tokens_after.cast_signed() - growth.tokens_before.cast_signed(),
            tools: (growth.new_allowed_tools.len() + growth.new_required_tools.len()) as u64,
        })
    }

    /// Returns a message for each of the policy's limits that this growth exceeds.
    pub(crate) fn broken_limits(self, policy: &Policy) -> Vec<String> {
        let Self { tokens, tools } = self;
        let mut broken = Vec::new();
        if let Some(limit) =
            policy.max_token_growth.filter(|limit| i128::from(tokens) > i128::from(*limit))
        {
            broken.push(format!("SKILL.md grows by {tokens} tokens, and the limit is {limit}"));
        }
        if let Some(limit) = policy.max_new_tools.filter(|limit| tools > *limit) {
            broken.push(format!("new tools: {tools}, and the limit is {limit}"));
        }
        broken
    }
}

/// Returns a message for the first limit on growth or scope that a candidate breaks when measured
/// now, although the figures in its record keep to the limits.
///
/// The gate goes by what the proposer stated, so that is measured again before anything relies on
/// it. A difference accuses nobody, since another release may count tokens or read Markdown
/// differently.
pub(crate) fn limit_broken_on_remeasure(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<Option<String>> {
    let policy = snapshot.state.policy_for(candidate);
    if !candidate.is_within(&policy) {
        return Ok(None);
    }
    let change = &candidate.change;
    let mut broken = GrowthCounts::measure(&snapshot.content, change.base, change.version)?
        .broken_limits(&policy);
    if let Some(contract) = snapshot.state.contract_of(candidate) {
        broken.extend(scope_breaches(
            snapshot,
            candidate,
            &read_contract_scope(snapshot, contract.draft.text)?,
        )?);
    }
    Ok(broken.into_iter().next())
}

/// Returns the estimated tokens in a version's `SKILL.md`, and in all of its text files.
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
