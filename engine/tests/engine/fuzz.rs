//! Our own parsers on damaged copies of good input. None may panic, and none may accept a change to
//! what is signed. `EVOLEDGER_FUZZ` multiplies the rounds; a failure names its round, which is its seed.

use std::io::{Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use evoledger_engine::audit::verify_bundle;
use evoledger_engine::audit::{Anchors, ExportFormat};
use evoledger_engine::evidence::gate;
use evoledger_engine::types::{BlobHash, Policy, Timestamp};
use evoledger_engine::views::AuditFilter;
use evoledger_engine::{EvalFiles, When};
use evoledger_ledger::{Checkpoint, Proof, Signer, open_alone};
use evoledger_schemas::{Body, Manifest};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::world::World;

const TOKENS: &[&str] = &[
    "",
    "0",
    "-1",
    "1e999",
    "-0.0",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999",
    "null",
    "true",
    "NaN",
    "\"",
    "\\",
    "\\u0000",
    "\\ud800",
    "[]",
    "{}",
    "[",
    "{",
    ",",
    ":",
    ";",
    "\t",
    "|",
    "\n",
    "\r",
    "\0",
    " ",
    "..",
    "/",
    "%",
    "+",
    "T",
    "Z",
    "w",
    "é",
    "\u{feff}",
    "😀",
    "—",
    "9999-12-31",
    "0000-01-01",
    "23:59:60",
    "git:",
];

/// Cuts are at the edges of words as often as not, so that much of what comes out is still well formed.
fn mutate(random: &mut StdRng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let span = |random: &mut StdRng, bytes: &[u8]| {
        let at = random.random_range(0..=bytes.len());
        let length = |part: &mut dyn Iterator<Item = &u8>| {
            part.take_while(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte)).count()
        };
        match random.random() {
            true => {
                at - length(&mut bytes[..at].iter().rev())..at + length(&mut bytes[at..].iter())
            }
            false => at..bytes.len().min(at + (1 << random.random_range(0..8)) - 1),
        }
    };
    let mut bytes = seeds.choose(random).unwrap().clone();
    for _ in 0..1 << random.random_range(0..3) {
        let (other, old) = (seeds.choose(random).unwrap(), span(random, &bytes));
        let new = match random.random_range(0..6) {
            0 => vec![random.random()],
            1 => bytes[old.clone()].repeat(random.random_range(2..40)),
            2 => other[span(random, other)].to_vec(),
            3 => random.random_range(0..30).to_string().into(),
            _ => TOKENS.choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(old, new);
    }
    bytes
}

/// `parse` says whether it accepted the input. Some must be accepted and some not, or little was tried.
fn fuzz(rounds: u64, seeds: &[Vec<u8>], parse: impl Fn(&[u8], &mut StdRng) -> bool) {
    let rounds = rounds * std::env::var("EVOLEDGER_FUZZ").map_or(1, |times| times.parse().unwrap());
    let accepted = (0..rounds).filter(|round| {
        let mut random = StdRng::seed_from_u64(*round);
        let input = mutate(&mut random, seeds);
        catch_unwind(AssertUnwindSafe(|| parse(&input, &mut random)))
            .unwrap_or_else(|_| panic!("round {round}: {}", input.escape_ascii()))
    });
    assert!((1..rounds as usize).contains(&accepted.count()));
}

fn fixture() -> Vec<Vec<u8>> {
    let log = std::fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/format-1/ledger/log.jsonl"),
    )
    .unwrap();
    log.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(Into::into).collect()
}

#[test]
fn record_lines() {
    let lines = fixture();
    fuzz(5_000, &lines, |line, _| {
        let is_accepted = open_alone(line).is_ok();
        assert_eq!(is_accepted, lines.iter().any(|own| own == line));
        is_accepted
    });
}

/// A key holder can sign anything, so the rules too must stand up to any record.
#[test]
fn well_signed_records() {
    use evoledger_projections::{State, apply, authorise};
    let (lines, signer) = (fixture(), Signer::from_seed(&[0; 32]));
    let bodies: Vec<_> = lines.iter().map(|line| line[145..line.len() - 1].to_vec()).collect();
    let read = |body: &[u8]| {
        let body: Body = serde_json::from_slice(body).ok()?;
        Some((
            body.events.iter().map(|event| event.decode().ok()).collect::<Option<Vec<_>>>()?,
            body,
        ))
    };
    let good: Vec<_> = bodies.iter().map(|body| read(body).unwrap()).collect();
    let signed = signer.sign(&good[0].1).unwrap();
    let take = |state: &mut State, (events, body): &(Vec<evoledger_schemas::Event>, Body)| {
        let cursor =
            evoledger_ledger::Cursor::after(state.head().as_ref(), &signed, Default::default());
        body.seq == cursor.seq
            && authorise(state, body, events).map(|()| apply(state, cursor, body, events)).is_ok()
    };
    fuzz(4_000, &bodies, |body, _| {
        let (Some(changed), mut state) = (read(body), State::default()) else { return false };
        let (before, after) = good.split_at((changed.1.seq.previous().0 as usize).min(good.len()));
        before.iter().for_each(|record| _ = take(&mut state, record));
        let is_accepted = take(&mut state, &changed);
        after.iter().skip(1).for_each(|record| _ = take(&mut state, record));
        is_accepted
    });
}

#[test]
fn manifests() {
    let (hash, link) = (BlobHash::of(b""), r#"{"path":"b/up","link":"../.."}"#);
    let good = format!(
        r#"{{"manifest":1,"entries":[{{"path":"a/é.md","blob":"{hash}","exec":true}},{link}]}}"#
    );
    fuzz(10_000, &[good.into()], |bytes, _| {
        let Ok(manifest) = Manifest::from_bytes(bytes) else { return false };
        let is_inside = |path: &str| {
            Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        assert!(
            manifest.to_bytes() == bytes
                && manifest.entries().keys().all(|path| is_inside(path.as_str()))
        );
        true
    });
}

#[test]
fn checkpoints_and_proofs() {
    let world = World::new();
    let signed = world.project().checkpoint(None).unwrap();
    world.write("first", &signed.checkpoint);
    world.promote("pdf", "two");
    let proof = world.project().checkpoint(Some(Path::new("first"))).unwrap().proof.unwrap();
    let claims = [&signed.checkpoint, proof.split_once("\n\n").unwrap().1]
        .map(|text| Checkpoint::parse(text).unwrap())
        .map(|own| (own.ledger, own.size, own.root));
    fuzz(5_000, &[signed.checkpoint.clone().into(), proof.into()], |bytes, _| {
        let text = String::from_utf8_lossy(bytes);
        let Some(found) =
            Checkpoint::parse(&text).or(Proof::parse(&text).map(|proof| proof.checkpoint))
        else {
            return false;
        };
        assert!(
            !found.is_signed_by(signed.key)
                || claims.contains(&(found.ledger, found.size, found.root))
        );
        true
    });
}

fn members(zip: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(zip)).ok()?;
    let member = |index| {
        let (mut file, mut bytes) = (archive.by_index(index).ok()?, Vec::new());
        file.read_to_end(&mut bytes)
            .ok()
            .map(|_| (String::from_utf8_lossy(file.name_raw()).into_owned(), bytes))
    };
    (0..zip::ZipArchive::new(Cursor::new(zip)).ok()?.len()).map(member).collect()
}

#[test]
fn bundles() {
    let world = World::new();
    world.promote("pdf", "two");
    world
        .project()
        .export(&AuditFilter::default(), ExportFormat::Bundle, Path::new("good.zip"))
        .unwrap();
    let zip = std::fs::read(world.path("good.zip")).unwrap();
    let good = members(&zip).unwrap();
    fuzz(300, std::slice::from_ref(&zip), |bytes, random| {
        // Most damage to a zip file fails its checksums, so half of the rounds damage a member instead.
        let (mut writer, changed) =
            (zip::ZipWriter::new(Cursor::new(Vec::new())), random.random_range(0..good.len()));
        for (index, (name, bytes)) in good.iter().enumerate() {
            writer
                .start_file(
                    name,
                    zip::write::SimpleFileOptions::default()
                        .compression_method(zip::CompressionMethod::Stored),
                )
                .unwrap();
            writer
                .write_all(&if index == changed {
                    mutate(random, std::slice::from_ref(bytes))
                } else {
                    bytes.clone()
                })
                .unwrap();
        }
        let bytes =
            if random.random() { writer.finish().unwrap().into_inner() } else { bytes.to_vec() };
        world.write("changed.zip", &bytes);
        let is_accepted =
            verify_bundle(&world.env(), Path::new("changed.zip"), &Anchors::default(), None)
                .is_ok_and(|verified| verified.chain.warnings.is_empty());
        let is_same = |found: Vec<(String, Vec<u8>)>| {
            good.iter().all(|own| {
                found.contains(own)
                    || ["bundle.json", "checkpoint.txt", "report.html"].contains(&own.0.as_str())
            })
        };
        assert!(!is_accepted || members(&bytes).is_some_and(is_same));
        is_accepted
    });
}

#[test]
fn tables() {
    let world = World::empty();
    let seeds = [
        "case,incumbent,candidate,slice,critical,cost\na,0.5,1,held_out,no,0.1\n\"b,c\",fail,pass,\
         trigger,yes,2\nd,50%,0.75,,,\n",
        "Title\n\nid;arm;score;trial;error\n1;baseline;0,5;1;\n1;candidate;1;1;\n1;candidate;0;2;\
         timeout\n",
        "| task | before | after |\n|---|---|---|\n| a | 1/2 | true |\n| b | 0 | 1 |\n",
        "[{\"case\":\"a\",\"incumbent\":[0,1],\"candidate\":[1,null]},\n{\"case\":2,\"incumbent\":\
         0.25,\"candidate\":1}]",
    ];
    fuzz(1_500, &seeds.map(Vec::from), |bytes, _| {
        world.write("table", bytes);
        let Ok(card) = gate(&world.path(""), &EvalFiles::of("table"), &Policy::default()) else {
            return false;
        };
        assert!(
            -1.0 <= card.lower
                && card.lower <= card.upper
                && card.upper <= 1.0
                && card.mean.is_none_or(|mean| mean.abs() <= 1.0)
        );
        true
    });
}

#[test]
fn moments() {
    let seeds = [
        "42",
        "2026-03-31",
        "2026-03-31 09:30",
        "2026-03-31T09:30:15.250",
        "2026-03-31T09:30:00+05:30",
        "90m",
        "2 w",
        "now",
        "git:4f2a9c1",
    ];
    fuzz(20_000, &seeds.map(Vec::from), |bytes, random| {
        let zone = chrono::FixedOffset::east_opt(random.random_range(-86_399..86_400)).unwrap();
        let Ok(when) = When::parse(
            &String::from_utf8_lossy(bytes),
            Timestamp::from_millis(random.random()),
            &zone,
        ) else {
            return false;
        };
        assert!(
            when.start() <= when.end()
                && when.end().is_none_or(|end| end.to_string().parse() == Ok(end))
        );
        true
    });
}
