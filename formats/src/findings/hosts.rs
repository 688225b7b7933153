//! Hosts that a version names and the one before it did not.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::finding::excerpt;
use super::sighting::{Sighting, new_in_text};
use super::version::{File, Version};
use super::{Finding, Kind};

/// A URL as far as its host, and the attribute before it if that makes it only a name.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix)
        (?<namespace> (?: xmlns(?::[a-z0-9_-]+)? | namespace | \$schema ) ["']? \s*[=:]\s* \\?["'] )?
        (?:https?|wss?|s?ftp|ssh|git):// (?:[^\s/?\#@\\"'<>`]*@)?
        (?<host> [\p{Alphabetic}0-9_.-]+ | \[[0-9a-f:]+\] )"#;
    Regex::new(pattern).expect("it is valid")
});

/// Domains that are this machine, are reserved for examples, or serve as XML namespaces.
const UNREMARKABLE: [&str; 17] = [
    "localhost",
    "127.0.0.1",
    "0.0.0.0",
    "[::1]",
    "example",
    "example.com",
    "example.net",
    "example.org",
    "invalid",
    "test",
    "w3.org",
    "purl.org",
    "json-schema.org",
    "ns.adobe.com",
    "schemas.microsoft.com",
    "schemas.openxmlformats.org",
    "schemas.xmlsoap.org",
];

pub(super) fn added(old: &Version<'_>, new: &Version<'_>) -> Vec<Finding> {
    let mut findings = new_in_text(old, new, look);
    let mut reported = BTreeSet::new();
    findings.retain(|finding| reported.insert(finding.message.clone()));
    findings
}

fn look(file: &File<'_>) -> Vec<Sighting> {
    // Images and fonts are full of their makers' addresses, but a padded script is no image.
    if file.is_binary && !file.is_executable && !file.text.starts_with("#!") {
        return Vec::new();
    }
    let mut sightings = Vec::new();
    for (number, line) in file.lines().filter(|(_, line)| line.contains("://")) {
        for url in URL.captures_iter(line).filter(|url| url.name("namespace").is_none()) {
            let host = url["host"].trim_end_matches('.').to_lowercase();
            if is_remarkable(&host) {
                let message = format!("names a new host: {}", excerpt(&host));
                let finding = Finding::new(Kind::Host, file.path, Some(number), message);
                sightings.push(Sighting::new(&host, finding));
            }
        }
    }
    sightings
}

fn is_remarkable(host: &str) -> bool {
    let is_under = |domain| {
        host.strip_suffix(domain).is_some_and(|start| start.is_empty() || start.ends_with('.'))
    };
    host.contains(['.', ':']) && !UNREMARKABLE.into_iter().any(is_under)
}

#[cfg(test)]
mod tests {
    use super::super::testing::found;
    use super::Kind::Host;

    #[test]
    fn only_a_real_host_that_no_file_had_is_noted() {
        for (text, host) in [
            ("See https://New.dev/a and https://new.dev.", Some("new.dev")),
            ("https://known.dev@new.dev:8080/", Some("new.dev")),
            ("https://notexample.com", Some("notexample.com")),
            ("wss://203.0.113.9/x", Some("203.0.113.9")),
            ("https://known.dev/other", None),
            ("http://localhost:3000 https://api.example.com https://$HOST http://...", None),
            (r#"<svg xmlns:a="http://maker.dev/ns">"#, None),
        ] {
            let findings = found(Host, &[("old.md", "http://known.dev")], &[("a.md", text)]);
            let expected = host.map(|host| format!("a.md:1: names a new host: {host}"));
            assert_eq!(findings, expected.as_slice(), "{text}");
        }
    }
}
