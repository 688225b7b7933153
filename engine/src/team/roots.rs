//! Adds and removes roots, the directories whose skills a ledger tracks. Adding a root adopts its
//! skills: it puts them on record as they are.

use std::path::{Path, PathBuf};

use evoledger_projections::State;
use evoledger_schemas::payload::{Change, RootAdded, RootRemoved, SkillAdopted, SkillReleased};
use evoledger_schemas::{Event, Name, Place, VersionHash};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, real_path};
use crate::transaction::{NewSkillIds, Plan, Receipt, subject, write_one};
use crate::views::{left_out_warnings, lint_warnings, untracked_plugins};
use crate::worktree::{
    RootDir, Worktree, default_root_name, is_one_whole, name_of_whole, personality_of,
};

/// A directory to track.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewRoot {
    /// Where it is.
    pub path: PathBuf,
    /// What to call it. By default, a name is made from the path.
    pub name: Option<String>,
    /// The personality that it belongs to. By default it is shared, unless the path is like
    /// `personalities/NAME/skills`.
    pub personality: Option<String>,
    /// The reason to put on record.
    pub reason: Option<String>,
}

impl NewRoot {
    /// The directory at `path`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

impl Project {
    /// Tracks one more directory, and adopts the skills in it.
    pub fn add_root(&self, root: &NewRoot) -> Result<Receipt> {
        let mut receipt =
            write_one(self, &subject("root add", [root.path.display()]), |snapshot| {
                let (roots, warnings) =
                    find_adoptions(&Worktree::new(snapshot), std::slice::from_ref(root))?;
                if roots.is_empty() {
                    return Err(Error::input(
                        ErrorCode::AlreadyExists,
                        warnings.join("; "),
                        "see the roots with `evoledger root`",
                    ));
                }
                Ok(Plan { warnings, ..Plan::of_all(adoption_events(snapshot.state, roots)) })
            })?;
        receipt.warnings.extend(left_out_warnings(self));
        Ok(receipt)
    }

    /// Stops tracking a root. Its skills leave the live set, and their files stay where they are.
    pub fn remove_root(&self, root: &str, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("root remove", [root]), |snapshot| {
            let root = &snapshot.find_root(root)?.name;
            let mut plan = Plan::of(RootRemoved {
                root: root.clone(),
                reason: snapshot.content.add_reason(reason)?,
            });
            let skills = snapshot.state.live().filter(|skill| skill.place.root == *root);
            plan.events.extend(
                skills.map(|skill| Event::from(SkillReleased { change: skill.change_to(None) })),
            );
            Ok(plan)
        })
    }
}

/// Returns the roots to add, each with its skills, and warnings. A path to a root that is tracked
/// already is dropped with a warning.
pub(super) fn find_adoptions(
    worktree: &Worktree<'_>,
    requests: &[NewRoot],
) -> Result<(Vec<Adoption>, Vec<String>)> {
    let snapshot = worktree.snapshot;
    let mut requests: Vec<_> =
        requests.iter().map(|r| (snapshot.project.absolute(&r.path), r)).collect();
    requests.sort_by_key(|(path, _)| path.is_symlink());
    let mut dirs = worktree.tracked_roots()?;
    let already = dirs.len();
    let mut roots = Vec::new();
    let mut warnings = Vec::new();

    for (path, request) in requests {
        let real = real_path(&path);
        if let Some(RootDir { name, .. }) = dirs.iter().find(|other| other.dir == real) {
            warnings.push(format!(
                "{} is tracked already, as the root {name}",
                snapshot.project.display_path(&path)
            ));
            continue;
        }
        check_root(snapshot, &path, &dirs)?;
        let root_path = snapshot.project.root_path(&path)?;
        let taken = |name: &Name| dirs.iter().any(|other| other.name == *name);
        let root = match &request.name {
            Some(name) => name.parse()?,
            None => default_root_name(
                &root_path,
                is_one_whole(&path).then(|| name_of_whole(&real)),
                taken,
            ),
        };
        if taken(&root) {
            let message = format!("there is a root called {root} already");
            return Err(Error::input(
                ErrorCode::AlreadyExists,
                message,
                "choose another with --name NAME",
            ));
        }
        let personality = request.personality.as_deref().map(str::parse).transpose()?;
        let personality = personality.or_else(|| personality_of(&path));
        let reason = snapshot.content.add_reason(request.reason.as_deref())?;
        dirs.push(RootDir { name: root.clone(), dir: real, given: path, is_new: true });
        roots.push((RootAdded { root, path: root_path, personality, reason }, Vec::new()));
    }

    let worktree = worktree.with_roots(&dirs[already..])?;
    let discovery = worktree.discover()?;
    warnings.extend(discovery.warnings);
    for (done, found) in (1..).zip(&discovery.skills) {
        snapshot.project.env.report("reading skills", done, Some(discovery.skills.len()));
        if let Some((_, skills)) =
            roots.iter_mut().find(|(added, _)| added.root == found.place.root)
            && let Some(tree) = worktree.scan(&found.real, &found.place)?
            && !tree.manifest.entries().is_empty()
        {
            skills.push((found.place.clone(), tree.add_to(&snapshot.content)));
        }
    }
    let adopted = roots.iter().flat_map(|(_, skills)| skills);
    warnings.extend(lint_warnings(snapshot, adopted.map(|(place, version)| (place, *version)))?);
    warnings.extend(untracked_plugins(&worktree)?);
    Ok((roots, warnings))
}

/// A root to track, with the skills that are in it.
pub(super) type Adoption = (RootAdded, Vec<(Place, VersionHash)>);

/// The events that add roots, each followed by those that adopt its skills.
pub(super) fn adoption_events(state: &State, roots: Vec<Adoption>) -> Vec<Event> {
    let mut events = Vec::new();
    let mut new_ids = NewSkillIds::after(state);
    for (root, skills) in roots {
        events.push(root.into());
        for (place, version) in skills {
            // A root that was tracked before carries on its skills' histories.
            let skill = state.skill_for(&place).map_or_else(|| new_ids.take(), |known| known.id);
            events.push(
                SkillAdopted {
                    change: Change { skill, place, base: None, version: Some(version) },
                }
                .into(),
            );
        }
    }
    events
}

/// Fails unless `path` is a directory that overlaps neither the ledger nor another root. A root may lie
/// in one that is a plugin or a skill as a whole, or in a hidden folder of any other.
fn check_root(snapshot: &Snapshot<'_>, path: &Path, others: &[RootDir]) -> Result<()> {
    let real = real_path(path);
    let shown = snapshot.project.display_path(path);
    let clashes = |outer: &Path, inner: &Path| {
        inner
            .strip_prefix(outer)
            .is_ok_and(|way| !is_one_whole(outer) && !way.to_string_lossy().starts_with('.'))
    };
    let holds_own_skill = |root: &RootDir| {
        let mut own = snapshot.state.live().filter(|skill| skill.place.root == root.name);
        real.starts_with(&root.dir)
            && own.any(|skill| root.dir.join(skill.place.in_root()).starts_with(&real))
    };
    let overlap = others.iter().find(|root| {
        clashes(&root.dir, &real) || clashes(&real, &root.dir) || holds_own_skill(root)
    });
    let (message, hint) = if !path.is_dir() {
        (format!("{shown} is not a directory"), "give the folder that holds your skills")
    } else if let Some(RootDir { name, .. }) = overlap {
        (format!("{shown} is inside or around the root {name}"), "track only the outer one")
    } else {
        return snapshot.require_outside(path, false);
    };
    Err(Error::input(ErrorCode::InvalidInput, message, hint))
}
