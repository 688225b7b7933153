//! Taking secrets out of text that cannot be refused, because nobody is there to correct it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::tokens::{looks_issued, tokens_in};

/// The text that replaces a secret.
pub const REDACTED: &str = "[redacted]";
/// A shorter secret is not redacted. Local servers accept any key, and redacting one such as "x"
/// would garble the answers.
const SHORTEST: usize = 8;

/// Returns `bytes` with each live-looking token replaced by [`REDACTED`], except for the tokens for
/// which `is_kept` is true.
pub fn redacted(bytes: &[u8], is_kept: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut clean = Vec::new();
    let mut done = 0;
    for token in tokens_in(bytes).iter().filter(|token| !is_kept(&bytes[token.at.clone()])) {
        clean.extend([&bytes[done..token.at.start], REDACTED.as_bytes()].concat());
        done = token.at.end;
    }
    [&clean, &bytes[done..]].concat()
}

/// Returns `text` with every live-looking token replaced by [`REDACTED`].
pub fn without_tokens(text: &str) -> String {
    String::from_utf8_lossy(&redacted(text.as_bytes(), |_| false)).into_owned()
}

/// Returns what a person typed, without its tokens or anything that is written as a password: in an
/// address, after a name such as `DB_PASSWORD`, or in an `Authorization` header.
pub fn without_credentials(text: &str) -> String {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?xi)
            (://[^\s/:@]*:) [^\s/]+ (@)
            | ( authorization["']?\s*[:=]\s*["']?\w+\s+
              | (?:pass(?:word|wd|phrase)|secret|token|[a-z][_-]key|apikey)["']?(?:\s*[:=]\s*)
              | --(?:password|token)\s+ | password\s+is\s+
              ) (?:"[^"\n]+" | '[^'\n]+' | [^\s"']+)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    without_tokens(&CREDENTIAL.replace_all(text, format!("${{1}}${{3}}{REDACTED}${{2}}")))
}

/// Returns the secret that an environment variable holds, if by its name or its value it holds one.
pub fn secret_in_variable(name: &str, value: &str) -> Option<String> {
    const NAMES: [&str; 9] =
        ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PGPASSWORD", "PASS", "PASSPHRASE", "PAT"];
    let is_named = name.to_uppercase().split('_').any(|part| NAMES.contains(&part));
    let is_one_word = !value.contains([' ', ':', ',']);
    let password = value
        .split_once("://")
        .and_then(|(_, rest)| Some(rest.rsplit_once('@')?.0.split_once(':')?.1.to_owned()));
    let is_secret = is_named || (is_one_word && looks_issued(value.as_bytes()));
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    password.or((is_secret && !is_path).then(|| value.trim().to_owned()))
}

/// Removes secrets from the output of a runner, a scorer or a server.
pub struct Redactor {
    /// The secrets to remove, longest first, because one may contain another.
    known: Vec<String>,
}

impl Redactor {
    fn of(secrets: impl Iterator<Item = String>) -> Self {
        let spellings = |secret: String| {
            let json = serde_json::Value::from(secret.as_str()).to_string();
            let json = json[1..json.len() - 1].to_owned();
            [json.replace('/', "\\/"), json, secret]
        };
        let long = secrets.filter(|secret| secret.len() >= SHORTEST);
        let mut known: Vec<_> = long.flat_map(spellings).collect();
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { known }
    }

    /// Returns a redactor for the output of a program that is given these environment variables.
    pub fn for_variables(variables: impl Iterator<Item = (String, String)>) -> Self {
        Self::of(variables.filter_map(|(name, value)| secret_in_variable(&name, &value)))
    }

    /// Returns a redactor for the replies of a server that is called at `url` with `key`. The
    /// values in the URL's query are redacted too, because any of them may be a key.
    pub fn for_server(key: Option<&str>, url: &str) -> Self {
        let query = url.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split('&').filter(|pair| !pair.contains("version="));
        let values = pairs.flat_map(|pair| {
            let decoded = form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value);
            decoded.chain(pair.split_once('=').map(|(_, value)| Cow::from(value)))
        });
        Self::of(values.map(Cow::into_owned).chain(key.map(Into::into)))
    }

    /// Returns `said` with the known secrets and any live-looking tokens redacted. A token that
    /// also occurs in `question` is kept, because it is not a leak and may be the right answer.
    pub fn clean(&self, said: &str, question: &str) -> String {
        let said = self.known.iter().fold(said.to_owned(), |text, key| text.replace(key, REDACTED));
        let was_asked = |token: &[u8]| memchr::memmem::find(question.as_bytes(), token).is_some();
        String::from_utf8_lossy(&redacted(said.as_bytes(), was_asked)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_as_a_password_is_taken_out() {
        for (typed, clean) in [
            ("use postgres://admin:a@b-c@db/app", "use postgres://admin:#@db/app"),
            ("export DB_PASSWORD=Winter then go", "export DB_PASSWORD=# then go"),
            (r#"{"api_key": "two words"}"#, r#"{"api_key": #}"#),
            ("-H 'Authorization: Basic YTpi'", "-H 'Authorization: Basic #'"),
            ("login --password abc", "login --password #"),
            (
                "the key: reset a password at https://a:80/@b",
                "the key: reset a password at https://a:80/@b",
            ),
        ] {
            assert_eq!(without_credentials(typed), clean.replace('#', REDACTED));
        }
    }
}
