//! libpq's `sslmode` and `sslrootcert`. Unless the server is on this machine, the default is to
//! verify it.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, bad_address, servers_elsewhere};
use crate::Error;

/// Sets the TLS mode that the address asks for in `config`, and returns the connector to use with
/// it.
pub(super) fn configure(
    address: &Address,
    config: &mut Config,
) -> Result<MakeRustlsConnect, Error> {
    let given = |name| address.parameters.get(name).map(String::as_str);
    let default = if servers_elsewhere(config).next().is_none() && given("sslrootcert").is_none() {
        "prefer"
    } else {
        "verify-full"
    };
    let (mode, checks_chain, checks_name) = match given("sslmode").unwrap_or(default) {
        "disable" => (SslMode::Disable, false, false),
        "allow" | "prefer" => (SslMode::Prefer, false, false),
        "require" => (SslMode::Require, given("sslrootcert").is_some(), false),
        "verify-ca" => (SslMode::Require, true, false),
        "verify-full" => (SslMode::Require, true, true),
        _ => {
            return Err(bad_address(
                "sslmode must be disable, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    config.ssl_mode(mode);
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let mut verifier = Verifier {
        chain: None,
        pinned: Vec::new(),
        checks_name,
        algorithms: provider.signature_verification_algorithms,
    };
    if checks_chain {
        let mut roots = RootCertStore::empty();
        match given("sslrootcert").filter(|file| *file != "system") {
            None => {
                _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
            }
            Some(file) => {
                let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
                verifier.pinned = certificates
                    .map_err(|error| bad_address(format!("sslrootcert cannot be read: {error}")))?;
                roots.add_parsable_certificates(verifier.pinned.clone());
            }
        }
        let chain =
            WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
                .build();
        verifier.chain = Some(chain.map_err(|_| {
            bad_address("there is no certificate to trust; name a PEM file with sslrootcert")
        })?);
    }
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(bad_address)?;
    Ok(MakeRustlsConnect::new(
        builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth(),
    ))
}

#[derive(Debug)]
struct Verifier {
    /// Checks the certificate's chain. This is `None` in the modes that only encrypt.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// The certificates in `sslrootcert`. A server that presents one of these is accepted as it is,
    /// which is how a self-signed certificate is trusted.
    pinned: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let chain = self.chain.as_ref().filter(|_| !self.pinned.contains(own));
        match chain.map(|chain| chain.verify_server_cert(own, others, name, ocsp, now)) {
            // rustls checks the name last, so this error means that the chain itself is valid.
            Some(Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ))) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            checked => checked.unwrap_or(Ok(ServerCertVerified::assertion())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
