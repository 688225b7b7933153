use evoledger_engine::views::SkillStatus;
use evoledger_engine::worktree::DiskState;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::words::{count, location, word};
use crate::output::{Page, Tone, diff};

/// Compare the disk, and what agents load from it, with the record
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger status
  evoledger status --check                For CI: exit 3 unless all is clean")]
pub(crate) struct Args {
    /// Only these skills
    #[arg(value_name = "SKILL")]
    skills: Vec<String>,
    /// Exit 3 unless every skill is clean
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let survey = project.status(&args.skills)?;
    let differing: Vec<_> = survey.skills.iter().filter(|s| s.state != DiskState::Clean).collect();
    let unfinished =
        "an install was interrupted, and a skill's ignored files may not be back in it";
    app.ui.warn(&survey.warnings);
    if survey.unfinished && !args.check {
        app.ui.warn(&[format!("{unfinished}; finish it with `evoledger sync`")]);
    }
    app.ui.report(&survey.skills, |page| {
        if differing.is_empty() {
            let skills = count(survey.skills.len(), "skill");
            return page.line([Tone::Good.of(format!("All clean: {skills} as on record."))]);
        }
        table(page, &differing, &survey.skills);
        page.blank();
        page.line([format!("{} clean.", count(survey.skills.len() - differing.len(), "skill"))]);
        let any =
            |states: &[DiskState]| differing.iter().any(|skill| states.contains(&skill.state));
        if any(&[DiskState::Behind]) && project.is_in_git() {
            page.note("If a teammate has committed what is behind, `git pull` brings it.");
        }
        if any(&[DiskState::Behind, DiskState::Missing]) {
            page.note("Install what is behind or missing with `evoledger sync`.");
        }
        if any(&[DiskState::LiveEdited, DiskState::Untracked]) {
            page.note(
                "See the edits with `evoledger diff`, and send them for review with `evoledger \
                 propose SKILL` or `--all`.",
            );
        }
        if any(&[DiskState::LiveEdited, DiskState::Untracked, DiskState::Missing]) {
            page.note("Put edits and deletions on record, not gated, with `evoledger record --reason REASON`.");
        }
        if any(&[DiskState::Shadowed]) {
            page.note("Remove or rename what shadows a skill, so that the agent loads the approved one.");
        }
        if any(&[DiskState::Stray]) {
            page.note("Move a stray out of its root, or let it be with `evoledger ignore add PATH`.");
        }
        if any(&[DiskState::OnBranch]) {
            page.note("See whether this branch may be merged with `evoledger check --base main`.");
        }
    })?;
    if survey.only_here {
        app.ui.caption(
            "This ledger exists only here, in .git: publish it with `evoledger share`, or back it up \
             with `evoledger copy FOLDER`.",
        )?;
    }
    if args.check && survey.unfinished {
        return Err(Failure::check(unfinished, "finish it with `evoledger sync`"));
    } else if args.check && !differing.is_empty() {
        let message =
            format!("the disk differs from the record in {}", count(differing.len(), "skill"));
        return Err(Failure::check(
            message,
            "see how with `evoledger status` and `evoledger diff`",
        ));
    }
    Ok(())
}

fn table(page: &mut Page, skills: &[&SkillStatus], all: &[SkillStatus]) {
    const FILES_SHOWN: usize = 4;
    let rows = skills.iter().map(|status| {
        let mut files: Vec<_> = status.files.iter().take(FILES_SHOWN).map(diff::summary).collect();
        files.extend(
            status.files.len().checked_sub(FILES_SHOWN + 1).map(|n| format!("{} more", n + 1)),
        );
        files.extend(status.problem.clone());
        let tone = if status.state == DiskState::Missing { Tone::Bad } else { Tone::Notice };
        [
            Tone::Strong.of(&status.skill.name),
            location(&status.skill, all.iter().map(|other| &other.skill)),
            tone.of(word(status.state)),
            files.join(", ").into(),
        ]
    });
    page.table(["SKILL", "PATH", "STATE", "CHANGES"], rows);
}
