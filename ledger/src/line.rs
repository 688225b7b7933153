//! One line of the log: `{"sig":"<hex>","body":<bytes>}`.

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use evoledger_schemas::{Body, PublicKey, RecordHash, limits};

use crate::{Error, Fault};

const BEFORE_SIGNATURE: &[u8] = br#"{"sig":""#;
const BEFORE_BODY: &[u8] = br#"","body":"#;
const AFTER_BODY: &[u8] = b"}";

/// This prefix keeps a record's signature from being valid for anything else, and the reverse.
const DOMAIN: &[u8] = b"evoledger record v1\n";

/// The bytes that are signed for the record with this hash.
fn message(hash: RecordHash) -> Vec<u8> {
    [DOMAIN, hash.as_bytes()].concat()
}

type SignFn = dyn Fn(&[u8]) -> Result<[u8; 64], String> + Send + Sync;

/// A private key, or something that signs with one.
#[derive(Clone)]
pub struct Signer {
    key: PublicKey,
    sign: std::sync::Arc<SignFn>,
}

/// A record that is ready to append.
#[derive(Debug)]
pub struct Signed {
    pub(crate) line: Vec<u8>,
    pub(crate) hash: RecordHash,
}

impl Signed {
    /// Takes a line from another store. Fails unless its signature is valid.
    pub fn from_line(line: Vec<u8>) -> Result<Self, Fault> {
        Ok(Self { hash: crate::open_alone(&line)?.hash, line })
    }

    /// The record's hash.
    pub fn hash(&self) -> RecordHash {
        self.hash
    }

    /// The line, without its line feed.
    pub fn line(&self) -> &[u8] {
        &self.line
    }
}

impl Signer {
    /// A signer with the private key of this Ed25519 seed.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let private = SigningKey::from_bytes(seed);
        Self::new(PublicKey::from_bytes(private.verifying_key().to_bytes()), move |message| {
            Ok(private.sign(message).to_bytes())
        })
    }

    /// A signer that has its signatures made elsewhere, such as in an ssh agent.
    pub fn new(
        key: PublicKey,
        sign: impl Fn(&[u8]) -> Result<[u8; 64], String> + Send + Sync + 'static,
    ) -> Self {
        Self { key, sign: std::sync::Arc::new(sign) }
    }

    /// The signer's public key.
    pub fn public_key(&self) -> PublicKey {
        self.key
    }

    /// Signs a message and verifies the result, because a wrong signature would break the chain for
    /// good.
    pub(crate) fn sign_message(&self, message: &[u8]) -> Result<[u8; 64], Error> {
        let signature = (self.sign)(message).map_err(Error::Signing)?;
        is_signed(self.key, message, &signature)
            .then_some(signature)
            .ok_or_else(|| Error::Signing("the signature is not valid".into()))
    }

    /// Serialises a body, then hashes and signs those bytes.
    pub fn sign(&self, body: &Body) -> Result<Signed, Error> {
        self.sign_bytes(&serde_json::to_vec(body).expect("a body holds no map"))
    }

    pub(crate) fn sign_bytes(&self, body: &[u8]) -> Result<Signed, Error> {
        let hash = RecordHash::of(body);
        let signature = hex::encode(self.sign_message(&message(hash))?);
        let line = [BEFORE_SIGNATURE, signature.as_bytes(), BEFORE_BODY, body, AFTER_BODY].concat();
        if line.len() as u64 > limits::RECORD_BYTES {
            return Err(Error::TooLarge(line.len()));
        }
        Ok(Signed { line, hash })
    }
}

/// Whether `signature` is a valid signature of `message` by `key`.
pub(crate) fn is_signed(key: PublicKey, message: &[u8], signature: &[u8]) -> bool {
    let parts =
        VerifyingKey::from_bytes(key.as_bytes()).ok().zip(Signature::from_slice(signature).ok());
    parts.is_some_and(|(key, signature)| key.verify_strict(message, &signature).is_ok())
}

/// The hex digits of a line's signature. In a valid line, they are the only part that can vary
/// without changing the record's hash.
pub(crate) fn signature_digits(line: &[u8]) -> &[u8] {
    line.get(BEFORE_SIGNATURE.len()..BEFORE_SIGNATURE.len() + 128).unwrap_or_default()
}

/// The parts of a line, whose signature has not been checked yet.
pub(crate) struct Parts<'a> {
    signature: Signature,
    pub(crate) body: &'a [u8],
    pub(crate) hash: RecordHash,
}

impl<'a> Parts<'a> {
    /// Splits a line. Outside the body, which is hashed, only one spelling is accepted.
    pub(crate) fn split(line: &'a [u8]) -> Result<Self, Fault> {
        if line.len() as u64 > limits::RECORD_BYTES {
            return Err(Fault::TooLong);
        } else if line.starts_with(b"<<<<<<<") {
            return Err(Fault::ConflictMarker);
        } else if line.ends_with(b"}\r") {
            return Err(Fault::CarriageReturn);
        }
        Self::split_canonical(line)
            .ok_or_else(|| Fault::Malformed("expected a signature and a body".into()))
    }

    fn split_canonical(line: &'a [u8]) -> Option<Self> {
        let (digits, rest) = line.strip_prefix(BEFORE_SIGNATURE)?.split_at_checked(128)?;
        let body = rest.strip_prefix(BEFORE_BODY)?.strip_suffix(AFTER_BODY)?;
        let mut signature = [0; 64];
        hex::decode_to_slice(digits, &mut signature).ok()?;
        let canonical =
            digits.iter().fold(true, |all, digit| all & matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
                && body.starts_with(b"{")
                && body.ends_with(b"}")
                && memchr::memchr(b'\n', body).is_none();
        canonical.then(|| Self {
            signature: Signature::from_bytes(&signature),
            body,
            hash: RecordHash::of(body),
        })
    }
}

/// Checks signatures, remembering a few keys because decompressing one is a tenth of the work.
#[derive(Default)]
pub(crate) struct Verifier(Vec<VerifyingKey>);

impl Verifier {
    /// Checks one signature strictly. Batch verification is not used, because it accepts signatures
    /// that the strict check refuses.
    pub(crate) fn check(&mut self, parts: &Parts<'_>, key: PublicKey) -> Result<(), Fault> {
        const REMEMBERED: usize = 32;
        let key = match self.0.iter().find(|known| known.as_bytes() == key.as_bytes()) {
            Some(known) => *known,
            None => {
                let key =
                    VerifyingKey::from_bytes(key.as_bytes()).map_err(|_| Fault::BadSignature)?;
                self.0.truncate(REMEMBERED - 1);
                self.0.insert(0, key);
                key
            }
        };
        key.verify_strict(&message(parts.hash), &parts.signature).map_err(|_| Fault::BadSignature)
    }
}

/// Whether an unterminated line holds a whole JSON value, which a write cut short never does.
pub(crate) fn looks_finished(line: &[u8]) -> bool {
    let mut values =
        serde_json::Deserializer::from_slice(line).into_iter::<serde::de::IgnoredAny>();
    // After a power cut, a file system may fill the part that it never wrote with zeros.
    line.starts_with(BEFORE_SIGNATURE) && !line.contains(&0) && matches!(values.next(), Some(Ok(_)))
}
