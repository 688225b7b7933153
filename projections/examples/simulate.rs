//! What the paired rule is worth: a seeded simulation through the real gate.
//!
//! `cargo run --release -p evoledger-projections --example simulate` prints the table in
//! `docs/gate.md`, or with an argument the rows that have it in their name. The test at the end runs a
//! part of it.
#![allow(clippy::print_stdout, reason = "it prints a table")]

use evoledger_projections::gate::{Tally, v2};
use evoledger_schemas::evidence::{
    Addition, Cost, Finding, Row, Run, SameTask, Slice, Traits, Verdict,
};
use evoledger_schemas::{CaseId, Policy};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const RUNS: u32 = 20_000;

/// How one case's two scores come about.
#[derive(Clone, Copy)]
enum Scores {
    /// The chances that a case flips up, and down.
    PassFail(f64, f64),
    /// Normal differences with this mean and a standard deviation of 0.15.
    Graded(f64),
    /// Most cases gain a little, and just enough have a large loss to leave no gain.
    RareLoss { gain: f64, loss: f64 },
}

impl Scores {
    fn draw(self, rng: &mut StdRng) -> (f64, f64) {
        let chance: f64 = rng.random();
        match self {
            Self::PassFail(up, _) if chance < up => (0.0, 1.0),
            Self::PassFail(up, down) if chance < up + down => (1.0, 0.0),
            Self::PassFail(..) => (1.0, 1.0),
            Self::Graded(gain) => {
                let normal = (-2.0 * (1.0 - chance).ln()).sqrt()
                    * (std::f64::consts::TAU * rng.random::<f64>()).cos();
                let half = ((gain + 0.15 * normal) / 2.0).clamp(-0.5, 0.5);
                (0.5 - half, 0.5 + half)
            }
            Self::RareLoss { gain, loss } if chance < gain / (gain + loss) => (loss, 0.0),
            Self::RareLoss { gain, .. } => (1.0 - gain, 1.0),
        }
    }
}

/// What each run after the first holds.
#[derive(Clone, Copy, PartialEq)]
enum Later {
    NewCases,
    /// The cases that have lost so far.
    Losers,
}

/// One way of trying candidates. A candidate is promoted at the first run after which it is accepted.
#[derive(Clone, Copy)]
struct Study {
    scores: Scores,
    runs: usize,
    cases: usize,
    later: Later,
    /// The attempts on one incumbent that are made, until one is promoted.
    attempts: (u32, u32),
    /// Whether each case is entered under two names, and if so whether the gate is told.
    twice: Option<bool>,
    /// Regression cases that are in every run, and flip either way 7% of the time.
    flaky: usize,
}

const NO_GAIN: Scores = Scores::PassFail(0.07, 0.07);
const FIVE_RUNS: Study = Study {
    scores: NO_GAIN,
    runs: 5,
    cases: 20,
    later: Later::NewCases,
    attempts: (1, 1),
    twice: None,
    flaky: 0,
};

fn run(rows: impl Iterator<Item = (usize, (f64, f64))>) -> Addition {
    let row = |(case, (old, new))| Row {
        case: CaseId::from_index(case),
        incumbent: vec![Some(old)],
        candidate: vec![Some(new)],
        owed: false,
    };
    Addition::Run(Box::new(Run {
        rows: rows.map(row).collect(),
        reused: None,
        cost: Cost::default(),
        replayed: false,
    }))
}

impl Study {
    fn promotes(self, attempt: u32, rng: &mut StdRng) -> bool {
        let policy = Policy::default();
        let traits = |case: CaseId| Traits {
            slice: if case.index() < self.flaky { Slice::Regression } else { Slice::HeldOut },
            ..Traits::default()
        };
        let copies = if self.twice.is_some() { 2 } else { 1 };
        let mut additions = Vec::new();
        let mut tally = Tally::default();
        for index in 0..self.runs {
            let flaky: Vec<_> = (0..self.flaky).map(|case| (case, NO_GAIN.draw(rng))).collect();
            let rows: Vec<_> = if index > 0 && self.later == Later::Losers {
                let losers = tally.cases.iter().filter(|case| case.gain() < Some(0.0));
                losers.map(|case| (case.case.index(), self.scores.draw(rng))).collect()
            } else {
                let fresh =
                    (0..self.cases / copies).flat_map(|_| vec![self.scores.draw(rng); copies]);
                (self.flaky + index * self.cases..).zip(fresh).collect()
            };
            additions.push(run(flaky.into_iter().chain(rows)));
            tally = Tally::of(&additions, traits);
            if self.twice == Some(true) {
                let pair = |case| SameTask {
                    case: CaseId::from_index(case),
                    first: CaseId::from_index(case - 1),
                };
                tally.note_same_tasks((1..tally.cases.len()).step_by(2).map(pair));
            }
            let result = v2::judge(&policy, &tally, true, attempt);
            if result.verdict == Verdict::Accept {
                return true;
            } else if result.reason == Finding::CriticalRegression {
                return false;
            }
        }
        false
    }

    /// The share of runs in which a candidate is promoted.
    fn rate(self, runs: u32) -> f64 {
        let mut rng = StdRng::seed_from_u64(3);
        let (first, last) = self.attempts;
        let promoted =
            (0..runs).filter(|_| (first..=last).any(|attempt| self.promotes(attempt, &mut rng)));
        promoted.count() as f64 / f64::from(runs)
    }
}

/// The ways of passing with no gain that the gate must hold to its 5%.
const WITHOUT_GAIN: [(&str, Study); 6] = [
    ("No gain, pass/fail", FIVE_RUNS),
    (
        "No gain: most cases +0.1, one in ten -0.9",
        Study { scores: Scores::RareLoss { gain: 0.1, loss: 0.9 }, ..FIVE_RUNS },
    ),
    (
        "No gain: most cases +0.043, one in 24 -1",
        Study { scores: Scores::RareLoss { gain: 0.043, loss: 1.0 }, ..FIVE_RUNS },
    ),
    ("No gain, any of ten candidates", Study { attempts: (1, 10), ..FIVE_RUNS }),
    (
        "No gain, and only the cases that lost are run again",
        Study { cases: 100, later: Later::Losers, ..FIVE_RUNS },
    ),
    ("No gain, every case twice, with its task known", Study { twice: Some(true), ..FIVE_RUNS }),
];

fn main() {
    let flips = Study { scores: Scores::PassFail(0.12, 0.02), ..FIVE_RUNS };
    let graded = Study { scores: Scores::Graded(0.1), ..FIVE_RUNS };
    let others = [
        ("The same, with nothing to tell that by", Study { twice: Some(false), ..FIVE_RUNS }),
        (
            "No gain, but the model drifts by 0.05 between the arms",
            Study { scores: Scores::Graded(0.05), ..FIVE_RUNS },
        ),
        ("Gain of 0.1, pass/fail", Study { runs: 1, ..flips }),
        ("Gain of 0.1, pass/fail", flips),
        ("Gain of 0.1, pass/fail", Study { runs: 10, ..flips }),
        ("Gain of 0.1, graded", Study { runs: 1, ..graded }),
        ("Gain of 0.1, graded", Study { runs: 1, cases: 50, ..graded }),
        ("Gain of 0.1, graded", graded),
        ("The same, with ten flaky critical cases", Study { flaky: 10, ..graded }),
        (
            "Gain of 0.2, pass/fail, as the tenth candidate",
            Study { scores: Scores::PassFail(0.22, 0.02), attempts: (10, 10), ..FIVE_RUNS },
        ),
    ];
    println!("| Candidate | Runs x cases | Accepted |\n|---|---|---|");
    let wanted = std::env::args().nth(1).unwrap_or_default();
    for (name, study) in
        WITHOUT_GAIN.into_iter().chain(others).filter(|(name, _)| name.contains(&wanted))
    {
        println!(
            "| {name} | {} x {} | {:.1}% |",
            study.runs,
            study.cases,
            study.rate(RUNS) * 100.0
        );
    }
}

#[test]
fn a_candidate_with_no_gain_is_promoted_at_most_one_time_in_twenty() {
    for (name, study) in WITHOUT_GAIN {
        let rate = study.rate(80);
        assert!(rate <= 0.05, "{name}: {rate}");
    }
    let rate = Study { scores: Scores::Graded(0.1), ..FIVE_RUNS }.rate(40);
    assert!(rate > 0.9, "a real gain was accepted in only {rate}");
}
