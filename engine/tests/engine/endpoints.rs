//! Replay against the replies, errors and bills that OpenAI-compatible servers give.

use evoledger_engine::evidence::Replay;
use evoledger_engine::types::Verdict;
use serde_json::{Value, json};

use crate::chat_server::{KEY, Lab, Reply, Request, Server};
use crate::world::{refusal, strings};

fn prices(replay: &mut Replay) {
    replay.input_price = Some(1.0);
    replay.output_price = Some(10.0);
}

fn ended_by(reason: &str) -> Reply {
    Reply::choice(json!({"message": {"content": "good"}, "finish_reason": reason}))
}

#[test]
fn a_change_that_an_endpoint_cannot_see_is_refused_before_any_call() {
    let mut lab = Lab::new();
    lab.world.write_skill("other/pdf", "one");
    lab.world.write("other/pdf/scripts/fill.sh", "echo filled\n");
    lab.id = lab.world.propose("other/pdf").id;
    let server = Server::new(Request::answer);
    let error = refusal(lab.replay(&server.url(), |_| ()), "no_change");
    assert!(error.to_string().contains("cannot see the change"), "{error}");
    assert!(server.requests().is_empty());

    let card = lab.replay("", |replay| {
        replay.endpoint = None;
        replay.command = strings(&["echo", r#"{"output": "good"}"#]);
    });
    assert_eq!(card.unwrap().n, 3);
}

#[test]
fn a_failure_of_one_input_is_one_error_with_its_message_and_is_not_sent_again() {
    let moderated = json!({"code": 403, "message": "No", "metadata": {"reasons": ["violence"]}});
    let out_of_tokens = json!({"message": {"content": ""}, "finish_reason": "length"});
    for (reply, message) in [
        (
            Reply::error(200, json!({"code": 400, "message": "Too long"})),
            "the server reported an error: Too long",
        ),
        (ended_by("content_filter"), "the answer was withheld: content_filter"),
        (ended_by("content_filter: OTHER"), "the answer was withheld: content_filter: OTHER"),
        (Reply::error(403, moderated), "HTTP 403: No"),
        (Reply::error(403, json!("Content violates rules")), "HTTP 403: Content violates rules"),
        (Reply::new(400, json!({"object": "error", "message": "Too long"})), "HTTP 400: Too long"),
        (Reply::new(200, json!("Log in")), "the reply is not a chat completion: \"Log in\""),
        (Reply::choice(json!({"message": {"content": []}})), "the reply has no text"),
        (
            Reply::choice(out_of_tokens),
            "the token limit was reached before the answer began: raise --max-tokens",
        ),
    ] {
        let lab = Lab::new();
        let server = Server::first(reply);
        let card = lab.replay(&server.url(), |_| ()).unwrap();
        assert_eq!(lab.errors(), [message]);
        assert_eq!((card.n, server.requests().len()), (2, 6), "{message}");
    }
}

#[test]
fn a_passing_failure_is_sent_again() {
    let broken_off = json!({"message": {"content": "go"}, "error": {"code": 502, "message": "x"}});
    for reply in [
        Reply::error(200, json!({"code": 429, "message": "Slow down"})),
        Reply::error(200, json!("Overloaded")),
        Reply::choice(broken_off),
        ended_by("error"),
        ended_by("abort"),
        Reply::error(402, json!({"message": "Too much is under way"})),
        Reply::error(408, json!({"message": "Timed out"})),
    ] {
        let lab = Lab::new();
        let server = Server::first(reply.header("retry-after-ms", "0"));
        let card = lab.replay(&server.url(), |_| ()).unwrap();
        assert_eq!((card.n, card.mean, server.requests().len()), (3, Some(1.0), 7));
    }
}

#[test]
fn an_error_inside_a_200_that_never_passes_keeps_its_message_but_not_the_key() {
    let lab = Lab::new();
    let server = Server::new(|request| match request.number {
        ..5 => Reply::error(200, json!({"code": 502, "message": format!("Down for {KEY}")}))
            .header("Retry-After", "0"),
        _ => request.answer(),
    });
    lab.replay(&server.url(), |_| ()).unwrap();
    assert_eq!(lab.errors(), ["the server reported an error: Down for [redacted]"]);
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn a_refusal_and_a_list_of_parts_are_answers() {
    let parts = json!([
        {"type": "thinking", "text": "Hmm"},
        {"type": "text", "text": "go"},
        {"type": "text", "text": "od"},
    ]);
    for (message, output, score) in [
        (json!({"content": null, "refusal": "I will not"}), "I will not", 0.0),
        (json!({"content": [{"type": "refusal", "refusal": "No"}]}), "No", 0.0),
        (json!({"content": parts, "refusal": null}), "good", 1.0),
    ] {
        let lab = Lab::new();
        let server = Server::new(move |_| Reply::choice(json!({"message": message})));
        lab.replay(&server.url(), |_| ()).unwrap();
        let lines = lab.transcript();
        assert_eq!(lines.len(), 6);
        assert!(lines.iter().all(|line| line["output"] == output && line["score"] == score));
    }
}

#[test]
fn a_server_that_refuses_seed_and_max_tokens_is_asked_in_its_own_way_from_then_on() {
    let lab = Lab::new();
    let server = Server::new(|request| {
        if request.body.get("seed").is_some() {
            Reply::new(400, json!([{"error": {"code": 400, "message": "Unknown name \"seed\""}}]))
        } else if request.body.get("max_tokens").is_some() {
            Reply::error(400, json!({"message": "Use 'max_completion_tokens' instead."}))
        } else {
            request.answer()
        }
    });
    let card = lab.replay(&server.url(), |replay| replay.max_tokens = Some(64)).unwrap();
    assert_eq!((card.n, card.mean), (3, Some(1.0)));
    assert!(card.caveats.iter().any(|caveat| caveat.contains("refused a seed")));
    let requests = server.requests();
    assert_eq!(requests.len(), 8);
    assert!(requests[2..].iter().all(|request| request.body["max_completion_tokens"] == 64));
}

#[test]
fn an_error_that_only_mentions_the_seed_does_not_take_it_from_other_trials() {
    let lab = Lab::new();
    let server = Server::new(|request| match request.number {
        ..2 => Reply::error(400, json!({"message": "Too long: {'seed': 1}"})),
        _ => request.answer(),
    });
    lab.replay(&server.url(), |_| ()).unwrap();
    assert_eq!(lab.errors().len(), 1);
    assert!(server.requests()[2..].iter().all(|request| request.body["seed"].is_u64()));
}

#[test]
fn a_call_costs_the_higher_of_the_servers_figure_and_all_its_tokens_at_the_prices() {
    let tokens = |more: Value| {
        let mut usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
        usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        ended_by("stop").usage(usage)
    };
    let reasoning = |count: u32| json!({"reasoning_tokens": count});
    let upstream = json!({"upstream_inference_cost": 0.1});
    for (reply, cost) in [
        (tokens(json!({"total_tokens": 1100, "completion_tokens_details": reasoning(60)})), 0.002),
        (tokens(json!({"total_tokens": 1160, "completion_tokens_details": reasoning(60)})), 0.0026),
        (tokens(json!({"completion_tokens_details": reasoning(900)})), 0.011),
        (tokens(json!({"total_tokens": 2000})), 0.011),
        (tokens(json!({"cost": 0})), 0.002),
        (tokens(json!({"cost": 0.1, "cost_details": upstream})), 0.1),
        (tokens(json!({"cost": 0.005, "is_byok": true, "cost_details": upstream})), 0.105),
        (tokens(json!({"cost_in_usd_ticks": 300_000_000})), 0.03),
        (tokens(json!({})).header("x-litellm-response-cost", "4e-02"), 0.04),
    ] {
        let server = Server::new(move |_| reply.clone());
        let spent = Lab::new().replay(&server.url(), prices).unwrap().cost.unwrap();
        assert!((spent - 6.0 * cost).abs() < 1e-9, "{spent} for six calls at {cost}");
    }
}

#[test]
fn the_cap_holds_against_reasoning_tokens_a_servers_own_cost_and_failures_that_are_charged() {
    let billed = json!({"prompt_tokens": 10, "completion_tokens": 1, "cost": 0.2});
    let reasoned = json!({"prompt_tokens": 0, "completion_tokens": 1, "total_tokens": 20_000});
    for reply in [
        ended_by("stop").usage(reasoned),
        ended_by("stop").usage(billed.clone()),
        ended_by("error").usage(billed),
    ] {
        let server = Server::new(move |_| reply.clone());
        let card = Lab::new().replay(&server.url(), |replay| {
            prices(replay);
            replay.max_cost = Some(0.5);
            replay.concurrency = Some(4);
        });
        let card = card.unwrap();
        assert_eq!((server.requests().len(), card.cost), (2, Some(0.4)));
        assert_ne!(card.verdict, Verdict::Accept);
    }
}

#[test]
fn a_cap_that_cannot_be_applied_stops_the_replay_after_one_call() {
    let lab = Lab::new();
    let server = Server::new(Request::answer);
    let half_priced = lab.replay(&server.url(), |replay| replay.input_price = Some(1.0));
    assert!(refusal(half_priced, "invalid_input").to_string().contains("output price"));
    let capped = lab.replay(&server.url(), |replay| replay.max_cost = Some(0.5));
    assert!(refusal(capped, "runner_failed").hint().contains("--input-price"));
    let priced = lab.replay(&server.url(), prices);
    assert!(refusal(priced, "runner_failed").to_string().contains("no token counts"));
    let mut policy = evoledger_engine::types::Policy::default();
    policy.max_replay_cost = Some(0.5);
    lab.world.project().set_policy("pdf", policy, None).unwrap();
    refusal(lab.replay(&server.url(), |_| ()), "runner_failed");
    assert_eq!(server.requests().len(), 3);

    let free = lab.replay(&server.url(), |replay| {
        replay.max_cost = Some(0.5);
        replay.input_price = Some(0.0);
        replay.output_price = Some(0.0);
    });
    assert_eq!(free.unwrap().n, 3);
}

#[test]
fn a_403_with_no_reason_is_one_error_once_the_key_has_worked() {
    let lab = Lab::new();
    let server = Server::new(|request| match request.number {
        0 | 3 => Reply::error(403, json!({"message": "Forbidden"})),
        _ => request.answer(),
    });
    assert!(refusal(lab.replay(&server.url(), |_| ()), "runner_failed").hint().contains("key"));
    lab.replay(&server.url(), |_| ()).unwrap();
    assert_eq!(lab.errors(), ["HTTP 403: Forbidden"]);
}

#[test]
fn a_fault_that_every_call_would_meet_stops_the_replay_and_it_goes_on_later() {
    let busy = || Reply::error(429, json!({"message": "Slow down"}));
    let quota = json!({"message": format!("None left for {KEY}"), "code": "insufficient_quota"});
    let dated = busy()
        .header("Date", "Sun, 01 Mar 2026 12:00:00 GMT")
        .header("Retry-After", "Sun, 01 Mar 2026 13:00:00 GMT");
    for (reply, tries, hint) in [
        (Reply::error(429, quota.clone()), 1, "add credit"),
        (Reply::error(200, quota), 1, "add credit"),
        (Reply::error(402, json!({"message": "No credits"})), 1, "add credit"),
        (Reply::error(422, json!({"type": "budget_exceeded"})), 1, "add credit"),
        (Reply::error(400, json!("Incorrect API key provided")), 1, "the key"),
        (Reply::error(400, json!({"param": "temperature"})), 1, "temperature"),
        (dated, 1, "a wait of 3600 seconds"),
        (busy().header("retry-after-ms", "900000"), 1, "a wait of 900 seconds"),
        (busy().header("Retry-After", "0"), 5, "--concurrency"),
    ] {
        let lab = Lab::new();
        let server = Server::new(move |request| {
            if (2..2 + tries).contains(&request.number) { reply.clone() } else { request.answer() }
        });
        let error = refusal(lab.replay(&server.url(), |_| ()), "runner_failed");
        assert!(error.hint().contains(hint) && !error.to_string().contains(KEY), "{error:?}");
        assert_eq!(server.requests().len(), 2 + tries, "{hint}");
        let card = lab.replay(&server.url(), |_| ()).unwrap();
        assert_eq!((card.n, server.requests().len()), (3, 6 + tries), "{hint}");
    }
}

#[test]
fn a_key_with_a_line_break_is_refused_without_being_shown() {
    let mut lab = Lab::new();
    lab.variables = vec![("EXAMPLE_KEY", format!("{KEY}\nsecond line"))];
    let server = Server::new(Request::answer);
    let error = refusal(lab.replay(&server.url(), |_| ()), "invalid_input").to_string();
    assert!(error.contains("line break") && !error.contains(KEY), "{error}");
}
