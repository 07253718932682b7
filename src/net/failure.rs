//! A failed HTTP request, and whether its receiver may have acted on it.

use ureq::{Error, Timeout};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    /// The receiver may have acted on the request.
    pub maybe_arrived: bool,
    pub cause: String,
}

impl Failure {
    pub fn from_status(status: u16) -> Self {
        let was_refused = status < 500 || status == 503;
        Self { maybe_arrived: !was_refused, cause: format!("HTTP {status}") }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (maybe_arrived, cause) = match error {
            Error::Timeout(Timeout::Resolve | Timeout::Connect) => {
                (false, "timed out connecting".into())
            }
            Error::Timeout(_) => (true, "timed out".into()),
            Error::HostNotFound => (false, "the host name does not resolve".into()),
            Error::ConnectionFailed | Error::ConnectProxyFailed(_) => {
                (false, "cannot connect".into())
            }
            Error::Tls(_) | Error::Rustls(_) => (false, error.to_string()),
            Error::BadUri(_) | Error::Http(_) => {
                (false, "the address or a header is not valid".into())
            }
            Error::Other(cause) if cause.is::<NotConnected>() => (false, cause.to_string()),
            Error::Io(error) => (true, error.to_string()),
            Error::BodyExceedsLimit(_) => (true, "the reply is too large".into()),
            _ => (true, "the reply is not valid HTTP".into()),
        };
        Self { maybe_arrived, cause }
    }
}

/// Wraps an error from before the request was sent.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotConnected(pub String);
