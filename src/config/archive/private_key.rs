//! The RSA keys that decrypt the archive's records.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, Pkcs1PrivateDecryptingKey, PrivateDecryptingKey};
use serde::Deserialize;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use toml::Value;

use crate::config::FilePath;

/// Room for the largest RSA key in UTF-16.
const MAX_PEM_KIB: u64 = 32;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum KeyEntry {
    Key(PrivateKey),
    /// Written `"lost"`. Its records are skipped, so that they do not hold up the later ones.
    Lost,
}

#[derive(Clone)]
pub struct PrivateKey {
    pkcs8: Vec<u8>,
    rsa: Arc<Pkcs1PrivateDecryptingKey>,
}

impl PrivateKey {
    pub fn from_pem(pem: &str) -> Result<Self, &'static str> {
        const NOT_RSA: &str = "it is damaged, or is not an RSA key of 2048 to 8192 bits; \
                               give the private half of the key that was uploaded to WeCom";
        if pem.contains("ENCRYPTED") && pem.contains("-----BEGIN") {
            return Err("it has a passphrase; remove that with `openssl rsa -in OLD -out NEW`");
        }
        // Editors and TOML add indentation and other line endings.
        let lines: Vec<&str> = pem.split(['\r', '\n']).map(str::trim).collect();
        let pkcs8 = match PrivateKeyDer::from_pem_slice(lines.join("\n").as_bytes()) {
            Ok(PrivateKeyDer::Pkcs8(key)) => key.secret_pkcs8_der().to_vec(),
            Ok(PrivateKeyDer::Pkcs1(key)) => {
                let pair = KeyPair::from_der(key.secret_pkcs1_der()).map_err(|_| NOT_RSA)?;
                pair.as_der().map_err(|_| NOT_RSA)?.as_ref().to_vec()
            }
            Ok(_) => return Err(NOT_RSA),
            Err(_) if pem.contains("PUBLIC KEY-----") => {
                return Err("this is the public key; give the private one");
            }
            Err(_) => {
                return Err("it is not a whole PEM private key, from -----BEGIN to -----END; \
                            name a file as { file = \"…\" }");
            }
        };
        let key = PrivateDecryptingKey::from_pkcs8(&pkcs8).map_err(|_| NOT_RSA)?;
        let rsa = Pkcs1PrivateDecryptingKey::new(key).map_err(|_| NOT_RSA)?;
        Ok(Self { pkcs8, rsa: Arc::new(rsa) })
    }

    /// RSA with PKCS#1 v1.5 padding. `None` if it was not encrypted for this key.
    pub fn decrypt(&self, ciphertext: &[u8]) -> Option<Vec<u8>> {
        let mut buffer = vec![0; self.rsa.min_output_size()];
        self.rsa.decrypt(ciphertext, &mut buffer).ok().map(|plain| plain.to_vec())
    }
}

impl PartialEq for PrivateKey {
    fn eq(&self, other: &Self) -> bool {
        self.pkcs8 == other.pkcs8
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<private key>")
    }
}

/// A key comes from the same places as a secret, but has many lines.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    File(FilePath),
    Env(String),
    Credential(String),
    #[serde(untagged)]
    Text(String),
}

impl TryFrom<Value> for KeyEntry {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let variable = |name: &str| {
            std::env::var(name).map_err(|_| format!("set the environment variable {name}"))
        };
        let source = Source::deserialize(value).map_err(|_| {
            "write it as { file = \"…\" } without a `~`, { env = \"…\" } or { credential = \"…\" }"
        })?;
        let pem = match source {
            Source::Text(text) if text == "lost" => return Ok(Self::Lost),
            Source::Text(text) => text,
            Source::File(path) => read_text(&path)?,
            Source::Env(name) => variable(&name)?,
            Source::Credential(name) => {
                read_text(&PathBuf::from(variable("CREDENTIALS_DIRECTORY")?).join(name))?
            }
        };
        Ok(Self::Key(PrivateKey::from_pem(&pem)?))
    }
}

/// A byte-order mark is removed, and selects UTF-16 if it says so.
fn read_text(path: &Path) -> Result<String, String> {
    let bytes = crate::disk::read_at_most(path, MAX_PEM_KIB)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
