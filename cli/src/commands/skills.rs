use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{action, drift, location, moment, optional, time};

/// List the live skills, now or at any past moment
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger skills
  evoledger skills --at 2026-03-31        As that day ended")]
pub(crate) struct Args {
    /// The moment
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
    /// Only what this personality loads: its own skills and the shared ones
    #[arg(long, value_name = "NAME")]
    personality: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut snapshot = app.project()?.skills(app.when(args.at.as_deref())?)?;
    if args.personality.is_some() {
        snapshot
            .skills
            .retain(|skill| skill.personality.is_none() || skill.personality == args.personality);
    }
    if args.at.is_some() {
        app.ui.caption(format!("As of {}", moment(snapshot.moment)))?;
    }
    let skills = &snapshot.skills;
    app.ui.report(skills, |page| {
        if skills.is_empty() {
            return page.line(["No skill is live."]);
        }
        let is_any_used = skills.iter().any(|entry| entry.used.is_some_and(|used| used.uses > 0));
        let rows = skills.iter().map(|entry| {
            let used = entry.used.filter(|_| is_any_used);
            [
                Tone::Strong.of(&entry.skill.name),
                location(&entry.skill, skills.iter().map(|other| &other.skill)),
                optional(entry.personality.as_ref()),
                entry.hash.short().into(),
                time(entry.at).into(),
                entry.actor.as_str().into(),
                action(entry.action),
                optional(used.map(|used| used.uses)),
                optional(used.and_then(|used| used.last_used).map(time)),
            ]
        });
        page.table(
            ["SKILL", "PATH", "PERSONALITY", "VERSION", "SINCE", "BY", "HOW", "USES", "LAST USED"],
            rows,
        );
    })?;
    app.ui.warn(&snapshot.drift.iter().map(drift).collect::<Vec<_>>());
    Ok(())
}
