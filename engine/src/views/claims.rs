//! Adding claims to audit rows. A *claim* is what a CI job or another tool says happened, such as a
//! merge or an imported commit (a *fact*). Its signer vouches only for having been told so.

use evoledger_formats::secrets::without_tokens;
use evoledger_projections::{AuditRow, Fact};
use evoledger_schemas::outside::{ClaimKind, Source};
use evoledger_schemas::{Timestamp, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SkillRef;
use super::audit::AuditEntry;
use crate::error::Result;
use crate::project::Snapshot;

/// The names and words of a claim, which are kept as prose so that they can be erased.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Words {
    pub(crate) author: Option<String>,
    pub(crate) reviewers: Vec<String>,
    pub(crate) link: Option<String>,
    pub(crate) message: Option<String>,
    pub(crate) verdict: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) note: Option<String>,
}

/// Where a row's author, approvers and reason come from, if not from members who signed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Claim {
    /// Whose word it is.
    pub source: Source,
    /// What is said to have happened.
    pub kind: ClaimKind,
    /// When, for an imported fact.
    pub at: Option<Timestamp>,
    /// The commit.
    pub commit: Option<String>,
    /// The pull request.
    pub link: Option<String>,
    /// The source's own id for it: a candidate's, or an asset's.
    pub id: Option<String>,
    /// The source's own verdict.
    pub verdict: Option<String>,
    /// Why a merge was refused, or what is uncertain about a fact.
    pub note: Option<String>,
    /// The skills that an imported fact is about. They are in the log, and so are no field of a row.
    #[serde(skip)]
    pub skills: Vec<SkillRef>,
}

impl std::fmt::Display for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.commit.as_ref().map(|commit| format!("commit {}", &commit[..12])),
            self.link.clone(),
            self.id.clone(),
            self.at.map(|at| format!("dated {at}")),
            self.verdict.as_ref().map(|verdict| format!("its verdict {verdict}")),
            self.note.clone(),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}

/// Returns another tool's text with secret tokens removed, and cut if it is long. Such text is
/// never refused for its length or for a token in it.
pub(crate) fn shortened(text: &str) -> String {
    let text = &without_tokens(text);
    let end = text.floor_char_boundary(limits::PROSE_BYTES as usize / 16);
    if end < text.len() { format!("{} [cut here]", &text[..end]) } else { text.to_owned() }
}

/// Returns the imported fact that an audit row reports, if it reports one.
pub(super) fn fact_of<'a>(snapshot: &Snapshot<'a>, row: &AuditRow) -> Option<&'a Fact> {
    snapshot.state.fact(row.fact?)
}

/// Returns `entry` with the author, approvers and reason that the row's merge or imported fact
/// claims. Any other row's entry is returned unchanged.
pub(super) fn with_claim(
    snapshot: &Snapshot<'_>,
    row: &AuditRow,
    mut entry: AuditEntry,
) -> Result<AuditEntry> {
    let (source, kind, at, commit, words) =
        match (fact_of(snapshot, row), snapshot.state.merge(row.seq)) {
            (Some(Fact { claim, .. }), _) => {
                if let [only] = &claim.versions[..] {
                    entry.skill = Some(only.place.name().to_owned());
                    entry.root = Some(only.place.root.to_string());
                    entry.path = Some(only.place.path.to_string());
                    entry.hash = only.version;
                }
                (
                    claim.source,
                    claim.kind,
                    claim.at,
                    claim.lineage.as_ref().map(|lineage| &lineage.commit),
                    claim.words,
                )
            }
            (None, Some(merge)) => {
                (Source::Git, ClaimKind::Merge, None, Some(&merge.claim.commit), merge.claim.words)
            }
            (None, None) => return Ok(entry),
        };
    let Words { author, reviewers, link, message, verdict, id, note } =
        snapshot.content.document(words)?;
    let erased = snapshot.content.is_gone(words).then(|| snapshot.content.placeholder_for(words));
    entry.author = author.or(erased.clone());
    entry.approvers = reviewers;
    entry.reason = entry.reason.or(message).or(erased);
    let versions = fact_of(snapshot, row).into_iter().flat_map(|fact| &fact.claim.versions);
    entry.claim = Some(Claim {
        source,
        kind,
        at,
        commit: commit.map(ToString::to_string),
        link,
        id,
        verdict,
        note,
        skills: versions.map(|it| SkillRef::new(None, &it.place)).collect(),
    });
    Ok(entry)
}
