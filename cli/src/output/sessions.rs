//! Sessions and machines on a page.

use evoledger_engine::types::{Standing, Told};
use evoledger_engine::views::{HeldSkill, SessionEntry};

use super::words::{instant, optional, quoted, version, word};
use super::{Page, Span, Tone};

pub(crate) const UNREAD: &str =
    "Its transcript could not be read, so it may have loaded any skill.";
pub(crate) const CLAIMS: &str = "These are the claims of each machine's agent key.";

pub(crate) fn standing(state: Standing) -> Span {
    let tone = match state {
        Standing::Clean => Tone::Good,
        Standing::Behind => Tone::Notice,
        _ => Tone::Bad,
    };
    tone.of(word(state))
}

/// Describes what a machine has of a skill, such as "pdf 3f9a1c07d2e4 (behind)".
pub(crate) fn held(skill: &HeldSkill) -> String {
    match skill.hash {
        Some(hash) if skill.state == Standing::Clean => format!("{} {}", skill.name, hash.short()),
        Some(hash) => format!("{} {} ({})", skill.name, hash.short(), word(skill.state)),
        None => format!("{} (missing)", skill.name),
    }
}

/// Adds one session with the skills that it loaded or should not have had, or else with `all`.
pub(crate) fn detail(page: &mut Page, session: &SessionEntry, all: bool) {
    page.line([Span::from("Session "), Tone::Strong.of(&session.id)]);
    page.field("Machine", Tone::Plain, &session.machine);
    page.field("Agent", Tone::Plain, optional(session.agent.as_ref()).text);
    page.field("Started", Tone::Plain, instant(session.started));
    page.field("Last seen", Tone::Plain, instant(session.seen));
    let record = session.seq.map_or("not sent yet".into(), |seq| format!("at seq {seq}"));
    page.field("Claimed by", Tone::Notice, format!("{}, {record}", session.claimed_by));
    page.blank();
    let skills = session.skills.iter().filter(|it| all || it.loaded || !it.held.approved);
    let rows = skills.map(|skill| {
        let held = &skill.held;
        let command = match (held.seq, held.candidate) {
            (Some(seq), _) if skill.loaded => {
                let is_ambiguous = session
                    .skills
                    .iter()
                    .any(|it| it.held.name == held.name && it.held.id != held.id);
                let name = held
                    .id
                    .filter(|_| is_ambiguous)
                    .map_or_else(|| quoted(&held.name), |id| id.to_string());
                Some(format!("evoledger blame {name} --at {seq}"))
            }
            (_, candidate) => candidate.map(|id| format!("evoledger show {id}")),
        };
        [
            Tone::Strong.of(&held.name),
            version(held.hash).into(),
            standing(held.state),
            if skill.loaded { "yes" } else { "no" }.into(),
            optional(command),
        ]
    });
    match rows.collect::<Vec<_>>() {
        rows if rows.is_empty() && session.told == Told::All => page.line(["It loaded no skill."]),
        rows if rows.is_empty() => page.line(["No load is on record."]),
        rows => page.table(["SKILL", "VERSION", "THEN", "LOADED", "SEE"], rows),
    }
    match session.told {
        Told::All => {}
        Told::SoFar => page
            .note("It is not known to have ended. `evoledger sync` on its machine sends any more."),
        Told::Unknown => page.line([Tone::Notice.of(UNREAD)]),
    }
}
