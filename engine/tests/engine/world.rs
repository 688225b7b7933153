//! A project in a temporary directory, with a clock that tests can set.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use evoledger_engine::team::NewMember;
use evoledger_engine::types::{Role, Status, Timestamp};
use evoledger_engine::views::{AuditEntry, AuditFilter, CandidateSummary};
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{
    Approval, CandidateId, Environment, Error, Init, Project, Proposal, Receipt, Result, Seq, When,
};
use tempfile::TempDir;

pub(crate) const DAY_MS: i64 = 86_400_000;

pub(crate) struct World {
    pub(crate) dir: TempDir,
    clock: Arc<AtomicI64>,
}

/// Every file and link under a path: its bytes or target, and whether it is executable.
pub(crate) type Files = BTreeMap<String, (Vec<u8>, bool)>;

pub(crate) fn skill_md(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: An example.\n---\n{body}\n")
}

pub(crate) fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

#[track_caller]
pub(crate) fn refusal<T: Debug>(result: Result<T>, code: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    error
}

pub(crate) fn at(seq: Seq) -> Option<When> {
    Some(seq.into())
}

impl World {
    pub(crate) fn empty() -> Self {
        let world = Self { dir: TempDir::new().unwrap(), clock: Arc::new(20_000.into()) };
        world.wait(20_000 * DAY_MS);
        fs::create_dir_all(world.path("skills")).unwrap();
        world
    }

    /// A ledger that has adopted `skills/pdf` and `skills/docx`, both with the body "one".
    pub(crate) fn new() -> Self {
        let world = Self::empty();
        world.write_skill("skills/pdf", "one");
        world.write_skill("skills/docx", "one");
        world.init();
        world
    }

    pub(crate) fn env(&self) -> Environment {
        let mut env = Environment::new(self.path(""), self.dir.path().join("config"));
        let clock = Arc::clone(&self.clock);
        env.clock = Arc::new(move || Timestamp::from_millis(clock.fetch_add(1, Ordering::SeqCst)));
        env.home = Some(self.dir.path().join("home"));
        env.login = Some("example".into());
        env.durable = false;
        env
    }

    pub(crate) fn wait(&self, millis: i64) {
        self.clock.fetch_add(millis, Ordering::SeqCst);
    }

    pub(crate) fn init(&self) -> Receipt {
        Project::init(self.env(), &Init::default()).unwrap().1
    }

    pub(crate) fn project(&self) -> Project {
        Project::open(self.env()).unwrap()
    }

    /// The project as a member, who is added with this role unless they are one already.
    pub(crate) fn member(&self, name: &str, role: Role) -> Project {
        if self.project().members().unwrap().iter().all(|member| member.name != name) {
            self.acting("example").add_member(&NewMember::new(name, role)).unwrap();
        }
        self.acting(name)
    }

    pub(crate) fn acting(&self, name: &str) -> Project {
        let mut env = self.env();
        env.actor = Some(name.into());
        Project::open(env).unwrap()
    }

    pub(crate) fn agent(&self) -> Project {
        self.member("bot", Role::Agent)
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join("project").join(path)
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    pub(crate) fn write_skill(&self, path: &str, body: &str) {
        self.write(&format!("{path}/SKILL.md"), skill_md(path.rsplit('/').next().unwrap(), body));
    }

    pub(crate) fn link(&self, path: &str, target: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    pub(crate) fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub(crate) fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The last line of a skill's `SKILL.md`, if the skill is there.
    pub(crate) fn body(&self, path: &str) -> Option<String> {
        let text = fs::read_to_string(self.path(path).join("SKILL.md")).ok()?;
        text.lines().last().map(str::to_owned)
    }

    pub(crate) fn files(&self, path: &str) -> Files {
        fn add(files: &mut Files, top: &Path, dir: &Path) {
            for entry in fs::read_dir(dir).into_iter().flatten().map(Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let name = path.strip_prefix(top).unwrap().to_str().unwrap().to_owned();
                if metadata.is_dir() {
                    add(files, top, &path);
                } else if let Ok(target) = fs::read_link(&path) {
                    files.insert(name, (format!("-> {}", target.display()).into(), false));
                } else {
                    let exec = metadata.permissions().mode() & 0o100 != 0;
                    files.insert(name, (fs::read(&path).unwrap(), exec));
                }
            }
        }
        let mut files = Files::new();
        add(&mut files, &self.path(path), &self.path(path));
        files
    }

    /// All that a refused command must leave alone: the whole project but for this machine's state.
    pub(crate) fn everything(&self) -> Files {
        let mut files = self.files("");
        files.retain(|path, _| {
            !path.starts_with(".evoledger/cache") && path != ".evoledger/local/lock"
        });
        files
    }

    pub(crate) fn propose(&self, path: &str) -> CandidateSummary {
        self.propose_with(path, |_| ()).unwrap()
    }

    pub(crate) fn propose_with(
        &self,
        path: &str,
        set: impl FnOnce(&mut Proposal),
    ) -> Result<CandidateSummary> {
        let mut proposal = Proposal::of(path);
        set(&mut proposal);
        Ok(self.project().propose(&proposal)?.candidates.remove(0))
    }

    /// Proposes a one-file version of a skill from outside the root.
    pub(crate) fn draft(&self, name: &str, body: &str) -> CandidateId {
        self.write_skill(&format!("drafts/{name}"), body);
        self.propose(&format!("drafts/{name}")).id
    }

    pub(crate) fn approve(&self, id: CandidateId) -> Result<Receipt> {
        self.project().approve(&Approval::of([id]).overriding(format!("because of {id}")))
    }

    pub(crate) fn promote(&self, name: &str, body: &str) -> CandidateId {
        let id = self.draft(name, body);
        self.approve(id).unwrap();
        id
    }

    pub(crate) fn record(&self) -> Receipt {
        self.project().record(&[], "by hand").unwrap()
    }

    pub(crate) fn rollback(&self, target: impl ToString) -> Result<Receipt> {
        self.project().rollback(&target.to_string(), None)
    }

    pub(crate) fn status_of(&self, id: CandidateId) -> Status {
        self.project().show(id).unwrap().summary.status
    }

    /// The paths of the live skills, by name.
    pub(crate) fn live(&self) -> Vec<String> {
        self.project()
            .skills(None)
            .unwrap()
            .skills
            .into_iter()
            .map(|entry| entry.skill.path)
            .collect()
    }

    /// The skills that are not clean.
    pub(crate) fn unclean(&self) -> Vec<(String, DiskState)> {
        let skills = self.project().status(&[]).unwrap().skills.into_iter();
        skills.filter(|s| s.state != DiskState::Clean).map(|s| (s.skill.name, s.state)).collect()
    }

    pub(crate) fn audit(&self) -> Vec<AuditEntry> {
        self.project().audit(&AuditFilter::default()).unwrap()
    }

    pub(crate) fn checkout(&self, seq: Seq) -> Files {
        self.project().checkout(at(seq), Path::new("past")).unwrap();
        let files = self.files("past");
        self.remove("past");
        files
    }
}
