//! Regular expressions: compiling them, and making them from other tools' patterns.

use regex::Regex;

use crate::error::{Error, Problem, Result};

pub(super) fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let why = error.to_string();
        let why = why.lines().last().unwrap_or_default();
        Error::new(
            Problem::Invalid,
            format!("{pattern:?} is not a regular expression ({why})"),
            "correct it; look-around and back-references are not supported",
        )
    })
}

/// Returns a pattern for the paths that a glob matches, where `*` stays within a folder and `**`
/// does not.
pub(super) fn from_glob(glob: &str) -> String {
    let pattern = regex::escape(glob.trim_start_matches("./"))
        .replace(r"\*\*/", "(?:.*/)?")
        .replace(r"\*\*", ".*")
        .replace(r"\*", "[^/]*")
        .replace(r"\?", "[^/]");
    format!("^{pattern}$")
}

/// Translates a JavaScript regular expression with its flags. Returns `None` if the `regex` crate
/// cannot run it, as with look-around and back-references.
pub(super) fn from_javascript(source: &str, flags: &str) -> Option<String> {
    let kept: String = flags.chars().filter(|flag| "ims".contains(*flag)).collect();
    let mut pattern = if kept.is_empty() { String::new() } else { format!("(?{kept})") };
    let mut is_in_class = false;
    let mut is_in_braces = false;
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '\\' => match chars.next()? {
                // JavaScript's words are ASCII, so `\bPDF\b` matches in the middle of Chinese text.
                'b' if !is_in_class => pattern.push_str(r"(?-u:\b)"),
                'w' => pattern.push_str("[0-9A-Za-z_]"),
                'W' => pattern.push_str("[^0-9A-Za-z_]"),
                // The `regex` crate would take these two for the edges of a word.
                plain @ ('<' | '>') => pattern.push(plain),
                escaped => {
                    is_in_braces = "pPu".contains(escaped) && chars.as_str().starts_with('{');
                    pattern.extend(['\\', escaped]);
                }
            },
            '[' if !is_in_class && rest.starts_with("^]") => {
                pattern.push_str("(?s:.)");
                chars.nth(1);
            }
            // These mean nothing special to JavaScript where they stand.
            '[' | '&' | '~' if is_in_class => pattern.extend(['\\', c]),
            '{' if !is_in_braces && !starts_with_count(rest) => pattern.push_str(r"\{"),
            _ => {
                is_in_class = c == '[' || (is_in_class && c != ']');
                is_in_braces = false;
                pattern.push(c);
            }
        }
    }
    (!source.is_empty() && !flags.contains('y') && Regex::new(&pattern).is_ok()).then_some(pattern)
}

/// Whether the text after a `{` goes on as `2}` or `2,5}` does.
fn starts_with_count(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_javascript_pattern_matches_what_it_does_in_javascript() {
        for (source, flags, text) in [
            (r"\bPDF\b", "", "生成PDF文件"),
            (r"\<b\>", "", "<b>"),
            (r#"{"a": \d{2}}"#, "", r#"{"a": 12}"#),
            (r"^[[(]x[\w-]+$", "", "[xa-b"),
            (r"a[^]b", "", "a\nb"),
            (r"^b\p{L}\/$", "gim", "a\nBé/"),
        ] {
            let pattern = from_javascript(source, flags).expect(source);
            assert!(compile(&pattern).unwrap().is_match(text), "{pattern}");
        }
        for source in ["a(?!b)", r"(a)\1", "(", "a\\", ""] {
            assert_eq!(from_javascript(source, ""), None);
        }
    }
}
