//! JUnit XML, which holds one arm and knows only pass, failure, error and skip.

use evoledger_schemas::limits;

use super::table::unknown_layout;
use super::{Results, Trial};
use crate::error::{Error, Problem, Result};
use crate::table::Reading;

pub(super) fn read_junit(text: &str) -> Result<Results> {
    let hint = "if the run was cut short, run it again; a part of one is never scored";
    // The parser sets memory aside for every tag and attribute before it reads the first.
    if text.bytes().filter(|byte| matches!(byte, b'<' | b'=')).count() * 4 > limits::DOCUMENT_VALUES
    {
        let message = format!("it is past the limit of {} values", limits::DOCUMENT_VALUES);
        return Err(Error::new(Problem::TooLarge, message, "give its scores as a plain table"));
    }
    let document = roxmltree::Document::parse(text.trim_start())
        .map_err(|error| Error::at("it is not whole XML", error, hint))?;
    if !matches!(document.root_element().tag_name().name(), "testsuites" | "testsuite") {
        return Err(unknown_layout());
    }
    let tests = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let trials = (1..).zip(tests).map(|(number, test)| {
        let has = |name: &str| test.children().any(|child| child.has_tag_name(name));
        let score = match () {
            () if has("error") => Reading::Error,
            () if has("failure") => Reading::Share(0.0),
            () if has("skipped")
                || matches!(test.attribute("status"), Some("notrun" | "disabled")) =>
            {
                Reading::Blank
            }
            () => Reading::Share(1.0),
        };
        let suite = test.parent().and_then(|suite| suite.attribute("name"));
        let parts = [test.attribute("classname").or(suite), test.attribute("name")];
        let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
        Trial::new(format!("testcase {number}"), parts.join("::"), "", score)
    });
    Ok(Results {
        format: "JUnit",
        scorer: "passed".into(),
        trials: trials.collect(),
        ..Results::default()
    })
}
