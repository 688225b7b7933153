//! Files that exist to hold credentials, and so are never part of a skill.

use std::path::Path;

use super::tokens::{PRIVATE_KEY, tokens_in};
use crate::text::decode_lossy;

const NAMES: [&str; 6] = [".npmrc", ".pypirc", ".netrc", "_netrc", ".git-credentials", ".pgpass"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Words that mark a file such as `.env.example` as a template, whose values are placeholders.
const TEMPLATES: [&str; 7] = ["example", "sample", "template", "tpl", "dist", "defaults", "schema"];
/// No key file is larger, even with a chain of certificates.
const KEY_FILE_BYTES: usize = 64 << 10;

/// Returns whether a path has the name of a credentials file, such as `.netrc` or `id_rsa`.
pub fn is_credentials_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_template = name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part));
    let is_ssh_key = SSH_KEYS.iter().any(|key| name.starts_with(key)) && !name.contains('.');
    NAMES.contains(&name.as_str())
        || is_ssh_key
        // `.env` and `.env*.local` are not matched here. They are on every ledger's ignore list,
        // from which a team may remove them.
        || (name.starts_with(".env.") && !is_template && !name.ends_with(".local"))
        || [".p12", ".pfx", ".ppk"].iter().any(|ending| name.ends_with(ending))
        || path.ends_with(".aws/credentials")
}

/// Whether a file is a private key: in PEM, or as a cloud's service account. A script that merely
/// contains one is not, since the skill would break without it.
pub fn is_private_key(bytes: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    if bytes.len() > KEY_FILE_BYTES || !has("PRIVATE KEY") {
        return false;
    }
    let text = decode_lossy(bytes);
    let is_pem = ["-----BEGIN ", "Bag Attributes"].iter().any(|s| text.trim_start().starts_with(s));
    (is_pem || (text.trim_start().starts_with('{') && has("\"private_key\"")))
        && tokens_in(bytes).iter().any(|token| token.rule == PRIVATE_KEY)
}
