//! Choosing the certificate authorities that may vouch for an endpoint.

use std::path::Path;

use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts};

use crate::error::{Error, ErrorCode, Result};
use crate::project::Environment;

/// Returns the authorities in `SSL_CERT_FILE` and `SSL_CERT_DIR` if either is set, and otherwise
/// those in the system's store. A system that has no store, such as a bare container, gets the
/// built-in copy of Mozilla's list.
pub(super) fn trusted_roots(env: &Environment) -> Result<RootCerts> {
    let file = (env.secret)("SSL_CERT_FILE");
    let dirs = (env.secret)("SSL_CERT_DIR");
    let mut certificates = Vec::new();
    if let Some(file) = &file {
        let found = load_certs_from_paths(Some(Path::new(file)), None);
        if found.certs.is_empty() {
            let why = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
            return Err(no_certificate("SSL_CERT_FILE", &format!("{file}{why}")));
        }
        certificates.extend(found.certs);
    }
    if let Some(dirs) = &dirs {
        for dir in std::env::split_paths(dirs) {
            certificates.extend(load_certs_from_paths(None, Some(&dir)).certs);
        }
        if certificates.is_empty() {
            return Err(no_certificate("SSL_CERT_DIR", dirs));
        }
    }
    if file.is_none() && dirs.is_none() {
        certificates = load_native_certs().certs;
    }
    if certificates.is_empty() {
        return Ok(RootCerts::WebPki);
    }
    Ok(certificates.iter().map(|der| Certificate::from_der(der).to_owned()).into())
}

fn no_certificate(variable: &str, place: &str) -> Error {
    Error::input(
        ErrorCode::InvalidInput,
        format!("{variable} leads to no certificate: {place}"),
        "point it at certificates in PEM form, or unset it to use the system's store",
    )
}
