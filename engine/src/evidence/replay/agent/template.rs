//! The skills that an agent has in one arm of a replay, laid out where that agent loads them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use evoledger_formats::agents::{Agent, Reach};
use evoledger_schemas::{Form, Place, SkillId, VersionHash};

use crate::error::Result;
use crate::evidence::replay::copy::{visible_files, write_files};
use crate::project::{Snapshot, real_path};
use crate::worktree::Worktree;

/// Where Claude Code's plugins go. Codex finds a plugin's skills only among its own.
const CLAUDE_PLUGINS: &str = ".claude/plugins";

/// A folder of which each of an arm's attempts gets a copy.
pub(crate) struct Template {
    pub(super) dir: PathBuf,
    /// The temporary folder that holds both arms' templates, and every workspace.
    pub(super) scratch: PathBuf,
    /// The folders of the plugins in it, from its top.
    pub(super) plugins: Vec<PathBuf>,
    /// The name of the skill under test.
    pub(super) skill: String,
    /// Whether this arm has that skill at all.
    pub(super) has_skill: bool,
    /// Whether what is under test is in force without a load, as a plugin or a subagent is.
    pub(super) is_always_loaded: bool,
}

impl Template {
    /// Lays out `version` of the skill `id` at `place`, and the other live skills that it can meet.
    pub(crate) fn new(
        snapshot: &Snapshot<'_>,
        agent: Agent,
        (id, place, version): (SkillId, &Place, Option<VersionHash>),
        scratch: &Path,
    ) -> Result<Self> {
        let state = snapshot.state;
        let personality = |place: &Place| state.root(&place.root)?.personality.as_ref();
        let mut others: Vec<_> = state.live().filter(|other| other.id != id).collect();
        others
            .retain(|it| personality(&it.place).is_none_or(|own| Some(own) == personality(place)));
        // Of two skills with one name, the first is kept.
        others.sort_by_key(|other| {
            !root_path(snapshot, &other.place).ends_with(agent.skills_folder())
        });
        let others = others.into_iter().map(|other| (&other.place, other.version));
        let mut skills = Vec::new();
        for (place, version) in [(place, version)].into_iter().chain(others) {
            skills.push((place, visible_files(snapshot, version)?));
        }

        let worktree = Worktree::new(snapshot);
        let is_plugin = |index: usize| {
            skills[index].0.form.may_hold_skills() && skills[index].1.main_file().is_none()
        };
        let mut plugins: Vec<_> =
            (0..skills.len()).filter(|it| is_plugin(*it)).map(|it| skills[it].0).collect();
        // The innermost plugin around a skill is the one that it belongs to.
        plugins.sort_by_key(|plugin| std::cmp::Reverse(plugin.in_root().iter().count()));
        let plugin_folder = |plugin: &Place| {
            let top = if agent == Agent::Claude { CLAUDE_PLUGINS } else { agent.skills_folder() };
            Path::new(top).join(plugin.name())
        };
        let in_plugin = |place: &Place| {
            let plugin = plugins.iter().find(|it| **it == place || worktree.lies_in(place, it))?;
            let [path, top] = [place, plugin].map(|it| snapshot.path_of(it).ok());
            Some(plugin_folder(plugin).join(path?.strip_prefix(top?).ok()?))
        };

        let scratch = real_path(scratch);
        let dir = scratch.join(format!(
            "arm-{}-{}",
            place.name(),
            version.map(|it| it.short()).unwrap_or_default()
        ));
        let is_written = dir.exists();
        let mut taken = BTreeSet::new();
        for (place, files) in skills.iter().filter(|_| !is_written) {
            let (path, form) = match (in_plugin(place), page_path(snapshot, place)) {
                (Some(path), _) => (path, place.form),
                (None, Some(_)) if agent != Agent::Claude => continue,
                (None, Some(path)) => (path, Form::File),
                (None, None) => (Path::new(agent.skills_folder()).join(place.name()), Form::Folder),
            };
            if taken.insert(path.clone()) && !files.entries().is_empty() {
                write_files(snapshot, files, form, &scratch, &dir.join(path))?;
            }
        }
        let plugins: BTreeSet<_> = plugins.iter().map(|plugin| plugin_folder(plugin)).collect();
        Ok(Self {
            plugins: plugins.into_iter().filter(|plugin| dir.join(plugin).is_dir()).collect(),
            skill: place.name().to_owned(),
            has_skill: version.is_some(),
            is_always_loaded: version.is_some()
                && (is_plugin(0)
                    || Reach::of(root_path(snapshot, place)) == Some(Reach::Subagents)),
            dir,
            scratch,
        })
    }
}

fn root_path<'a>(snapshot: &Snapshot<'a>, place: &Place) -> &'a Path {
    Path::new(snapshot.state.root(&place.root).map_or("", |root| root.path.as_str()))
}

/// Where one of Claude Code's commands or subagents goes in a workspace, if `place` is one.
fn page_path(snapshot: &Snapshot<'_>, place: &Place) -> Option<PathBuf> {
    let root = root_path(snapshot, place);
    Reach::of(root).filter(|reach| reach.is_of_pages() && place.form == Form::File)?;
    Some(Path::new(".claude").join(root.file_name()?).join(place.in_root()))
}
