//! Measuring how much more a candidate asks of the agent that loads it, in tokens and in tools, and
//! checking that growth against the policy's limits.

use evoledger_formats::findings::new_automation;

use evoledger_formats::skill::{FrontMatter, estimate_tokens, text_of};
use evoledger_projections::Candidate;
use evoledger_schemas::{Manifest, Node, Policy, RelPath, VersionHash, is_main_file};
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
    /// The hooks and servers that the base does not run.
    pub new_automation: Vec<String>,
}

impl Growth {
    pub(crate) fn between(
        content: &Content<'_>,
        base: &Manifest,
        draft: &Manifest,
    ) -> Result<Self> {
        let (tokens_before, total_tokens_before) = tokens(content, base)?;
        let (tokens_after, total_tokens_after) = tokens(content, draft)?;
        Ok(Self {
            tokens_before,
            tokens_after,
            total_tokens_before,
            total_tokens_after,
            ..Self::in_tools(content, base, draft)?
        })
    }

    /// The growth in tools alone, from every file whose front matter an agent obeys.
    fn in_tools(content: &Content<'_>, base: &Manifest, draft: &Manifest) -> Result<Self> {
        let read = |blob| content.blob_or_nothing(blob);
        let mut growth =
            Self { new_automation: new_automation(base, draft, read)?, ..Self::default() };
        let is_obeyed = |path: &&RelPath| {
            is_main_file(path.file_name())
                || matches!(path.folders().next(), Some("commands" | "agents"))
        };
        for path in base.differences(draft).into_iter().filter(is_obeyed) {
            let front = |manifest: &Manifest| match manifest.entries().get(path) {
                Some(Node::File { blob, .. }) => {
                    read(*blob).map(|bytes| FrontMatter::parse(&bytes))
                }
                _ => Ok(None),
            };
            let fronts = [front(base)?, front(draft)?];
            let added = |key| {
                let [old, new] =
                    fronts.each_ref().map(|f| f.as_ref().map(|f| f.tools(key)).unwrap_or_default());
                new.into_iter().filter(move |tool| !old.contains(tool))
            };
            growth.new_allowed_tools.extend(added("allowed-tools"));
            growth.new_required_tools.extend(added("required-tools"));
        }
        Ok(growth)
    }

    /// Every tool, hook and server that is new.
    pub fn new_tools(&self) -> impl Iterator<Item = &String> {
        self.new_required_tools.iter().chain(&self.new_allowed_tools).chain(&self.new_automation)
    }
}

/// The growth that a proposal states, and that policy's limits are about.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GrowthCounts {
    /// How many tokens `SKILL.md` gains.
    pub(crate) tokens: i64,
    /// How many tools are newly allowed or required, with the new hooks and servers.
    pub(crate) tools: u64,
}

impl GrowthCounts {
    /// Returns the growth that the proposer put in the candidate's record.
    pub(crate) fn stated_by(candidate: &Candidate) -> Self {
        Self { tokens: candidate.token_growth, tools: candidate.new_tools }
    }

    /// Measures the growth from `base` to `version`.
    pub(crate) fn measure(
        content: &Content<'_>,
        base: Option<VersionHash>,
        version: Option<VersionHash>,
    ) -> Result<Self> {
        let (base, draft) = (content.manifest(base)?, content.manifest(version)?);
        let tools = Growth::in_tools(content, &base, &draft)?.new_tools().count() as u64;
        let in_main_file = |manifest: Manifest| {
            let (main, _) =
                tokens(content, &manifest.filtered(|path| is_main_file(path.as_str())))?;
            Ok::<_, Error>(main.cast_signed())
        };
        Ok(Self { tokens: in_main_file(draft)? - in_main_file(base)?, tools })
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
