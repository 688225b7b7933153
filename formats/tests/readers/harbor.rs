use std::fs;

use evoledger_formats::evals::read_job_folder;
use serde_json::{Value, json};

use crate::runs::*;

fn trial(key: &str, value: Value) -> Value {
    let mut trial = parsed(&hard("harbor-new.json"));
    trial[key] = value;
    trial
}

#[test]
fn a_trials_file_is_read_with_or_without_paths() {
    let paths = [("case", "task_name"), ("score", "verifier_result.rewards.reward")];
    for how in [columns(&[]), columns(&paths)] {
        let run = two_with(hard("harbor-old.json"), hard("harbor-new.json"), &how).unwrap();
        assert_eq!(gain(&run), (1, 1.0));
    }
}

#[test]
fn an_exception_or_a_missing_reward_is_an_error() {
    let timeout = json!({"exception_type": "AgentTimeoutError"});
    let new = json!([
        trial("exception_info", timeout.clone()),
        trial("step_results", json!([{"exception_info": timeout}])),
        trial("verifier_result", Value::Null),
        trial("agent_result", json!({"cost_usd": 0.25})),
    ]);
    let run = two(hard("harbor-old.json"), new).unwrap();
    assert_eq!(
        (trials(&run, 1), run.cost.candidate),
        (vec![None, None, None, Some(1.0)], Some(0.25))
    );

    let mut crashed = trial("exception_info", timeout);
    crashed["verifier_result"] = Value::Null;
    assert_refused(one(crashed), "the first error is AgentTimeoutError");
}

#[test]
fn a_job_with_two_agents_is_not_taken_for_one_arm() {
    let agents = ["a", "b"]
        .map(|name| trial("agent_info", json!({"name": name, "model_info": {"name": "m"}})));
    assert_refused(
        two(hard("harbor-old.json"), json!(agents)),
        "it does not say which arm to take",
    );
}

#[test]
fn a_jobs_folder_is_read_only_when_it_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let write = |trial: &str, text: &str| {
        fs::create_dir_all(folder.path().join(trial)).unwrap();
        fs::write(folder.path().join(trial).join("result.json"), text).unwrap();
    };
    let read = || {
        let job = String::from_utf8(read_job_folder(folder.path())?).unwrap();
        two(hard("harbor-old.json"), job)
    };
    assert_refused(read(), "no result.json");
    write("", r#"{"n_total_trials": 2, "stats": {"n_retries": 3}}"#);
    assert_refused(read(), "none of its trials");
    write("a__1", &hard("harbor-new.json"));
    assert_refused(read(), "1 of its 2 trials");
    write("t__2", "{\"task_name\"");
    assert_refused(read(), "not whole JSON");
    write("t__2", "{}");
    assert_refused(read(), "not the result of a Harbor job or trial");
    write("t__2", &hard("harbor-old.json"));
    let run = read().unwrap();
    assert_eq!(trials(&run, 1), [Some(1.0), Some(0.0)]);
    assert_caveats(&run, &["3 attempts ended in an error"]);
}
