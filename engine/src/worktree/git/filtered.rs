//! Files that a commit holds in another form than a checkout does: those with `eol=crlf`, and those in
//! Git LFS. A version is of what agents load, so a commit is read as it would be checked out.

use std::path::Path;

use evoledger_schemas::{BlobHash, Node, Place, VersionHash};
use sha2::{Digest, Sha256};

use super::repo::Repo;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{read_file, real_path};
use crate::worktree::Worktree;

const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\n";

/// The SHA-256, in hex, of the file that `bytes` stand for, if they are a pointer of Git LFS.
fn lfs_object(bytes: &[u8]) -> Option<&str> {
    let fields = str::from_utf8(bytes.strip_prefix(LFS_POINTER.as_bytes())?).ok()?;
    let id = fields.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

impl Repo {
    /// The bytes that Git LFS has stored under `id`, as they are.
    fn stored_in_lfs(&self, id: &str) -> Option<Vec<u8>> {
        let git_dir =
            self.run(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).ok()?;
        let storage = self.run(&["config", "--default=lfs", "lfs.storage"]).ok()?;
        let objects = Path::new(git_dir.trim_end()).join(storage.trim_end()).join("objects");
        read_file(&objects.join(&id[..2]).join(&id[2..4]).join(id)).ok()
    }

    fn uses_lfs(&self) -> bool {
        let grep = ["--no-literal-pathspecs", "grep", "--quiet", "filter=lfs"];
        let has_rule =
            |commit| self.run(&[&grep[..], &[commit, "--", "*.gitattributes"]].concat()).is_ok();
        ["HEAD", "FETCH_HEAD"].into_iter().any(has_rule)
    }
}

impl Worktree<'_> {
    /// Returns what a checkout makes of `bytes`, which a commit of `repo` has at `path` in the skill at
    /// `place`. If a version on record has those very bytes there, they stay as they are.
    pub(super) fn as_checked_out(
        &self,
        repo: &Repo,
        (place, path): (&Place, &str),
        bytes: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let blob_in = |version: Option<VersionHash>| match self
            .content
            .manifest(version)
            .ok()?
            .entries()
            .get(path)?
        {
            Node::File { blob, .. } => Some(*blob),
            Node::Link(_) => None,
        };
        // The blobs that the file has had, the latest first.
        let on_record = || {
            let skill = self.state.skill_for(place).into_iter();
            skill
                .flat_map(|it| self.state.periods(it.id).rev())
                .filter_map(|it| blob_in(it.version))
        };
        let is_on_record = |bytes: &[u8]| {
            let hash = BlobHash::of(bytes);
            on_record().any(|blob| blob == hash)
        };
        let recorded = || on_record().filter_map(|blob| self.content.blob(blob).ok());

        if let Some(id) = lfs_object(&bytes).filter(|_| !is_on_record(&bytes) && repo.uses_lfs()) {
            let mut found = repo.stored_in_lfs(id).into_iter().chain(recorded());
            return found.find(|it| hex::encode(Sha256::digest(it)) == id).ok_or_else(|| {
                let hint = "work from a clone, after `git lfs fetch --all`; in a job, check out with lfs: true";
                Error::input(ErrorCode::NotFound, "it is in Git LFS, and has not been fetched", hint)
            });
        }
        let with_crlf = || {
            let skill = real_path(&self.snapshot.path_of(place).ok()?);
            let file = place.form.file_in(&skill, path);
            let written = self.line_ends.crlf_everywhere(&skill, &file, &bytes)?;
            let has_crlf = recorded().next().is_some_and(|latest| latest.contains(&b'\r'));
            // A file that its author wrote with LF stays so in their clone, and is on record so.
            (is_on_record(&written) || (has_crlf && !is_on_record(&bytes))).then_some(written)
        };
        Ok(with_crlf().unwrap_or(bytes))
    }
}
