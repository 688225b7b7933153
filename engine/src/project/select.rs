//! Resolves a selector (the name, path or id that a user typed) to a skill, a root or a version.

use std::path::{Path, PathBuf};

use evoledger_formats::message::{listed, quoted};
use evoledger_formats::sequence::closest;
use evoledger_projections::{Period, Root, Skill, State};
use evoledger_schemas::{Place, Seq, SkillId};

use super::paths::real_path;
use super::snapshot::Snapshot;
use crate::error::{Error, ErrorCode, Result};

/// Returns what to call the skill at `place` in a message: its name, or its root and path if
/// another live skill has that name.
pub(crate) fn skill_label(state: &State, place: &Place) -> String {
    // A bare name means a skill before a plugin.
    let is_rival = |other: &Place| place.form.may_hold_skills() || !other.form.may_hold_skills();
    let namesake = state.live_called(place.name()).any(|s| s.place != *place && is_rival(&s.place));
    if namesake { place.to_string() } else { place.name().to_owned() }
}

/// Whether `selector` is the name or the recorded path of `place`. The disk is not consulted.
pub(crate) fn is_called(selector: &str, place: &Place) -> bool {
    let trimmed = selector.trim_end_matches('/');
    if selector.contains('/') {
        trimmed == place.path.as_str() || trimmed == place.to_string()
    } else {
        selector == place.name() || selector == place.path.file_name()
    }
}

/// Returns every skill that `selector` has ever meant, judged by the log alone and not by paths on
/// disk.
pub(crate) fn skills_ever_called<'a>(state: &'a State, selector: &str) -> Vec<&'a Skill> {
    skills_at(state, selector, |place| is_called(selector, place))
}

/// Returns the only item of `matches`, or `None` if it is empty. Several matches are an error that
/// lists their places.
pub(crate) fn at_most_one<T>(
    selector: &str,
    mut matches: Vec<T>,
    place: impl Fn(&T) -> &Place,
) -> Result<Option<T>> {
    match matches.as_slice() {
        [first, _, ..] => {
            let places = listed(matches.iter().map(&place));
            let hint = format!("name one by its root and path, such as {}", quoted(place(first)));
            Err(Error::input(
                ErrorCode::Ambiguous,
                format!("{selector} could be any of {places}"),
                hint,
            ))
        }
        _ => Ok(matches.pop()),
    }
}

impl<'a> Snapshot<'a> {
    /// Whether `selector` is the name of the skill at `place`, or a path to it.
    pub(crate) fn means(&self, selector: &str, place: &Place) -> bool {
        let on_disk = || {
            let path = real_path(&self.project.absolute(Path::new(selector)));
            // A mistyped name must not come to mean the skill that the user is standing in.
            let within =
                |skill: PathBuf| path == skill || (path.starts_with(skill) && path.exists());
            self.path_of(place).is_ok_and(|skill| within(real_path(&skill)))
        };
        is_called(selector, place) || (selector.contains('/') && on_disk())
    }

    /// Narrows what one selector matches. A skill comes before a plugin that has its name or holds
    /// its files, an inner plugin before an outer one, and a folder before a link to it.
    pub(crate) fn keep_likeliest<T>(&self, matches: &mut Vec<T>, place: impl Fn(&T) -> &Place) {
        if matches.len() < 2 {
            return;
        } else if matches.iter().any(|it| !place(it).form.may_hold_skills()) {
            matches.retain(|it| !place(it).form.may_hold_skills());
        }
        let path = |it: &T| self.path_of(place(it)).ok();
        let paths: Vec<_> = matches.iter().filter_map(path).collect();
        matches.retain(|it| {
            let Some(own) = path(it) else { return true };
            let real = real_path(&own);
            !paths.iter().any(|other| *other != own && other.starts_with(&real))
        });
    }

    /// Every skill that `selector` means or has ever meant.
    pub(crate) fn skills_called(&self, selector: &str) -> Vec<&'a Skill> {
        skills_at(self.state, selector, |place| self.means(selector, place))
    }

    /// Returns the skill that `selector` meant just after the record `seq`: one that was live under
    /// that name, else one that has the name now, else one that once had it.
    pub(crate) fn find_skill_at(&self, selector: &str, seq: Seq) -> Result<&'a Skill> {
        let rank = |skill: &Skill| {
            let then = self.state.period_at(skill.id, seq);
            let live_then =
                then.is_some_and(|p| p.version.is_some() && self.means(selector, &p.place));
            (live_then, self.means(selector, &skill.place), then.is_some())
        };
        let mut skills = self.skills_called(selector);
        let best = skills.iter().map(|skill| rank(skill)).max();
        skills.retain(|skill| Some(rank(skill)) == best);
        self.keep_likeliest(&mut skills, |skill| &skill.place);
        if skills.windows(2).any(|pair| pair[0].place == pair[1].place) {
            let message =
                format!("{selector} could be any of {}", listed(skills.iter().map(|s| s.id)));
            return Err(Error::input(ErrorCode::Ambiguous, message, "name one by its id"));
        }
        at_most_one(selector, skills, |skill| &skill.place)?
            .ok_or_else(|| self.no_such_skill(selector))
    }

    pub(crate) fn find_skill(&self, selector: &str) -> Result<&'a Skill> {
        self.find_skill_at(selector, self.state.seq())
    }

    pub(crate) fn optional_skill(&self, selector: Option<&str>) -> Result<Option<SkillId>> {
        selector.map(|selector| Ok(self.find_skill(selector)?.id)).transpose()
    }

    pub(crate) fn skill_name(&self, id: Option<SkillId>) -> Option<String> {
        Some(skill_label(self.state, &self.state.skill(id?)?.place))
    }

    /// The skills that `selectors` mean, each once.
    pub(crate) fn find_skills(&self, selectors: &[String]) -> Result<Vec<&'a Skill>> {
        let mut skills: Vec<_> =
            selectors.iter().map(|s| self.find_skill(s)).collect::<Result<_>>()?;
        skills.sort_by_key(|skill| skill.id);
        skills.dedup_by_key(|skill| skill.id);
        Ok(skills)
    }

    /// The error for a selector that matches no skill. Its hint suggests a close name.
    pub(crate) fn no_such_skill(&self, selector: &str) -> Error {
        let names: Vec<_> = self.state.skills().iter().map(|skill| skill.place.name()).collect();
        let hint = match closest(selector, &names, 0.6) {
            Some(close) => format!("did you mean {}? `evoledger status` lists them", quoted(close)),
            None => "`evoledger status` lists them, with any that are not on record yet".into(),
        };
        Error::input(ErrorCode::NotFound, format!("there is no skill called {selector}"), hint)
    }

    /// The root with this name, or at this path.
    pub(crate) fn find_root(&self, selector: &str) -> Result<&'a Root> {
        let path = real_path(&self.project.absolute(Path::new(selector)));
        let named = self.state.roots().find(|root| root.name.as_str() == selector);
        let at_path = || self.state.roots().find(|r| self.root_dir(r).is_ok_and(|dir| dir == path));
        named.or_else(at_path).ok_or_else(|| {
            let hint = "see them with `evoledger root`";
            Error::input(ErrorCode::NotFound, format!("there is no root called {selector}"), hint)
        })
    }

    /// The latest period in which a skill had the version whose hash starts with `prefix`.
    pub(crate) fn find_version(&self, skill: &Skill, prefix: &str) -> Result<&'a Period> {
        let name = skill_label(self.state, &skill.place);
        let prefix = prefix.trim().to_lowercase();
        let hint = format!("see its versions with `evoledger audit --skill {}`", quoted(&name));
        let starts = |period: &&Period| {
            prefix.len() >= 4 && period.version.is_some_and(|v| v.to_string().starts_with(&prefix))
        };
        let mut periods = self.state.periods(skill.id).rev().filter(starts);
        let latest = periods.next().ok_or_else(|| {
            let message = format!("no version of {name} that has been live has the hash {prefix}");
            Error::input(ErrorCode::NotFound, message, &hint)
        })?;
        if periods.any(|other| other.version != latest.version) {
            let message = format!("several versions of {name} start with {prefix}");
            return Err(Error::input(ErrorCode::Ambiguous, message, "give more of the hash"));
        }
        Ok(latest)
    }
}

/// The skills that have had a place which `means` picks out; failing that, the one with this id.
fn skills_at<'a>(
    state: &'a State,
    selector: &str,
    means: impl Fn(&Place) -> bool,
) -> Vec<&'a Skill> {
    let called =
        |skill: &&Skill| [&skill.place].into_iter().chain(&skill.former_places).any(&means);
    let mut skills: Vec<_> = state.skills().iter().filter(called).collect();
    if skills.is_empty() {
        skills.extend(selector.parse::<SkillId>().ok().and_then(|id| state.skill(id)));
    }
    skills
}
