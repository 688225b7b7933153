//! Working out which skill a proposal is for, and where its draft is.
//!
//! The input is a draft on disk, a map of file texts, or only a skill's name (for a rename, a
//! removal, or an edit made in the skill's own folder). A *selector* is the name, path or id by
//! which the user refers to a skill.

use std::path::{Path, PathBuf};

use evoledger_formats::message::quoted;
use evoledger_formats::skill::FrontMatter;
use evoledger_ledger::IoContext;
use evoledger_projections::{Root, Skill};
use evoledger_schemas::{Form, Name, Place, RelPath, is_main_file};

use super::Proposal;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Snapshot, at_most_one, read_file, real_path};
use crate::worktree::{Mark, Worktree, main_file_in};

/// The skill that a proposal is about.
pub(super) struct Target<'a> {
    /// `None` if the ledger has not seen it.
    pub(super) skill: Option<&'a Skill>,
    /// Whether the draft is at `place` already.
    pub(super) in_place: bool,
    /// Where the skill would be, after any rename.
    pub(super) place: Place,
    /// The file or folder to read the draft from, if there is one.
    pub(super) draft: Option<PathBuf>,
    /// Whether the skill is to be taken away.
    pub(super) is_removal: bool,
}

/// Returns the skill that a proposal is for, and where its draft is. An explicit `skill` comes
/// first, then the skill of the candidate that was rebased, then the draft's name or the episode.
pub(super) fn find_target<'a>(
    snapshot: &Snapshot<'a>,
    proposal: &Proposal,
    warnings: &mut Vec<String>,
) -> Result<Target<'a>> {
    let earlier = proposal.rebased_from.map(|id| snapshot.candidate(id)).transpose()?;
    let selector = proposal.skill.clone().or_else(|| Some(earlier?.change.skill.to_string()));
    let episode = proposal.episode.map(|id| snapshot.episode(id)).transpose()?;
    let is_draft =
        proposal.path.as_ref().is_some_and(|path| snapshot.project.absolute(path).exists());
    // A draft whose name matches no skill is taken to be for the episode's skill.
    let is_nameless = || {
        !proposal
            .path
            .iter()
            .flat_map(|path| names_of(&snapshot.project.absolute(path)))
            .flatten()
            .any(|name| !snapshot.skills_called(&name).is_empty())
    };
    let selector = selector
        .or_else(|| Some(episode.filter(|_| is_draft && is_nameless())?.skill?.to_string()));
    if !proposal.files.is_empty() {
        return target_of_files(
            snapshot,
            proposal,
            selector.or_else(|| Some(episode?.skill?.to_string())),
        );
    }
    if let Some(draft) = draft_path(snapshot, proposal, selector.is_some())? {
        return target_of_draft(snapshot, proposal, selector, draft, warnings);
    }
    let selector =
        selector.or_else(|| Some(proposal.path.as_ref()?.to_string_lossy().into_owned()));
    let nothing = || {
        Error::input(
            ErrorCode::InvalidInput,
            "nothing was proposed",
            "give a draft's path, or a skill",
        )
    };
    target_of_name(snapshot, proposal, &selector.ok_or_else(nothing)?)
}

/// Returns the absolute path of the draft, or `None` if the argument names a skill: one to rename,
/// remove, or propose as it is on disk. A bare name means the skill unless a draft of that name is
/// in the working directory.
fn draft_path(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    skill_is_named: bool,
) -> Result<Option<PathBuf>> {
    let Some(given) = proposal.path.as_ref().filter(|_| !proposal.remove) else {
        return Ok(None);
    };
    let path = snapshot.project.absolute(given);
    let name = given.to_string_lossy();
    if skill_is_named {
        path.metadata().while_trying("read", &path)?;
    }
    let no_draft = proposal.restore || (path.is_dir() && Mark::of(&path) == Mark::Nothing);
    let means_skill = no_draft && !name.contains('/') && !snapshot.skills_called(&name).is_empty();
    Ok((path.exists() && !means_skill).then_some(path))
}

/// Returns the target of a proposal whose draft is a file or folder on disk.
fn target_of_draft<'a>(
    snapshot: &Snapshot<'a>,
    proposal: &Proposal,
    selector: Option<String>,
    draft: PathBuf,
    warnings: &mut Vec<String>,
) -> Result<Target<'a>> {
    // An edit made in place is the whole skill as it lies, whichever of its files was named.
    let real = real_path(&draft);
    let is_whole =
        |skill: &Path| real == skill || (real.parent() == Some(skill) && is_main(&draft));
    let around = Worktree::new(snapshot).discover()?.skills.into_iter().filter(|found| {
        // A skill that is drafted in a plugin's folder has been found as one of its own, unless it is ignored.
        let is_part = real.starts_with(&found.real)
            && !(found.place.form.may_hold_skills() && is_draft_folder(&draft));
        is_whole(&found.real) || (selector.is_none() && is_part)
    });
    let in_root = around.max_by_key(|found| found.real.as_os_str().len());
    if in_root.as_ref().is_none_or(|found| !found.place.form.may_hold_skills()) {
        require_skill_folder(snapshot, &draft)?;
    }
    let (skill, place) = match (&selector, &in_root) {
        (Some(selector), Some(found)) if snapshot.means(selector, &found.place) => {
            at_place(snapshot, &found.place)
        }
        (Some(selector), _) => find_or_place_skill(
            snapshot,
            proposal,
            std::slice::from_ref(selector),
            form_of(&draft),
        )?,
        (None, Some(found)) => at_place(snapshot, &found.place),
        (None, None) => {
            find_or_place_skill(snapshot, proposal, &names_of(&draft)?, form_of(&draft))?
        }
    };
    let place =
        proposal.rename.as_deref().map_or(Ok(place.clone()), |to| renamed(&place, to, skill))?;
    let in_place = in_root.as_ref().is_some_and(|found| found.place == place);
    if in_root.is_some() && !in_place {
        warnings.push(format!(
            "the draft is in a root, so agents load it as a skill of its own: {}",
            snapshot.project.display_path(&draft)
        ));
    }
    let draft = Some(in_root.filter(|_| in_place).map_or(draft, |found| found.real));
    Ok(Target { skill, in_place, place, draft, is_removal: false })
}

/// Returns the target of a proposal that gives the texts of its files in `Proposal::files`.
fn target_of_files<'a>(
    snapshot: &Snapshot<'a>,
    proposal: &Proposal,
    selector: Option<String>,
) -> Result<Target<'a>> {
    let selector =
        selector.filter(|_| proposal.path.is_none() && !proposal.remove).ok_or_else(|| {
            Error::input(
                ErrorCode::InvalidInput,
                "files go with a skill's name, and with neither a path nor a removal",
                "give the skill and the files alone",
            )
        })?;
    let (skill, place) = find_or_place_skill(snapshot, proposal, &[selector], Form::Folder)?;
    let place =
        proposal.rename.as_deref().map_or(Ok(place.clone()), |to| renamed(&place, to, skill))?;
    Ok(Target { skill, in_place: false, place, draft: None, is_removal: false })
}

/// Fails if `draft` contains the ledger, or is a non-empty folder that is no skill or plugin. A slip such
/// as `propose .` must not put a whole project in the ledger for good.
fn require_skill_folder(snapshot: &Snapshot<'_>, draft: &Path) -> Result<()> {
    let real = real_path(draft);
    let shown = snapshot.project.display_path(draft);
    let has_entries = std::fs::read_dir(draft).is_ok_and(|mut entries| entries.next().is_some());
    let message = if snapshot.project.folder.starts_with(&real) {
        format!("{shown} holds the ledger itself")
    } else if has_entries && !is_draft_folder(draft) {
        format!("{shown} has no SKILL.md")
    } else {
        return Ok(());
    };
    Err(Error::input(ErrorCode::InvalidInput, message, "give the folder of one skill"))
}

/// Returns the target of a proposal that only names a skill: a removal, a rename, or an edit made
/// in place.
fn target_of_name<'a>(
    snapshot: &Snapshot<'a>,
    proposal: &Proposal,
    selector: &str,
) -> Result<Target<'a>> {
    if proposal.remove || proposal.rename.is_some() {
        let skill = snapshot.find_skill(selector)?;
        let place = proposal
            .rename
            .as_deref()
            .map_or(Ok(skill.place.clone()), |to| renamed(&skill.place, to, Some(skill)))?;
        return Ok(Target {
            skill: Some(skill),
            in_place: false,
            place,
            draft: None,
            is_removal: proposal.remove,
        });
    }
    let mut on_disk = Worktree::new(snapshot).discover()?.skills;
    on_disk.retain(|found| snapshot.means(selector, &found.place));
    snapshot.keep_likeliest(&mut on_disk, |found| &found.place);
    let found = at_most_one(selector, on_disk, |found| &found.place)?.ok_or_else(|| {
        let message = format!("there is no file, folder or skill on disk called {selector}");
        Error::input(
            ErrorCode::NotFound,
            message,
            "check the path; to propose taking a skill away, add --remove",
        )
    })?;
    let (skill, place) = at_place(snapshot, &found.place);
    Ok(Target { skill, in_place: true, place, draft: Some(found.real), is_removal: false })
}

fn at_place<'a>(snapshot: &Snapshot<'a>, place: &Place) -> (Option<&'a Skill>, Place) {
    (snapshot.state.skill_for(place), place.clone())
}

/// Returns the live skill that matches the earliest of `names`, and its place. Failing that, uses
/// the first name: for a skill that is no longer live, or else for the place of a new skill.
fn find_or_place_skill<'a>(
    snapshot: &Snapshot<'a>,
    proposal: &Proposal,
    names: &[String],
    form: Form,
) -> Result<(Option<&'a Skill>, Place)> {
    let root = chosen_root(snapshot, proposal)?;
    let in_reach = |skill: &&Skill| {
        root.map_or(snapshot.state.root(&skill.place.root).is_some(), |r| {
            r.name == skill.place.root
        })
    };
    let called = |name: &String, live: bool| -> Vec<&'a Skill> {
        let is_it =
            |skill: &&Skill| snapshot.means(name, &skill.place) || skill.id.to_string() == *name;
        // A plugin is often named after a skill in it, and a draft's form tells which is meant.
        let fits = |skill: &&Skill| match skill.place.form {
            Form::Plugin => {
                form == Form::Plugin
                    || name.contains('/')
                    || skill.id.to_string() == *name
                    || !proposal.files.is_empty()
            }
            Form::Top => true,
            Form::Folder | Form::File => form != Form::Plugin,
        };
        let all = snapshot.state.skills().iter().filter(|s| s.version.is_some() == live);
        let mut skills = all.filter(in_reach).filter(is_it).filter(fits).collect();
        snapshot.keep_likeliest(&mut skills, |skill| &skill.place);
        skills
    };
    for name in names {
        if let Some(skill) = at_most_one(name, called(name, true), |skill| &skill.place)? {
            return Ok((Some(skill), skill.place.clone()));
        }
    }
    if let Some(skill) = called(&names[0], false).pop() {
        return Ok((Some(skill), skill.place.clone()));
    }
    let has_plugins = |root: &Root| {
        snapshot.state.live().any(|it| it.place.root == root.name && it.place.form == Form::Plugin)
    };
    let default = snapshot.state.roots().min_by_key(|root| {
        (root.personality.is_some(), form == Form::Plugin && !has_plugins(root))
    });
    let root = root.or(default).ok_or_else(|| {
        Error::input(
            ErrorCode::NotFound,
            "no root is tracked",
            "add one with `evoledger root add PATH`",
        )
    })?;
    Ok((None, place_for(&root.name, &names[0], form)?))
}

/// Returns the root that the proposal selects, by personality or by name, if it selects one.
pub(super) fn chosen_root<'a>(
    snapshot: &Snapshot<'a>,
    proposal: &Proposal,
) -> Result<Option<&'a Root>> {
    let Some(personality) = &proposal.personality else {
        return proposal.root.as_ref().map(|root| snapshot.find_root(root)).transpose();
    };
    let own = |root: &&Root| root.personality.as_ref().is_some_and(|p| p.as_str() == personality);
    snapshot.state.roots().find(own).map(Some).ok_or_else(|| {
        let hint =
            format!("add one with `evoledger root add PATH --personality {}`", quoted(personality));
        Error::input(ErrorCode::NotFound, format!("no root belongs to {personality}"), hint)
    })
}

fn is_draft_folder(path: &Path) -> bool {
    Mark::of(path) != Mark::Nothing
}

fn is_main(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_main_file)
}

/// The form that a new skill takes from its draft.
fn form_of(draft: &Path) -> Form {
    match Mark::of(draft) {
        Mark::Plugin => Form::Plugin,
        _ if draft.is_dir() || is_main(draft) => Form::Folder,
        _ => Form::File,
    }
}

/// Returns the skill names that a draft's path and front matter suggest, the likeliest first.
fn names_of(draft: &Path) -> Result<Vec<String>> {
    let is_markdown =
        draft.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    if !draft.is_dir() && !is_markdown {
        let message = format!("{} is neither a folder nor a Markdown file", draft.display());
        let hint = "propose the skill's whole folder; if this is its SKILL.md, add --skill NAME";
        return Err(Error::input(ErrorCode::InvalidInput, message, hint));
    }
    let main = if draft.is_dir() {
        main_file_in(draft).filter(|main| !main.is_symlink())
    } else {
        Some(draft.to_owned())
    };
    let front =
        main.map(|main| read_file(&main)).transpose()?.and_then(|bytes| FrontMatter::parse(&bytes));
    let declared = front
        .as_ref()
        .and_then(|front| front.text("name"))
        .filter(|name| name.parse::<Name>().is_ok());
    let declared = declared.map(str::to_owned);

    let draft = if draft.file_name().is_some() { draft.to_owned() } else { real_path(draft) };
    let text = |name: Option<&std::ffi::OsStr>| Some(name?.to_string_lossy().into_owned());
    let names = match form_of(&draft) {
        Form::File => [text(draft.file_stem()), declared],
        _ if draft.is_dir() => [text(draft.file_name()), declared],
        _ => [declared, text(draft.parent().and_then(Path::file_name))],
    };
    let names: Vec<_> = names.into_iter().flatten().collect();
    Some(names).filter(|names| !names.is_empty()).ok_or_else(|| {
        Error::input(
            ErrorCode::InvalidInput,
            "the draft does not say which skill it is",
            "add --skill NAME",
        )
    })
}

/// Returns the place of a skill called `name`. A name with slashes is a path, and so a folder.
pub(super) fn place_for(root: &Name, name: &str, form: Form) -> Result<Place> {
    let hint = "a skill's name is a folder's name, or a path inside the root such as team/pdf";
    let parse =
        |text: &str| text.parse::<RelPath>().map_err(|why| Error::from(why).with_hint(hint));
    let path = parse(name.strip_suffix('/').unwrap_or(name))?;
    Ok(if form == Form::File && path.folders().next().is_none() {
        let stem = path.as_str().strip_suffix(".md").unwrap_or(path.as_str());
        Place { root: root.clone(), path: parse(&format!("{stem}.md"))?, form }
    } else {
        let form = if form == Form::Plugin { form } else { Form::Folder };
        Place { root: root.clone(), path, form }
    })
}

/// Returns a live skill's place after a rename to `to`. A name with no slash keeps the skill in its
/// parent folder.
fn renamed(place: &Place, to: &str, skill: Option<&Skill>) -> Result<Place> {
    if skill.is_none_or(|skill| skill.version.is_none()) {
        let message = format!("{} is not live, so it cannot be renamed", place.name());
        return Err(Error::input(ErrorCode::NotFound, message, "name the live skill with --skill"));
    }
    if place.form.may_hold_skills() {
        let message = format!(
            "{} may have other skills inside it, so it cannot be renamed alone",
            place.name()
        );
        return Err(Error::input(
            ErrorCode::InvalidInput,
            message,
            "move its folder, and run `evoledger propose --all`",
        ));
    }
    let folder = place.path.folders().last().filter(|_| !to.contains('/'));
    place_for(
        &place.root,
        &folder.map_or(to.to_owned(), |folder| format!("{folder}/{to}")),
        place.form,
    )
}
