//! Signing through ssh-agent. Its crates would bring a second `ssh-key` for these two messages.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use evoledger_ledger::Signer;
use evoledger_schemas::PublicKey;

const LIST: u8 = 11;
const SIGN: u8 = 13;
const ALGORITHM: &[u8] = b"ssh-ed25519";
/// An agent may wait for a person to confirm, or to touch a token.
const PATIENCE: Duration = Duration::from_secs(60);
const REPLY_BYTES: u64 = 1 << 20;

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// The body of the reply, whose type is the next after the request's unless the agent refuses.
fn call(socket: &Path, kind: u8, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&string(&[&[kind], body].concat()))?;
    let (mut length, mut reply) = ([0; 4], Vec::new());
    stream.read_exact(&mut length)?;
    stream.take(REPLY_BYTES.min(u32::from_be_bytes(length).into())).read_to_end(&mut reply)?;
    reply.strip_prefix(&[kind + 1]).map(Vec::from).ok_or_else(|| io::Error::other("it refused"))
}

/// A signer for `key`, if the agent at `socket` holds it.
pub(super) fn agent_signer(socket: &Path, key: PublicKey) -> Option<Signer> {
    let (socket, named) =
        (socket.to_owned(), string(&[string(ALGORITHM), string(key.as_bytes())].concat()));
    memchr::memmem::find(&call(&socket, LIST, &[]).ok()?, &named)?;
    Some(Signer::new(key, move |message| {
        let flags = vec![0; 4];
        let reply = call(&socket, SIGN, &[named.clone(), string(message), flags].concat());
        let reply = reply.map_err(|error| format!("ssh-agent: {error}"))?;
        reply.last_chunk().copied().ok_or_else(|| "ssh-agent gave no signature".into())
    }))
}
