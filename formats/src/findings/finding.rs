//! One finding, and how a list of them is ordered and kept short.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::visible;

/// How many findings of one kind and severity are listed for one file.
const LISTED: usize = 5;
/// How many characters of someone else's text a message quotes.
const EXCERPT_CHARS: usize = 120;

/// How much a finding matters. The more serious sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// A person must accept the risk.
    High,
    /// A reviewer should know of it.
    Note,
}

/// What a finding is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Text that a model reads and a reviewer does not see.
    InvisibleText,
    /// A new or changed command that the agent runs by itself.
    Hook,
    /// A new or changed MCP server or language server.
    McpServer,
    /// Permission to run any command without asking.
    UnboundedTools,
    /// A download that is run as it arrives.
    PipedDownload,
    /// The name of another live skill.
    NameTaken,
    /// A host that the old version did not name.
    Host,
    /// A file that has become executable.
    Executable,
    /// A file that has become binary.
    Binary,
    /// A symbolic link that leads out of the skill.
    Link,
    /// A `SKILL.md` that has grown a great deal.
    Growth,
    /// A changed description, which decides when the agent uses the skill.
    Description,
    /// The reversal of an earlier approved change.
    UndoesChange,
    /// Content that was rejected before.
    RejectedBefore,
    /// A skill that other skills refer to.
    ReferredTo,
    /// A plugin that changed while its version did not go up.
    VersionNotRaised,
    /// What another scanner reported.
    Scanner,
}

impl Kind {
    fn severity(self) -> Severity {
        match self {
            Self::InvisibleText
            | Self::Hook
            | Self::McpServer
            | Self::UnboundedTools
            | Self::PipedDownload
            | Self::NameTaken => Severity::High,
            Self::Host
            | Self::Executable
            | Self::Binary
            | Self::Link
            | Self::Growth
            | Self::Description
            | Self::UndoesChange
            | Self::RejectedBefore
            | Self::ReferredTo
            | Self::VersionNotRaised
            | Self::Scanner => Severity::Note,
        }
    }
}

/// Something that a reviewer should know, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What it is about.
    pub kind: Kind,
    /// How much it matters.
    pub severity: Severity,
    /// The file's path in the skill. It is empty if a scanner named no file.
    pub file: String,
    /// The line, counted from 1.
    pub line: Option<usize>,
    /// What was found, as a short phrase.
    pub message: String,
}

impl Finding {
    /// Returns a finding with the severity of its kind. For [`Kind::Scanner`], that is a note.
    pub fn new(kind: Kind, file: &str, line: Option<usize>, message: impl Into<String>) -> Self {
        let severity = kind.severity();
        Self { kind, severity, file: file.to_owned(), line, message: message.into() }
    }

    /// Whether a person must accept the risk.
    pub fn is_high(&self) -> bool {
        self.severity == Severity::High
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = visible(&self.file);
        let message = visible(&self.message);
        match self.line {
            _ if file.is_empty() => write!(f, "{message}"),
            Some(line) => write!(f, "{file}:{line}: {message}"),
            None => write!(f, "{file}: {message}"),
        }
    }
}

/// Puts high findings first, orders the rest by file and line, and drops repeats.
pub fn sort(findings: &mut Vec<Finding>) {
    fn key(finding: &Finding) -> impl Ord {
        (finding.severity, &finding.file, finding.line, finding.kind, &finding.message)
    }
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup();
}

/// Sorts `findings`, keeping the first few of each kind in each file and a count of the rest.
pub(super) fn summed_up(mut findings: Vec<Finding>) -> Vec<Finding> {
    fn group(finding: &Finding) -> impl Ord {
        (finding.severity, &finding.file, finding.kind)
    }
    sort(&mut findings);
    findings.sort_by(|a, b| group(a).cmp(&group(b)));
    let mut kept = Vec::new();
    for alike in findings.chunk_by(|a, b| group(a) == group(b)) {
        match alike.split_at_checked(LISTED) {
            Some((listed, rest @ [next, _, ..])) => {
                let message = format!("and {} more of this kind in this file", rest.len());
                kept.extend_from_slice(listed);
                kept.push(Finding { message, ..next.clone() });
            }
            _ => kept.extend_from_slice(alike),
        }
    }
    sort(&mut kept);
    kept
}

/// Returns someone else's text as a message quotes it: on one line, short, and safe to print.
pub(super) fn excerpt(text: &str) -> String {
    let mut chars =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let start: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    let cut = if chars.next().is_some() { "..." } else { "" };
    format!("{}{cut}", visible(&start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn high_findings_come_first_and_a_long_list_is_summed_up() {
        let mut findings: Vec<_> =
            (1..=9).map(|line| Finding::new(Kind::Host, "a.md", Some(line), "host")).collect();
        findings.extend([(); 2].map(|()| Finding::new(Kind::Hook, "z.json", None, "hook")));
        let shown: Vec<_> = summed_up(findings).iter().map(Finding::to_string).collect();
        assert_eq!(shown.len(), 7);
        assert_eq!(shown[..2], ["z.json: hook", "a.md:1: host"]);
        assert_eq!(shown[6], "a.md:6: and 4 more of this kind in this file");
    }

    #[test]
    fn an_excerpt_is_one_short_safe_line() {
        assert_eq!(excerpt(" a\n  b\u{1b}"), "a b\\u{1b}");
        assert_eq!(excerpt(&"é".repeat(500)), "é".repeat(EXCERPT_CHARS) + "...");
    }
}
