//! Recording a merged pull request in the ledger, as the CI job on the main branch does.
//!
//! The merge has already happened, so it cannot be refused. If policy allows it, it is recorded as
//! a promotion or rollback; otherwise as drift, a change that bypassed the gate.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::evals::EvalFiles;
use evoledger_projections::{MergeApprovers, Violation};
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::payload::{DriftObserved, MergeRecorded, Role};
use evoledger_schemas::{Event, ProseHash, Seq};
use serde::Serialize;

use super::outcome::Review;
use super::review::ChangedSkills;
use super::undecided::find_undecided_commits;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, Transaction, receipt_for, write_several};
use crate::views::{Words, shortened};
use crate::worktree::{Commit, Repo};

/// A change that has reached the main branch, and what the job knows of its pull request.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Merge {
    /// `BEFORE..AFTER`, or one commit.
    pub range: String,
    /// The pull request's address.
    pub link: Option<String>,
    /// Who wrote it. By default, the authors of its commits.
    pub author: Option<String>,
    /// Who approved it.
    pub approvers: Vec<String>,
    /// The reason to record. By default, the last commit's message.
    pub reason: Option<String>,
    /// Eval results, as for [`Project::check_branch`].
    pub evidence: EvalFiles,
}

impl Merge {
    /// A merge of the commits in `range`, with nothing known of its pull request yet.
    pub fn of(range: impl Into<String>) -> Self {
        Self { range: range.into(), ..Self::default() }
    }
}

/// What became of a merge.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RecordedMerge {
    /// How the merge was judged, unless it was on record already. A merge that is not allowed is
    /// recorded as drift.
    #[serde(flatten)]
    pub review: Option<Review>,
    /// The receipt for what was recorded.
    #[serde(flatten)]
    pub receipt: Receipt,
}

impl Project {
    /// Proposes and scores what a merge changed. Then it records the merge: as those skills'
    /// promotion if policy allows that, and otherwise as drift. No file is changed.
    pub fn record_merge(&self, merge: &Merge) -> Result<RecordedMerge> {
        let repo = Repo::open(self.dir())?;
        let (base, last) = resolve_range(&repo, &merge.range)?;
        if !repo.leads_to(&last.id, "HEAD") {
            let message = format!(
                "{} has not been merged into the branch that is checked out",
                last.id.short()
            );
            return Err(Error::input(
                ErrorCode::InvalidInput,
                message,
                "run this on the main branch, and name the commit that merged it",
            ));
        }
        write_several(self, |transaction| {
            let signer = transaction.snapshot().signing_member().ok_or_else(Error::inconsistent)?;
            if !signer.roles.contains(&Role::Ci) {
                let refusal = Violation::not_permitted(signer, "recording a merge", [Role::Ci]);
                return Err(Error::from(refusal).with_hint(
                    "add a job with `evoledger member add ci --role ci`, and give its key with \
                     --as ci or in EVOLEDGER_KEY",
                ));
            }
            // Whatever part of the range is on record already is not judged again.
            let commits = commits_between(&repo, base.as_ref(), &last.id, "--first-parent")?;
            let done = recorded_part(&transaction.snapshot(), &repo, &commits)?;
            let done = done.map(|(commit, mut warnings)| {
                transaction.warnings().append(&mut warnings);
                commit
            });
            let (review, seq) = match done.or(base.clone()) {
                Some(base) if base == last.id => (None, None),
                base => record(transaction, &repo, (base, &last), merge)
                    .map(|(review, seq)| (Some(review), seq))?,
            };
            let receipt = receipt_for(&transaction.snapshot(), seq)?;
            Ok(RecordedMerge {
                review,
                receipt: Receipt { warnings: std::mem::take(transaction.warnings()), ..receipt },
            })
        })
    }
}

/// Proposes, scores and judges the change from `base` to `last`, and appends the outcome. Returns
/// the review, and the seq of the merge's record if one was needed.
pub(crate) fn record(
    transaction: &mut Transaction<'_>,
    repo: &Repo,
    (base, last): (Option<CommitId>, &Commit),
    merge: &Merge,
) -> Result<(Review, Option<Seq>)> {
    let mut words =
        words(merge, &commits_between(repo, base.as_ref(), &last.id, "--no-merges")?, last);
    let others = words
        .reviewers
        .iter()
        .filter(|name| !is_among(name, words.author.as_deref().unwrap_or_default()))
        .count();
    let approvers =
        MergeApprovers { reviewers: others as u32, self_approved: others < words.reviewers.len() };
    let reason = words.message.take().unwrap_or_default();
    let mut edits = ChangedSkills::between(&transaction.snapshot(), repo, base.as_ref(), &last.id)?;
    edits.drop_superseded(transaction.snapshot().state, |other| {
        repo.leads_to(&last.id, other.as_str())
    });
    edits.read_evidence(&transaction.snapshot(), &merge.evidence)?;
    edits.submit(transaction, &reason)?;
    transaction.warnings().append(&mut edits.warnings);

    let claim = |words| {
        Event::from(MergeRecorded {
            base: base.clone(),
            commit: last.id.clone(),
            reviewers: approvers.reviewers,
            self_approved: approvers.self_approved,
            words,
        })
    };
    // Judge first with a placeholder hash, so that the reason is stored only if it is needed.
    let unwritten = ProseHash::from_bytes([0; 32]);
    let (events, skills) = edits.judge(&transaction.snapshot(), approvers, unwritten)?;
    let is_judged_whole =
        !events.is_empty() && skills.iter().all(|skill| skill.objection.is_none());
    let violation = is_judged_whole
        .then(|| transaction.violation(&[vec![claim(unwritten)], events].concat()))
        .transpose()?
        .flatten();
    let review = Review::new(
        base.as_ref(),
        &last.id,
        violation.iter().map(ToString::to_string).collect(),
        skills,
    );
    let plan = {
        let snapshot = &transaction.snapshot();
        let events = if review.allowed {
            edits.judge(snapshot, approvers, snapshot.content.add_prose("reason", &reason)?)?.0
        } else {
            words.message = Some(reason);
            words.note = Some(review.why_not());
            edits.show(snapshot);
            edits
                .changes(snapshot.state)
                .into_iter()
                .map(|change| DriftObserved { change }.into())
                .collect()
        };
        let claim = (!events.is_empty())
            .then(|| snapshot.content.add_document(&words).map(claim))
            .transpose()?;
        Plan::of_all(claim.into_iter().chain(events))
    };
    let seq = transaction.append(plan)?;
    transaction.warnings().extend((!review.allowed).then(|| {
        format!(
            "policy would have refused this merge ({}), so it is on record as drift; revert it, \
             or have a person decide it from `evoledger list`",
            review.why_not()
        )
    }));
    Ok((review, seq))
}

/// Returns the last of `commits` that is on record as a merge, with a warning for each commit up to
/// there that has no decision.
fn recorded_part(
    snapshot: &Snapshot<'_>,
    repo: &Repo,
    commits: &[Commit],
) -> Result<Option<(CommitId, Vec<String>)>> {
    let merges: BTreeMap<_, _> =
        snapshot.state.merges().map(|merge| (&merge.claim.commit, merge)).collect();
    let Some(last) = commits.iter().rposition(|commit| merges.contains_key(&commit.id)) else {
        return Ok(None);
    };
    let amiss =
        if repo.is_shallow()? { Vec::new() } else { find_undecided_commits(snapshot, repo)? };
    let amiss = amiss
        .into_iter()
        .filter(|found| commits[..=last].iter().any(|commit| commit.id.as_str() == found.commit));
    let warnings = amiss.map(|found| match (&found.commit[..12], found.drift) {
        (commit, Some(seq)) => format!(
            "{commit} is on record as drift at seq {seq}, and is not judged again; a person \
                 can score and decide its candidates"
        ),
        (commit, None) => format!(
            "{commit} is left out, as a later commit of the range is on record; give it a \
                 command of its own"
        ),
    });
    Ok(Some((commits[last].id.clone(), warnings.collect())))
}

/// Returns the merge's author, reviewers, link and message: as given, or else from its commits.
pub(crate) fn words(merge: &Merge, commits: &[Commit], last: &Commit) -> Words {
    let given = |text: &Option<String>| {
        text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let distinct = |names: &mut dyn Iterator<Item = &str>| {
        let mut seen = BTreeSet::new();
        names
            .map(str::trim)
            .filter(|name| !name.is_empty() && seen.insert(handle(name)))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let authors = distinct(
        &mut commits
            .iter()
            .chain(commits.is_empty().then_some(last))
            .map(|commit| commit.author.as_str()),
    );
    let message = given(&merge.reason)
        .or(given(&Some(last.message.clone())))
        .unwrap_or(format!("Commit {}", last.id.short()));
    Words {
        author: given(&merge.author).or(Some(authors.join(", "))),
        reviewers: distinct(&mut merge.approvers.iter().map(String::as_str)),
        link: given(&merge.link),
        message: Some(shortened(&message)),
        ..Words::default()
    }
}

/// Normalises a user name for comparison: lower case, with no leading `@`.
fn handle(name: &str) -> String {
    name.trim().trim_start_matches('@').to_lowercase()
}

/// Whether `name` is one of `authors`: by name, by address, or by the part of that before the `@`.
fn is_among(name: &str, authors: &str) -> bool {
    let parts = authors.split([',', '<', '>']).flat_map(|part| {
        [part, part.split('@').next().unwrap_or(part).rsplit('+').next().unwrap_or(part)]
    });
    parts.chain(authors.split(',')).any(|part| handle(part) == handle(name))
}

/// Resolves `BEFORE..AFTER`, or one commit, to the commit before the change (if any) and its
/// last commit.
fn resolve_range(repo: &Repo, range: &str) -> Result<(Option<CommitId>, Commit)> {
    let (from, to) = range
        .split_once("...")
        .or(range.split_once(".."))
        .map_or((None, range), |(from, to)| (Some(from), to));
    let or_head = |revision| if str::is_empty(revision) { "HEAD" } else { revision };
    let last = repo.commit(or_head(to))?;
    // A push that makes a branch gives zeros as the commit before.
    let base = match from.filter(|from| from.len() < 40 || from.bytes().any(|digit| digit != b'0'))
    {
        Some(from) => Some(repo.merge_base(&repo.commit(or_head(from))?.id, &last.id)?),
        None => repo.commit(&format!("{}^", last.id)).ok().map(|parent| parent.id),
    };
    if base.is_none() {
        repo.require_history()?;
    } else if base.as_ref() == Some(&last.id) {
        return Err(Error::input(
            ErrorCode::InvalidInput,
            format!("{range} holds no commit"),
            "give BEFORE..AFTER, or the one commit that merged it",
        ));
    }
    Ok((base, last))
}

/// Returns the commits after `base` up to `last`. `which` is the git option that selects among
/// them.
fn commits_between(
    repo: &Repo,
    base: Option<&CommitId>,
    last: &CommitId,
    which: &str,
) -> Result<Vec<Commit>> {
    repo.commits(&[which, &base.map_or(last.to_string(), |base| format!("{base}..{last}"))])
}
