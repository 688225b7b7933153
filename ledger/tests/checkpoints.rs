//! The tree and the checkpoints, against other people's vectors and libraries.
#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "a failed setup should fail the test")]

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use evoledger_ledger::merkle::{self, Node, TreeHead};
use evoledger_ledger::{Checkpoint, Claim, Proof, Signer};
use evoledger_schemas::RecordHash;
use serde_json::Value;
use signed_note::{Note, StandardVerifier, VerifierList};
use tlog_tiles::Hash;

#[test]
fn the_rfc_6962_vectors_pass() {
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/rfc6962");
    let Ok(inclusion) = std::fs::read_to_string(format!("{dir}/inclusion.jsonl")) else {
        return eprintln!("skipped: the RFC 6962 vectors are not beside the repository");
    };
    let all = inclusion + &std::fs::read_to_string(format!("{dir}/consistency.jsonl")).unwrap();
    let bytes = |value: &Value| BASE64.decode(value.as_str().unwrap_or_default()).unwrap();
    for line in all.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let hash = |key: &str| bytes(&vector[key]);
        let number = |key: &str| vector[key].as_u64().unwrap();
        // A node of another length does not parse, here as in a proof's file.
        let nodes = vector["proof"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|node| Node::try_from(bytes(node)).ok());
        let passes =
            nodes.collect::<Option<Vec<_>>>().is_some_and(|proof| match vector.get("leafIdx") {
                Some(_) => merkle::is_included(
                    &hash("leafHash"),
                    number("leafIdx"),
                    number("treeSize"),
                    &proof,
                    &hash("root"),
                ),
                None => merkle::is_consistent(
                    TreeHead { size: number("size1"), root: &hash("root1") },
                    TreeHead { size: number("size2"), root: &hash("root2") },
                    &proof,
                ),
            });
        assert_eq!(passes, vector["wantErr"] == false, "{line}");
    }
    assert_eq!(all.lines().count(), 196);
}

#[test]
fn another_library_accepts_every_proof_in_small_trees() {
    let leaves: Vec<_> = (0..34_u8).map(|data| merkle::leaf(&[data])).collect();
    assert_eq!(leaves[7], tlog_tiles::record_hash(&[7]).0);
    let theirs = |proof: &[Node]| proof.iter().copied().map(Hash).collect::<Vec<_>>();
    for (size, index) in
        (1..=leaves.len()).flat_map(|size| (0..size).map(move |index| (size, index)))
    {
        let tree = &leaves[..size];
        let n = size as u64;
        let i = index as u64;
        let root = merkle::root(tree);
        let old = merkle::root(&tree[..=index]);
        let proof = merkle::prove_inclusion(tree, index);
        tlog_tiles::check_record(&theirs(&proof), n, Hash(root), i, Hash(tree[index])).unwrap();
        assert!(merkle::is_included(&tree[index], i, n, &proof, &root));
        let proof = merkle::prove_consistency(tree, index + 1);
        tlog_tiles::check_tree(&theirs(&proof), n, Hash(root), i + 1, Hash(old)).unwrap();
        let old = TreeHead { size: i + 1, root: &old };
        assert!(merkle::is_consistent(old, TreeHead { size: n, root: &root }, &proof));
    }
}

fn signed() -> (Checkpoint, Signer) {
    let signer = Signer::from_seed(&[3; 32]);
    (Checkpoint::sign(RecordHash::of(b"ledger"), 12, [9; 32], &signer).unwrap(), signer)
}

#[test]
fn another_library_accepts_a_checkpoint_and_refuses_a_changed_one() {
    let (checkpoint, signer) = signed();
    let known = VerifierList::new(vec![Box::new(
        StandardVerifier::new(&checkpoint.verifier_key(signer.public_key())).unwrap(),
    )]);
    let note = Note::from_bytes(checkpoint.to_string().as_bytes()).unwrap();
    assert_eq!(note.verify(&known).unwrap().0.len(), 1);
    let read = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
    assert_eq!(
        (read.origin(), read.size(), read.hash().0, read.extension()),
        (checkpoint.origin().as_str(), 12, [9; 32], "")
    );

    let changed = checkpoint.to_string().replace("\n12\n", "\n11\n");
    assert!(Note::from_bytes(changed.as_bytes()).unwrap().verify(&known).is_err());
    assert!(!Checkpoint::parse(&changed).unwrap().is_signed_by(signer.public_key()));
}

#[test]
fn a_checkpoint_survives_mail_and_a_witness() {
    let (checkpoint, signer) = signed();
    let text =
        format!("\n{checkpoint}\u{2014} witness.example AAAAAAAA\n\n").replace('\n', " \r\n");
    assert!(Checkpoint::parse(&text).unwrap().is_signed_by(signer.public_key()));
    for claim in [Claim::Extends(3), Claim::Includes { index: 0, extra: b"x".into() }] {
        for nodes in [vec![], vec![[1; 32], [2; 32]]] {
            let proof = Proof { claim: claim.clone(), nodes, checkpoint: checkpoint.clone() };
            assert_eq!(Proof::parse(&proof.to_string()), Some(proof));
        }
    }
}

#[test]
fn a_wrong_signature_from_elsewhere_is_never_used() {
    let broken = Signer::new(signed().1.public_key(), |_| Ok([0; 64]));
    assert!(Checkpoint::sign(RecordHash::of(b""), 1, [0; 32], &broken).is_err());
}
