//! Finding, in Claude Code's and Codex's saved sessions, the tasks for which a skill was loaded.

use std::cmp::Reverse;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use evoledger_formats::agents::Agent;
use evoledger_formats::cases::{NewCase, Task};
use evoledger_formats::secrets::{Redactor, without_credentials};
use evoledger_formats::transcript::{PastTask, past_tasks};
use evoledger_schemas::Place;
use walkdir::{DirEntry, WalkDir};

use super::{Drafting, case_of};
use crate::error::Result;
use crate::evidence::replay::judge::DOES_THE_TASK;
use crate::evidence::replay::process::inherited_variables;
use crate::project::{Snapshot, real_path};

/// How many of the latest sessions are read.
const SESSIONS: usize = 2_000;
/// How many tasks are gathered for each that is wanted, since people repeat themselves.
const SPARE: usize = 4;

/// Returns the latest past tasks of the skill at `place`, with secrets removed, and any warning.
pub(super) fn past_cases(
    snapshot: &Snapshot<'_>,
    place: &Place,
    how: &Drafting,
) -> Result<(Vec<NewCase>, Vec<String>)> {
    let project = snapshot.project;
    let env = &project.env;
    let folders = env.home.iter().flat_map(|home| {
        [Agent::Claude, Agent::Codex].map(|agent| agent.own_files(home, &*env.secret).sessions)
    });
    let is_session = |entry: &DirEntry| {
        entry.file_type().is_file() && entry.path().extension().is_some_and(|it| it == "jsonl")
    };
    let mut sessions: Vec<_> =
        folders.flat_map(WalkDir::new).flatten().filter(is_session).collect();
    sessions.sort_by_cached_key(|entry| {
        Reverse(entry.metadata().ok().and_then(|it| it.modified().ok()))
    });
    sessions.truncate(SESSIONS);

    // A skill in the home folder is the same one in every project.
    let top = project.work_tree.as_ref().map_or(project.dir(), |tree| &tree.top);
    let is_everywhere = how.all_projects || !snapshot.path_of(place)?.starts_with(top);
    let redactor = Redactor::for_variables(inherited_variables());
    let mut cases = Vec::new();
    let mut elsewhere = 0;
    for (done, session) in sessions.iter().enumerate() {
        env.report("reading sessions", done, Some(sessions.len()));
        // An agent may have cleared an old session away since it was listed.
        let Ok(file) = File::open(session.path()) else { continue };
        for PastTask { input, cwd } in past_tasks(BufReader::new(file), place.name()) {
            if is_everywhere || cwd.is_none_or(|cwd| real_path(Path::new(&cwd)).starts_with(top)) {
                let input = without_credentials(&redactor.clean(input.trim(), ""));
                cases.push(case_of(
                    "past",
                    Task { input, expectations: vec![DOES_THE_TASK.into()], ..Task::default() },
                ));
            } else {
                elsewhere += 1;
            }
        }
        if cases.len() >= how.count * SPARE {
            break;
        }
    }
    let warning = (elsewhere > 0).then(|| {
        format!(
            "past tasks in other projects were left out ({elsewhere}); --all-projects takes them"
        )
    });
    Ok((cases, warning.into_iter().collect()))
}
