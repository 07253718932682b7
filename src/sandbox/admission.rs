//! The checks that a call passes before it reaches its endpoint: the trusted address, the token and
//! its rights, the quota, and the limit on concurrent calls. `gettoken` is here too.

use std::collections::{HashMap, VecDeque};

use serde_json::json;

use super::Sandbox;
use super::call::{Call, CallResult, Secret, misuse, refusal};
use super::endpoints::{self, Access, Endpoint};
use super::state::State;
use crate::model::time::{HOUR, MINUTE, Millis, SECOND};

const TOKEN_LIFE: Millis = 2 * HOUR;
/// Our own choice: WeCom documents the block, but not when it begins.
const WRONG_SECRETS_BEFORE_BAN: usize = 5;

pub struct Admission {
    trusted: bool,
    /// Every token issued, with the secret that obtained it and when it expires.
    tokens: HashMap<String, (Secret, Millis)>,
    wrong_secrets: RateWindow,
    banned_until: Millis,
    per_minute: usize,
    per_hour: usize,
    usage: HashMap<&'static str, RateWindow>,
    blocked_until: HashMap<String, Millis>,
    concurrency: usize,
}

impl Default for Admission {
    fn default() -> Self {
        Self {
            trusted: true,
            tokens: HashMap::new(),
            wrong_secrets: RateWindow::default(),
            banned_until: Millis::MIN,
            per_minute: 10_000,
            per_hour: 150_000,
            usage: HashMap::new(),
            blocked_until: HashMap::new(),
            concurrency: usize::MAX,
        }
    }
}

/// The times of the uses in the last hour. WeCom does not say whether its windows are fixed or
/// sliding, so this one slides, which is stricter.
#[derive(Default)]
pub struct RateWindow(VecDeque<Millis>);

impl RateWindow {
    /// Records a use. If that would exceed a limit, the error is the length of that limit's window.
    pub fn admit(&mut self, now: Millis, per_minute: usize, per_hour: usize) -> Result<(), Millis> {
        while self.0.pop_front_if(|used| *used <= now - HOUR).is_some() {}
        if self.0.len() >= per_hour {
            return Err(HOUR);
        }
        if self.0.len() - self.0.partition_point(|&used| used <= now - MINUTE) >= per_minute {
            return Err(MINUTE);
        }
        self.0.push_back(now);
        Ok(())
    }
}

impl State {
    /// Refuses a call or admits it. Returns the secret behind its token, if it needs a token.
    pub(super) fn admit(
        &mut self,
        endpoint: &Endpoint,
        call: &Call,
        in_flight: usize,
    ) -> CallResult<Option<Secret>> {
        if call.is_post != endpoint.is_post {
            return Err(misuse(40058, "wrong HTTP method"));
        }
        if self.now < self.admission.banned_until {
            return Err(refusal(45009, "address blocked after repeated wrong secrets"));
        }
        let checks_address = match endpoint.access {
            Access::OwnKey => false,
            Access::Secret => self.variations.gettoken_checks_address,
            _ => true,
        };
        if checks_address && !self.admission.trusted {
            return Err(refusal(60020, "not allow to access from your ip"));
        }
        let secret = self.authorise(endpoint.access, call)?;
        self.spend_quota(endpoint.name, call)?;
        if in_flight > self.admission.concurrency {
            return Err(refusal(45033, "api concurrent out of limit"));
        }
        Ok(secret)
    }

    fn authorise(&self, access: Access, call: &Call) -> CallResult<Option<Secret>> {
        if matches!(access, Access::OwnKey | Access::Secret) {
            return Ok(None);
        }
        let token = call.query.get("access_token").filter(|token| !token.is_empty());
        let token = token.ok_or_else(|| misuse(41001, "access_token missing"))?;
        let issued = self.admission.tokens.get(token);
        let &(secret, expires_at) = issued.ok_or_else(|| refusal(40014, "invalid access_token"))?;
        match (access, secret) {
            _ if self.now >= expires_at => Err(refusal(42001, "access_token expired")),
            (Access::AppDetails, Secret::Directory) => {
                Err(misuse(48009, "the sync secret may not read details"))
            }
            (Access::App, Secret::Directory) | (Access::Directory, Secret::App) => {
                Err(misuse(48002, "api forbidden for this secret"))
            }
            _ => Ok(Some(secret)),
        }
    }

    fn spend_quota(&mut self, endpoint: &'static str, call: &Call) -> CallResult<()> {
        let admission = &mut self.admission;
        if admission.blocked_until.get(endpoint).is_none_or(|&until| self.now >= until) {
            let debugging = call.query.get("debug").is_some_and(|debug| debug == "1");
            let per_minute = if debugging { 5 } else { admission.per_minute };
            let usage = admission.usage.entry(endpoint).or_default();
            let Err(window) = usage.admit(self.now, per_minute, admission.per_hour) else {
                return Ok(());
            };
            admission.blocked_until.insert(endpoint.to_owned(), self.now + window);
            self.history.quota_trips += 1;
        }
        Err(refusal(45009, "api freq out of limit"))
    }
}

pub fn gettoken(state: &mut State, call: &Call) -> CallResult {
    let corp_id: String = call.param("corpid").map_err(|_| misuse(41002, "corpid missing"))?;
    let given: String =
        call.param("corpsecret").map_err(|_| misuse(41004, "corpsecret missing"))?;
    if corp_id != state.credentials.corp_id {
        return Err(refusal(40013, "invalid corpid"));
    }
    let now = state.now;
    let secret = if given == state.credentials.app_secret {
        Secret::App
    } else if given == state.credentials.directory_secret {
        Secret::Directory
    } else {
        let allowed_per_hour = WRONG_SECRETS_BEFORE_BAN - 1;
        if state.admission.wrong_secrets.admit(now, usize::MAX, allowed_per_hour).is_err() {
            state.admission.banned_until = now + HOUR;
            state
                .history
                .violation("gettoken", "repeated a wrong secret until the address was blocked");
        }
        return Err(refusal(40001, "invalid credential"));
    };
    let live = state
        .admission
        .tokens
        .iter()
        .find(|(_, (owner, expires_at))| *owner == secret && now < *expires_at);
    let live = live.map(|(token, &(_, expires_at))| (token.clone(), expires_at));
    let (token, expires_at) = live.unwrap_or_else(|| (state.new_id("token-"), now + TOKEN_LIFE));
    state.admission.tokens.insert(token.clone(), (secret, expires_at));
    let life = if state.variations.token_life_counts_down { expires_at - now } else { TOKEN_LIFE };
    Ok(json!({ "access_token": token, "expires_in": (life / SECOND).max(1) }))
}

pub fn getcallbackip(_: &mut State, _: &Call) -> CallResult {
    Ok(json!({ "ip_list": ["127.0.0.1"] }))
}

impl Sandbox {
    /// Every access token that has been given out and not voided.
    pub fn access_tokens(&self) -> Vec<String> {
        self.state().admission.tokens.keys().cloned().collect()
    }

    /// While the caller's address is not trusted, every call gets 60020.
    pub fn set_trusted(&self, trusted: bool) {
        self.state().admission.trusted = trusted;
    }

    /// Makes calls with any token issued so far fail with 42001, "expired".
    pub fn expire_tokens(&self) {
        for (_, expires_at) in self.state().admission.tokens.values_mut() {
            *expires_at = Millis::MIN;
        }
    }

    /// Makes calls with any token issued so far fail with 40014, "invalid".
    pub fn void_tokens(&self) {
        self.state().admission.tokens.clear();
    }

    /// Sets each endpoint's quota; WeCom's is 10,000 and 150,000.
    pub fn set_quota(&self, per_minute: usize, per_hour: usize) {
        let admission = &mut self.state().admission;
        admission.per_minute = per_minute;
        admission.per_hour = per_hour;
    }

    /// Lifts the endpoints' quotas. The limits for a recipient, chat or robot stay.
    pub fn lift_quotas(&self) {
        self.set_quota(usize::MAX, usize::MAX);
    }

    /// Gives 45009 at one endpoint for a while, as when another integration has used up its quota.
    pub fn block(&self, endpoint: &str, time: Millis) {
        endpoints::assert_known(endpoint);
        let state = &mut *self.state();
        state.admission.blocked_until.insert(endpoint.to_owned(), state.now + time);
    }

    /// Gives 45033 past this many calls in flight at one endpoint. There is no limit at first.
    pub fn set_concurrency(&self, calls: usize) {
        self.state().admission.concurrency = calls;
    }
}
