//! The reasons for refusing a request to the public listener. Nothing of a refused request is
//! stored.

use crate::store::WriteError;
use crate::wecom::crypto::CryptoError;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("no such route, callback receiver or bridge")]
    NotFound,
    #[error("this route does not take that method")]
    WrongMethod,
    #[error("the bridge's token is missing or wrong")]
    Unauthorized,
    #[error("this address is not in the bridge's auth.addresses")]
    WrongAddress,
    #[error(transparent)]
    Crypto(#[from] CryptoError),
    #[error("{0}")]
    Malformed(String),
    #[error("the body is over 1 MiB")]
    TooLarge,
    #[error("the body did not arrive in time")]
    Stalled,
    #[error("too many messages are waiting; try again")]
    QueueFull,
    #[error("the message could not be stored; try again")]
    Storage,
}

impl From<WriteError> for Refusal {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Busy => Self::QueueFull,
            WriteError::Storage => Self::Storage,
            WriteError::Work(error) => {
                tracing::error!("cannot store a callback: {error:#}");
                Self::Storage
            }
        }
    }
}

impl Refusal {
    /// The request was good, and should be sent again.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::QueueFull | Self::Storage)
    }

    /// The HTTP status, and a stable code for replies and metrics.
    pub fn status_and_code(&self) -> (u16, &'static str) {
        match self {
            Self::NotFound => (404, "not_found"),
            Self::WrongMethod => (405, "wrong_method"),
            Self::Unauthorized => (401, "bad_token"),
            Self::WrongAddress => (403, "wrong_address"),
            Self::Crypto(CryptoError::Signature) => (403, "bad_signature"),
            Self::Crypto(CryptoError::ReceiveId) => (403, "bad_receive_id"),
            Self::Crypto(CryptoError::Key | CryptoError::KeyFormat) => (400, "bad_key"),
            Self::Crypto(CryptoError::Ciphertext) => (400, "bad_ciphertext"),
            Self::Crypto(CryptoError::Length) => (400, "bad_length"),
            Self::Malformed(_) => (400, "malformed"),
            Self::TooLarge => (413, "too_large"),
            Self::Stalled => (408, "stalled"),
            Self::QueueFull => (503, "queue_full"),
            Self::Storage => (503, "storage"),
        }
    }
}
