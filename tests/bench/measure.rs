//! Timing whole processes, and the bare work that they are compared with.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use ed25519_dalek::{Signer, SigningKey};
use evoledger_schemas::{Body, RecordHash};

pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn sh(dir: &Path, script: &str) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", script])
        .current_dir(dir)
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    bash
}

/// From its start to its end, with what it prints thrown away.
pub(crate) fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
    start.elapsed().as_secs_f64()
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The medians of two measures that take turns, so that neither has the machine at a better moment.
pub(crate) fn side_by_side(rounds: usize, mut both: impl FnMut() -> (f64, f64)) -> (f64, f64) {
    let (ours, theirs) = (0..rounds).map(|_| both()).unzip();
    (median(ours), median(theirs))
}

/// Its time, and its most resident memory in MB, as GNU time has that.
pub(crate) fn seconds_and_memory(command: &Command) -> (f64, f64) {
    let (mut timed, report) = (Command::new("time"), tempfile::NamedTempFile::new().unwrap());
    timed
        .args(["-f", "%M", "-o"])
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    timed
        .current_dir(command.get_current_dir().unwrap())
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let seconds = seconds(&mut timed);
    (
        seconds,
        std::fs::read_to_string(report.path()).unwrap().trim().parse::<f64>().unwrap() * 1024.0
            / 1e6,
    )
}

/// Strict signature checks a second, on all cores, with nothing else to do.
pub(crate) fn bare_signatures() -> f64 {
    const EACH: usize = 40_000;
    let (key, cores) =
        (SigningKey::from_bytes(&[7; 32]), std::thread::available_parallelism().unwrap().get());
    let signed: Vec<_> = (0..=255).map(|byte| ([byte; 52], key.sign(&[byte; 52]))).collect();
    let (public, start) = (key.verifying_key(), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                signed.iter().cycle().take(EACH).for_each(|(message, signature)| {
                    public.verify_strict(message, signature).unwrap()
                })
            });
        }
    });
    (cores * EACH) as f64 / start.elapsed().as_secs_f64()
}

/// How long one thread takes to read a log, hash each record and parse its events.
pub(crate) fn bare_replay(log: &Path) -> f64 {
    let (start, mut reader, mut line) =
        (Instant::now(), BufReader::with_capacity(1 << 16, File::open(log).unwrap()), Vec::new());
    while reader.read_until(b'\n', &mut line).unwrap() > 0 {
        let body = &line[145..line.len() - 2];
        let events: Vec<_> = serde_json::from_slice::<Body>(body)
            .unwrap()
            .events
            .iter()
            .map(|event| event.decode().unwrap())
            .collect();
        std::hint::black_box((RecordHash::of(body), events));
        line.clear();
    }
    start.elapsed().as_secs_f64()
}
