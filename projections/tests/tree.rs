//! The tree of questions against a naive version, on a matrix of prerequisites.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

use evoledger_projections::Tree;
use evoledger_schemas::episode::{Node, QuestionKind, Questions};
use evoledger_schemas::{Name, ProseHash, Seq};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const N: usize = 8;
const TEXT: ProseHash = ProseHash::from_bytes([0; 32]);

/// `needs[a][b]` is whether `b` is a prerequisite of `a`.
type Needs = [[bool; N]; N];

fn key(index: usize) -> Name {
    index.to_string().parse().unwrap()
}

fn tree(needs: &Needs) -> Tree {
    let node = |a: usize| {
        let after = (0..N).filter(|b| needs[a][*b]).map(key).collect();
        Node { key: key(a), kind: QuestionKind::Fact, after, chance: 0.125, stake: a as f64 }
    };
    let mut tree = Tree::default();
    tree.pose(&Questions { nodes: (0..N).map(node).collect(), texts: TEXT });
    tree
}

/// Warshall's transitive closure.
fn closure(mut needs: Needs) -> Needs {
    for via in 0..N {
        for (a, b) in (0..N * N).map(|cell| (cell / N, cell % N)) {
            needs[a][b] |= needs[a][via] && needs[via][b];
        }
    }
    needs
}

fn matrix(density: f64) -> impl Strategy<Value = Needs> {
    prop::array::uniform(prop::array::uniform(prop::bool::weighted(density)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_cycle_is_found_exactly_when_there_is_one(needs in matrix(0.1)) {
        let all = closure(needs);
        let tree = tree(&needs);
        prop_assert_eq!(tree.cycle().cloned(), (0..N).find(|a| all[*a][*a]).map(key));
    }

    #[test]
    fn the_frontier_and_reopening_are_those_of_the_naive_version(
        mut needs in matrix(0.3),
        order in Just((0..N).collect::<Vec<_>>()).prop_shuffle(),
        steps in prop::collection::vec((0..N, prop::bool::weighted(0.25)), 60),
    ) {
        for (a, b) in (0..N * N).map(|cell| (cell / N, cell % N)) {
            needs[a][b] &= order[b] < order[a];
        }
        let mut tree = tree(&needs);
        let all = closure(needs);
        let mut settled = [false; N];
        for (pick, reopens) in steps {
            // Here every ancestor must be settled; the tree looks only at the direct ones.
            let frontier: Vec<_> = (0..N).filter(|a| !settled[*a] && (0..N).all(|b| !all[*a][b] || settled[b])).collect();
            let found: Vec<_> = tree.frontier().map(|question| question.node.key.clone()).collect();
            prop_assert_eq!(found, frontier.iter().copied().map(key).collect::<Vec<_>>());
            prop_assert_eq!(tree.is_worth_asking(0.5), frontier.iter().sum::<usize>() > 4);

            if reopens {
                let undone: Vec<_> = (0..N).filter(|a| settled[*a] && (*a == pick || all[*a][pick])).collect();
                undone.iter().for_each(|a| settled[*a] = false);
                prop_assert_eq!(tree.reopen(&key(pick)), undone.into_iter().map(key).collect::<Vec<_>>());
            } else if let Some(&next) = frontier.get(pick % frontier.len().max(1)) {
                settled[next] = true;
                tree.settle(&key(next), (Seq(1), TEXT));
            }
        }
    }
}
