//! JUnit XML, which holds one arm and knows only pass, failure, error and skip.
//!
//! Every attempt at a test is a trial. If only the last one counted, an arm that is allowed reruns
//! would look better than one that is not.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::limits;
use roxmltree::{Document, Node};

use super::table::unknown_layout;
use super::{Results, Trial, no_results};
use crate::error::{Error, Problem, Result};
use crate::table::Reading;

const PASS: Reading = Reading::Share(1.0);
const FAIL: Reading = Reading::Share(0.0);

pub(super) fn read_junit(text: &str) -> Result<Results> {
    let document = parse(text)?;
    let mut results = Results { format: "JUnit", scorer: "passed".into(), ..Results::default() };
    let mut namesakes: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for test in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        namesakes.entry(short_name(test)).or_default().extend(full_name(test));
    }
    let case_name = |test| {
        let (short, full) = (short_name(test), full_name(test)?);
        Some(if namesakes[&short].len() == 1 { short } else { full })
    };
    let mut nameless = 0;
    let mut rerun = 0;
    for suite in document.descendants() {
        let tests: Vec<_> = suite.children().filter(|node| node.has_tag_name("testcase")).collect();
        let hides_failures = hides_failed_attempts(suite, &tests);
        let mut by_name: BTreeMap<String, Vec<Node<'_, '_>>> = BTreeMap::new();
        for test in tests {
            match case_name(test) {
                Some(name) => by_name.entry(name).or_default().push(test),
                None => nameless += 1,
            }
        }
        for (name, entries) in by_name {
            let (attempts, was_rerun) = attempts(&entries, hides_failures);
            rerun += usize::from(was_rerun);
            let trial = |score| Trial::new(format!("testcase {name}"), &name, "", score);
            results.trials.extend(attempts.into_iter().map(trial));
        }
    }
    if results.trials.is_empty() && nameless > 0 {
        return Err(no_results("none of its tests has a name", "give each test a name"));
    } else if !results.trials.is_empty()
        && results.trials.iter().all(|trial| trial.score == Reading::Blank)
    {
        let hint = "see why they were skipped, such as a missing API key, and run them again";
        return Err(no_results("every test in it was skipped", hint));
    }
    results.caveat(nameless, "test", "had no name to pair by, and did not count");
    results.caveat(rerun, "test", "ran again after failing; each attempt counts as a trial");
    Ok(results)
}

fn parse(text: &str) -> Result<Document<'_>> {
    let hint = "if the run was cut short, run it again; a part of one is never scored";
    // The parser sets memory aside for every tag and attribute before it reads the first.
    if text.bytes().filter(|byte| matches!(byte, b'<' | b'=')).count() * 4 > limits::DOCUMENT_VALUES
    {
        let message = format!("it is past the limit of {} values", limits::DOCUMENT_VALUES);
        return Err(Error::new(Problem::TooLarge, message, "give its scores as a plain table"));
    }
    let document = Document::parse(text.trim_start())
        .map_err(|error| Error::at("it is not whole XML", error, hint))?;
    if !matches!(document.root_element().tag_name().name(), "testsuites" | "testsuite") {
        return Err(unknown_layout());
    }
    Ok(document)
}

/// Returns `classname::name`, where the test's own suite stands in for a class that is absent. Ledgers
/// know cases by this name, with their scores and flags, so it must never change.
fn short_name(test: Node<'_, '_>) -> String {
    let class = test.attribute("classname").or_else(|| test.parent()?.attribute("name"));
    let parts = [class, test.attribute("name")].into_iter().flatten();
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("::")
}

/// The name that tells two tests with one short name apart. All the suites around a test stand in for a
/// class that is absent or empty.
fn full_name(test: Node<'_, '_>) -> Option<String> {
    fn stated<'a>(node: Node<'a, '_>, attribute: &str) -> Option<&'a str> {
        node.attribute(attribute).filter(|text| !text.trim().is_empty())
    }
    let name = stated(test, "name");
    let mut parts = match stated(test, "classname") {
        Some(class) => vec![class],
        None if name.is_none() => return None,
        None => {
            let suites = test.ancestors().filter(|node| node.has_tag_name("testsuite"));
            suites.filter_map(|suite| stated(suite, "name")).collect()
        }
    };
    parts.reverse();
    parts.extend(name);
    Some(parts.join("::"))
}

/// Whether the repeats of a test in this suite are failed attempts that look like passes.
///
/// pytest-rerunfailures writes such an attempt as a bare `testcase`, and leaves it out of the
/// suite's count of tests. pytest counts subtests and teardown errors on top, which can make up the
/// difference, so its repeats are believed only if the count is exact and has none of those errors.
fn hides_failed_attempts(suite: Node<'_, '_>, tests: &[Node<'_, '_>]) -> bool {
    let Some(stated) = suite.attribute("tests").and_then(|count| count.parse::<usize>().ok())
    else {
        return false;
    };
    let is_pytest = suite
        .ancestors()
        .any(|node| matches!(node.attribute("name"), Some("pytest" | "pytest tests")));
    stated < tests.len()
        || (is_pytest && (stated > tests.len() || tests.iter().any(failed_in_teardown)))
}

/// Returns the outcome of each attempt in the entries of one test, and whether any was a rerun.
fn attempts(entries: &[Node<'_, '_>], hides_failures: bool) -> (Vec<Reading>, bool) {
    let mut attempts = Vec::new();
    let mut was_rerun = false;
    let last = entries.last().map(outcome);
    for (position, entry) in entries.iter().enumerate() {
        // pytest writes a second entry for a test that fails and then errs in its teardown.
        if failed_in_teardown(entry) && position > 0 && outcome(&entries[position - 1]) == FAIL {
            continue;
        }
        let own = outcome(entry);
        if hides_failures && own == PASS && position + 1 < entries.len() {
            // The file does not say how the attempt ended, so it is taken to have ended in an error
            // only if the test never got as far as a result.
            let never_ran =
                last == Some(Reading::Error) && !entries.last().is_some_and(failed_in_teardown);
            attempts.push(if never_ran { Reading::Error } else { FAIL });
            was_rerun = true;
            continue;
        }
        attempts.push(own);
        // Surefire lists the other attempts inside the one entry.
        for child in entry.children() {
            match child.tag_name().name() {
                "flakyFailure" | "rerunFailure" => attempts.push(FAIL),
                "flakyError" | "rerunError" => attempts.push(Reading::Error),
                _ => continue,
            }
            was_rerun = true;
        }
    }
    (attempts, was_rerun)
}

fn outcome(test: &Node<'_, '_>) -> Reading {
    if child(test, "error").is_some() {
        Reading::Error
    } else if child(test, "failure").is_some() {
        FAIL
    } else if child(test, "skipped").is_some()
        || matches!(test.attribute("status"), Some("notrun" | "disabled"))
    {
        Reading::Blank
    } else {
        PASS
    }
}

fn failed_in_teardown(test: &Node<'_, '_>) -> bool {
    let message = child(test, "error").and_then(|error| error.attribute("message"));
    message.is_some_and(|message| message.starts_with("failed on teardown"))
}

fn child<'a, 'text>(test: &Node<'a, 'text>, tag: &str) -> Option<Node<'a, 'text>> {
    test.children().find(|child| child.has_tag_name(tag))
}
