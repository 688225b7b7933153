//! Tests of recovery from an install that stops part-way, as if its process had been killed there.

use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::project::Snapshot;
use crate::{Environment, Init, Project, Proposal};

const OLD: &str = "---\nname: pdf\n---\nold";
const NEW: &str = "---\nname: pdf\n---\nnew";

struct Crashed {
    dir: TempDir,
    project: Project,
}

/// Stages OLD to NEW, for a record that is in the log or not, and perhaps gets as far as the swap.
fn crashed(recorded: bool, swapped: bool) -> Crashed {
    let dir = TempDir::new().unwrap();
    fs::create_dir_all(dir.path().join("skills/pdf")).unwrap();
    for (path, text) in
        [("skills/pdf/SKILL.md", OLD), ("skills/pdf/.env", "token"), ("pdf.md", NEW)]
    {
        fs::write(dir.path().join(path), text).unwrap();
    }
    let mut env = Environment::new(dir.path(), dir.path().join("config"));
    (env.login, env.durable) = (Some("example".into()), false);
    let (project, _) = Project::init(env, &Init::default()).unwrap();
    let id = project.propose(&Proposal::of("pdf.md")).unwrap().candidates[0].id;
    let stage = |snapshot: &Snapshot<'_>| {
        let worktree = &Worktree::new(snapshot);
        let change = &worktree.snapshot.candidate(id)?.change;
        let head = worktree.state.head().unwrap();
        let to = change.version.map(|version| (&change.place, version));
        let steps = InstallStep::between(change.skill, Some(&change.place), to, |_| change.base);
        let seq = if recorded { head.seq } else { head.seq.next() };
        let install = Install::stage(worktree, Some((seq, head.hash)), steps)?;
        assert!(!swapped || install.swaps(worktree)?[0].perform()?);
        Ok(())
    };
    project.read(stage).unwrap();
    Crashed { dir, project }
}

impl Crashed {
    fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn beside_the_root(&self, prefix: &str) -> Option<String> {
        let names = fs::read_dir(self.dir.path())
            .unwrap()
            .map(|e| e.unwrap().file_name().into_string().unwrap());
        names.into_iter().find(|name| name.starts_with(prefix))
    }

    /// Makes some other write, and gives what the skill says afterwards.
    fn after_the_next_write(&self) -> String {
        self.project.reject(&[], None).unwrap();
        assert_eq!(self.beside_the_root(".evoledger-stage"), None);
        assert!(!self.project.worktree_file(INTENT).exists());
        assert_eq!(self.read("skills/pdf/.env"), "token");
        self.read("skills/pdf/SKILL.md")
    }
}

#[test]
fn the_next_write_finishes_it_and_a_read_does_not() {
    for swapped in [false, true] {
        let crashed = crashed(true, swapped);
        assert!(crashed.project.status(&[]).unwrap().unfinished);
        assert_eq!(crashed.read("skills/pdf/SKILL.md"), if swapped { NEW } else { OLD });
        assert_eq!(crashed.after_the_next_write(), NEW);
    }
}

#[test]
fn it_is_thrown_away_if_its_record_was_never_stored() {
    assert_eq!(crashed(false, false).after_the_next_write(), OLD);
}

#[test]
fn an_edit_made_since_the_crash_is_left_in_place() {
    for swapped in [false, true] {
        let crashed = crashed(true, swapped);
        fs::write(crashed.path("skills/pdf/SKILL.md"), "mine").unwrap();
        assert_eq!(crashed.after_the_next_write(), "mine");
    }
}

#[test]
fn an_edit_that_landed_in_the_displaced_tree_is_kept() {
    let crashed = crashed(true, true);
    let stage = crashed.beside_the_root(".evoledger-stage").unwrap();
    fs::write(crashed.path(&format!("{stage}/new/SKILL.md")), "mine").unwrap();
    assert_eq!(crashed.after_the_next_write(), NEW);
    let kept = crashed.beside_the_root("evoledger-kept").unwrap();
    assert_eq!(crashed.read(&format!("{kept}/SKILL.md")), "mine");
}

#[test]
fn a_write_that_is_then_refused_still_says_where_the_edit_was_kept() {
    let crashed = crashed(true, true);
    let stage = crashed.beside_the_root(".evoledger-stage").unwrap();
    fs::write(crashed.path(&format!("{stage}/new/SKILL.md")), "mine").unwrap();
    let (sender, heard) = std::sync::mpsc::channel();
    let mut env = crashed.project.env.clone();
    env.warn = std::sync::Arc::new(move |text| sender.send(text.to_owned()).unwrap());
    Project::open(env).unwrap().rollback("no-such-skill", None).unwrap_err();
    assert!(heard.try_iter().any(|warning: String| warning.contains("evoledger-kept")));
}

#[test]
fn a_sync_that_died_while_staging_installed_nothing_and_is_not_taken_to_have() {
    let crashed = crashed(true, false);
    let intent = crashed.project.worktree_file(INTENT);
    let install: Install = serde_json::from_slice(&fs::read(&intent).unwrap()).unwrap();
    fs::write(intent, serde_json::to_vec(&Install { record: None, ..install }).unwrap()).unwrap();
    fs::remove_dir_all(crashed.path(&crashed.beside_the_root(".evoledger-stage").unwrap()))
        .unwrap();
    assert_eq!(crashed.project.sync().unwrap().warnings, [""; 0]);
    assert_eq!(crashed.after_the_next_write(), OLD);
}
