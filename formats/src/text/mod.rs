//! Decoding bytes as text, and making untrusted text safe to show. This is the one place that knows
//! about encodings and line ends.

mod inert;

use std::borrow::Cow;

use encoding_rs::UTF_8;

pub(crate) use self::inert::marking_unseen;
pub use self::inert::{inert, visible};
use crate::error::{Error, Result};

/// Reads a file that a person or a tool saved: as UTF-8, or as its byte order mark says. Every line
/// of the result ends in a line feed.
///
/// Any other encoding is refused with the first line at fault. A guess would garble the names of
/// cases, and garbled names are scored as other cases.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    let text = with_line_feeds(&text);
    // UTF-16 without a byte order mark is valid UTF-8, with a NUL beside each letter.
    let is_fault = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    let Some(fault) = text.find(is_fault) else { return Ok(text.into_owned()) };
    Err(Error::at(
        &format!("line {}", text[..fault].matches('\n').count() + 1),
        "it is not UTF-8 text",
        "save the file as UTF-8; in Excel, choose Save As and then CSV UTF-8",
    ))
}

/// Reads bytes that cannot be refused, such as a skill that is on record already. It is [`decode`],
/// except that a malformed byte becomes U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    with_line_feeds(&decode_as_saved(bytes)).into_owned()
}

/// Like [`decode_lossy`], but line ends stay as they are, for a caller that reports on them.
pub fn decode_as_saved(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Turns every CRLF, and every lone CR, into a line feed.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Turns every CRLF into a line feed, and keeps a lone CR. A diff must show that, since a shell does not
/// take it for the end of a line.
pub(crate) fn without_crlf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Turns every line end into CRLF.
pub fn with_crlf(text: &str) -> String {
    with_line_feeds(text).replace('\n', "\r\n")
}

/// Whether any line ends in CRLF.
pub fn has_crlf(text: &str) -> bool {
    text.contains("\r\n")
}

/// Whether the bytes start with the byte order mark of UTF-16.
pub(crate) fn is_utf16(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Returns a heading or a key without what people vary: case, spacing, punctuation, and a unit in
/// brackets. For example, `Pass rate (%)` becomes `passrate`.
pub fn bare_name(heading: &str) -> String {
    let heading = heading.split(['(', '[']).next().unwrap_or_default();
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "case,notes\ncafé,\u{fffd}\n";

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_byte_order_mark_and_any_line_end_give_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        for bytes in [
            TEXT.into(),
            marked.clone().into_bytes(),
            with_crlf(TEXT).into_bytes(),
            TEXT.replace('\n', "\r").into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&with_crlf(&marked), u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).unwrap(), TEXT, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        let one_broken_byte = ["case,notes\r\ncafé,\r\ntea,".as_bytes(), b"\xff"].concat();
        for (bytes, line) in [
            (one_broken_byte, 3),
            (b"case\ncaf\xe9\n".to_vec(), 2),
            (utf16("case\ntea\n", u16::to_le_bytes), 1),
        ] {
            let message = decode(&bytes).unwrap_err().message;
            assert_eq!(message, format!("line {line}: it is not UTF-8 text"));
        }
    }
}
