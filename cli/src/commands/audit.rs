use evoledger_engine::types::Action;
use evoledger_engine::views::AuditFilter;
use evoledger_engine::{Seq, When};

use crate::app::App;
use crate::args::prose;
use crate::failure::Outcome;
use crate::output::words::{action, facts, instant, optional, time};

/// List decisions, and changes to members, policy and roots
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger audit --since 7d
  evoledger audit --skill pdf
  evoledger audit --exceptions --since 90d
  evoledger audit --sign-off 14 --reason \"The outage called for it\"
  evoledger audit --against-git
  evoledger audit --action override,record --since 2026-03-01 --until 2026-03-31")]
pub(crate) struct Args {
    /// List instead the commits that changed a skill with no decision on record
    #[arg(long, conflicts_with_all = ["since", "until", "actor", "skill", "action", "exceptions"])]
    against_git: bool,
    /// Sign these records' exceptions off instead, as a person who had no part in them
    #[arg(long, value_name = "SEQ", value_delimiter = ',', requires = "reason", conflicts_with_all = ["against_git", "Filter"])]
    sign_off: Vec<u64>,
    /// What your review found; it stays on the record
    #[arg(long, short = 'm', requires = "sign_off", allow_hyphen_values = true, value_parser = prose)]
    reason: Option<String>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct Filter {
    /// From the start of this on
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Up to the end of this
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Only what this member signed
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Only about this skill, under any name that it has had
    #[arg(long)]
    skill: Option<String>,
    /// Only these actions, such as approve, override, reject, rollback, record
    #[arg(long, value_delimiter = ',', value_parser = |word: &str| serde_json::from_value::<Action>(word.into()))]
    action: Vec<Action>,
    /// Only failed controls, such as an override, a bypass or an accepted risk
    #[arg(long)]
    exceptions: bool,
}

impl Filter {
    pub(super) fn resolve(self, app: &App) -> Outcome<AuditFilter> {
        let mut filter = AuditFilter::default();
        filter.since = app.when(self.since.as_deref())?;
        filter.until = app.when(self.until.as_deref())?;
        filter.actor = self.actor;
        filter.skill = self.skill;
        filter.actions = self.action;
        filter.only_exceptions = self.exceptions;
        Ok(filter)
    }
}

/// Returns a caption with the times that `--since` and `--until` resolved to, if either is a time.
pub(super) fn period(since: Option<When>, until: Option<When>) -> Option<String> {
    match (since.and_then(When::start).map(instant), until.and_then(When::end).map(instant)) {
        (Some(since), Some(until)) => Some(format!("From {since} to {until}")),
        (Some(since), None) => Some(format!("Since {since}")),
        (None, until) => until.map(|until| format!("Until {until}")),
    }
}

fn against_git(app: &App) -> Outcome {
    let commits = app.project()?.undecided_commits()?;
    app.ui.report(&commits, |page| {
        if commits.is_empty() {
            return page.line(["Every commit that changed a skill has a decision on record."]);
        }
        let rows = commits.iter().map(|commit| {
            [
                (&commit.commit[..12]).into(),
                time(commit.at).into(),
                commit.author.as_str().into(),
                commit.skills.join(", ").into(),
                optional(commit.drift.map(|seq| format!("seq {seq}"))),
                commit.subject.as_str().into(),
            ]
        });
        page.table(["COMMIT", "TIME", "AUTHOR", "SKILLS", "DRIFT", "SUBJECT"], rows);
    })
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    if args.against_git {
        return against_git(app);
    } else if let Some(reason) = &args.reason {
        let records = Vec::from_iter(args.sign_off.into_iter().map(Seq));
        return app.ui.receipt(&app.project()?.sign_off(&records, reason)?, "");
    }
    let filter = args.filter.resolve(app)?;
    let entries = app.project()?.audit(&filter)?;
    period(filter.since, filter.until).map(|period| app.ui.caption(period)).transpose()?;
    app.ui.report(&entries, |page| {
        if entries.is_empty() {
            return page.line(["Nothing matches."]);
        }
        let rows = entries.iter().map(|entry| {
            let why = match (facts(entry).join("; "), &entry.reason) {
                (facts, Some(reason)) if !facts.is_empty() => format!("[{facts}] {reason}"),
                (_, Some(reason)) => reason.clone(),
                (facts, None) if !facts.is_empty() => format!("[{facts}]"),
                _ => String::new(),
            };
            [
                entry.seq.into(),
                time(entry.happened_at()).into(),
                entry.actor.as_str().into(),
                action(entry.action),
                entry.skills_in_words().into(),
                optional(
                    entry
                        .candidate
                        .map(|id| id.to_string())
                        .or(entry.episode.map(|id| id.to_string()))
                        .or(entry.motion.map(|id| id.to_string())),
                ),
                optional(entry.hash.map(|hash| hash.short())),
                why.into(),
            ]
        });
        page.table(["SEQ", "TIME", "ACTOR", "ACTION", "SKILL", "ID", "VERSION", "REASON"], rows);
    })
}
