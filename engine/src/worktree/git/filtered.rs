//! Files that a commit holds in another form than a checkout does: those with `eol=crlf`, and those in
//! Git LFS. A version is of what agents load, so a commit is read as it would be checked out.

use evoledger_schemas::{BlobHash, Form, Manifest, Node, Place};
use sha2::{Digest, Sha256};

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

impl Worktree<'_> {
    /// Returns what a checkout makes of `bytes`, which a commit has at `path` in the skill at `place`.
    /// If the `live` version has those very bytes, they stay as they are.
    pub(super) fn as_checked_out(
        &self,
        (place, path): (&Place, &str),
        live: &Manifest,
        bytes: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let on_record = match live.entries().get(path) {
            Some(Node::File { blob, .. }) => Some(*blob),
            _ => None,
        };
        if on_record.is_some_and(|blob| blob == BlobHash::of(&bytes)) {
            return Ok(bytes);
        } else if let Some(id) = lfs_object(&bytes) {
            let fetched = self.project.work_tree.as_ref().and_then(|tree| {
                let objects = tree.common_dir.join("lfs/objects");
                read_file(&objects.join(&id[..2]).join(&id[2..4]).join(id)).ok()
            });
            let recorded = on_record.and_then(|blob| self.content.blob(blob).ok());
            let mut found = fetched.into_iter().chain(recorded);
            return found.find(|it| hex::encode(Sha256::digest(it)) == id).ok_or_else(|| {
                let hint = "run `git lfs fetch --all`; in a job, check out with lfs: true";
                Error::input(ErrorCode::GitFailed, "it is in Git LFS, and not in this clone", hint)
            });
        }
        let Ok(skill) = self.snapshot.path_of(place).map(|it| real_path(&it)) else {
            return Ok(bytes);
        };
        let file = if place.form == Form::File { skill.clone() } else { skill.join(path) };
        Ok(self.line_ends.crlf_everywhere(&skill, &file, &bytes).unwrap_or(bytes))
    }
}
