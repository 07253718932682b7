//! A request that is refused, as opposed to one that failed through a fault of ours.

/// Its message is safe to show to the caller.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub kind: RejectionKind,
    /// A stable name that programs can match on.
    pub code: &'static str,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RejectionKind {
    /// The request itself is wrong.
    Invalid,
    NotFound,
    /// The present state does not allow it.
    Conflict,
    Expired,
    TooLarge,
    /// The same request may succeed later.
    Unavailable,
}

impl Rejection {
    pub fn new(kind: RejectionKind, code: &'static str, message: impl Into<String>) -> Self {
        Self { kind, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(RejectionKind::Invalid, "invalid", message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(RejectionKind::NotFound, "not_found", format!("no such {what}"))
    }

    pub fn conflict(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(RejectionKind::Conflict, code, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(RejectionKind::TooLarge, "too_large", message)
    }

    pub fn unavailable(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(RejectionKind::Unavailable, code, message)
    }
}
