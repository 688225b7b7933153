use evoledger_engine::types::Told;
use evoledger_engine::views::{SessionEntry, SessionFilter};

use crate::app::App;
use crate::failure::Outcome;
use crate::output::sessions::{CLAIMS, detail, held};
use crate::output::words::{optional, time};
use crate::output::{Page, Tone};

/// List agents' sessions, with the versions that each had and loaded
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger sessions 0199c4d2             One session, by the start of its id
  evoledger sessions --at \"2026-03-31 14:00\" --machine laptop
  evoledger sessions --skill pdf --version 3f9a1c07")]
pub(crate) struct Args {
    /// A session's id, or the start of it
    id: Option<String>,
    /// Only those that were open at this moment, or on this day
    #[arg(long, value_name = "WHEN", conflicts_with_all = ["since", "until"])]
    at: Option<String>,
    /// Only those that were open at or after this
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only those that had started by the end of this
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Only those on this machine
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Only those that loaded this skill
    #[arg(long)]
    skill: Option<String>,
    /// Only those that had this version, or with --skill, that loaded it
    #[arg(long, value_name = "HASH")]
    version: Option<String>,
    /// How many of the latest to list; 0 lists all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut filter = SessionFilter::default();
    filter.since = app.when(args.since.as_deref().or(args.at.as_deref()))?;
    filter.until = app.when(args.until.as_deref().or(args.at.as_deref()))?;
    filter.id = args.id;
    filter.machine = args.machine;
    filter.skill = args.skill;
    filter.version = args.version;
    filter.limit = Some(args.limit).filter(|limit| *limit > 0);
    let sessions = app.project()?.sessions(&filter)?;
    app.ui.report(&sessions, |page| match &sessions[..] {
        [] => page.line(["No session on record matches. `evoledger machines` says when each machine last reported."]),
        [session] if filter.id.is_some() => detail(page, session, true),
        sessions => table(page, sessions),
    })?;
    if filter.limit == Some(sessions.len()) {
        app.ui.caption(format!("Only the latest {} are listed; -n 0 lists all.", args.limit))?;
    }
    Ok(())
}

fn table(page: &mut Page, sessions: &[SessionEntry]) {
    let rows = sessions.iter().map(|session| {
        let loaded = session.skills.iter().filter(|skill| skill.loaded);
        let unknown = (session.told == Told::Unknown).then(|| "(unknown)".to_owned());
        let unapproved = session.skills.iter().filter(|it| !it.loaded && !it.held.approved);
        [
            Tone::Strong.of(&session.id),
            time(session.started).into(),
            session.machine.as_str().into(),
            optional(session.agent.as_ref()),
            loaded.map(|it| held(&it.held)).chain(unknown).collect::<Vec<_>>().join(", ").into(),
            Tone::Notice.of(unapproved.map(|it| held(&it.held)).collect::<Vec<_>>().join(", ")),
        ]
    });
    page.table(["SESSION", "STARTED", "MACHINE", "AGENT", "LOADED", "ALSO HAD"], rows);
    page.note(CLAIMS);
}
