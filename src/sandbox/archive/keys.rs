//! An RSA key for each of the archive's key versions. Generating one is slow, so all sandboxes in a
//! process share them.

use std::collections::BTreeMap;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeySize, Pkcs1PublicEncryptingKey, PrivateDecryptingKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;

const PEM_LINE_BYTES: usize = 48;

static KEYS: Mutex<BTreeMap<u32, PrivateDecryptingKey>> = Mutex::new(BTreeMap::new());

fn key(version: u32) -> PrivateDecryptingKey {
    let generate = || PrivateDecryptingKey::generate(KeySize::Rsa2048).expect("a new RSA key");
    KEYS.lock().entry(version).or_insert_with(generate).clone()
}

/// The private key of a version, as PKCS#8 PEM.
pub fn private_key_pem(version: u32) -> String {
    let der = key(version).as_der().expect("an RSA key can be encoded");
    let lines: String = der
        .as_ref()
        .chunks(PEM_LINE_BYTES)
        .map(|line| BASE64_STANDARD.encode(line) + "\n")
        .collect();
    format!("-----BEGIN PRIVATE KEY-----\n{lines}-----END PRIVATE KEY-----\n")
}

pub(super) fn encrypt(version: u32, plain: &[u8]) -> Vec<u8> {
    let public = Pkcs1PublicEncryptingKey::new(key(version).public_key()).expect("an RSA key");
    let mut ciphertext = vec![0; public.ciphertext_size()];
    public.encrypt(plain, &mut ciphertext).expect("a record's key is short enough");
    ciphertext
}
