//! The certificate authorities that HTTPS trusts.

use ureq::tls::{Certificate, RootCerts};

/// The system's, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, and Mozilla's, since a
/// container's image may have none. Also returns what to do about a server that none vouches for.
pub fn load() -> (RootCerts, String) {
    let system = rustls_native_certs::load_native_certs();
    let all = system.certs.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    let roots = all.map(|der| Certificate::from_der(der).to_owned());
    let trouble = system.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
    let remedy = "add its authority to the system's certificates, or name it in SSL_CERT_FILE";
    (roots.into(), format!("{remedy}{trouble}"))
}
