//! Users' text on a screen, or in a file that a spreadsheet will open.

use std::borrow::Cow;

/// Returns `text` with an escape in place of each character that would move the cursor, reorder the
/// line, or be read by a model but not seen by a reviewer.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(|c| is_hidden(c) || is_modifier(c)) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for (c, is_unseen) in marking_unseen(text) {
        if is_unseen {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// Pairs each character of `text` with whether a reviewer would fail to see it where it stands.
pub(crate) fn marking_unseen(text: &str) -> impl Iterator<Item = (char, bool)> {
    let mut before = [' '; 2];
    text.chars().map(move |c| {
        // Emoji and several scripts need one modifier after a letter. More can carry a message.
        let is_base = |base: char| !base.is_ascii() && !is_modifier(base);
        let is_in_place = is_base(before[1])
            || (c == '\u{fe0f}' && matches!(before[1], '0'..='9' | '#' | '*'))
            || (c == '\u{200d}' && before[1] == '\u{fe0f}' && is_base(before[0]));
        before = [before[1], c];
        (c, is_hidden(c) || (is_modifier(c) && !is_in_place))
    })
}

fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{200b}' | '\u{feff}')
        || matches!(c, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' | '\u{ad}')
        || matches!(c, '\u{e0000}'..='\u{e00ff}' | '\u{1d173}'..='\u{1d17a}')
}

/// Joiners, direction marks and variation selectors, which only change the character before them.
fn is_modifier(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
        || matches!(c, '\u{34f}' | '\u{61c}' | '\u{180b}'..='\u{180f}')
}

/// Returns `text` in a form that a spreadsheet shows and does not run, and that is safe to print to
/// a terminal.
///
/// A spreadsheet that expects semicolons or tabs starts a new cell at each of them, and a new row at
/// each line break, so a formula is defused there as well as at the start.
pub fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut at_start = true;
    let mut first = true;
    for c in text.chars() {
        if at_start && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            safe.insert(if first { 0 } else { safe.len() }, '\'');
        }
        match c {
            '\n' | '\t' => safe.push(c),
            _ if c.is_control() => safe.extend(c.escape_default()),
            _ => safe.push(c),
        }
        first &= c.is_whitespace();
        at_start = matches!(c, ';' | '\n' | '\t') || (at_start && matches!(c, ' ' | '"'));
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_cell_can_start_a_formula() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            ("@SUM(A1)", "'@SUM(A1)"),
            ("\t -2+3", "'\t -2+3"),
            ("ok;=cmd|x", "ok;'=cmd|x"),
            ("one\n=2", "one\n'=2"),
            ("\u{1b}[2J\r=1", "\\u{1b}[2J\\r=1"),
            ("a = b, well-known; <script>", "a = b, well-known; <script>"),
        ] {
            assert_eq!(inert(text), cell);
        }
    }
}
