//! A table of well-signed records that the rules forbid.
//!
//! A row gives a violation's variants from the outside in, its message, and the steps that lead to
//! it from [`Ledger::new`]. There is a row for each place that can return a violation, and the test
//! fails if a variant has none. `formats.rs` has the rules that differ between formats.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

macro_rules! rows {
    ($($variants:literal, $message:expr, $offer:expr;)*) => {
        pub(crate) const ROWS: &[crate::Row] =
            &[$(crate::Row { variants: $variants, message: $message, offer: $offer }),*];
    };
}

mod episodes;
mod events;
mod evidence;
mod findings;
mod formats;
mod learning;
mod ledger;
mod records;
mod reports;
mod skills;
mod team;
mod weighing;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::fs;
use std::path::Path;

use evoledger_projections::violation::{CandidateFault, MotionFault};
use evoledger_projections::{Misstep, Unmet, Violation};
use evoledger_schemas::FORMAT;

use crate::ledger::Ledger;

struct Row {
    variants: &'static str,
    message: &'static str,
    offer: fn(&mut Ledger) -> Result<(), Violation>,
}

/// The rows for a format. Those in `weighing.rs`, `findings.rs` and `reports.rs` need format 2.
fn rows(format: u32) -> impl Iterator<Item = &'static Row> {
    let tables =
        [records::ROWS, team::ROWS, skills::ROWS, evidence::ROWS, episodes::ROWS, learning::ROWS];
    let newer =
        [weighing::ROWS, findings::ROWS, reports::ROWS].into_iter().filter(move |_| format > 1);
    tables.into_iter().chain(newer).flatten()
}

/// One variant of an enum.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Variant {
    of: String,
    name: String,
}

fn first_word(text: &str) -> String {
    text.chars().take_while(char::is_ascii_alphanumeric).collect()
}

fn variant<T: Debug>(value: &T) -> Variant {
    let of = std::any::type_name::<T>().rsplit("::").next().unwrap().to_owned();
    Variant { of, name: first_word(&format!("{value:?}")) }
}

/// A violation's variant, and those of the enums inside it.
fn variants(violation: &Violation) -> Vec<Variant> {
    let inner = match violation {
        Violation::NoSuch(object) | Violation::NotNextId(object) => vec![variant(object)],
        Violation::EmptyList(list) | Violation::Unsorted(list) => vec![variant(list)],
        Violation::Member(_, fault) => vec![variant(fault)],
        Violation::Unmet(unmet @ Unmet::Twice(_, object)) => vec![variant(unmet), variant(object)],
        Violation::Unmet(unmet) => vec![variant(unmet)],
        Violation::Motion(_, fault @ MotionFault::Overtaken(why)) => {
            [variant(fault)].into_iter().chain(variants(why)).collect()
        }
        Violation::Motion(_, fault) => vec![variant(fault)],
        Violation::Merge(_, objection) => vec![variant(objection)],
        Violation::Policy(_, fault) => vec![variant(fault)],
        Violation::Skill(_, fault) => vec![variant(fault)],
        Violation::Candidate(_, fault @ CandidateFault::NotAutomatic(obstacle)) => {
            vec![variant(fault), variant(obstacle)]
        }
        Violation::Candidate(_, fault) => vec![variant(fault)],
        Violation::Fact(fault) => vec![variant(fault)],
        Violation::Case(_, fault) => vec![variant(fault)],
        Violation::Scorecard(_, fault) => vec![variant(fault)],
        Violation::Label(_, fault) => vec![variant(fault)],
        Violation::Episode(_, misstep @ Misstep::OutOfOrder { step, .. }) => {
            vec![variant(misstep), variant(step)]
        }
        Violation::Episode(_, misstep) => vec![variant(misstep)],
        _ => Vec::new(),
    };
    [variant(violation)].into_iter().chain(inner).collect()
}

/// The variants of every public enum in some source text, as rustfmt lays it out.
fn declared(source: &str) -> Vec<Variant> {
    let mut found = Vec::new();
    for declaration in source.split("\npub enum ").skip(1) {
        let lines = declaration.lines().take_while(|line| *line != "}");
        let names = lines.filter_map(|line| line.strip_prefix("    ")).map(first_word);
        let names = names.filter(|name| !name.is_empty());
        found.extend(names.map(|name| Variant { of: first_word(declaration), name }));
    }
    found
}

#[test]
fn each_record_is_refused_in_every_format_with_its_violation_and_message() {
    let mut wrong = Vec::new();
    for format in 1..=FORMAT {
        for row in rows(format) {
            let found = (row.offer)(&mut Ledger::new(format)).map_err(|violation| {
                let names: Vec<_> = variants(&violation).into_iter().map(|it| it.name).collect();
                (names.join(" "), violation.to_string())
            });
            if found != Err((row.variants.to_owned(), row.message.to_owned())) {
                wrong.push(format!(
                    "format {format}, {} ({}): {found:?}",
                    row.variants, row.message
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_variant_of_every_violation_has_a_row() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut all = declared(&fs::read_to_string(top.join("../schemas/src/policy.rs")).unwrap());
    all.retain(|variant| variant.of == "PolicyFault");
    for file in fs::read_dir(top.join("src/violation")).unwrap() {
        all.extend(declared(&fs::read_to_string(file.unwrap().path()).unwrap()));
    }
    let all = BTreeSet::from_iter(all);
    let violations = rows(FORMAT).filter_map(|row| (row.offer)(&mut Ledger::new(FORMAT)).err());
    let covered: BTreeSet<_> = violations.flat_map(|violation| variants(&violation)).collect();

    let without_row: Vec<_> = all.difference(&covered).collect();
    assert!(without_row.is_empty(), "these have no row: {without_row:?}");
    let unread: Vec<_> = covered.difference(&all).collect();
    assert!(unread.is_empty(), "these were not found in the source: {unread:?}");
}
