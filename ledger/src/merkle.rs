//! The Merkle tree of RFC 6962, whose leaves are the records' hashes.

use sha2::{Digest, Sha256};

/// A node of the tree.
pub type Node = [u8; 32];

/// A tree, as far as a checkpoint describes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TreeHead<'a> {
    /// The number of leaves.
    pub size: u64,
    /// The root node.
    pub root: &'a [u8],
}

/// The node for one leaf's data.
pub fn leaf(data: &[u8]) -> Node {
    Sha256::new().chain_update([0]).chain_update(data).finalize().into()
}

fn parent(left: &[u8], right: &[u8]) -> Node {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

/// The size of the left subtree: the largest power of two subproof `size`, which is at least 2.
fn left_size(size: u64) -> u64 {
    1 << (size - 1).ilog2()
}

fn halves(leaves: &[Node]) -> (&[Node], &[Node]) {
    leaves.split_at(left_size(leaves.len() as u64) as usize)
}

/// The root over some leaves.
pub fn root(leaves: &[Node]) -> Node {
    match leaves {
        [] => Sha256::digest([]).into(),
        [only] => *only,
        _ => {
            let (left, right) = halves(leaves);
            parent(&root(left), &root(right))
        }
    }
}

/// The nodes that lead from one leaf to the root, the lowest first.
pub fn prove_inclusion(leaves: &[Node], index: usize) -> Vec<Node> {
    if leaves.len() < 2 {
        return Vec::new();
    }
    let (left, right) = halves(leaves);
    let (mut proof, sibling) = match index.checked_sub(left.len()) {
        None => (prove_inclusion(left, index), right),
        Some(index) => (prove_inclusion(right, index), left),
    };
    proof.push(root(sibling));
    proof
}

/// The nodes that show that the first `old` leaves are the start of the tree. `old` must be between
/// 1 and the number of leaves.
pub fn prove_consistency(leaves: &[Node], old: usize) -> Vec<Node> {
    fn subproof(leaves: &[Node], old: usize, is_whole_old_tree: bool) -> Vec<Node> {
        if old >= leaves.len() {
            return (!is_whole_old_tree).then(|| root(leaves)).into_iter().collect();
        }
        let (left, right) = halves(leaves);
        let (mut proof, sibling) = if old <= left.len() {
            (subproof(left, old, is_whole_old_tree), right)
        } else {
            (subproof(right, old - left.len(), false), left)
        };
        proof.push(root(sibling));
        proof
    }
    subproof(leaves, old.max(1), true)
}

/// Whether `proof` leads from the leaf at `index` to the root of a tree of `size` leaves.
pub fn is_included(leaf: &[u8], index: u64, size: u64, proof: &[Node], root: &[u8]) -> bool {
    fn climb(leaf: Node, index: u64, size: u64, proof: &[Node]) -> Option<Node> {
        let Some((sibling, rest)) = proof.split_last() else { return (size == 1).then_some(leaf) };
        let left = (size > 1).then(|| left_size(size))?;
        Some(if index < left {
            parent(&climb(leaf, index, left, rest)?, sibling)
        } else {
            parent(sibling, &climb(leaf, index - left, size - left, rest)?)
        })
    }
    let top = Node::try_from(leaf)
        .ok()
        .filter(|_| index < size)
        .and_then(|leaf| climb(leaf, index, size, proof));
    top.is_some_and(|top| top == root)
}

/// Whether `proof` shows that the `old` tree is the start of the `new` one.
pub fn is_consistent(old: TreeHead<'_>, new: TreeHead<'_>, proof: &[Node]) -> bool {
    if old.size == 0 || old.size >= new.size {
        return old.size > 0 && old == new && proof.is_empty();
    }
    let Ok(old_root) = Node::try_from(old.root) else { return false };
    let roots = subtree_roots(old.size, new.size, proof, Some(old_root));
    roots.is_some_and(|roots| roots.old == old.root && roots.new == new.root)
}

/// The root of one subtree, in the old tree and in the new.
struct Roots {
    old: Node,
    new: Node,
}

/// Works out the roots of a subtree with `size` leaves, of which the old tree has `old_size`.
///
/// `old_root` is given while the subtree starts at the first leaf. A proof leaves that node out.
fn subtree_roots(
    old_size: u64,
    size: u64,
    proof: &[Node],
    old_root: Option<Node>,
) -> Option<Roots> {
    if old_size == size {
        return match (old_root, proof) {
            (Some(node), []) | (None, &[node]) => Some(Roots { old: node, new: node }),
            _ => None,
        };
    }
    let (sibling, rest) = proof.split_last()?;
    let left = left_size(size);
    if old_size <= left {
        let below = subtree_roots(old_size, left, rest, old_root)?;
        Some(Roots { old: below.old, new: parent(&below.new, sibling) })
    } else {
        let below = subtree_roots(old_size - left, size - left, rest, None)?;
        Some(Roots { old: parent(sibling, &below.old), new: parent(sibling, &below.new) })
    }
}
