//! The live-looking tokens in a blob.

use std::cell::RefCell;

use super::search::{Hit, search_blob};
use super::tokens::tokens_in;
use crate::text::{decode_lossy, is_utf16};

/// A live-looking token in a blob.
pub struct FoundToken {
    /// Its line and kind, and the member of an archive that holds it. Never the token.
    pub spot: String,
    pub token: Vec<u8>,
}

/// The tokens in a blob, whatever its encoding. Of an archive, those in the first member that has any.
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
