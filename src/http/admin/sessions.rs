//! The console's sessions. They live in memory, so a restart ends them.

use crate::config::Secret;
use crate::model::ids::random_token;
use crate::model::time::{HOUR, Millis};

pub const LIFETIME: Millis = 12 * HOUR;
/// The limit is for each token, so that one person's sign-ins cannot end another's sessions.
const MAX_SESSIONS: usize = 64;
/// 160 bits.
const ID_LENGTH: usize = 32;

#[derive(Clone)]
pub struct Session {
    pub id: Secret,
    pub csrf: Secret,
    /// The token that signed in. Each request checks it against the config, so a reload that
    /// removes it ends the session at once.
    pub token: Secret,
    expires_ms: Millis,
}

#[derive(Default)]
pub struct Sessions(Vec<Session>);

impl Sessions {
    pub fn open(&mut self, token: Secret, now: Millis) -> anyhow::Result<Session> {
        let random_secret = || {
            Secret::try_from(toml::Value::from(random_token(ID_LENGTH)?))
                .map_err(anyhow::Error::msg)
        };
        self.0.retain(|session| session.expires_ms > now);
        let open_count = self.0.iter().filter(|session| session.token == token).count();
        if open_count >= MAX_SESSIONS
            && let Some(oldest) = self.0.iter().position(|session| session.token == token)
        {
            self.0.remove(oldest);
        }
        let session = Session {
            id: random_secret()?,
            csrf: random_secret()?,
            token,
            expires_ms: now + LIFETIME,
        };
        self.0.push(session.clone());
        Ok(session)
    }

    pub fn find(&self, id: &str, now: Millis) -> Option<Session> {
        self.0.iter().find(|session| session.id.matches(id) && session.expires_ms > now).cloned()
    }

    pub fn close(&mut self, ended: &Session) {
        self.0.retain(|session| session.id != ended.id);
    }
}
