//! Choosing the one gene that fits a task.

use unicode_normalization::UnicodeNormalization;

use super::Gene;

/// Splits `text` into lower-case words without a plural's `s`. In scripts that are written without
/// spaces, each character counts as a word.
fn words(text: &str) -> Vec<String> {
    let unspaced = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}');
    let text: String =
        text.nfkc().flat_map(|c| if unspaced(c) { vec![' ', c, ' '] } else { vec![c] }).collect();
    let words = text
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '+' | '#'))
        .filter(|word| !word.is_empty());
    let singular = |word: String| {
        word.strip_suffix('s')
            .filter(|stem| stem.len() > 2 && !stem.ends_with('s'))
            .map_or(word.clone(), str::to_owned)
    };
    words.map(str::to_lowercase).map(singular).collect()
}

/// Returns the index of the gene that best fits `task`, with those of its keywords that occur in
/// the task, or `None` if no keyword occurs.
///
/// A keyword counts for less the more genes share it. A tie goes to the gene whose summary shares
/// more words with the task, then to the first.
pub fn best_match(genes: &[&Gene], task: &str) -> Option<(usize, Vec<String>)> {
    let task = words(task);
    let is_in_task = |keyword: &&String| {
        let phrase = words(keyword);
        !phrase.is_empty() && task.windows(phrase.len()).any(|window| window == phrase)
    };
    let weight = |keyword: &String| {
        1.0 / genes.iter().filter(|gene| gene.keywords.contains(keyword)).count() as f64
    };
    let scored = genes.iter().enumerate().map(|(index, gene)| {
        let matched: Vec<_> = gene.keywords.iter().filter(is_in_task).cloned().collect();
        let shared = words(&gene.summary).iter().filter(|word| task.contains(word)).count();
        (matched.iter().map(weight).sum::<f64>(), shared, index, matched)
    });
    let best = scored
        .filter(|(.., matched)| !matched.is_empty())
        .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)).then(b.2.cmp(&a.2)));
    best.map(|(.., index, matched)| (index, matched))
}
