//! WeCom's callback signature and cipher (developer documentation, page 90968).

use std::sync::LazyLock;

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, KeyInit};
use base64::Engine;
use base64::engine::{GeneralPurposeConfig, Simd};
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

/// WeCom pads to 32 bytes, twice the AES block, so a stock PKCS#7 unpadder fails.
const PAD_TO: usize = 32;
const RANDOM_PREFIX: usize = 16;

/// Lenient, because keys from WeCom's admin console often have non-zero unused bits in their last
/// character.
static BASE64: LazyLock<Simd> = LazyLock::new(|| {
    Simd::standard(GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true))
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CryptoError {
    #[error("the key must be the 43 letters and digits of the console's EncodingAESKey")]
    KeyFormat,
    #[error("the signature does not match; check the callback's token")]
    Signature,
    #[error("the ciphertext is not whole AES blocks in Base64")]
    Ciphertext,
    #[error("the message does not decrypt; check encoding_aes_key")]
    Key,
    #[error("the length field does not fit the message")]
    Length,
    #[error("the message is for another receive id; check wecom.corp_id")]
    ReceiveId,
}

#[derive(Clone)]
pub struct AesKey {
    cipher: aes::Aes256,
    iv: [u8; 16],
}

impl AesKey {
    /// Takes an EncodingAESKey, or a media key, which may carry its Base64 padding.
    pub fn parse(encoded: &str) -> Result<Self, CryptoError> {
        let key = BASE64
            .decode(format!("{}=", encoded.trim_end_matches('=')))
            .map_err(|_| CryptoError::KeyFormat)?;
        Ok(Self {
            cipher: KeyInit::new_from_slice(&key).map_err(|_| CryptoError::KeyFormat)?,
            iv: *key.first_chunk().ok_or(CryptoError::KeyFormat)?,
        })
    }

    pub fn decrypt(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>, CryptoError> {
        cbc::Decryptor::inner_iv_init(&self.cipher, &self.iv.into())
            .decrypt_padded::<NoPadding>(&mut bytes)
            .map_err(|_| CryptoError::Ciphertext)?;
        let pad = *bytes.last().ok_or(CryptoError::Ciphertext)?;
        let kept = (bytes.len().checked_sub(pad.into()))
            .filter(|_| (1..=PAD_TO).contains(&pad.into()))
            .filter(|&kept| bytes[kept..].iter().all(|&byte| byte == pad))
            .ok_or(CryptoError::Key)?;
        bytes.truncate(kept);
        Ok(bytes)
    }

    pub fn encrypt(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let pad = PAD_TO - bytes.len() % PAD_TO;
        bytes.resize(bytes.len() + pad, pad as u8);
        cbc::Encryptor::inner_iv_init(&self.cipher, &self.iv.into())
            .encrypt_padded_vec::<NoPadding>(&bytes)
    }
}

/// The three signed query parameters, exactly as received.
#[derive(Debug, Clone, Copy)]
pub struct Stamp<'a> {
    pub signature: &'a str,
    pub timestamp: &'a str,
    pub nonce: &'a str,
}

/// One callback receiver's token, key and receive id.
#[derive(Clone)]
pub struct Cipher {
    token: String,
    key: AesKey,
    receive_id: String,
}

impl Cipher {
    pub fn new(token: &str, encoding_aes_key: &str, receive_id: &str) -> Result<Self, CryptoError> {
        Ok(Self {
            token: token.to_owned(),
            key: AesKey::parse(encoding_aes_key)?,
            receive_id: receive_id.to_owned(),
        })
    }

    pub fn sign(&self, timestamp: &str, nonce: &str, ciphertext: &str) -> String {
        hex::encode(self.digest(timestamp, nonce, ciphertext))
    }

    fn digest(&self, timestamp: &str, nonce: &str, ciphertext: &str) -> [u8; 20] {
        let mut parts = [self.token.as_str(), timestamp, nonce, ciphertext];
        parts.sort_unstable();
        parts.iter().fold(Sha1::new(), Digest::chain_update).finalize().into()
    }

    /// Verifies the signature, then decrypts. The timestamp's age is not checked: a machine may
    /// start with a wrong clock, and later stages drop repeats anyway.
    pub fn open(&self, stamp: Stamp, ciphertext: &str) -> Result<Vec<u8>, CryptoError> {
        let mut expected = [0; 40];
        hex::encode_to_slice(self.digest(stamp.timestamp, stamp.nonce, ciphertext), &mut expected)
            .map_err(|_| CryptoError::Signature)?;
        if !bool::from(expected.as_slice().ct_eq(stamp.signature.as_bytes())) {
            return Err(CryptoError::Signature);
        }
        let sealed = BASE64.decode(ciphertext).map_err(|_| CryptoError::Ciphertext)?;
        let mut frame = self.key.decrypt(sealed)?;
        let (length, rest) = (frame.get(RANDOM_PREFIX..))
            .and_then(<[u8]>::split_first_chunk::<4>)
            .ok_or(CryptoError::Length)?;
        let length = u32::from_be_bytes(*length) as usize;
        let (_, receive_id) = rest.split_at_checked(length).ok_or(CryptoError::Length)?;
        if receive_id != self.receive_id.as_bytes() {
            // If the plaintext does end with our id, then the length field is what is wrong.
            let misplaced =
                !self.receive_id.is_empty() && rest.ends_with(self.receive_id.as_bytes());
            return Err(if misplaced { CryptoError::Length } else { CryptoError::ReceiveId });
        }
        frame.drain(..RANDOM_PREFIX + 4);
        frame.truncate(length);
        Ok(frame)
    }

    /// Encrypts `message` after the given random prefix, and returns it as Base64.
    pub fn seal(&self, prefix: [u8; RANDOM_PREFIX], message: &[u8]) -> String {
        let length = (message.len() as u32).to_be_bytes();
        let frame = [&prefix, &length[..], message, self.receive_id.as_bytes()].concat();
        BASE64.encode(self.key.encrypt(frame))
    }
}
