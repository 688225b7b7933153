//! Looking for a text in a blob, however it is spelled or packed there.

use std::io::{Cursor, Read};

use evoledger_schemas::{Prose, limits};
use memchr::memmem::Finder;

use super::veil::unveiled;
use crate::text::{with_crlf, with_line_feeds};

/// What a search of one blob found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hit {
    /// The whole blob was searched, and the text is not in it.
    No,
    /// The text was found. If the blob is an archive, this holds the path of the member that has
    /// it.
    Yes(Option<String>),
    /// The text was not found, but part of the blob is packed in a way that cannot be opened here.
    Unknown,
}

/// The starts of files that hide their text: xz, bzip2, 7-Zip, RAR and PDF.
const OPAQUE: [&[u8]; 5] = [b"\xfd7zXZ", b"BZh", b"7z\xbc\xaf", b"Rar!", b"%PDF"];

/// A text to search for: in UTF-8 or UTF-16, with either line end, and JSON-escaped once or twice.
pub struct Needle(Vec<Finder<'static>>);

impl Needle {
    /// Prepares a search for every spelling of `text`.
    pub fn new(text: &str) -> Self {
        let json = |text: &str| {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let ascii = |text: &str| {
            text.encode_utf16()
                .map(|unit| {
                    char::from_u32(unit.into())
                        .filter(char::is_ascii)
                        .map_or(format!("\\u{unit:04x}"), String::from)
                })
                .collect::<String>()
        };
        let mut spellings = Vec::new();
        for text in [text.to_owned(), with_line_feeds(text).into_owned(), with_crlf(text)] {
            let once = json(&text);
            spellings.extend(
                [u16::to_le_bytes, u16::to_be_bytes]
                    .map(|order| text.encode_utf16().flat_map(order).collect::<Vec<_>>()),
            );
            spellings.extend(
                [ascii(&once), json(&once), once.replace('/', "\\/"), once, text]
                    .map(String::into_bytes),
            );
        }
        spellings.sort();
        spellings.dedup();
        Self(spellings.iter().map(|bytes| Finder::new(bytes).into_owned()).collect())
    }

    /// Returns whether `bytes` contain the text, without unpacking any archive.
    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|finder| finder.find(bytes).is_some())
    }

    /// Searches a stored blob for the text, including inside archives and compressed data.
    pub fn search(&self, blob: &[u8]) -> Hit {
        search_blob(blob, &|bytes| self.is_in(bytes))
    }
}

/// Calls `is_in` on the text of a blob, and on each member if it is an archive, until it returns
/// true.
pub(super) fn search_blob(blob: &[u8], is_in: &dyn Fn(&[u8]) -> bool) -> Hit {
    let text = Prose::text(blob).map_or(blob, str::as_bytes);
    let mut budget = limits::UNPACKED_BYTES;
    search_in(&unveiled(text), is_in, limits::ARCHIVE_DEPTH, &mut budget)
}

fn search_in(bytes: &[u8], is_in: &dyn Fn(&[u8]) -> bool, depth: usize, budget: &mut u64) -> Hit {
    if is_in(bytes) {
        return Hit::Yes(None);
    }
    let mut is_whole = !OPAQUE.iter().any(|start| bytes.starts_with(start));
    let mut look = |name: Option<String>, member: Option<&mut dyn Read>| {
        let mut inner = Vec::new();
        let read =
            member.filter(|_| depth > 0).map(|member| member.take(*budget).read_to_end(&mut inner));
        *budget -= inner.len() as u64;
        let hit =
            if inner.is_empty() { Hit::No } else { search_in(&inner, is_in, depth - 1, budget) };
        is_whole &= matches!(read, Some(Ok(_))) && *budget > 0 && hit != Hit::Unknown;
        match hit {
            Hit::Yes(path) => {
                Some(Hit::Yes(Some(name.into_iter().chain(path).collect::<Vec<_>>().join("/"))))
            }
            _ => None,
        }
    };
    let found = match bytes {
        [b'P', b'K', 3, 4, ..] => match zip::ZipArchive::new(Cursor::new(bytes)) {
            Ok(mut archive) => (0..archive.len()).find_map(|index| match archive.by_index(index) {
                Ok(mut member) => look(
                    member.enclosed_name().map(|name| name.display().to_string()),
                    Some(&mut member),
                ),
                Err(_) => look(None, None),
            }),
            Err(_) => look(None, None),
        },
        [0x1f, 0x8b, ..] => look(None, Some(&mut flate2::read::MultiGzDecoder::new(bytes))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            look(None, zstd::Decoder::new(bytes).ok().as_mut().map(|reader| reader as _))
        }
        _ if bytes.get(257..262) == Some(b"ustar") => {
            tar::Archive::new(bytes).entries().into_iter().flatten().find_map(|entry| match entry {
                Ok(mut member) => look(
                    member.path().ok().map(|name| name.display().to_string()),
                    Some(&mut member),
                ),
                Err(_) => look(None, None),
            })
        }
        _ => None,
    };
    found.unwrap_or(if is_whole { Hit::No } else { Hit::Unknown })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const SECRET: &str = "pä/ss\"word";

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packed.write_all(&bytes.repeat(3)).unwrap();
        packed.finish().unwrap()
    }

    fn zip(bytes: &[u8]) -> Vec<u8> {
        let mut packed = zip::ZipWriter::new(Cursor::new(Vec::new()));
        packed.start_file("in/zip", zip::write::SimpleFileOptions::default()).unwrap();
        packed.write_all(bytes).unwrap();
        packed.finish().unwrap().into_inner()
    }

    fn tar(bytes: &[u8]) -> Vec<u8> {
        let mut packed = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        packed.append_data(&mut header, "in-tar", bytes).unwrap();
        packed.into_inner().unwrap()
    }

    #[test]
    fn a_text_is_found_in_any_spelling_and_any_archive() {
        let needle = Needle::new(SECRET);
        let text = format!("{0} {SECRET} {0}", "filler ".repeat(40)).into_bytes();
        let utf16: Vec<_> = SECRET.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in
            [&text[..], &utf16, br#"{"a": "p\u00e4/ss\"word"}"#, "pä\\/ss\\\"word".as_bytes()]
        {
            assert_eq!(needle.search(bytes), Hit::Yes(None), "{}", bytes.escape_ascii());
        }
        for packed in [gzip(&text), zip(&text), zstd::encode_all(&text.repeat(9)[..], 3).unwrap()] {
            assert!(matches!(needle.search(&packed), Hit::Yes(_)));
            assert_eq!(Needle::new("another").search(&packed), Hit::No);
        }
        assert_eq!(
            needle.search(&gzip(&tar(&zip(&gzip(&text))))),
            Hit::Yes(Some("in-tar/in/zip/".into()))
        );
    }

    #[test]
    fn what_cannot_be_opened_is_not_taken_for_clean() {
        let too_deep = (0..6).fold(b"words ".repeat(99), |bytes, _| gzip(&bytes));
        for bytes in
            [&too_deep[..], &gzip(b"cut short")[..14], b"PK\x03\x04 broken", &zip(b"%PDF-1.7")]
        {
            assert_eq!(Needle::new(SECRET).search(bytes), Hit::Unknown);
        }
    }
}
