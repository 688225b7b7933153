//! Other tools' files, and the plain table however it is saved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evoledger_engine::evidence::gate;
use evoledger_engine::types::{Finding, Policy};
use evoledger_engine::views::{CaseState, Scorecard};
use evoledger_engine::{EvalFiles, Result};
use serde_json::{Value, json};

use crate::world::{World, refusal};

pub(crate) fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/eval-outputs").join(path)
}

fn judged(files: &EvalFiles) -> Result<Scorecard> {
    gate(&fixture(""), files, &Policy::default())
}

/// Compares one arm with its entry in `expected.json`: each case's mean, usable trials and errors.
fn assert_arm(card: &Scorecard, side: usize, expected: &Value, about: &str) {
    let cases = card.cases.iter().filter(|case| case.trials[side] + case.errors[side] > 0);
    let actual = cases.map(|case| {
        (
            case.case.clone(),
            ([case.incumbent, case.candidate][side], case.trials[side], case.errors[side]),
        )
    });
    let expected = expected["trials"].as_object().unwrap().iter().map(|(case, trials)| {
        let errors = trials.as_array().unwrap().iter().filter(|trial| *trial == "error").count();
        (
            case.clone(),
            (expected["scores"][case].as_f64(), trials.as_array().unwrap().len() - errors, errors),
        )
    });
    assert_eq!(actual.collect::<BTreeMap<_, _>>(), expected.collect(), "{about}");
}

#[test]
fn every_sample_file_gives_the_expected_scores_or_its_refusal() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(fixture("expected.json")).unwrap()).unwrap();
    let sets = &expected["score_sets"];
    assert_eq!(expected["fixtures"].as_array().unwrap().len(), 17);
    for sample in expected["fixtures"].as_array().unwrap() {
        let path = |arm: &str| {
            sample["files"][arm].as_str().map_or(format!("inspect/{arm}.eval"), str::to_owned)
        };
        let (old, new) = (path("baseline"), path("candidate"));
        let mut files = if old == new { EvalFiles::of(&old) } else { EvalFiles::each(&old, &new) };
        let both_arms = |files: &EvalFiles, set: &str| {
            let card = judged(files).unwrap();
            assert_arm(&card, 0, &sets[set]["baseline"], &old);
            assert_arm(&card, 1, &sets[set]["candidate"], &new);
        };
        if sample["must_refuse"].is_string() {
            assert!(refusal(judged(&files), "no_results").to_string().contains("status is error"));
        } else if let Some(scorers) = sample["expected_by_scorer"].as_object() {
            let error = refusal(judged(&files), "ambiguous");
            assert!(
                scorers.keys().all(|scorer| error.to_string().contains(scorer))
                    && error.hint().contains("--scorer")
            );
            let world = World::empty();
            for (scorer, set) in scorers {
                world.write("old.csv", format!("case,{scorer}\niso-basic,1\n"));
                (files.incumbent, files.scorer) =
                    (Some(world.path("old.csv")), Some(scorer.clone()));
                assert_arm(
                    &judged(&files).unwrap(),
                    1,
                    &sets[set.as_str().unwrap()]["candidate"],
                    scorer,
                );
            }
        } else {
            both_arms(&files, sample["expected"].as_str().unwrap());
            if let Some(set) = sample["expected_if_success_flag_used"].as_str() {
                files.scorer = Some("success".into());
                both_arms(&files, set);
            }
        }
    }
}

#[test]
fn trials_that_junit_names_as_cases_are_pointed_out_and_can_be_folded() {
    let mut files = EvalFiles::each("pytest/baseline.xml", "pytest/candidate.xml");
    assert!(judged(&files).unwrap().caveats.iter().any(|caveat| caveat.contains("--fold-trials")));
    files.fold_trials = true;
    let card = judged(&files).unwrap();
    let case = card.cases.iter().find(|case| case.case.ends_with("[month-name]")).unwrap();
    assert_eq!(
        (card.n, case.incumbent, case.candidate, case.trials),
        (12, Some(0.5), Some(1.0), [2, 2])
    );
}

#[test]
fn skill_creators_negative_delta_for_an_improvement_is_ignored() {
    let card = judged(&EvalFiles::of("skill-creator/benchmark-old-skill.json")).unwrap();
    assert_eq!(
        (card.n, card.mean, card.worse),
        (11, Some(0.3409090909090909), vec!["7".to_owned()])
    );
}

fn from_text(text: impl AsRef<[u8]>, set: impl FnOnce(&mut EvalFiles)) -> Result<Scorecard> {
    let world = World::empty();
    world.write("results", text);
    let mut files = EvalFiles::of(world.path("results"));
    set(&mut files);
    judged(&files)
}

#[test]
fn no_runs_or_a_cut_file_is_an_error_and_never_a_verdict() {
    let whole = |path| std::fs::read(fixture(path)).unwrap();
    for (bytes, code) in [
        (br#"{"metadata": {}, "runs": [], "run_summary": {}}"#.to_vec(), "no_results"),
        (br#"{"results": {"results": []}}"#.to_vec(), "no_results"),
        (b"case,incumbent,candidate\n".to_vec(), "no_results"),
        (Vec::new(), "no_results"),
        (b"case,incumbent,candidate\na,1,error\nb,error,1\n".to_vec(), "unpaired"),
        (whole("promptfoo/two-prompts.jsonl")[..50_000].to_vec(), "invalid_input"),
        (whole("inspect/baseline.eval")[..20_000].to_vec(), "invalid_input"),
        (whole("pytest/baseline.xml")[..5_000].to_vec(), "invalid_input"),
    ] {
        refusal(from_text(bytes, |_| ()), code);
    }
    assert!(
        refusal(from_text("a,b\n1,2\n", |_| ()), "unknown_layout")
            .hint()
            .contains("case,incumbent,candidate")
    );
}

#[test]
fn the_vectors_that_expect_an_error_get_it() {
    let vectors: Value =
        serde_json::from_slice(&std::fs::read(fixture("../gate/vectors.json")).unwrap()).unwrap();
    let failing: Vec<_> = vectors["gate"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|v| v["expected"]["error"].is_string())
        .collect();
    assert_eq!(failing.len(), 4);
    for vector in failing {
        let (world, mut policy) = (World::empty(), Policy::default());
        let arms = ["incumbent", "candidate"].map(|arm| vector[arm].as_array().unwrap());
        let rows =
            arms[0].iter().zip(arms[1]).enumerate().map(
                |(case, (old, new))| json!({"case": case, "incumbent": old, "candidate": new}),
            );
        // One case with no trials stands for a file that pairs nothing.
        world.write(
            "t",
            json!(
                rows.chain([json!({"case": "x", "incumbent": [], "candidate": []})])
                    .collect::<Vec<_>>()
            )
            .to_string(),
        );
        // Gate 1 took no `delta` below 0. The lowest that is refused now is -1.
        policy.delta = vector["delta"].as_f64().unwrap().floor();
        match vector["expected"]["error"].as_str().unwrap() {
            "bad_look" => {
                let tally = evoledger_projections::gate::Tally::default();
                let look = serde_json::from_value(vector["look"].clone()).unwrap();
                assert_eq!(
                    evoledger_projections::gate::v1::judge_at(&policy, &tally, true, look),
                    None
                );
            }
            code => drop(refusal(gate(&world.path(""), &EvalFiles::of("t"), &policy), code)),
        }
    }
}

#[test]
fn it_never_guesses_which_side_is_the_candidate() {
    let long = "case,arm,score\na,v1,0\na,v2,1\n";
    let error = refusal(from_text(long, |_| ()), "ambiguous");
    assert!(error.to_string().ends_with("v1, v2") && error.hint().contains("--candidate-arm"));
    assert_eq!(from_text(long, |f| f.candidate_arm = Some("v1".into())).unwrap().mean, Some(-1.0));
    refusal(from_text(long, |f| f.candidate_arm = Some("v3".into())), "ambiguous");
    refusal(from_text("case,arm,score\na,baseline,0\na,v2,1\n", |_| ()), "ambiguous");

    let mut unnamed = EvalFiles::of("inspect/baseline.eval");
    unnamed.files.push("inspect/candidate.eval".into());
    assert!(refusal(judged(&unnamed), "ambiguous").hint().contains("--incumbent FILE"));
    refusal(
        judged(&EvalFiles::each("pytest/baseline.xml", "pytest/baseline.xml")),
        "invalid_input",
    );
}

const TABLE: &str = "case,incumbent,candidate\ncafé,0.5,0.75\nb,1,0\nc,0.57,1\n";

fn scores(card: Scorecard) -> Vec<(String, Option<f64>, Option<f64>)> {
    card.cases.into_iter().map(|case| (case.case, case.incumbent, case.candidate)).collect()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn the_plain_table_reads_the_same_however_it_is_saved_or_typed() {
    let expected = [("b", 1.0, 0.0), ("c", 0.57, 1.0), ("café", 0.5, 0.75)]
        .map(|(case, old, new)| (case.to_owned(), Some(old), Some(new)));
    let texts = [
        TABLE.to_owned(),
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")),
        TABLE.replace('\n', "\r"),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', " , "),
TABLE.replace('é', "e\u{301}"),
        format!("sep=;\n{}", TABLE.replace(',', ";").replace('.', ",")),
        TABLE.replace("0.5,0.75", "\"0,5\",\"0,75\""),
        format!("[Q1] \"Eval results,,\nRun on Monday\n\n,,\n{}\n,,\n\n", TABLE.replace("\nb,", "\n\n,,\nb,")),
        TABLE.replace("case,incumbent,candidate", " Task ,BASELINE,After score"),
        TABLE.replace("0.5,0.75", "50%,75 %").replace("0.57", "57%").replace("1,0\n", "PASS,fail\n"),
        "ID,Before (%),After (%)\ncafé,50,75\nb,100,0\nc,57,100\n".into(),
        TABLE.replace('\n', ",,\n"),
        format!("|{}", TABLE.replace(',', " | ").replace('\n', " |\n|")).replacen("\n", "\n|---|---|---|\n", 1),
        "arm,score,case,notes\nBaseline,.5,café,x\nCandidate,0.75,café,\n\
            baseline,true,b,\ncandidate,false,b,\nbaseline,0.57,c,\n\
            candidate,1,c,\n".into(),
        r#"[{"case":"café","incumbent":[0,1],"candidate":0.75},{"case":"b","incumbent":true,"candidate":"fail"},{"case":"c","incumbent":0.57,"candidate":1}]"#.into(),
        "{\"id\":\"c\",\"before\":0.57,\"after\":1}\n\n\
            {\"id\":\"b\",\"before\":1,\"after\":0}\n\
            {\"id\":\"café\",\"before\":0.5,\"after\":0.75}".into(),
    ];
    let encoded = [
        utf16(&format!("\u{feff}{TABLE}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{TABLE}"), u16::to_be_bytes),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let card = from_text(&bytes, |_| ())
            .unwrap_or_else(|error| panic!("{}: {error}", bytes.escape_ascii()));
        assert_eq!(scores(card), expected, "{}", bytes.escape_ascii());
    }
}

#[test]
fn an_encoding_is_never_guessed() {
    let latin = TABLE.chars().map(|c| c as u8).collect();
    let one_broken_byte =
        ["case,incumbent,candidate,notes\ncafé,0,1,\nb,0,1,".as_bytes(), b"\xff\n"].concat();
    for (bytes, line) in [(utf16(TABLE, u16::to_le_bytes), 1), (latin, 2), (one_broken_byte, 3)] {
        let error = from_text(&bytes, |_| ()).unwrap_err();
        assert!(
            error.to_string().ends_with(&format!("line {line}: it is not UTF-8 text")),
            "{error}"
        );
        assert!(error.hint().contains("CSV UTF-8"));
    }
}

#[test]
fn what_cannot_be_read_for_sure_names_its_row_and_cause() {
    for (row, problem) in [
        ("d,0,5,0,75", "row 7: it has more cells"),
        ("d,good,1", "row 7: \"good\" cannot be read as incumbent"),
        ("d,0.5,85", "row 7: the score 85 of d is not from 0 to 1"),
        ("Average,0.69,0.58", "row 7: \"Average\" looks like a summary"),
        ("Mean,1,1\nMedian,1,1\nMin,0,0\nMax,1,1", "row 7: \"Mean\" looks like a summary"),
        (",0.69,0.58", "row 7: it names no case"),
    ] {
        let error = from_text(format!("Results\n{TABLE}\n{row}\n"), |_| ()).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
    for other in ["A", "a.", "\u{ff41}"] {
        let table = format!("case,arm,score\na,incumbent,0\n{other},candidate,1\n");
        assert!(
            refusal(from_text(table, |_| ()), "invalid_input")
                .to_string()
                .contains("spelled two ways")
        );
    }
    refusal(
        from_text("case,model,arm,score\na,small,before,0\na,big,after,1\n", |_| ()),
        "invalid_input",
    );
    refusal(from_text("id,task,before,after\n1,a,0,1\n", |_| ()), "ambiguous");
    refusal(
        from_text("case,before,after\na,\"1,234\",5\n", |f| f.range = Some((0.0, 5000.0))),
        "invalid_input",
    );
}

#[test]
fn columns_scales_and_directions_can_be_named() {
    let set = |files: &mut EvalFiles| {
        files.columns = [("case", "Question"), ("incumbent", "v1"), ("candidate", "v2")]
            .map(|(a, b)| (a.into(), b.into()))
            .into();
        (files.range, files.lower_is_better) = (Some((1.0, 5.0)), true);
    };
    assert_eq!(
        scores(from_text("Question,v2,v1\na,2,5\n", set).unwrap()),
        [("a".to_owned(), Some(0.0), Some(0.75))]
    );
}

#[test]
fn a_crashed_trial_that_is_written_as_zero_is_an_error() {
    for table in [
        "case,arm,score,error\na,incumbent,1,\na,candidate,1,\nb,incumbent,1,false\nb,candidate,0,\
         timeout\n",
        "case,incumbent,candidate,candidate_error\na,1,1,\nb,1,0,true\n",
        "case,before,after,Error After\na,1,1,\nb,1,0,timeout\n",
        "case,incumbent,candidate,error\na,1,1,\nb,1,0,candidate\n",
        "case,incumbent,candidate,error\na,1,1,\nb,1,0,timeout\n",
        r#"[{"case": "a", "before": 1, "after": 1, "slice": null}, {"case": "b", "before": 1, "after": NaN}]"#,
    ] {
        let card = from_text(table, |_| ()).unwrap();
        assert_eq!(
            (card.reason, card.mean, card.cases[1].state),
            (Finding::IncompleteCases, Some(0.0), CaseState::Incomplete),
            "{table}"
        );
        assert_eq!(card.candidate_errors, 1, "{table}");
    }
}
