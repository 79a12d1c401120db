//! The certificate with which the proxy answers for a private registry, so that it can add the login.
//! Its key is never stored, and only this workspace's commands trust it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::base::Host;

const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const BUNDLE_VARIABLES: &str = "SSL_CERT_FILE CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS npm_config_cafile PIP_CERT REQUESTS_CA_BUNDLE";

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(super) fn new() -> Result<Self, rcgen::Error> {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, "codeauto's proxy");
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(parameters, KeyPair::generate()?).map(Self)
    }

    pub(super) fn acceptor_for(&self, host: &str) -> io::Result<TlsAcceptor> {
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let mut parameters = CertificateParams::new([host.to_owned()]).map_err(io::Error::other)?;
        parameters.distinguished_name.push(DnType::CommonName, host);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        parameters.use_authority_key_identifier_extension = true;
        let certificate = parameters.signed_by(&key, &self.0).map_err(io::Error::other)?;
        codeauto_llm::prepare_tls();
        let provider = CryptoProvider::get_default().cloned().ok_or(io::ErrorKind::Unsupported)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into());
        Ok(Arc::new(config.map_err(io::Error::other)?).into())
    }

    /// Writes this and the `users` certificates to a file in `folder`. Returns the variables that name it.
    pub(super) fn trusted_through(
        &self,
        folder: &Path,
        users: &str,
    ) -> io::Result<Vec<(OsString, OsString)>> {
        let file = folder.join("certificates.pem");
        codeauto_sys::fs::remove_all(&file)?;
        std::fs::write(&file, self.0.pem() + users)?;
        Ok(BUNDLE_VARIABLES.split(' ').map(|name| (name.into(), file.clone().into())).collect())
    }
}

/// All that the system, the user's variables and these `files` trust, as PEM.
pub(super) fn users_certificates(host: &Host, files: &[PathBuf]) -> String {
    let named =
        BUNDLE_VARIABLES.split(' ').filter_map(|name| host.variable(name)).chain(SYSTEM_BUNDLES);
    let files = BTreeSet::from_iter(named.map(PathBuf::from).chain(files.iter().cloned()));
    // A system has only one of the usual files.
    files
        .iter()
        .filter_map(|file| std::fs::read_to_string(file).ok())
        .map(|text| text + "\n")
        .collect()
}
