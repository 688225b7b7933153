//! A draft's *remit*: the episode that it belongs to, whether it stays within the scope of that
//! episode's contract, and which defect or requirement each of its edits addresses.
//!
//! An episode is the investigation of one problem. Its contract says what a fix must achieve and
//! what it may edit.

use evoledger_formats::message::listed;
use evoledger_projections::{Episode, Violation};
use evoledger_schemas::episode::Remit;

use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::Snapshot;
use crate::skills::drafts::Draft;
use crate::views::{
    EditedPart, MappedChange, Requirement, edits_between, read_contract_scope, requirements_of,
};

/// Returns a draft's remit in `episode`, and a message for each way in which it leaves the scope.
///
/// `carried` is the remit of the candidate that the draft was rebased from. If `addresses` is
/// empty, the draft keeps that remit's map from edits to requirements.
pub(crate) fn remit_for(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
    draft: &Draft,
    addresses: &[String],
    carried: Option<&Remit>,
) -> Result<(Remit, Vec<String>)> {
    snapshot
        .state
        .takes_candidate(episode, draft.skill)
        .map_err(|why| Violation::Episode(episode.id, why))?;
    let scope = episode
        .contracts
        .last()
        .map(|contract| read_contract_scope(snapshot, contract.draft.text))
        .transpose()?
        .unwrap_or_default();
    let edits = edits_between(snapshot, &draft.place, draft.base, draft.version)?;
    let live =
        draft.skill.and_then(|id| snapshot.state.skill(id)).filter(|skill| skill.version.is_some());

    let breaches = edits.breaches(&scope, live.is_some_and(|skill| skill.place != draft.place));
    let map = match carried.filter(|earlier| addresses.is_empty() && earlier.episode == episode.id)
    {
        Some(earlier) => earlier.map,
        None => snapshot.content.add_document(&map_edits(
            &edits.parts,
            addresses,
            &requirements_of(snapshot, episode)?,
        )?)?,
    };
    Ok((Remit { episode: episode.id, map, in_scope: breaches.is_empty() }, breaches))
}

/// Pairs each edit with the requirements that it addresses, and fails if an edit addresses none.
///
/// Each of `addresses` is `ID`, which applies to every edit, or `WHERE=ID`, which applies to one
/// file or section. If `addresses` is empty and there is exactly one defect, every edit addresses
/// it.
fn map_edits(
    edits: &[EditedPart],
    addresses: &[String],
    known: &[Requirement],
) -> Result<Vec<MappedChange>> {
    let choices = || {
        known
            .iter()
            .map(|known| format!("{}: {}", known.id, known.text.replace('\n', " ")))
            .collect::<Vec<_>>()
    };
    let defects: Vec<_> =
        known.iter().map(|known| known.id.clone()).filter(|id| id.starts_with("defect")).collect();
    let addresses = if addresses.is_empty() && defects.len() == 1 { &defects } else { addresses };
    let mut mapped: Vec<_> = edits
        .iter()
        .map(|edit| MappedChange { change: edit.to_string(), addresses: Vec::new() })
        .collect();
    for claim in addresses {
        let (place, id) = claim
            .rsplit_once('=')
            .map_or((None, claim.as_str()), |(place, id)| (Some(place.trim()), id));
        let requirement = known
            .iter()
            .find(|known| known.id.eq_ignore_ascii_case(id.trim()))
            .ok_or_else(|| {
                Error::input(
                    ErrorCode::NotFound,
                    format!("there is no defect or requirement called {id}"),
                    choices().join("\n"),
                )
            })?;
        let is_meant = |edit: &EditedPart| {
            place.is_none_or(|place| edit.is_in_file(place) || edit.is_in_section(place))
        };
        if let Some(place) = place.filter(|_| !edits.iter().any(is_meant)) {
            return Err(Error::input(
                ErrorCode::NotFound,
                format!("the draft does not change {place}"),
                format!("it changes {}", listed(edits)),
            ));
        }
        for (_, change) in edits.iter().zip(&mut mapped).filter(|(edit, _)| is_meant(edit)) {
            if !change.addresses.contains(requirement) {
                change.addresses.push(requirement.clone());
            }
        }
    }
    let changes: Vec<_> = mapped
        .iter()
        .filter(|change| change.addresses.is_empty())
        .map(|change| change.change.clone())
        .collect();
    if changes.is_empty() {
        Ok(mapped)
    } else {
        Err(Refusal::Unmapped { changes, choices: choices() }.into())
    }
}
