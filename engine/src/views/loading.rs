//! Holding what agents load against what is on record, so that "clean" speaks for the agent.
//!
//! A skill is *shadowed* if an agent loads another of its name instead. A *stray* is a skill that an
//! agent loads from a root, although it lies where the ledger records nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use evoledger_formats::agents::Agent;
use evoledger_formats::message::{listed, quoted};
use evoledger_formats::plugin::{MARKETPLACE, is_readable};
use evoledger_schemas::{Form, MAIN_FILE, Place, VersionHash};

use super::SkillRef;
use super::holdings::UNREADABLE;
use super::status::SkillStatus;
use crate::error::Result;
use crate::project::{read_file, real_path};
use crate::worktree::{DiskState, Found, Loaded, Mark, SurveyEntry, Worktree, listed_plugins};

/// The skill that `evoledger agent` installs, which is no reason to track a folder.
const OWN_SKILL: &str = "evoledger";

/// What agents load, sorted by whose files those are.
pub(crate) struct Loading<'a> {
    worktree: &'a Worktree<'a>,
    all: Vec<Loaded>,
    /// The indices in `all` of each name's files.
    by_name: BTreeMap<String, Vec<usize>>,
    /// The indices of each surveyed skill's files, by the skill's real path.
    by_skill: BTreeMap<PathBuf, Vec<usize>>,
    /// The indices of the files that are no part of any surveyed skill.
    unowned: Vec<usize>,
}

impl<'a> Loading<'a> {
    pub(crate) fn of(worktree: &'a Worktree<'a>, surveyed: &[SurveyEntry<'_>]) -> Result<Self> {
        let all = worktree.loaded()?;
        let mut owners = BTreeMap::new();
        for entry in surveyed {
            let had = entry
                .had
                .as_ref()
                .map(|(place, _)| worktree.snapshot.path_of(place))
                .transpose()?;
            owners.extend(
                entry.real.clone().or(had.map(|path| real_path(&path))).map(|real| (real, entry)),
            );
        }
        let (by_name, by_skill, unowned) = Default::default();
        let mut loading = Self { worktree, all: Vec::new(), by_name, by_skill, unowned };
        for (index, file) in all.iter().enumerate() {
            loading.by_name.entry(file.name.clone()).or_default().push(index);
            let owner_of = |file: &Path| {
                let (dir, entry) = file.ancestors().find_map(|dir| owners.get_key_value(dir))?;
                let is_left_out =
                    entry.left_out.iter().any(|(inner, _)| file.starts_with(dir.join(inner)));
                (!is_left_out).then(|| dir.clone())
            };
            // A skill that is one file may itself be a link.
            match owner_of(&file.real).or_else(|| owner_of(&real_path(&file.real))) {
                Some(dir) => loading.by_skill.entry(dir).or_default().push(index),
                None => loading.unowned.push(index),
            }
        }
        Ok(Self { all, ..loading })
    }

    /// Adds to a skill's status which agents load it, and what they load instead of it or beside it.
    pub(super) fn describe(
        &self,
        entry: &SurveyEntry<'_>,
        status: &mut SkillStatus,
        warnings: &mut Vec<String>,
    ) {
        let mut shadows = BTreeMap::new();
        for file in self.files_of(entry) {
            match self.rival(entry, file) {
                Some(other) if file.agent.loads_one_per_name() => {
                    _ = shadows.insert(file.agent, other)
                }
                rival => {
                    status.agents.insert(file.agent);
                    warnings.extend(rival.map(|other| {
                        format!(
                            "{} loads {} as well as {}",
                            file.agent,
                            self.shown(other),
                            entry.place
                        )
                    }));
                }
            }
        }
        if let Some((agent, other)) = shadows.pop_first() {
            status.problem.get_or_insert(format!("{agent} loads {} instead", self.shown(other)));
            if status.state == DiskState::Clean {
                status.state = DiskState::Shadowed;
            }
        }
    }

    /// The files of a skill that agents load, or would load if no others had their names.
    pub(super) fn files_of(&self, entry: &SurveyEntry<'_>) -> impl Iterator<Item = &Loaded> {
        let own = entry.real.as_ref().and_then(|real| self.by_skill.get(real));
        own.into_iter().flatten().map(|index| &self.all[*index])
    }

    /// The version that `agent`, or else any agent, loads instead of a skill, if it is shadowed.
    pub(super) fn instead_of(
        &self,
        entry: &SurveyEntry<'_>,
        agent: Option<Agent>,
    ) -> Option<VersionHash> {
        let mut files = self.files_of(entry).filter(|file| {
            file.agent.loads_one_per_name() && agent.is_none_or(|agent| agent == file.agent)
        });
        let other = files.find_map(|file| self.rival(entry, file))?;
        Some(self.version_of_copy(entry, other).unwrap_or(UNREADABLE))
    }

    /// Reads the skill that `other` belongs to as if it were at the place of `entry`.
    fn version_of_copy(&self, entry: &SurveyEntry<'_>, other: &Loaded) -> Option<VersionHash> {
        let path =
            if entry.place.form == Form::File { &other.real } else { folder_of(&other.real) };
        match self.worktree.look_in_copy(path, &entry.place, entry.seen.clone().ok()?) {
            Ok(Found::Content(version)) => version,
            _ => None,
        }
    }

    /// A file that has the name of `file` and other content, and that the agent takes first or as well.
    fn rival(&self, entry: &SurveyEntry<'_>, file: &Loaded) -> Option<&Loaded> {
        let project_dir = self.worktree.snapshot.project.dir();
        let version = entry.seen.clone().ok()?;
        let namesakes = self.by_name.get(&file.name)?.iter().map(|index| &self.all[*index]);
        namesakes
            .filter(|other| other.comes_before(file, project_dir))
            .find(|other| self.version_of_copy(entry, other) != version)
    }

    fn shown(&self, file: &Loaded) -> String {
        let path = if file.reached.ends_with(MAIN_FILE) {
            folder_of(&file.reached)
        } else {
            &file.reached
        };
        self.worktree.snapshot.project.display_path(path)
    }

    /// Each loaded file that is no part of a surveyed skill, with its place if it lies in a root.
    pub(crate) fn unowned(&self) -> impl Iterator<Item = (&Loaded, Option<Place>)> {
        self.unowned.iter().map(|index| {
            let file = &self.all[*index];
            let mut paths = [&file.real, &file.reached].into_iter();
            (file, paths.find_map(|path| self.worktree.place_of_file(path)))
        })
    }

    /// Returns a warning for each of the project's folders that is no root, and from which an agent
    /// loads a file that is `wanted`.
    pub(crate) fn untracked_folders(&self, wanted: impl Fn(&Loaded) -> bool) -> Vec<String> {
        let outside = self
            .unowned()
            .filter(|(file, place)| place.is_none() && file.name != OWN_SKILL && wanted(file));
        let folders: BTreeMap<_, _> =
            outside.filter_map(|(file, _)| Some((file.project_folder()?, file.agent))).collect();
        let warning = |(folder, agent): (PathBuf, Agent)| {
            let shown = quoted(self.worktree.snapshot.project.display_path(&folder));
            format!(
                "{agent} loads from {shown}, which is not tracked; track it with `evoledger root add {shown}`"
            )
        };
        folders.into_iter().map(warning).collect()
    }

    /// Returns a row for each stray. One that the team has put on the ignore list gets a warning instead.
    pub(super) fn strays(&self, warnings: &mut Vec<String>) -> Result<Vec<SkillStatus>> {
        let mut strays = BTreeMap::<Place, BTreeSet<Agent>>::new();
        for (file, place) in self.unowned() {
            if let Some(place) = place {
                strays.entry(place).or_default().insert(file.agent);
            }
        }
        let mut rows = Vec::new();
        for (place, agents) in strays {
            let problem =
                format!("{} loads it, and no version of it is on record", listed(&agents));
            if self.worktree.is_ignored_by_choice(&place)? {
                warnings.push(format!("{place} is on the ignore list, but {problem}"));
                continue;
            }
            rows.push(SkillStatus {
                skill: SkillRef::new(None, &place),
                state: DiskState::Stray,
                hash: None,
                disk_hash: None,
                files: Vec::new(),
                problem: Some(problem),
                agents,
            });
        }
        Ok(rows)
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Returns a warning for each plugin whose own files are in no root, though it has a root inside it or
/// the project's marketplace lists it.
pub(crate) fn untracked_plugins(worktree: &Worktree<'_>) -> Result<Vec<String>> {
    let layouts = worktree.layouts()?;
    let around = layouts
        .values()
        .filter_map(|layout| layout.dir.parent().filter(|_| layout.dir.ends_with("skills")));
    let is_tracked = |plugin: &Path| layouts.values().any(|layout| plugin.starts_with(&layout.dir));
    let project_dir = worktree.snapshot.project.dir();
    let mut untracked: BTreeSet<_> =
        around.filter(|dir| Mark::of(dir) == Mark::Plugin).map(Path::to_owned).collect();
    untracked.extend(listed_plugins(project_dir).into_iter().filter(|dir| dir.is_dir()));
    untracked.retain(|dir| !is_tracked(dir) && !is_tracked(&real_path(dir)));
    let is_broken = read_file(&project_dir.join(MARKETPLACE)).is_ok_and(|it| !is_readable(&it));
    let broken = is_broken.then(|| {
        format!("{MARKETPLACE} is not valid JSON, so the plugins that it lists may not be tracked; correct it")
    });
    let warning = |plugin: &Path| {
        let shown = worktree.snapshot.project.display_path(plugin);
        format!(
            "{shown} is a plugin, and its hooks, commands and settings are not on record; track them \
             with `evoledger root add {}`",
            quoted(&shown)
        )
    };
    Ok(untracked.iter().map(|plugin| warning(plugin)).chain(broken).collect())
}
