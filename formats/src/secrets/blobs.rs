//! The live-looking tokens in a blob.

use std::cell::RefCell;

use super::search::{Hit, search_blob};
use super::tokens::tokens_in;
use crate::text::{decode_lossy, is_utf16};

/// A live-looking token in a blob.
pub struct FoundToken {
    /// Where the token is and what kind it is, to append to a file's name: `/member:7 (jwt)`, where
    /// the member is given only for an archive. This never includes the token itself.
    pub spot: String,
    /// The token itself, which must not be shown.
    pub token: Vec<u8>,
}

/// Returns the tokens in a blob of UTF-8 or UTF-16. For an archive, it returns those in the first
/// member that has any.
pub fn tokens_in_blob(blob: &[u8]) -> Vec<FoundToken> {
    let found = RefCell::new(Vec::new());
    let hit = search_blob(blob, &|bytes| {
        let decoded = is_utf16(bytes).then(|| decode_lossy(bytes));
        let text = decoded.as_ref().map_or(bytes, String::as_bytes);
        let (mut line, mut counted) = (1, 0);
        found.replace(Vec::from_iter(tokens_in(text).into_iter().map(|token| {
            line += memchr::memchr_iter(b'\n', &text[counted..token.at.start]).count();
            counted = token.at.start;
            (format!(":{line} ({})", token.rule), text[token.at].to_vec())
        })));
        !found.borrow().is_empty()
    });
    let Hit::Yes(member) = hit else { return Vec::new() };
    let member =
        member.filter(|name| !name.is_empty()).map_or(String::new(), |name| format!("/{name}"));
    let finding = |(line, token)| FoundToken { spot: format!("{member}{line}"), token };
    found.into_inner().into_iter().map(finding).collect()
}
