//! One OpenSSH Ed25519 key: a private key, with or without a passphrase, or only its public half.

use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use evoledger_formats::message::quoted;
use evoledger_formats::text::{decode_lossy, with_line_feeds};
use evoledger_ledger::{IoContext, Signer, platform};
use evoledger_schemas::PublicKey;
use ssh_key::PrivateKey;
use ssh_key::public::{Ed25519PublicKey, KeyData};

use super::agent::agent_signer;
use crate::error::{Error, ErrorCode, Result};
use crate::project::environment::Environment;
use crate::project::paths::read_file;

/// What messages show as the path of a key that came from the environment instead of a file.
pub(super) const GIVEN: &str = "$EVOLEDGER_KEY";

#[derive(Clone)]
pub(crate) struct KeyFile {
    pub(crate) path: PathBuf,
    pub(crate) public: PublicKey,
    private: Option<PrivateKey>,
}

pub(super) fn bad_key(path: &Path, why: impl std::fmt::Display) -> Error {
    let message = format!("the key {} cannot be used: {why}", path.display());
    Error::input(
        ErrorCode::BadKey,
        message,
        "it must be an OpenSSH Ed25519 key, as from `ssh-keygen -t ed25519`",
    )
}

/// Parses a public key in OpenSSH's form or in the ledger's.
pub(crate) fn parse_public(text: &str) -> Option<PublicKey> {
    let words: Vec<_> = text.split_whitespace().take(2).collect();
    ssh_key::PublicKey::from_openssh(&words.join(" "))
        .ok()
        .and_then(|key| ed25519(key.key_data()))
        .or(text.trim().parse().ok())
}

pub(super) fn to_openssh(key: PublicKey, comment: &str) -> String {
    ssh_key::PublicKey::new(Ed25519PublicKey(*key.as_bytes()).into(), comment)
        .to_openssh()
        .unwrap_or_default()
}

impl KeyFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(
            path,
            &decode_lossy(&read_file(&platform::canonicalize(path).while_trying("read", path)?)?),
        )
    }

    /// Parses a key that was given as text, such as a CI job's secret.
    pub(super) fn given(text: &str) -> Result<Self> {
        // Some stores of secrets keep only one line.
        Self::parse(Path::new(GIVEN), &text.replace("\\n", "\n"))
    }

    pub(crate) fn is_private(&self) -> bool {
        self.private.is_some()
    }

    /// Whether the private key has a passphrase, so that using it may mean waiting for a person.
    pub(super) fn is_locked(&self) -> bool {
        self.private.as_ref().is_some_and(PrivateKey::is_encrypted)
    }

    /// Returns a signer for this key. An unencrypted private key signs directly, unless other users
    /// may read its file. Any other key uses a signer that was unlocked earlier, then ssh-agent,
    /// then a passphrase.
    pub(crate) fn signer(&self, env: &Environment) -> Result<Signer> {
        let path = &self.path;
        let from_seed = |key: &PrivateKey| {
            let signer =
                key.key_data().ed25519().map(|pair| Signer::from_seed(pair.private.as_ref()));
            signer
                .filter(|signer| signer.public_key() == self.public)
                .ok_or_else(|| bad_key(path, "it is damaged"))
        };
        if let Some(plain) = self.private.as_ref().filter(|key| !key.is_encrypted()) {
            if path != GIVEN && !platform::is_private(&path.metadata().while_trying("read", path)?)
            {
                let hint = format!("run `chmod 600 {}`", quoted(path.display()));
                return Err(bad_key(path, "other users may read it").with_hint(hint));
            }
            return from_seed(plain);
        }
        let mut unlocked = env.unlocked.lock().unwrap_or_else(PoisonError::into_inner);
        let known = unlocked.iter().find(|signer| signer.public_key() == self.public).cloned();
        if let Some(signer) = known.or_else(|| agent_signer(env.ssh_agent.as_ref()?, self.public)) {
            return Ok(signer);
        }
        let locked = |why| {
            bad_key(path, why).with_hint(
                "give it to ssh-agent with `ssh-add`, or type its passphrase at a terminal",
            )
        };
        let private = self.private.as_ref().ok_or_else(|| {
            locked("only its public half is here, and ssh-agent does not hold it")
        })?;
        let passphrase = (env.passphrase)(path).ok_or_else(|| locked("it has a passphrase"))?;
        let signer = from_seed(
            &private.decrypt(passphrase).map_err(|_| locked("that is not its passphrase"))?,
        )?;
        unlocked.push(signer.clone());
        Ok(signer)
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        // A key that was pasted or mailed often comes with CRLF or blank lines around it.
        let text = with_line_feeds(text);
        if !text.contains("PRIVATE KEY") {
            let public =
                parse_public(&text).ok_or_else(|| bad_key(path, "it is not an Ed25519 key"))?;
            return Ok(Self { path: path.to_owned(), public, private: None });
        }
        let private =
            PrivateKey::from_openssh(text.trim()).map_err(|error| bad_key(path, error))?;
        let public = ed25519(private.public_key().key_data())
            .ok_or_else(|| bad_key(path, "it is not an Ed25519 key"))?;
        Ok(Self { path: path.to_owned(), public, private: Some(private) })
    }
}

fn ed25519(data: &KeyData) -> Option<PublicKey> {
    data.ed25519().map(|key| PublicKey::from_bytes(key.0))
}
