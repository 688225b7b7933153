//! Finding live-looking tokens in text, and passing over the placeholders in docs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

pub(super) const PRIVATE_KEY: &str = "private-key";
/// No issued token is shorter.
const SHORTEST: usize = 16;
/// An issued token switches between digits, capitals and small letters at least this often.
const FEWEST_CHANGES: usize = 4;

struct Rule {
    id: &'static str,
    /// The pattern is compiled and tried only if the text has one of these.
    keywords: &'static [&'static str],
    /// A regular expression. Its first group, if it has one, is the token.
    pattern: &'static str,
}

const MAINTAINED: &[Rule] = include!(concat!(env!("OUT_DIR"), "/secret_rules.rs"));

/// Rules for tokens that the maintained rules miss, or match only at one exact length.
const OWN: &[Rule] = &[
    Rule { id: "model-api-key", keywords: &["sk-"], pattern: r"\b(sk-[\w-]{32,})" },
    Rule { id: "aws-access-token", keywords: &["akia"], pattern: r"\b(AKIA[A-Z0-9]{16})\b" },
    Rule {
        id: "aws-secret-key",
        keywords: &["secret_access_key", "secretaccesskey"],
        pattern: r#"(?i:aws_secret_access_key|secretaccesskey)[\\"' :=]{1,8}([A-Za-z0-9/+]{40})"#,
    },
    Rule {
        id: "password-in-address",
        keywords: &["://"],
        pattern: r"://[\w.%-]{0,64}:([\w.~%+!*=-]{16,})@",
    },
];

/// Something that looks like a live credential.
pub(super) struct Token {
    pub(super) rule: &'static str,
    pub(super) at: Range<usize>,
}

struct Scanner {
    rules: Vec<(&'static Rule, OnceLock<Option<Regex>>)>,
    keywords: AhoCorasick,
    /// The index of each keyword's rule.
    owners: Vec<usize>,
}

static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let all = || MAINTAINED.iter().chain(OWN);
    let (owners, words): (Vec<_>, Vec<_>) = all()
        .enumerate()
        .flat_map(|(index, rule)| rule.keywords.iter().map(move |word| (index, *word)))
        .unzip();
    let mut keywords = AhoCorasick::builder();
    keywords.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::ContiguousNFA));
    let keywords = keywords.build(words).expect("a few hundred short words fit");
    Scanner { rules: all().map(|rule| (rule, OnceLock::new())).collect(), keywords, owners }
});

fn compile(rule: &Rule) -> Option<Regex> {
    RegexBuilder::new(rule.pattern).unicode(false).build().ok()
}

/// The tokens in `text`, in order, with none inside another.
pub(super) fn tokens_in(text: &[u8]) -> Vec<Token> {
    // Most texts have no word that could be a token, and then no rule is compiled.
    if !words(text).any(|word| changes_of_kind(word) >= FEWEST_CHANGES || is_aws_id(word)) {
        return Vec::new();
    }
    let text = &without_escapes(text)[..];
    let Scanner { rules, keywords, owners } = &*SCANNER;
    let called: BTreeSet<_> =
        keywords.find_overlapping_iter(text).map(|found| owners[found.pattern()]).collect();
    let mut tokens = Vec::new();
    for (rule, regex) in called.into_iter().map(|index| &rules[index]) {
        let all = regex.get_or_init(|| compile(rule)).iter().flat_map(|r| r.captures_iter(text));
        for groups in all {
            let whole = groups.get_match();
            let token = groups.get(1).filter(|group| group.len() >= SHORTEST).unwrap_or(whole);
            let before = &text[..whole.start()];
            if is_live(rule, token.as_bytes(), before) && !ends_in_base64(before) {
                tokens.push(Token { rule: rule.id, at: token.range() });
            }
        }
    }
    tokens.sort_by_key(|token| (token.at.start, std::cmp::Reverse(token.at.end)));
    tokens.dedup_by(|next, kept| next.at.start < kept.at.end);
    tokens
}

/// Returns `text` with JSON's escapes replaced by spaces, so that a token after `\n` starts a word.
/// Every byte keeps its offset.
fn without_escapes(text: &[u8]) -> Vec<u8> {
    let mut plain = text.to_vec();
    for at in memchr::memchr_iter(b'\\', text) {
        let length = match &text[at + 1..] {
            [b'n' | b'r' | b't', ..] => 2,
            [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|x| x.is_ascii_hexdigit()) => 6,
            _ => 0,
        };
        plain[at..at + length].fill(b' ');
    }
    plain
}

/// How often a word changes between digits, capitals and small letters.
fn changes_of_kind(word: &[u8]) -> usize {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let kinds = || word.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(kind);
    kinds().zip(kinds().skip(1)).filter(|(one, next)| one != next).count()
}

/// Returns whether `word` may be the id of an AWS key. Such an id is all capitals and may have
/// hardly a digit, so it does not look random.
fn is_aws_id(word: &[u8]) -> bool {
    word.windows(4).any(|start| matches!(start, b"AKIA" | b"ASIA"))
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte);
    text.split(move |byte| !is_part(byte)).filter(|word| word.len() >= SHORTEST)
}

/// Returns whether `text` ends in a long run of base64, such as an embedded picture. A match there
/// is chance, because every short prefix turns up in a long enough run.
fn ends_in_base64(text: &[u8]) -> bool {
    const REACH: usize = 64;
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    text.iter().rev().take(REACH).take_while(is_base64).count() == REACH
}

fn is_live(rule: &Rule, token: &[u8], before: &[u8]) -> bool {
    if rule.id == PRIVATE_KEY {
        // Unlike a token, a key is not issued: anyone can make one for a test, and name it so.
        let name = before.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let name = String::from_utf8_lossy(&name[name.len().saturating_sub(40)..]).to_lowercase();
        if name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word.starts_with("test")) {
            return false;
        }
        // A doc shows a key's first line or so, and then dots. The shortest real key has 64 characters.
        let body = words(token).filter(|word| !word.starts_with(b"-") && !word.ends_with(b"..."));
        return body.filter(|word| is_random(word)).map(<[u8]>::len).sum::<usize>() >= 64;
    }
    // Sourcegraph's oldest tokens look just like the commit ids that pin a marketplace's plugins.
    if rule.id == "sourcegraph-access-token" && !token.starts_with(b"sgp_") {
        return false;
    }
    // Of a JWT, only the signature is secret. Docs show the rest with none, or with a word in its place.
    let signature = token.rsplit(|byte| *byte == b'.').next().filter(|_| rule.id == "jwt");
    looks_issued(token) && signature.is_none_or(is_random)
}

/// Returns whether `word` looks generated by a machine, and not made up by a person as an example.
pub(super) fn looks_issued(word: &[u8]) -> bool {
    const MADE_UP: [&str; 12] = [
        "example",
        "sample",
        "dummy",
        "fake",
        "your",
        "placeholder",
        "redacted",
        "changeme",
        "xxxx",
        "_test_",
        "...",
        // The start of the JWT that docs copy, whose subject is 1234567890.
        "eyjzdwiioiixmjm0nty3odkw",
    ];
    is_random(word) && {
        let lower = String::from_utf8_lossy(word).to_lowercase();
        !MADE_UP.iter().any(|sign| lower.contains(sign))
    }
}

/// Returns whether `word` looks random. A random token keeps switching between digits, capitals and
/// small letters, which words and names do not. It also has few runs such as `1234` or `abcd`,
/// which examples are full of.
fn is_random(word: &[u8]) -> bool {
    let follows = |earlier: u8, byte: u8| {
        matches!(byte.to_ascii_lowercase().wrapping_sub(earlier.to_ascii_lowercase()), 0 | 1)
    };
    let plain: Vec<u8> = word.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
    let counted = plain.windows(4).filter(|four| {
        (follows(four[1], four[2]) && follows(four[2], four[3]))
            || (follows(four[0], four[2]) && follows(four[1], four[3]))
    });
    let free = plain.len() - counted.count();
    let is_mixed = changes_of_kind(word) >= FEWEST_CHANGES.max(plain.len() / 8) || is_aws_id(word);
    plain.len() >= SHORTEST && is_mixed && (free * 10 >= plain.len() * 7 || free >= 40)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const BASE62: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

    #[test]
    fn a_commit_id_is_no_token() {
        let pin = br#"{"name": "sourcegraph", "sha": "9f3c71b0e85d24a6c1f7093be6d8a5247c0e91fb"}"#;
        assert!(tokens_in(pin).is_empty());
    }

    #[test]
    fn every_rule_compiles() {
        let broken = MAINTAINED.iter().chain(OWN).filter(|rule| compile(rule).is_none());
        assert_eq!(broken.map(|rule| rule.id).collect::<Vec<_>>(), [""; 0]);
        assert!(MAINTAINED.len() > 200 && MAINTAINED.iter().any(|rule| rule.id == PRIVATE_KEY));
    }

    #[test]
    fn at_least_99_in_100_random_tokens_of_each_kind_are_found_in_a_sentence() {
        let mut chance = StdRng::seed_from_u64(1);
        for (start, alphabet, length, end) in [
            ("ghp_", BASE62, 36, ""),
            ("github_pat_", BASE62, 82, ""),
            ("glpat-", BASE62, 20, ""),
            ("sk-ant-api03-", BASE62, 93, "AA"),
            ("sk-proj-", BASE62, 48, ""),
            ("sk_live_", BASE62, 24, ""),
            ("AKIA", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16, ""),
            ("aws_secret_access_key = ", BASE62, 40, ""),
            ("AIza", BASE62, 35, ""),
            ("hf_", LETTERS, 34, ""),
            ("npm_", BASE62, 36, ""),
            ("Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ1c2VyLTcifQ.", BASE62, 43, ""),
            ("xoxb-2847561930417-5820394716253-", BASE62, 24, ""),
            ("dop_v1_", "0123456789abcdef", 64, ""),
            ("postgres://app:", BASE62, 24, "@db.example.org"),
        ] {
            let mut is_found = || {
                let mut pick =
                    || alphabet.as_bytes()[chance.random_range(..alphabet.len())] as char;
                let random: String = (0..length).map(|_| pick()).collect();
                let text = format!("Use {start}{random}{end}, please.");
                tokens_in(text.as_bytes())
                    .iter()
                    .any(|token| text[token.at.clone()].contains(&random))
            };
            let found = (0..300).filter(|_| is_found()).count();
            assert!(found >= 297, "{start}: {found}");
        }
    }

    #[test]
    fn a_token_is_found_whatever_stands_before_it() {
        let token = format!("sk-proj-{}", "9fQ2mZx81LpVa07TbKe3RwYc5NhD4sJu6GiM");
        for before in ["YOUR_TEST_KEY=", "SAMPLER_KEY=", r"key:\n", r"\t", r"\u0022", "(", "?key="]
        {
            let text = format!("{before}{token}");
            let found: Vec<_> =
                tokens_in(text.as_bytes()).into_iter().map(|t| &text[t.at]).collect();
            assert_eq!(found, [&token], "{before}");
        }
    }

    #[test]
    fn a_private_key_in_code_is_found_unless_it_is_named_for_a_test() {
        let mut chance = StdRng::seed_from_u64(2);
        let body: String =
            (0..64).map(|_| BASE62.as_bytes()[chance.random_range(..62_usize)] as char).collect();
        for (name, expected) in [("LATEST_KEY", 1), ("TEST_KEY", 0), ("const testKey", 0)] {
            let text = format!(
                "{name} = `-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----`"
            );
            assert_eq!(tokens_in(text.as_bytes()).len(), expected, "{name}");
        }
    }

    #[test]
    fn placeholders_pass() {
        let x = |count| "x".repeat(count);
        for text in [
            format!("ghp_{}", x(36)),
            format!("ghp_{}", "0".repeat(36)),
            format!("ghp_{}", &BASE62[..36]),
            format!("ghp_{}", "a1b2c3d4e5f6g7h8i9j0k1l2m3n4o5p6q7r8"),
            format!("ghp_{}", "1234567890abcdefABCDEF1234567890abcd"),
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("sk-ant-api03-{}", "your-key-goes-here-and-is-quite-long"),
            format!("xoxb-{}", "1234567890-1234567890-abcdefghijklmnop"),
            format!("sk_test_{}", "9fQ2mZx81LpVa07TbKe3RwYc"),
            "postgres://user:password@localhost/db".into(),
            format!("eyJhbGciOiJIUzI1NiJ9.{}.", "eyJzdWIiOiJ1c2VyLTcifQ"),
            format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.{}", "9fQ2mZx81LpVa07TbKe3"),
            "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC...\n(the rest of the key, \
             which is long)\n-----END PRIVATE KEY-----"
                .into(),
            "commit 3f786850e387550fdab836ed7e6dc881de23001b of the task-runner".into(),
        ] {
            assert!(tokens_in(text.as_bytes()).is_empty(), "{text}");
        }
    }
}
