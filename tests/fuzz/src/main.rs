//! Gives libFuzzer's inputs to the parser that `PARSER` names.
#![no_main]

use std::sync::LazyLock;

use evoledger_fuzz::{Parser, parser};

static CHOSEN: LazyLock<Parser> =
    LazyLock::new(|| parser(&std::env::var("PARSER").expect("PARSER names a parser")));

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
