//! The layer that handles skill folders on disk. It never appends to the ledger.
//!
//! A root is a tracked directory, and a place is a skill's root and its path there. This layer
//! finds skills (`layout`, `discover`), reads them (`scan`, `git`), compares them with the record
//! (`survey`, `sight`) and with what agents load (`loaded`), and replaces them without losing a hand edit (`guard`, `install`).

mod discover;
mod git;
mod guard;
mod ignore;
mod install;
mod installed;
mod layout;
mod left_out;
mod loaded;
mod materialise;
mod modes;
mod moves;
mod patch;
mod private;
mod roots;
mod scan;
mod sight;
mod stage;
mod survey;
mod swap;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use evoledger_projections::{Root, State};
use evoledger_schemas::{Name, Place};

use self::git::checked_out::CheckedOut;
use self::git::line_ends::LineEnds;
pub use self::git::remote::RemoteDraft;
pub(crate) use self::git::remote::fetch_draft;
pub(crate) use self::git::repo::{Commit, Repo};
pub(crate) use self::git::tree::Listing;
pub(crate) use self::guard::{Tolerance, find_conflict, require_unedited};
pub(crate) use self::ignore::{Ignore, default_ignore, is_litter};
pub(crate) use self::install::{Install, InstallStep};
use self::installed::Installed;
use self::layout::{Layout, layouts};
pub(crate) use self::layout::{
    Mark, RootDir, is_flat_skill, is_one_whole, listed_plugins, name_of_whole,
};
pub(crate) use self::left_out::LeftOut;
use self::left_out::PatternsByFolder;
pub(crate) use self::loaded::Loaded;
pub(crate) use self::materialise::materialise;
use self::modes::Modes;
pub(crate) use self::moves::{find_moves, with_skill_name};
pub(crate) use self::roots::{FoundRoots, default_root_name, personality_of};
pub(crate) use self::scan::{ScannedSkill, main_file_in};
pub(crate) use self::sight::{Found, Sightings};
pub use self::survey::DiskState;
pub(crate) use self::survey::SurveyEntry;
use crate::error::{Refusal, Result};
use crate::project::{Content, Project, Snapshot};

/// The skill folders of a project, as one command finds them.
///
/// It keeps whatever is slow to find out, so a command makes one and passes it along.
pub(crate) struct Worktree<'a> {
    pub(crate) snapshot: &'a Snapshot<'a>,
    project: &'a Project,
    state: &'a State,
    content: &'a Content<'a>,
    ignore: OnceCell<Ignore>,
    layouts: OnceCell<BTreeMap<Name, Layout>>,
    installed: OnceCell<Installed>,
    gitignores: PatternsByFolder,
    line_ends: LineEnds,
    modes: Modes,
    /// The folders that have been found to be no skill. One may hold thousands, and is listed only once.
    plain_folders: RefCell<BTreeSet<PathBuf>>,
    checked_out: OnceCell<Option<CheckedOut>>,
}

impl<'a> Worktree<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self {
            snapshot,
            project: snapshot.project,
            state: snapshot.state,
            content: &snapshot.content,
            ignore: OnceCell::new(),
            layouts: OnceCell::new(),
            installed: OnceCell::new(),
            gitignores: PatternsByFolder::default(),
            line_ends: LineEnds::default(),
            modes: Modes::default(),
            plain_folders: RefCell::default(),
            checked_out: OnceCell::new(),
        }
    }

    /// The folders as they look under an ignore list that is not on record yet.
    pub(crate) fn ignoring(snapshot: &'a Snapshot<'a>, ignore: Ignore) -> Self {
        Self { ignore: ignore.into(), ..Self::new(snapshot) }
    }

    /// What this working tree last installed.
    pub(crate) fn installed(&self) -> &Installed {
        self.installed.get_or_init(|| Installed::load(self.project))
    }

    /// The tracked roots, each with its directory on this machine.
    pub(crate) fn tracked_roots(&self) -> Result<Vec<RootDir>> {
        let locate = |root: &Root| {
            let dir = self.snapshot.root_dir(root)?;
            Ok(RootDir {
                name: root.name.clone(),
                dir,
                given: root.path.as_str().into(),
                is_new: false,
            })
        };
        self.state.roots().map(locate).collect()
    }

    pub(crate) fn layouts(&self) -> Result<&BTreeMap<Name, Layout>> {
        if let Some(layouts) = self.layouts.get() {
            return Ok(layouts);
        }
        let all = layouts(self.state, self.project.dir(), &self.tracked_roots()?, self.ignore()?);
        Ok(self.layouts.get_or_init(|| all))
    }

    /// The layout of the root that `place` is in.
    fn layout(&self, place: &Place) -> Result<&Layout> {
        Ok(self
            .layouts()?
            .get(&place.root)
            .ok_or_else(|| Refusal::RootRemoved(place.root.clone()))?)
    }

    fn ignore(&self) -> Result<&Ignore> {
        if let Some(ignore) = self.ignore.get() {
            return Ok(ignore);
        }
        let ignore = Ignore::cached(self.state.ignore())?;
        Ok(self.ignore.get_or_init(|| ignore))
    }
}
