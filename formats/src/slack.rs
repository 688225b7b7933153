//! A message for one of Slack's incoming webhooks, in which all text stays text.

use serde_json::{Value, json};

use crate::secrets::without_tokens;
use crate::text::visible;

/// Slack refuses more than 50 blocks, or more than about 13,000 characters in all of them.
const ITEMS: usize = 20;
const LINE_CHARS: usize = 200;

/// Returns a headline with a block for each item of two lines. Those that do not fit are counted.
pub fn message(headline: &str, items: &[[String; 2]]) -> Value {
    let headline = line(headline);
    let shown = items.iter().take(ITEMS).map(|item| item.each_ref().map(|it| line(it)).join("\n"));
    let rest = items.len().checked_sub(ITEMS).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| format!("And {rest} more: evoledger digest"));
    let texts = [headline.clone()].into_iter().chain(shown).chain(rest);
    let block = |text| json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}});
    json!({
        // Notifications show this field, in which `<!channel>` would call everyone.
        "text": headline.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        "blocks": Vec::from_iter(texts.map(block)),
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn line(text: &str) -> String {
    let whole = visible(&without_tokens(text)).to_string();
    let cut = whole.char_indices().nth(LINE_CHARS);
    cut.map_or(whole.clone(), |(end, _)| format!("{}…", &whole[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_digest_fits_and_calls_nobody() {
        let item = ["<!channel> *é*\n".repeat(500), "x".repeat(5_000)];
        let sent = message("<!here>", &vec![item; 300]);
        let blocks = sent["blocks"].as_array().unwrap();
        let texts = Vec::from_iter(blocks.iter().map(|it| it["text"]["text"].as_str().unwrap()));
        assert_eq!(
            (&sent["text"], texts[21]),
            (&json!("&lt;!here&gt;"), "And 280 more: evoledger digest")
        );
        assert!(blocks.iter().all(|block| block["text"]["type"] == "plain_text"));
        assert!(texts.concat().chars().count() < 10_000 && texts[1].lines().count() == 2);
    }
}
