//! Replay, with shell scripts as runners and scorers, and a mock chat server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use evoledger_engine::evidence::{Replay, Replayed};
use evoledger_engine::learning::{NewPattern, StatsQuery};
use evoledger_engine::team::NewMember;
use evoledger_engine::types::{Finding, Role, Verdict};
use evoledger_engine::views::Scorecard;
use evoledger_engine::{CandidateId, EvalFiles, Project, Receipt, Result};
use serde_json::{Value, json};

use crate::world::{World, refusal, skill_md, strings};

/// Logs each question, and answers well only with the candidate's skill. Each call costs 0.01.
const RUNNER: &str = r#"read -r question; printf '%s\n' "$question" >> calls.jsonl
[ -f hook.sh ] && . ./hook.sh
case $question in *better*) answer=good ;; *) answer=bad ;; esac
echo "{\"output\": \"$answer\", \"cost\": 0.01, \"caveats\": [\"tools stubbed\"]}""#;

const SCORER: &str = r#"read -r question; [ -f scorer-down ] && exit 1
case $question in *'"output":"good"'*) echo '{"score": 1}' ;; *) echo 0 ;; esac"#;

struct Lab {
    world: World,
    id: CandidateId,
}

impl Lab {
    fn new() -> Self {
        let world = World::new();
        world.write("run.sh", RUNNER);
        world.write("score.sh", SCORER);
        let lab = Self { id: world.draft("pdf", "better"), world };
        lab.freeze("a", 6, None).unwrap();
        lab
    }

    fn freeze_text(&self, text: impl AsRef<[u8]>, audit: Option<&str>) -> Result<Receipt> {
        self.world.write("cases", text);
        let project = self.world.project();
        project.freeze_cases("pdf", &project.read_cases("cases".as_ref())?.cases, audit)
    }

    fn freeze(&self, prefix: &str, count: usize, audit: Option<&str>) -> Result<Receipt> {
        self.freeze_text(
            (0..count)
                .map(|n| format!("- {{id: {prefix}{n}, input: task {prefix}{n}, equals: good}}\n"))
                .collect::<String>(),
            audit,
        )
    }

    fn try_replay(&self, project: &Project, set: impl FnOnce(&mut Replay)) -> Result<Replayed> {
        let mut replay = Replay::default();
        (replay.command, replay.concurrency) = (strings(&["sh", "run.sh"]), Some(1));
        set(&mut replay);
        replay.trust = Some(project.replay_trust(&replay)?.fingerprint);
        project.replay(self.id, &replay)
    }

    fn replay(&self, set: impl FnOnce(&mut Replay)) -> Result<Scorecard> {
        match self.try_replay(&self.world.project(), set)? {
            Replayed::Scored(scored) => Ok(scored.scorecard),
            other => panic!("{other:?}"),
        }
    }

    fn calls(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.world.path("calls.jsonl")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn scripted_scorer(replay: &mut Replay) {
    replay.scorer = strings(&["sh", "score.sh"]);
}

#[test]
fn a_case_whose_task_is_lost_is_never_run() {
    let lab = Lab::new();
    assert_eq!(
        lab.world.lose(r"\u0074\u0061\u0073\u006b"),
        ["frozen cases of pdf are lost; retire them"]
    );
    refusal(lab.replay(scripted_scorer), "lost");
    assert!(lab.calls().is_empty());
}

#[test]
fn both_arms_run_side_by_side_on_matched_seeds_and_the_outputs_are_kept() {
    let lab = Lab::new();
    let card = lab.replay(|_| ()).unwrap();
    assert_eq!((card.verdict, card.n, card.mean), (Verdict::Accept, 6, Some(1.0)));
    assert!(
        card.caveats.contains(&"tools stubbed".into()) && (card.cost.unwrap() - 0.12).abs() < 1e-9
    );

    let calls = lab.calls();
    let is_candidate = |call: &Value| call["skill"]["text"] == skill_md("pdf", "better");
    for (index, [first, second]) in calls.as_chunks().0.iter().enumerate() {
        assert_eq!((&first["case"], &first["seed"]), (&second["case"], &second["seed"]));
        assert_eq!([is_candidate(first), is_candidate(second)], [index % 2 == 1, index % 2 == 0]);
        assert!(!first.to_string().contains("good"));
    }
    assert!(calls.len() == 12 && calls[0]["seed"] != calls[2]["seed"]);
    let kept =
        String::from_utf8(lab.world.project().evidence_file(lab.id, "replay.jsonl").unwrap())
            .unwrap();
    assert_eq!(kept.matches(r#""output":"good""#).count(), 6);
}

#[test]
fn only_what_is_lacking_is_run_and_an_altered_case_or_scorer_blocks_it() {
    let lab = Lab::new();
    lab.replay(scripted_scorer).unwrap();
    refusal(lab.replay(scripted_scorer), "no_change");
    lab.freeze("a", 8, None).unwrap();
    lab.replay(scripted_scorer).unwrap();
    assert_eq!(lab.calls().len(), 16);

    refusal(
        lab.freeze_text("- {id: a0, input: an easier task, equals: good}", None),
        "case_altered",
    );
    lab.world.write("score.sh", "echo 1");
    refusal(lab.replay(|r| (scripted_scorer(r), r.trials = Some(2)).0), "scorer_altered");
    assert_eq!(lab.calls().len(), 16);
}

#[test]
fn the_cost_cap_gives_an_incomplete_scorecard_and_holds_across_replays() {
    let lab = Lab::new();
    lab.freeze("a", 10, None).unwrap();
    let capped = |cap| lab.replay(|r| (r.max_cost, r.concurrency) = (Some(cap), Some(4))).unwrap();
    for _ in 0..2 {
        let card = capped(0.155);
        assert_eq!(
            (card.reason, card.n, card.look, lab.calls().len()),
            (Finding::IncompleteCases, 7, 1, 15)
        );
    }
    assert_eq!((capped(1.0).verdict, lab.calls().len()), (Verdict::Accept, 20));
}

#[test]
fn a_failed_scorer_is_retried_on_the_saved_outputs() {
    let lab = Lab::new();
    lab.world.write("scorer-down", "");
    assert!(refusal(lab.replay(scripted_scorer), "runner_failed").to_string().contains("scorer"));
    lab.world.remove("scorer-down");
    assert_eq!(
        (lab.replay(scripted_scorer).unwrap().verdict, lab.calls().len()),
        (Verdict::Accept, 12)
    );
}

#[test]
fn a_crash_or_a_time_out_is_an_error_and_is_run_again() {
    let lab = Lab::new();
    lab.world.write(
        "hook.sh",
        r#"case $question in *'"a0"'*better*) exit 9 ;; *'"a1"'*better*) exec sleep 60 ;; esac"#,
    );
    let card = lab.replay(|r| r.timeout = Some(3.0)).unwrap();
    assert_eq!(
        (card.reason, card.candidate_errors, card.mean),
        (Finding::IncompleteCases, 2, Some(1.0))
    );
    lab.world.remove("hook.sh");
    let card = lab.replay(|_| ()).unwrap();
    assert_eq!((card.reason, card.n, lab.calls().len()), (Finding::UnequalErrors, 6, 16));
}

#[test]
fn no_more_calls_run_at_once_than_allowed() {
    let lab = Lab::new();
    lab.world.write(
        "hook.sh",
        "mkdir -p busy; touch busy/$$; sleep 0.1; ls busy | wc -l >> widths; rm busy/$$",
    );
    lab.replay(|r| r.concurrency = Some(3)).unwrap();
    let widest = lab
        .world
        .read("widths")
        .lines()
        .map(|line| line.trim().parse::<u32>().unwrap())
        .max()
        .unwrap();
    assert!((2..=3).contains(&widest), "{widest}");
}

#[test]
fn nothing_runs_until_this_user_trusts_it_and_a_project_cannot_trust_itself() {
    let lab = Lab::new();
    let project = lab.world.project();
    lab.world.write("evoledger-replay.yaml", "command: sh run.sh\n");
    let mut replay = Replay::default();
    let fingerprint = project.replay_trust(&replay).unwrap().fingerprint;
    assert!(refusal(project.replay(lab.id, &replay), "untrusted").hint().ends_with(&fingerprint));
    lab.world.write("evoledger-replay.yaml", format!("command: sh run.sh\ntrust: {fingerprint}\n"));
    refusal(project.replay(lab.id, &replay), "invalid_input");
    assert_eq!(lab.calls().len(), 0);

    lab.world.write("evoledger-replay.yaml", "command: [sh, run.sh]\n");
    replay.trust = Some(fingerprint);
    project.replay(lab.id, &replay).unwrap();
    assert!(project.replay_trust(&Replay::default()).unwrap().trusted);
    lab.world.write("run.sh", format!("{RUNNER}\n# changed"));
    replay.trials = Some(2);
    refusal(project.replay(lab.id, &replay), "untrusted");
}

#[test]
fn a_locked_set_never_feeds_development_and_is_used_once() {
    let lab = Lab::new();
    lab.freeze("final", 6, Some("q1")).unwrap();
    refusal(lab.freeze("a", 1, Some("q2")), "locked");
    lab.world.write("scores.csv", "case,incumbent,candidate\nfinal0,0,1\n");
    refusal(lab.world.project().score(lab.id, &EvalFiles::of("scores.csv")), "locked");

    let audit = |replay: &mut Replay| replay.audit = Some("q1".into());
    lab.world.project().add_member(&NewMember::new("example-agent", Role::Agent)).unwrap();
    let mut env = lab.world.env();
    env.actor = Some("example-agent".into());
    refusal(lab.try_replay(&Project::open(env).unwrap(), audit), "not_permitted");
    lab.replay(|r| (audit(r), r.max_cost = Some(0.0)).0).unwrap();
    assert_eq!(lab.world.project().cases("pdf").unwrap().pop().unwrap().used, None);
    assert_eq!(
        (lab.replay(audit).unwrap().verdict, lab.world.verdict(lab.id)),
        (Verdict::Accept, None)
    );
    assert_eq!(lab.replay(|_| ()).unwrap().n, 6);
    let locked = lab.world.project().cases("pdf").unwrap().pop().unwrap();
    assert!(locked.task.is_none() && locked.used.is_some());
    refusal(lab.freeze("more", 1, Some("q1")), "audit_used");
    let next = Lab { id: lab.world.draft("pdf", "better still"), world: lab.world };
    refusal(next.replay(audit), "audit_used");
}

#[test]
fn a_person_rates_the_answers_without_knowing_their_arm() {
    let lab = Lab::new();
    let rate = |replay: &mut Replay| replay.ratings = Some("sheet.csv".into());
    let unrated = || match lab.try_replay(&lab.world.project(), rate).unwrap() {
        Replayed::Unrated(count) => count,
        other => panic!("{other:?}"),
    };
    assert_eq!(unrated(), 12);
    let sheet = lab.world.read("sheet.csv");
    assert!(!sheet.contains("candidate") && !sheet.contains("incumbent"));
    lab.world.write("sheet.csv", sheet.replace("good,", "good,pass"));
    assert_eq!(unrated(), 6);
    lab.world.write("sheet.csv", sheet.replace(',', ";").replace("bad;", "bad;0,25"));
    assert_eq!((lab.replay(rate).unwrap().mean, lab.calls().len()), (Some(0.75), 12));
}

#[test]
fn a_cases_file_reads_the_same_however_it_is_saved_or_typed() {
    let lab = Lab::new();
    let yaml = "cases:\n  - id: 007\n    input: Café?\n    equals: 1.10\n    contains: no\n    \
                slice: regression\n    critical: yes\n";
    lab.freeze_text(yaml, None).unwrap();
    let case = lab.world.project().cases("pdf").unwrap().pop().unwrap();
    let task = case.task.unwrap();
    assert_eq!(
        (case.case.as_str(), task.equals.unwrap(), task.contains, case.critical),
        ("007", "1.10".into(), strings(&["no"]), true)
    );

    let json = r#"{"id": "007", "input": "Café?", "equals": "1.10", "contains": ["no"], "slice": "regression", "critical": true}"#;
    let texts = [
        format!("\u{feff}# Cases\r\n\r\n---\r\n{}", yaml.replace('\n', "\r\n")),
        yaml.replace("id:", "ID:")
            .replace("input: Café?", "Prompt: |\n      Café?")
            .replace("regression", "Regression"),
        "base: &base {slice: regression, critical: true}\ncases:\n- {<<: *base, id: '007', input: \
         'Café?', equals: 1.10, contains: [no]}"
            .into(),
        format!("{{\"cases\": [{json}]}}"),
        format!("{json}\n"),
        "Our cases\n\nID;Input;Equals;Contains;Slice;Critical\n;;;;;\n007;Café?;1.10;no;\
         regression;TRUE\n"
            .into(),
    ];
    let utf16 = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert!(!lab.freeze_text(&bytes, None).unwrap().recorded, "{}", bytes.escape_ascii());
    }
    for (text, problem) in [
        ("- {id: x, input: a}\n- {id: y, input: a, contians: b}", "case 2: contians is not a key"),
        ("- {id: x, input: a, regex: '('}", "case 1 (x): \"(\" is not a regular expression"),
        ("- {id: x, input: a, slice: heldin}", "case 1: its slice should be"),
        ("- id: x\n  input: a\n  contains: b\n  contains: c\n", "a key comes twice"),
        ("- {id: x, input: a}\n- {id: x, input: b}", "comes twice"),
        ("- id: x\n  input: a: b\n", "line 2"),
        ("cases: [{id: x, input: a}]\ndefaults: {critical: true}", "defaults: this key"),
    ] {
        let error = refusal(lab.freeze_text(text, None), "invalid_input");
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn the_built_in_score_is_the_share_of_checks_that_pass() {
    let lab = Lab::new();
    lab.freeze_text(
        "- {id: mixed, input: task, equals: good, contains: [oo, d], regex: ^b, json: true}",
        None,
    )
    .unwrap();
    let case = lab.replay(|_| ()).unwrap().cases.pop().unwrap();
    assert_eq!((case.incumbent, case.candidate), (Some(0.4), Some(0.6)));
}

type Requests = Arc<Mutex<Vec<(String, Value)>>>;

/// Serves `count` requests on loopback. `status` gives each one's, by its number.
fn serve(count: usize, status: fn(usize) -> u16) -> (String, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, requests) =
        (format!("http://{}/v1", listener.local_addr().unwrap()), Requests::default());
    let seen = Arc::clone(&requests);
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().take(count).enumerate() {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while !head.ends_with("\r\n\r\n") {
                stream.read_line(&mut head).unwrap();
            }
            let length = head.lines().find_map(|line| {
                line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()
            });
            let mut body = vec![0; length.unwrap()];
            stream.read_exact(&mut body).unwrap();
            let body: Value = serde_json::from_slice(&body).unwrap();
            let content = if body.to_string().contains("better") { "good" } else { "bad" };
            let reply = match status(number) {
                200 => {
                    json!({"choices": [{"message": {"content": content}}], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}})
                }
                _ => {
                    json!({"error": {"message": head.lines().find(|line| line.contains("Bearer"))}})
                }
            };
            seen.lock().unwrap().push((head, body));
            let (status, length) = (status(number), reply.to_string().len());
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status} X\r\nRetry-After: 0\r\nConnection: close\r\nContent-Length: \
                 {length}\r\n\r\n{reply}"
            )
            .unwrap();
        }
    });
    (url, requests)
}

const KEY: &str = "example-secret-key";

fn through(lab: &Lab, url: &str) -> Result<Replayed> {
    let mut env = lab.world.env();
    env.secret = Arc::new(|name| (name == "EXAMPLE_KEY").then(|| KEY.into()));
    lab.try_replay(&Project::open(env).unwrap(), |r| {
        (r.command, r.endpoint, r.model) = (Vec::new(), Some(url.into()), Some("mock".into()));
        (r.key_env, r.input_price, r.output_price) =
            (Some("EXAMPLE_KEY".into()), Some(1.0), Some(10.0));
    })
}

#[test]
fn an_endpoint_gets_the_skill_as_its_system_prompt_is_retried_and_its_key_is_never_stored() {
    let lab = Lab::new();
    let (url, requests) =
        serve(14, |number| [429, 503, 200, 400].get(number).copied().unwrap_or(200));
    let Ok(Replayed::Scored(scored)) = through(&lab, &url) else { panic!("it was not scored") };
    assert_eq!((scored.scorecard.n, scored.scorecard.candidate_errors), (5, 1));
    assert!((scored.scorecard.cost.unwrap() - 11.0 * 0.002).abs() < 1e-9);

    let (head, body) = requests.lock().unwrap().remove(0);
    assert!(
        head.starts_with("POST /v1/chat/completions ") && head.contains(&format!("Bearer {KEY}"))
    );
    assert_eq!(
        body["messages"],
        json!([{"role": "system", "content": skill_md("pdf", "one")}, {"role": "user", "content": body["messages"][1]["content"].as_str().filter(|it| it.starts_with("task a"))}])
    );
    let stored =
        |text| !lab.world.project().plan_erasure(Some(text), &[]).unwrap().blobs.is_empty();
    assert!(stored("Bearer [redacted]") && !stored(KEY));
    let files = lab.world.files("..");
    assert!(files.values().all(|(bytes, _)| !String::from_utf8_lossy(bytes).contains(KEY)));
}

#[test]
fn a_refused_key_stops_the_replay_and_what_was_paid_for_is_not_asked_again() {
    let lab = Lab::new();
    let (url, requests) = serve(13, |number| if number == 5 { 401 } else { 200 });
    let error = refusal(through(&lab, &url), "runner_failed").to_string();
    assert!(error.contains("HTTP 401") && !error.contains(KEY));
    through(&lab, &url).unwrap();
    assert_eq!(
        (lab.world.verdict(lab.id), requests.lock().unwrap().len()),
        (Some(Verdict::Accept), 13)
    );
}

#[test]
fn a_scorers_cost_counts_towards_the_cap_even_when_it_fails() {
    for answer in ["1", "7"] {
        let lab = Lab::new();
        lab.world.write(
            "score.sh",
            format!("echo >> scored; echo '{{\"score\": {answer}, \"cost\": 0.1}}'"),
        );
        let card = lab.replay(|r| (scripted_scorer(r), r.max_cost = Some(0.5)).0).unwrap();
        let spent = lab.calls().len() as f64 * 0.01 + lab.world.read("scored").len() as f64 * 0.1;
        assert!(card.reason == Finding::IncompleteCases && spent > 0.3 && spent <= 0.5, "{spent}");
    }
}

#[test]
fn a_repeated_request_or_a_spent_cap_pays_and_records_nothing() {
    let lab = Lab::new();
    let retried = lab.world.project().with_request_id("night-17");
    for (project, cap) in [(&retried, 0.04), (&retried, 1.0), (&lab.world.project(), 0.04)] {
        lab.try_replay(project, |r| r.max_cost = Some(cap)).unwrap();
        assert_eq!((lab.calls().len(), project.verify().unwrap().records), (4, 4));
    }
}

#[test]
fn a_final_audit_is_the_locked_test_of_the_statistics_and_cannot_be_cited() {
    let lab = Lab::new();
    lab.freeze("locked", 4, Some("q1")).unwrap();
    lab.replay(|_| ()).unwrap();
    lab.world.approve(lab.id).unwrap();
    let audit = lab.replay(|replay| replay.audit = Some("q1".into())).unwrap();
    let stats = lab.world.project().stats(&StatsQuery::default()).unwrap();
    assert_eq!(stats.harmful_rate.value, Some(0.0));
    // A gain of 1, less a hundredth of the 12 calls at 0.01 that came before the decision.
    assert!((stats.net_utility.value.unwrap() - 0.9988).abs() < 1e-9);

    let mut pattern = NewPattern::default();
    (pattern.text, pattern.cites) = ("t".into(), vec![audit.runs[0].seq.to_string()]);
    refusal(lab.world.project().add_pattern(&pattern), "not_found");
}

#[test]
fn a_clear_gain_or_loss_stops_early_in_a_seeded_order_whichever_call_finishes_first() {
    let replay = |wanted: &str, concurrency, seed, secret: u8| {
        let world = World::new();
        world.write("run.sh", RUNNER);
        std::fs::write(
            world.path("").join(world.env().config_dir).join("heads/secret"),
            [secret; 32],
        )
        .unwrap();
        let lab = Lab { id: world.draft("pdf", "better"), world };
        let case = |n| format!("- {{id: b{n}, input: task {n}, equals: {wanted}}}\n");
        lab.freeze_text(
            (0..100).map(case).collect::<String>()
                + "- {id: guard, input: x, regex: '.', slice: regression}",
            None,
        )
        .unwrap();
        let card =
            lab.replay(|r| (r.concurrency, r.seed) = (Some(concurrency), Some(seed))).unwrap();
        let cases: Vec<_> = card.cases.iter().map(|case| case.case.clone()).collect();
        assert!(
            cases.contains(&"guard".into())
                && card.caveats.iter().all(|it| !it.contains("leaves out"))
        );
        assert_eq!(lab.calls().len(), 2 * cases.len());
        (card.verdict, cases)
    };
    let (verdict, cases) = replay("good", 1, 1, 7);
    assert_eq!((verdict, cases.len()), (Verdict::Accept, 8));
    assert_eq!(replay("good", 4, 1, 7).1, cases);
    assert_ne!(replay("good", 1, 2, 7).1, cases);
    assert_ne!(replay("good", 1, 1, 8).1, cases, "a proposer could work the order out");
    let (verdict, cases) = replay("bad", 1, 1, 7);
    assert_eq!((verdict, cases.len()), (Verdict::Reject, 8));
}

#[test]
fn a_forecast_says_what_the_cases_could_show_and_then_what_they_will_cost() {
    let lab = Lab::new();
    lab.freeze("b", 69, None).unwrap();
    let mut settings = Replay::default();
    settings.command = strings(&["sh", "run.sh"]);
    let forecast = |id| lab.world.project().forecast_replay(id, &settings).unwrap();
    let first = forecast(lab.id);
    assert_eq!((first.cases, first.calls, first.cost, first.may_stop_early), (75, 150, None, true));
    assert!(first.smallest_gain.is_some_and(|gain| (0.15..=0.2).contains(&gain)), "{first:?}");
    assert!(lab.calls().is_empty());

    lab.replay(|_| ()).unwrap();
    let second = forecast(lab.world.draft("pdf", "better still"));
    assert!(
        (second.cost.unwrap() - 1.5).abs() < 1e-9 && second.smallest_gain > first.smallest_gain
    );
}

#[test]
fn a_doubtful_critical_case_is_run_again_by_itself_until_it_is_settled() {
    // The guard fails with the candidate either always, or only the first time.
    for (hook, reason) in [("", Finding::CriticalRegression), ("; rm hook.sh", Finding::GainShown)]
    {
        let lab = Lab::new();
        lab.freeze_text("- {id: guard, input: x, regex: 'good|bad', slice: regression}", None)
            .unwrap();
        lab.world.write("hook.sh", format!(r#"case $question in *'"guard"'*better*) echo '{{"output": "?"}}'{hook}; exit ;; esac"#));
        let card = lab.replay(|_| ()).unwrap();
        let guard = card.cases.iter().find(|case| case.case == "guard").unwrap();
        assert_eq!(
            (card.reason, guard.trials, card.runs.len(), lab.calls().len()),
            (reason, [5, 5], 2, 22)
        );
    }
}

#[test]
fn a_repeat_is_even_and_goes_on_record_whole_even_across_a_cap() {
    let lab = Lab::new();
    lab.world.write("hook.sh", r#"case $question in *'"a0"'*) exit 9 ;; esac"#);
    lab.replay(|_| ()).unwrap();
    lab.world.remove("hook.sh");
    lab.replay(|_| ()).unwrap();
    let capped = lab.replay(|r| (r.trials, r.max_cost) = (Some(2), Some(0.18))).unwrap();
    assert!(capped.cases.iter().all(|case| case.trials == [1, 1]));
    let card = lab.replay(|r| r.trials = Some(2)).unwrap();
    assert!(card.cases.iter().all(|case| case.trials == [2, 2]) && card.later_mean.is_none());
    assert_eq!(lab.calls().len(), 12 + 2 + 12);
}

#[test]
fn a_runner_that_always_fails_gets_one_batch() {
    let lab = Lab::new();
    lab.freeze("b", 20, None).unwrap();
    lab.world.write("hook.sh", "exit 2");
    refusal(lab.replay(|_| ()), "runner_failed");
    assert_eq!(lab.calls().len(), 8);
}
