//! Caches one secret's access token. When many threads find it stale, only one of them refreshes
//! it.

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::errcode::{CallError, Pause, UNTRUSTED_ADDRESS};
use crate::model::time::{Clock, MINUTE, Millis, SECOND};
use crate::net::Failure;

pub const WRONG_SECRET_PAUSE: Millis = 10 * MINUTE;
/// If three tokens in a row are refused this soon after being fetched, refreshing pauses. Otherwise
/// every call would fetch a new token.
const LEAST_LIFE: Millis = SECOND / 2;

#[derive(Clone)]
pub(super) struct Token {
    pub text: String,
    /// Counts refreshes. WeCom may return the same text twice, so the text cannot tell two tokens
    /// apart.
    generation: u64,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    generation: u64,
    fetched_ms: Millis,
    good_until_ms: Millis,
    /// Refreshes in a row whose token was refused as soon as it came.
    short_lives: u32,
    refreshing: bool,
    /// After a failed refresh: until when callers get this error instead of trying again.
    failure: Option<(Millis, CallError)>,
}

#[derive(Default)]
pub(super) struct TokenCache {
    state: Mutex<State>,
    refreshed: Condvar,
}

impl TokenCache {
    /// `fetch` returns a token and its life in seconds.
    pub fn get(
        &self,
        clock: &Clock,
        fetch: impl FnOnce() -> Result<(String, i64), CallError>,
    ) -> Result<Token, CallError> {
        let mut state = self.state.lock();
        self.refreshed.wait_while(&mut state, |state| state.refreshing);
        let now = clock.now();
        if let Some(token) = state.token.as_ref().filter(|_| now < state.good_until_ms) {
            return Ok(token.clone());
        }
        if let Some((_, error)) = state.failure.as_ref().filter(|(until, _)| now < *until) {
            return Err(error.clone());
        }
        state.refreshing = true;
        let fetched = MutexGuard::unlocked(&mut state, fetch);
        state.refreshing = false;
        self.refreshed.notify_all();
        match fetched {
            Ok((text, life_s)) => {
                state.generation += 1;
                let token = Token { text, generation: state.generation };
                state.token = Some(token.clone());
                // We do not refresh early, because WeCom would return the same token with the same
                // expiry.
                state.fetched_ms = now;
                state.good_until_ms = now + life_s.clamp(1, 86_400) * SECOND;
                Ok(token)
            }
            Err(error) => {
                let (until, error) = pause_after(error, clock.now());
                state.failure = Some((until, error.clone()));
                Err(error)
            }
        }
    }

    /// Forgets `token` if it is still the current one. A late refusal must not discard a newer
    /// token.
    pub fn evict(&self, token: &Token, now: Millis) {
        let mut state = self.state.lock();
        if state.token.take_if(|current| current.generation == token.generation).is_none() {
            return;
        }
        state.short_lives =
            if now - state.fetched_ms < LEAST_LIFE { state.short_lives + 1 } else { 0 };
        if state.short_lives > 2 {
            let until = now + 10 * SECOND;
            state.failure = Some((until, CallError::Wait { until, why: Pause::Pace }));
        }
    }

    /// Lets the next call refresh, because an admin may have corrected a setting. After a wrong
    /// secret at least a minute must pass, since WeCom blocks an address that keeps sending one.
    pub fn shorten_pause(&self, now: Millis) {
        if let Some((
            until,
            CallError::Wait { until: reported_until, why: Pause::After(refusal) },
        )) = &mut self.state.lock().failure
        {
            let began = *until - WRONG_SECRET_PAUSE;
            if refusal.is_wrong_credential() && now >= began + MINUTE {
                *until = now;
                *reported_until = now;
            } else if refusal.errcode == UNTRUSTED_ADDRESS {
                *until = now;
            }
        }
    }
}

/// After a failed refresh: when to try the next, and the error for callers until then.
fn pause_after(error: CallError, now: Millis) -> (Millis, CallError) {
    match error {
        CallError::Wait { why: Pause::After(refusal), .. } if refusal.is_wrong_credential() => {
            let until = now + WRONG_SECRET_PAUSE;
            (until, CallError::Wait { until, why: Pause::After(refusal) })
        }
        CallError::Wait { until, .. } => (until, error),
        // The caller's own request was never sent, so it must not look refused or possibly
        // delivered.
        other => (
            now + SECOND / 4,
            Failure { maybe_arrived: false, cause: format!("no access token: {other}") }.into(),
        ),
    }
}
