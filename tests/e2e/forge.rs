//! Records that the binary would refuse to sign.

use std::path::Path;

use evoledger_ledger::{Error, FileStore, Signer, walk};

use crate::shell::Shell;

/// The last record of the ledger in `dir` over again, as its next, signed with someone's key.
pub(crate) fn next_record(dir: &Path, signer: &Shell, name: &str) -> Vec<u8> {
    let key = signer.read(&format!("../home/.config/evoledger/keys/{name}"));
    let key = ssh_key::PrivateKey::from_openssh(key).unwrap();
    let signer = Signer::from_seed(&key.key_data().ed25519().unwrap().private.to_bytes());
    let mut last = None;
    walk::<Error>(&FileStore::new(dir, Default::default()), None, |record| {
        last = Some(record);
        Ok(())
    })
    .unwrap();
    let (cursor, mut body) = last.map(|record| (record.cursor, record.body.unwrap())).unwrap();
    (body.seq, body.prev) = (cursor.seq.next(), Some(cursor.hash));
    (body.actor, body.key) = (name.parse().unwrap(), signer.public_key());
    signer.sign(&body).unwrap().line().to_vec()
}
