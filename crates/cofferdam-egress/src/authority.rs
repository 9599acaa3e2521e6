//! The certificate authority that a sandbox trusts. Its key lives only in memory, outside the sandbox.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use cofferdam_policy::Host;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authority {
    /// As PEM.
    pub certificate: String,
    key: Vec<u8>,
}

impl Authority {
    pub fn generate() -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        Ok(Self { certificate: description(&key).self_signed(&key)?.pem(), key: key.serialize_der() })
    }

    pub(crate) fn certify(
        &self,
        host: &Host,
    ) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>), rcgen::Error> {
        let mut wanted = CertificateParams::new([host.to_string()])?;
        wanted.distinguished_name.push(DnType::CommonName, "cofferdam proxy");
        // Python's strict checks insist on all of these.
        wanted.is_ca = IsCa::ExplicitNoCa;
        wanted.use_authority_key_identifier_extension = true;
        wanted.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        wanted.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let (own_key, key) = (KeyPair::try_from(self.key.as_slice())?, KeyPair::generate()?);
        let certificate = wanted.signed_by(&key, &Issuer::new(description(&own_key), own_key))?;
        Ok((certificate.into(), PrivatePkcs8KeyDer::from(key.serialize_der()).into()))
    }
}

/// The name is made from the key, because clients look an issuer up by its name.
fn description(key: &KeyPair) -> CertificateParams {
    let tag: String = key.public_key_raw().iter().rev().take(6).map(|byte| format!("{byte:02x}")).collect();
    let mut description = CertificateParams::default();
    description.distinguished_name.push(DnType::CommonName, format!("cofferdam sandbox {tag}"));
    description.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    description.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    description
}

/// The certificates in these PEM files, each once. Nothing else is copied: such a file may hold a key too.
pub fn certificates_in(files: &[PathBuf]) -> String {
    const FIRST_LINE: &str = "-----BEGIN CERTIFICATE-----";
    const LAST_LINE: &str = "-----END CERTIFICATE-----";
    let contents: Vec<_> = files.iter().filter(|file| file.is_file()).filter_map(|file| fs::read(file).ok()).collect();
    let texts: Vec<_> = contents.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect();
    let bodies = texts.iter().flat_map(|text| text.split(FIRST_LINE).skip(1)).filter_map(|it| it.split_once(LAST_LINE));
    let mut seen = HashSet::new();
    let new = bodies.map(|(body, _)| body).filter(|body| !body.contains("-----") && seen.insert(*body));
    new.map(|body| format!("{FIRST_LINE}{body}{LAST_LINE}\n")).collect()
}
