//! A minimal ssh-agent client, which lists keys and asks for signatures.
//!
//! The crates for this protocol would bring in a second version of `ssh-key` for just these two
//! messages.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use evoledger_ledger::{Signer, platform};
use evoledger_schemas::PublicKey;

const LIST: u8 = 11;
const SIGN: u8 = 13;
const ALGORITHM: &[u8] = b"ssh-ed25519";
/// An agent may wait for a person to confirm, or to touch a token.
const PATIENCE: Duration = Duration::from_secs(60);
const REPLY_BYTES: u64 = 1 << 20;

/// A signer for `key`, if the agent at `socket` holds it.
pub(super) fn agent_signer(socket: &Path, key: PublicKey) -> Option<Signer> {
    let socket = socket.to_owned();
    let named = ssh_string(&[ssh_string(ALGORITHM), ssh_string(key.as_bytes())].concat());
    memchr::memmem::find(&call(&socket, LIST, &[]).ok()?, &named)?;
    Some(Signer::new(key, move |message| {
        let flags = vec![0; 4];
        let reply = call(&socket, SIGN, &[named.clone(), ssh_string(message), flags].concat());
        let reply = reply.map_err(|error| format!("ssh-agent: {error}"))?;
        reply.last_chunk().copied().ok_or_else(|| "ssh-agent gave no signature".into())
    }))
}

/// Encodes `bytes` as a string of the SSH wire format: a 32-bit length, then the bytes.
fn ssh_string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Sends one request and returns the body of the reply. A successful reply has the type `kind + 1`.
fn call(socket: &Path, kind: u8, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = platform::connect(socket, PATIENCE)?;
    stream.write_all(&ssh_string(&[&[kind], body].concat()))?;
    let mut length = [0; 4];
    let mut reply = Vec::new();
    stream.read_exact(&mut length)?;
    stream.take(REPLY_BYTES.min(u32::from_be_bytes(length).into())).read_to_end(&mut reply)?;
    reply.strip_prefix(&[kind + 1]).map(Vec::from).ok_or_else(|| io::Error::other("it refused"))
}
