//! The inbox as one reviewer has filtered it. The filters travel in the address, so that they outlast
//! each decision.

use evoledger_engine::CandidateId;
use evoledger_engine::types::Status;
use evoledger_engine::views::{CandidateSummary, Waiting};

use super::request::Params;
use super::site::Site;
use crate::failure::Outcome;
use crate::output::words::word;

/// The names of the filters. `queue` says that a candidate was reached from the inbox.
pub(super) const FILTERS: [&str; 6] = ["group", "skill", "author", "origin", "verdict", "queue"];

/// The tile that a waiting candidate counts under.
pub(super) fn group(candidate: &CandidateSummary) -> &'static str {
    match candidate.status {
        Status::PendingReplay => "replay",
        Status::Stale => "stale",
        _ => "review",
    }
}

/// Whether a candidate passes every filter but that of its group.
pub(super) fn is_wanted(candidate: &CandidateSummary, params: &Params) -> bool {
    let is = |name, value: &str| params.get(name).is_none_or(|wanted| wanted == value);
    let holds = |part: &str| {
        candidate.path.to_lowercase().contains(&part.to_lowercase())
            || candidate.id.to_string() == part
    };
    params.get("skill").is_none_or(holds)
        && is("author", &candidate.author)
        && is("origin", &word(candidate.origin))
        && is("verdict", &candidate.verdict.map_or("none".into(), word))
}

/// Whether the inbox lists a candidate under these filters.
pub(super) fn is_listed(waiting: &Waiting, params: &Params) -> bool {
    is_wanted(&waiting.summary, params)
        && params.get("group").is_none_or(|it| it == group(&waiting.summary))
}

/// The other candidates that the reviewer could decide: those listed after `id`, and then those before.
pub(super) fn after(all: &[Waiting], id: CandidateId, params: &Params) -> Vec<CandidateId> {
    let (before, after) = all.split_at(all.iter().position(|it| it.summary.id == id).unwrap_or(0));
    let others = after.iter().chain(before).filter(|it| it.summary.id != id && !it.approved_by_you);
    others.filter(|it| is_listed(it, params)).map(|it| it.summary.id).collect()
}

/// The candidate to go on to once `id` is decided, if the reviewer came from the inbox.
pub(super) fn next(site: &Site, id: CandidateId, params: &Params) -> Outcome<Option<CandidateId>> {
    let all = params.get("queue").map(|_| site.project.triage()).transpose()?;
    Ok(after(&all.unwrap_or_default(), id, params).first().copied())
}

/// The address of a candidate, with the filters.
pub(super) fn address(id: CandidateId, params: &Params) -> String {
    params.only(&FILTERS).with("queue", 1).with("id", id).at("candidate")
}
