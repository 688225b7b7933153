//! Gate 2's bound on the mean gain, by betting.
//!
//! To test whether the mean gain is only `m`, start with a stake of 1 and bet on the candidate case by
//! case. A bet of the share `b` on a case with the gain `d` multiplies the stake by
//! `1 - b + b * (1 + d) / (1 + m)`. If the mean gain is at most `m` the game is at best fair, so the stake
//! ever reaches `goal` with a chance of at most `1 / goal`, however often one looks (Ville's inequality).
//! The lower bound is the highest `m` at which the stake has reached the goal.
//!
//! The bound uses only arithmetic that IEEE 754 defines exactly, so every machine gets the same bits.

/// The shares of the stake that are bet. Bold bets suit large gains, and timid ones small or noisy gains.
const BETS: [f64; 6] = [1.0, 0.75, 0.5, 0.25, 0.125, 0.03125];
/// How the first stake is split among those bets.
const WEIGHTS: [f64; 6] = [0.5, 0.25, 0.125, 0.0625, 0.03125, 0.03125];

/// 2 to the 256th. Products are kept within this factor of 1, so that a long pool cannot overflow.
const SCALE: f64 = f64::from_bits((1023 + 256) << 52);
/// How many factors a product can take between two rescalings.
const CASES_A_STEP: usize = 8;

/// The most further cases that [`cases_needed`] advises.
const PRACTICAL_CASES: usize = 20_000;
/// The 80th percentile of the normal distribution: the advice is for 80% power.
const Z_80: f64 = 0.841_621_233_572_914_3;

/// What each bet has made of its stake: `products[i] * SCALE ^ exponents[i]`.
struct Stakes {
    products: [f64; 6],
    exponents: [i32; 6],
}

fn factors(gain: f64, line: f64) -> [f64; 6] {
    let odds = (1.0 + gain) / (1.0 + line);
    BETS.map(|bet| 1.0 - bet + bet * odds)
}

impl Stakes {
    fn after(gains: &[f64], line: f64) -> Self {
        let mut products = [1.0; 6];
        let mut exponents = [0; 6];
        for step in gains.chunks(CASES_A_STEP) {
            for gain in step {
                for (product, factor) in products.iter_mut().zip(factors(*gain, line)) {
                    *product *= factor;
                }
            }
            for (product, exponent) in products.iter_mut().zip(&mut exponents) {
                while *product > SCALE {
                    *product /= SCALE;
                    *exponent += 1;
                }
                while *product > 0.0 && *product < 1.0 / SCALE {
                    *product *= SCALE;
                    *exponent -= 1;
                }
            }
        }
        Self { products, exponents }
    }

    fn total(&self) -> f64 {
        // Beyond three scales a stake is past any goal, or too small to matter.
        let stake = |i: usize| match self.exponents[i] {
            0 => self.products[i],
            exponent => self.products[i] * SCALE.powi(exponent.clamp(-3, 3)),
        };
        (0..6).map(|i| WEIGHTS[i] * stake(i)).sum()
    }
}

/// Whether these gains grow the stake to `goal`, against a mean gain of `line`.
pub(super) fn reaches(gains: &[f64], line: f64, goal: f64) -> bool {
    Stakes::after(gains, line).total() >= goal
}

/// The highest mean gain that these gains rule out from below, to within 2e-12.
pub(super) fn lower_bound(gains: &[f64], goal: f64) -> f64 {
    let mut sorted = gains.to_vec();
    sorted.sort_by(f64::total_cmp);
    let (mut low, mut high) = (-1.0, 1.0);
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        if reaches(&sorted, middle, goal) { low = middle } else { high = middle }
    }
    low
}

/// How many more cases would grow the stake from the gains in hand to `goal` four times in five, if their
/// gains were drawn from `like`. `None` if no practical number would. No verdict depends on this.
pub fn cases_needed(in_hand: &[f64], like: &[f64], line: f64, goal: f64) -> Option<usize> {
    /// One bet's logarithm of its stake so far, and the mean and deviation of what a case adds to that.
    struct Course {
        start: f64,
        drift: f64,
        deviation: f64,
    }
    let stakes = Stakes::after(in_hand, line);
    let course = |i: usize| {
        let steps: Vec<_> = like.iter().map(|gain| factors(*gain, line)[i].ln()).collect();
        // A bet that can lose everything is left out.
        let drift = crate::gate::mean(&steps).filter(|drift| drift.is_finite())?;
        let squares: Vec<_> = steps.iter().map(|step| (step - drift).powi(2)).collect();
        let start =
            (WEIGHTS[i] * stakes.products[i]).ln() + f64::from(stakes.exponents[i]) * SCALE.ln();
        Some(Course { start, drift, deviation: crate::gate::mean(&squares)?.sqrt() })
    };
    let courses: Vec<_> = (0..6).filter_map(course).collect();
    (1..=PRACTICAL_CASES).find(|cases| {
        let k = *cases as f64;
        let stake = |it: &Course| (it.start + k * it.drift - Z_80 * it.deviation * k.sqrt()).exp();
        courses.iter().map(stake).sum::<f64>() >= goal
    })
}
