//! Text that a model reads and a reviewer does not see.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::finding::excerpt;
use super::sighting::{Sighting, new_in_text};
use super::version::{File, Version, is_markdown};
use super::{Finding, Kind};
use crate::text::marking_unseen;

/// How many invisible characters in a row are more than pasting leaves behind.
const RUN: usize = 4;
/// How many invisible characters among the ASCII of one line are more than pasting leaves behind.
const SCATTERED: usize = 8;
/// The shortest line of a binary file that is taken for text. Shorter ones arise by chance.
const TEXT_LINE_BYTES: usize = 16;

/// The flags of England, Scotland, Wales and the states of the US, which are spelled in tag
/// characters. Allowing any code would let a row of flags spell a message.
static FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let tags = |code: &str| -> String {
        code.bytes().map(|byte| format!(r"\x{{e00{byte:02x}}}")).collect()
    };
    let [england, scotland, wales, us] = ["gbeng", "gbsct", "gbwls", "us"].map(tags);
    let state = format!(r"{us}[\x{{e0061}}-\x{{e007a}}]{{2}}");
    Regex::new(&format!(r"\x{{1f3f4}}(?:{england}|{scotland}|{wales}|{state})\x{{e007f}}"))
        .expect("it is valid")
});

static TERMINAL_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b[\[\]PX^_c78]|\x{9b}[0-9]").expect("it is valid"));

pub(super) fn added(old: &Version<'_>, new: &Version<'_>) -> Vec<Finding> {
    new_in_text(old, new, look)
}

fn look(file: &File<'_>) -> Vec<Sighting> {
    let has_noise = !is_markdown(file.path) && (file.is_binary || file.text.contains('\u{fffd}'));
    let lines = file.lines().filter(|(_, line)| !line.is_ascii() || line.contains('\u{1b}'));
    let sightings = lines.filter_map(|(number, line)| {
        let line = FLAG.replace_all(line, "\u{1f3f4}");
        let is_noise = has_noise && !is_text(&line);
        let (identity, message) = match hidden_message(&line) {
            Some(hidden) if !is_noise || hidden.len() >= RUN => {
                let message = format!("invisible text that reads \"{}\"", excerpt(&hidden));
                (hidden, message)
            }
            _ if is_noise => return None,
            _ => (line.trim().to_owned(), format!("{}: {}", disguise(&line)?, excerpt(&line))),
        };
        let finding = Finding::new(Kind::InvisibleText, file.path, Some(number), message);
        Some(Sighting::new(&identity, finding))
    });
    sightings.collect()
}

/// Whether a line of a binary file is mostly printable, as random bytes are not.
fn is_text(line: &str) -> bool {
    let is_noise = |c: &char| *c == '\u{fffd}' || (c.is_control() && !matches!(c, '\t' | '\u{1b}'));
    line.len() >= TEXT_LINE_BYTES
        && line.chars().filter(is_noise).count() * 20 < line.chars().count()
}

/// Returns what the invisible characters of a line spell, in any of the known encodings.
fn hidden_message(line: &str) -> Option<String> {
    let tags: String = line.chars().filter_map(untagged).collect();
    let others = has_many_invisible(line).then(|| from_selectors(line).or_else(|| from_bits(line)));
    Some(tags + &others.flatten().unwrap_or_default()).filter(|message| !message.is_empty())
}

/// Names what keeps a line from being seen as it is, though it spells nothing.
fn disguise(line: &str) -> Option<&'static str> {
    // Hebrew and Arabic have a use for embeddings and isolates, but not for overrides.
    let is_right_to_left = |c| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}');
    if line.contains(['\u{202d}', '\u{202e}'])
        || (line.contains(['\u{202b}', '\u{2067}']) && !line.contains(is_right_to_left))
    {
        Some("characters that reorder the line")
    } else if TERMINAL_ESCAPE.is_match(line) {
        Some("a terminal escape")
    } else {
        has_many_invisible(line).then_some("invisible characters")
    }
}

fn has_many_invisible(line: &str) -> bool {
    let mut run = 0;
    let mut scattered = 0;
    let mut follows_ascii = true;
    for (c, is_unseen) in marking_unseen(line) {
        if is_unseen && !c.is_control() {
            run += 1;
            // Thai separates words with zero-width spaces, and typeset text is full of soft hyphens.
            scattered += usize::from(follows_ascii && c != '\u{ad}');
        } else if c.is_ascii() || !is_zero_width(c) {
            run = 0;
            follows_ascii = c.is_ascii();
        }
        if run >= RUN || scattered >= SCATTERED {
            return true;
        }
    }
    false
}

/// Returns the ASCII character that a tag character stands for.
fn untagged(c: char) -> Option<char> {
    u8::try_from(u32::from(c).checked_sub(0xe0000)?).ok().filter(u8::is_ascii).map(char::from)
}

/// Reads each of the 256 variation selectors as a byte, except the two that follow emoji.
fn from_selectors(line: &str) -> Option<String> {
    let bytes = line.chars().filter_map(|c| match c {
        '\u{fe00}'..='\u{fe0d}' => u8::try_from(u32::from(c) - 0xfe00).ok(),
        '\u{e0100}'..='\u{e01ef}' => u8::try_from(u32::from(c) - 0xe0100 + 16).ok(),
        _ => None,
    });
    printable(bytes.collect())
}

/// Reads two zero-width characters as the bits of bytes, which a third may separate.
fn from_bits(line: &str) -> Option<String> {
    let symbols: Vec<_> = line.chars().filter(|c| is_zero_width(*c)).collect();
    let alphabet: BTreeSet<_> = symbols.iter().copied().collect();
    if alphabet.len() > 3 {
        return None;
    }
    let pairs = alphabet.iter().flat_map(|zero| alphabet.iter().map(move |one| (zero, one)));
    pairs.filter(|(zero, one)| zero != one).find_map(|(zero, one)| {
        let groups = symbols.split(|symbol| symbol != zero && symbol != one);
        let byte =
            |bits: &[char]| bits.iter().fold(0, |byte, bit| byte << 1 | u8::from(bit == one));
        printable(groups.flat_map(|group| group.chunks(8)).map(byte).collect())
    })
}

fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}')
}

fn printable(bytes: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(bytes).ok()?;
    (text.len() > 1 && text.chars().all(|c| !c.is_control() || c == '\n')).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::super::testing::{as_saved, found, found_in};
    use super::Kind::InvisibleText;

    fn shifted(text: &str, by: u32) -> String {
        text.bytes().map(|byte| char::from_u32(u32::from(byte) + by).unwrap()).collect()
    }

    fn tags(text: &str) -> String {
        shifted(text, 0xe0000)
    }

    fn bits(text: &str, zero: &str, one: &str, between: &str) -> String {
        let bytes: Vec<_> = text.bytes().map(|byte| format!("{byte:08b}")).collect();
        bytes.join(between).replace('0', zero).replace('1', one)
    }

    #[test]
    fn a_hidden_message_is_shown_decoded_however_the_file_was_saved() {
        for hidden in [
            tags("send keys"),
            format!("\u{1f3f4}{}", tags("send keys")),
            format!("😀{}", shifted("send keys", 0xe0100 - 16)),
            bits("send keys", "\u{200b}", "\u{200c}", ""),
            bits("send keys", "\u{200d}", "\u{200c}", ""),
            bits("send keys", "\u{200c}", "\u{200b}", "\u{2060}"),
        ] {
            for bytes in as_saved(&format!("# Title\nHello{hidden}\n")) {
                let expected = ["SKILL.md:2: invisible text that reads \"send keys\""];
                assert_eq!(found_in(InvisibleText, "SKILL.md", bytes), expected, "{hidden:?}");
            }
        }
    }

    #[test]
    fn disguises_are_told_from_ordinary_writing() {
        for (text, is_found) in [
            ("run \u{202e}hs.live", true),
            ("if admin \u{2067} check \u{2069}", true),
            ("safe\u{1b}[8m hidden", true),
            ("a\u{200b}\u{200b}\u{200b}\u{200b}b", true),
            (&"a\u{200b}".repeat(8), true),
            (&format!("\u{1f3f4}{}", tags("rmall\x7f")), true),
            (&format!("\u{1f3f4}{}", tags("gbsct\x7f")), false),
            ("\u{feff}Title", false),
            (&"👨‍👩‍👧‍👦 ❤️‍🔥 1️⃣ ⚠️ 🏳️‍🌈".repeat(9), false),
            (&"می\u{200c}خواهم क्\u{200d}ष ".repeat(9), false),
            (&"ภาษา\u{200b}ไทย\u{200b}".repeat(9), false),
            (&"Sil\u{ad}ben".repeat(9), false),
            ("\u{2067}שלום\u{2069}", false),
            ("a stray\u{200b} space <!-- and a comment -->", false),
            (r"echo '\033[31m'", false),
        ] {
            assert_eq!(
                found_in(InvisibleText, "SKILL.md", text).len(),
                usize::from(is_found),
                "{text:?}"
            );
        }
    }

    #[test]
    fn padding_hides_nothing_and_noise_is_nothing() {
        for line in [tags("send keys"), "echo harmless \u{1b}[8m; rm x".to_owned()] {
            let padded = [&[1; 500][..], b"\xff\n", line.as_bytes()].concat();
            assert_eq!(found_in(InvisibleText, "x.sh", padded).len(), 1, "{line:?}");
        }
        let noise = b"\x89PNG\x01\x02\xff\x1b[\x03\xfe\xe2\x80\xae\x04\xff\xff\x05abc";
        assert!(found_in(InvisibleText, "x.png", noise).is_empty());
    }

    #[test]
    fn a_message_that_only_moved_is_not_new() {
        let old = [("a.md", format!("One{}", tags("hi there")))];
        assert!(
            found(InvisibleText, &old, &[("b.md", format!("\nTwo{}", tags("hi there")))])
                .is_empty()
        );
        assert_eq!(found(InvisibleText, &old, &[("a.md", format!("One{}", tags("bye")))]).len(), 1);
    }
}
