//! The console's sessions. They live in memory, so a restart ends them.

use crate::config::Secret;
use crate::model::ids::random_token;
use crate::model::time::{HOUR, Millis};

pub const LIFETIME: Millis = 12 * HOUR;
/// For each token, so that one holder's sign-ins cannot end another's sessions.
const MAX_SESSIONS: usize = 64;
/// 160 bits.
const ID_LENGTH: usize = 32;

#[derive(Clone)]
pub struct Session {
    pub id: Secret,
    pub csrf: Secret,
    /// It is looked up at each request, so a reload that removes or changes it takes effect at once.
    pub token: Secret,
    until: Millis,
}

#[derive(Default)]
pub struct Sessions(Vec<Session>);

impl Sessions {
    pub fn open(&mut self, token: Secret, now: Millis) -> anyhow::Result<Session> {
        let fresh = || {
            Secret::try_from(toml::Value::from(random_token(ID_LENGTH)?))
                .map_err(anyhow::Error::msg)
        };
        self.0.retain(|session| session.until > now);
        let theirs = Vec::from_iter((0..self.0.len()).filter(|&at| self.0[at].token == token));
        if theirs.len() >= MAX_SESSIONS {
            self.0.remove(theirs[0]);
        }
        let session = Session { id: fresh()?, csrf: fresh()?, token, until: now + LIFETIME };
        self.0.push(session.clone());
        Ok(session)
    }

    pub fn find(&self, id: &str, now: Millis) -> Option<Session> {
        self.0.iter().find(|session| session.id.matches(id) && session.until > now).cloned()
    }

    pub fn close(&mut self, ended: &Session) {
        self.0.retain(|session| session.id != ended.id);
    }
}
