//! Our own parsers, each as a function that takes any bytes, and panics only if something is wrong.
//! `tests/fuzz/run` searches for such bytes, and what it has found is kept in `found/`.
#![allow(clippy::unwrap_used, reason = "a panic is how a fault is reported")]

mod outside;
mod stored;

/// Reads one input.
pub type Parser = fn(&[u8]);

/// The parser with this name.
pub fn parser(name: &str) -> Parser {
    match name {
        "results" => outside::results,
        "cases" => outside::cases,
        "forms" => outside::forms,
        "skill" => outside::skill,
        "findings" => outside::findings,
        "sessions" => outside::sessions,
        "secrets" => outside::secrets,
        "records" => stored::records,
        "proofs" => stored::proofs,
        "pack" => stored::pack,
        _ => panic!("there is no parser called {name}"),
    }
}

#[test]
fn every_input_that_once_failed_passes() {
    let list = |dir| std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mut inputs = 0;
    for dir in list(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("found")) {
        for file in list(dir.clone()) {
            println!("{}", file.display());
            parser(dir.file_name().unwrap().to_str().unwrap())(&std::fs::read(file).unwrap());
            inputs += 1;
        }
    }
    assert!(inputs > 0);
}
