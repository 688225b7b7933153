//! Hooks, servers and other commands that an agent runs without being asked to.

mod json;
mod schema;
mod scripts;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::sources::{Automation, declared_in};
use super::Finding;
use super::sighting::{Sighting, surplus};
use super::version::Version;

pub(super) fn added(old: &Version<'_>, new: &Version<'_>) -> Vec<Finding> {
    let before = declared_in(old);
    let after = declared_in(new);
    let mut findings: Vec<_> = surplus(sightings(&before), sightings(&after))
        .into_iter()
        .map(|Sighting { finding, .. }| Finding {
            message: format!("new or changed {}", finding.message),
            ..finding.clone()
        })
        .collect();

    // A new hook is reported already, so only the scripts of the others need to be.
    let known: BTreeSet<_> = sightings(&before).map(|sighting| sighting.identity).collect();
    let kept = after.iter().filter(|automation| known.contains(&automation.sighting.identity));
    findings.extend(scripts::changed(&scripts::run_by(old, &before), &scripts::run_by(new, kept)));
    findings
}

/// Describes what `new` declares and `old` did not.
pub(super) fn newly_declared(old: &Version<'_>, new: &Version<'_>) -> Vec<String> {
    let before = declared_in(old);
    let after = declared_in(new);
    let added = surplus(sightings(&before), sightings(&after));
    added.into_iter().map(|sighting| sighting.finding.message.clone()).collect()
}

fn sightings(automations: &[Automation]) -> impl Iterator<Item = &Sighting> {
    automations.iter().map(|automation| &automation.sighting)
}
