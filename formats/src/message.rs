//! Pieces of the messages that users read.

use std::fmt;

/// Quotes a word for a command in a hint, so that pasting the hint runs nothing else.
pub fn quoted(word: impl fmt::Display) -> String {
    let word = word.to_string().replace('\0', "");
    shlex::try_quote(&word).map_or_else(|_| String::new(), Into::into)
}

/// Joins the first few of `items` with commas, and says how many more there are.
pub fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Returns an author as git gives one, without the mail address.
pub fn without_address(author: &str) -> &str {
    author.split(" <").next().unwrap_or(author)
}
