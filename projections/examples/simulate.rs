//! What the paired rule is worth: a seeded simulation through the real gate.
//!
//! `cargo run --release -p evoledger-projections --example simulate` prints the table in
//! `docs/gate.md`. The test at the end runs a part of it.
#![allow(clippy::print_stdout, reason = "it prints a table")]

use evoledger_projections::gate::{Tally, judge, mean};
use evoledger_schemas::evidence::{Addition, Cost, Judgement, Row, Run, Slice, Traits, Verdict};
use evoledger_schemas::{CaseId, Policy};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const RUNS: u32 = 20_000;
const CASES_A_LOOK: usize = 20;

/// How one case's two scores come about.
#[derive(Clone, Copy)]
enum Scores {
    /// The chances that a case flips up, and down.
    PassFail(f64, f64),
    /// Normal differences with this mean and a standard deviation of 0.15.
    Normal(f64),
    /// Nine cases in ten gain 0.1, and the tenth loses 0.9.
    RareLoss,
}

impl Scores {
    fn draw(self, rng: &mut StdRng) -> (f64, f64) {
        let chance: f64 = rng.random();
        match self {
            Self::PassFail(up, _) if chance < up => (0.0, 1.0),
            Self::PassFail(up, down) if chance < up + down => (1.0, 0.0),
            Self::PassFail(..) => (1.0, 1.0),
            Self::Normal(gain) => {
                let normal = (-2.0 * (1.0 - chance).ln()).sqrt()
                    * (std::f64::consts::TAU * rng.random::<f64>()).cos();
                let half = ((gain + 0.15 * normal) / 2.0).clamp(-0.5, 0.5);
                (0.5 - half, 0.5 + half)
            }
            Self::RareLoss => (0.9, if chance < 0.1 { 0.0 } else { 1.0 }),
        }
    }
}

#[derive(Clone, Copy)]
struct Study {
    scores: Scores,
    looks: usize,
    pad: f64,
    /// How many candidates are tried, until one is promoted.
    candidates: usize,
    /// How many times each case is entered, under different names.
    copies: usize,
    /// Regression cases that are run at every look, and flip either way 7% of the time.
    regression: usize,
}

const NO_GAIN: Scores = Scores::PassFail(0.07, 0.07);
const ONE_LOOK: Study =
    Study { scores: NO_GAIN, looks: 1, pad: 0.25, candidates: 1, copies: 1, regression: 0 };
const FIVE_LOOKS: Study = Study { looks: 5, ..ONE_LOOK };

impl Study {
    /// Whether "the mean went up" at any look, and the gate's last result.
    fn candidate(self, rng: &mut StdRng) -> (bool, Option<Judgement>) {
        let mut policy = Policy::default();
        policy.pad = self.pad;
        let traits = |case: CaseId| Traits {
            slice: if case.index() < self.regression { Slice::Regression } else { Slice::HeldOut },
            ..Traits::default()
        };
        let mut additions = Vec::new();
        let mut mean_rose = false;
        let mut result = None;
        for look in 0..self.looks {
            let kept: Vec<_> = (0..self.regression).map(|_| NO_GAIN.draw(rng)).collect();
            let fresh = (0..CASES_A_LOOK / self.copies)
                .flat_map(|_| vec![self.scores.draw(rng); self.copies]);
            let cases = (0..).zip(kept).chain((self.regression + look * CASES_A_LOOK..).zip(fresh));
            let rows = cases.map(|(case, (old, new))| Row {
                case: CaseId::from_index(case),
                incumbent: vec![Some(old)],
                candidate: vec![Some(new)],
                owed: false,
            });
            additions.push(Addition::Run(Box::new(Run {
                rows: rows.collect(),
                reused: None,
                cost: Cost::default(),
                replayed: false,
            })));
            let tally = Tally::of(&additions, traits);
            mean_rose |= mean(&tally.gains()).is_some_and(|gain| gain > 1e-9);
            result = Some(judge(&policy, &tally, true, result.as_ref()));
        }
        (mean_rose, result)
    }

    /// The shares of runs in which the mean went up, the gate accepted, and the gate rejected.
    fn rates(self, runs: u32) -> [f64; 3] {
        let mut rng = StdRng::seed_from_u64(3);
        let mut counts = [0_u32; 3];
        for _ in 0..runs {
            let tried: Vec<_> = (0..self.candidates).map(|_| self.candidate(&mut rng)).collect();
            let is = |verdict, (_, result): &(bool, Option<Judgement>)| {
                result.is_some_and(|r| r.verdict == verdict)
            };
            counts[0] += u32::from(tried.iter().any(|(rose, _)| *rose));
            counts[1] += u32::from(tried.iter().any(|candidate| is(Verdict::Accept, candidate)));
            counts[2] += u32::from(tried.iter().all(|candidate| is(Verdict::Reject, candidate)));
        }
        counts.map(|count| f64::from(count) / f64::from(runs))
    }
}

fn main() {
    let normal = Scores::Normal(0.0);
    let gain = Scores::Normal(0.1);
    let flips = Scores::PassFail(0.12, 0.02);
    println!(
        "| Candidate | Looks | \"The mean went up\" | Accepted | Rejected |\n|---|---|---|---|---|"
    );
    for (name, study) in [
        ("No gain, pass/fail", ONE_LOOK),
        ("No gain, pass/fail", FIVE_LOOKS),
        ("No gain, continuous", Study { scores: normal, ..ONE_LOOK }),
        ("No gain, continuous", Study { scores: normal, ..FIVE_LOOKS }),
        (
            "No gain, pass/fail, half of cases flip",
            Study { scores: Scores::PassFail(0.25, 0.25), ..FIVE_LOOKS },
        ),
        ("Gain of 0.1, pass/fail", Study { scores: flips, ..ONE_LOOK }),
        ("Gain of 0.1, pass/fail", Study { scores: flips, ..FIVE_LOOKS }),
        ("Gain of 0.1, continuous", Study { scores: gain, ..ONE_LOOK }),
        ("Gain of 0.1, continuous", Study { scores: gain, ..FIVE_LOOKS }),
        (
            "The same, harmless on 10 noisy regression cases",
            Study { scores: gain, regression: 10, ..ONE_LOOK },
        ),
        (
            "The same, harmless on 10 noisy regression cases",
            Study { scores: gain, regression: 10, ..FIVE_LOOKS },
        ),
        (
            "No gain: most cases +0.1, one in ten -0.9",
            Study { scores: Scores::RareLoss, ..ONE_LOOK },
        ),
        (
            "The same with `--strict`",
            Study { scores: Scores::RareLoss, pad: Policy::STRICT_PAD, ..ONE_LOOK },
        ),
        ("No gain, pass/fail, every case entered twice", Study { copies: 2, ..ONE_LOOK }),
        (
            "No gain, but the model drifted up by 0.05 between the arms",
            Study { scores: Scores::Normal(0.05), ..ONE_LOOK },
        ),
        ("No gain, pass/fail, any of ten candidates", Study { candidates: 10, ..FIVE_LOOKS }),
    ] {
        let [rose, accepted, rejected] =
            study.rates(RUNS).map(|rate| format!("{:.1}%", rate * 100.0));
        println!("| {name} | {} | {rose} | {accepted} | {rejected} |", study.looks);
    }
}

#[test]
fn a_candidate_with_no_gain_is_promoted_at_most_one_time_in_twenty() {
    for scores in [NO_GAIN, Scores::Normal(0.0)] {
        let [rose, accepted, _] = Study { scores, ..FIVE_LOOKS }.rates(2_000);
        assert!(
            rose > 0.6 && accepted <= 0.05,
            "the mean rose in {rose}, and {accepted} were accepted"
        );
    }
    let [_, accepted, _] = Study { scores: Scores::Normal(0.1), ..FIVE_LOOKS }.rates(200);
    assert!(accepted > 0.9, "a real gain was accepted in only {accepted}");
}
