//! The client for WeCom's API, with tokens, rate limiters and the circuit breaker. A call never
//! sleeps. If it cannot be made yet, it returns [`CallError::Wait`] with the time to try again.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::breaker::{Address, Breaker, Level};
use super::errcode::{CallError, Class, Refusal};
pub use super::limiter::Outage;
use super::limiter::RateLimiter;
use super::token::TokenCache;
use crate::config::wecom::Wecom;
use crate::metrics::Metrics;
use crate::model::json;
use crate::model::time::{Clock, Millis};
use crate::net::{Failure, Http};

/// Which secret a call is made with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Credential {
    App = 0,
    Directory = 1,
}

pub struct Request<'a> {
    /// The path after `/cgi-bin/`. It is what logs and metrics show, so it holds no secret.
    pub endpoint: &'static str,
    pub credential: Option<Credential>,
    /// The name of the rate limiter to use. By default each endpoint has its own.
    pub limiter: Option<&'a str>,
    pub query: &'a [(&'a str, &'a str)],
    /// The content type and the body. Without a body the call is a GET.
    pub body: Option<(&'a str, &'a [u8])>,
}

impl Request<'_> {
    pub fn to(endpoint: &'static str, credential: Option<Credential>) -> Self {
        Self { endpoint, credential, limiter: None, query: &[], body: None }
    }
}

pub const JSON: &str = "application/json";
pub const APP_TOKEN_LIMITER: &str = "gettoken";
pub const DIRECTORY_TOKEN_LIMITER: &str = "gettoken (directory)";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct QuotaUse {
    pub endpoint: String,
    pub used_last_minute: usize,
    pub per_minute: f64,
    pub blocked_until_ms: Option<Millis>,
    pub blocked_by: Option<String>,
}

pub struct Client {
    config: Wecom,
    http: Http,
    clock: Clock,
    metrics: Arc<Metrics>,
    tokens: [TokenCache; 2],
    limiters: Mutex<BTreeMap<String, RateLimiter>>,
    breaker: Mutex<Breaker>,
    clock_lead: Mutex<Option<Millis>>,
}

impl Client {
    pub fn new(config: &Wecom, clock: Clock, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        Ok(Self {
            http: Http::new(config.timeout(), config.proxy.as_ref().map(|proxy| proxy.expose()))?,
            breaker: Mutex::new(Breaker::new(
                config.breaker.clone(),
                config.backup_api_base.is_some(),
            )),
            config: config.clone(),
            clock,
            metrics,
            tokens: Default::default(),
            limiters: Mutex::default(),
            clock_lead: Mutex::default(),
        })
    }

    pub fn get<T: DeserializeOwned>(
        &self,
        credential: Credential,
        endpoint: &'static str,
        query: &[(&str, &str)],
    ) -> Result<T, CallError> {
        self.call_json(&Request { query, ..Request::to(endpoint, Some(credential)) })
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        credential: Credential,
        endpoint: &'static str,
        body: &Value,
    ) -> Result<T, CallError> {
        let body = body.to_string();
        self.call_json(&Request {
            body: Some((JSON, body.as_bytes())),
            ..Request::to(endpoint, Some(credential))
        })
    }

    pub fn call_json<T: DeserializeOwned>(&self, request: &Request) -> Result<T, CallError> {
        json::parse(&self.call(request)?).map_err(|error| {
            // The parser's error text is left out, because it may quote a customer's data.
            let cause = format!(
                "{} gave a reply that is not as documented (column {})",
                request.endpoint,
                error.column()
            );
            Failure { maybe_arrived: true, cause }.into()
        })
    }

    /// The body of a successful reply. A stale token is refreshed and the call repeated, once.
    pub fn call(&self, request: &Request) -> Result<Vec<u8>, CallError> {
        let limiter = request.limiter.unwrap_or(request.endpoint);
        self.with_limiter(limiter, |limiter, now| limiter.enter(now))?;
        let result = match request.credential {
            Some(credential) => self.call_with_token(request, credential),
            None => self.exchange(request, None),
        };
        match self.with_limiter(limiter, |limiter, now| limiter.leave(now, result.as_ref().err())) {
            Some(wait) => {
                if wait.is_setup() || wait.errcode() == Some(45009) {
                    tracing::warn!(endpoint = request.endpoint, "{wait}");
                }
                Err(wait)
            }
            None => result,
        }
    }

    fn call_with_token(
        &self,
        request: &Request,
        credential: Credential,
    ) -> Result<Vec<u8>, CallError> {
        let cache = &self.tokens[credential as usize];
        let attempt = || {
            let token = cache.get(&self.clock, || self.fetch_token(credential))?;
            let result = self.exchange(request, Some(&token.text));
            // Except from gettoken, 40001 can also mean that the token has been revoked.
            let stale = match &result {
                Err(CallError::Refused(refusal)) => {
                    refusal.class() == Class::StaleToken || refusal.errcode == 40001
                }
                _ => false,
            };
            if stale {
                cache.evict(&token, self.clock.now());
            }
            Ok::<_, CallError>((result, stale))
        };
        match attempt()? {
            (_, true) => attempt()?.0,
            (result, false) => result,
        }
    }

    fn fetch_token(&self, credential: Credential) -> Result<(String, i64), CallError> {
        #[derive(Deserialize)]
        struct Reply {
            access_token: String,
            expires_in: Option<i64>,
        }
        let directory =
            self.config.directory.as_ref().filter(|_| credential == Credential::Directory);
        let secret = directory.map_or(&self.config.app.secret, |directory| &directory.secret);
        let query = [("corpid", &*self.config.corp_id), ("corpsecret", secret.expose())];
        let limiter = if directory.is_some() { DIRECTORY_TOKEN_LIMITER } else { APP_TOKEN_LIMITER };
        let reply: Reply = self.call_json(&Request {
            query: &query,
            limiter: Some(limiter),
            ..Request::to("gettoken", None)
        })?;
        Ok((reply.access_token, reply.expires_in.unwrap_or(7200)))
    }

    fn url(&self, address: Address, request: &Request, token: Option<&str>) -> String {
        let backup = self.config.backup_api_base.as_ref().filter(|_| address == Address::Backup);
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(token.map(|token| ("access_token", token))).extend_pairs(request.query);
        format!(
            "{}/cgi-bin/{}?{}",
            backup.unwrap_or(&self.config.api_base).base(),
            request.endpoint,
            query.finish()
        )
    }

    /// Makes one HTTP request, and records its outcome in the breaker and the metrics.
    fn exchange(&self, request: &Request, token: Option<&str>) -> Result<Vec<u8>, CallError> {
        let address = self.breaker.lock().address(self.clock.now());
        let url = self.url(address, request, token);
        let reply = match request.body {
            Some((content_type, body)) => {
                self.http.post(&url, &[("content-type", content_type)], body)
            }
            None => self.http.get(&url),
        };
        if let Some(server_time) = reply.as_ref().ok().and_then(|reply| reply.date) {
            *self.clock_lead.lock() = Some(self.clock.wall() - server_time);
        }
        let result =
            reply.map_err(CallError::from).and_then(|reply| check_reply(request.endpoint, reply));
        let failed = matches!(result, Err(CallError::Transport(_)));
        self.update_breaker(|breaker, now| breaker.record(address, failed, now));
        let code = match &result {
            Ok(_) => "0".into(),
            Err(error) => error.errcode().map_or("transport".into(), |errcode| errcode.to_string()),
        };
        self.metrics.count_call(request.endpoint, code);
        result
    }

    /// While the breaker is tripped, tries the primary address with a call that changes nothing.
    /// Returns whether it was tripped.
    pub fn probe(&self) -> bool {
        if !self.breaker.lock().is_tripped() {
            return false;
        }
        let token = self.tokens[Credential::App as usize]
            .get(&self.clock, || self.fetch_token(Credential::App));
        let Ok(token) = token else { return true };
        // An error code shows that the address works. So does a 404, which can come from a gateway
        // that forwards only some paths.
        let url =
            self.url(Address::Primary, &Request::to("getcallbackip", None), Some(&token.text));
        let passes = |reply: crate::net::Reply| {
            reply.status == 404
                || !matches!(check_reply("getcallbackip", reply), Err(CallError::Transport(_)))
        };
        let failed = !self.http.get(&url).is_ok_and(passes);
        self.update_breaker(|breaker, now| breaker.record_probe(failed, now));
        true
    }

    /// Updates the breaker, and logs a rise in its level or a recovery.
    fn update_breaker(&self, change: impl FnOnce(&mut Breaker, Millis)) {
        let (mut breaker, now) = (self.breaker.lock(), self.clock.now());
        let before = breaker.level(now);
        change(&mut breaker, now);
        match breaker.level(now) {
            level if level > before => {
                tracing::warn!(?level, "calls to WeCom are failing in transit")
            }
            Level::Healthy if before >= Level::Backup => {
                tracing::info!("calls to WeCom work again")
            }
            _ => {}
        }
    }

    fn with_limiter<T>(&self, name: &str, action: impl FnOnce(&mut RateLimiter, Millis) -> T) -> T {
        let mut limiters = self.limiters.lock();
        let limiter = limiters
            .entry(name.to_owned())
            .or_insert_with(|| RateLimiter::new(self.config.calls_per_minute.0));
        action(limiter, self.clock.now())
    }

    /// Whether this rate limiter would allow a call now.
    pub fn check(&self, limiter: &str) -> Result<(), CallError> {
        self.with_limiter(limiter, |limiter, now| limiter.check(now))
    }

    /// How far our clock was ahead of WeCom's at its last reply.
    pub fn clock_lead(&self) -> Option<Millis> {
        *self.clock_lead.lock()
    }

    pub fn level(&self) -> Level {
        self.breaker.lock().level(self.clock.now())
    }

    /// Ends the pauses that a wrong setting caused, because an admin may just have corrected it.
    pub fn try_again(&self) {
        self.limiters.lock().values_mut().for_each(RateLimiter::end_setup_block);
        self.tokens.iter().for_each(|cache| cache.shorten_pause(self.clock.now()));
    }

    /// The limiters whose latest calls have failed.
    pub fn outages(&self) -> Vec<(String, Outage)> {
        let limiters = self.limiters.lock();
        limiters
            .iter()
            .filter_map(|(name, limiter)| Some((name.clone(), limiter.outage.clone()?)))
            .collect()
    }

    pub fn quota_use(&self) -> Vec<QuotaUse> {
        let now = self.clock.now();
        let describe = |(name, limiter): (&String, &RateLimiter)| QuotaUse {
            endpoint: name.clone(),
            used_last_minute: limiter.used_in_last_minute(now),
            per_minute: self.config.calls_per_minute.0,
            blocked_until_ms: limiter.blocked(now).map(|(until, _)| until),
            blocked_by: limiter.blocked(now).map(|(_, refusal)| refusal.to_string()),
        };
        self.limiters.lock().iter().map(describe).collect()
    }
}

/// Returns the body of a successful reply, which has an `errcode` of 0 or none. Every endpoint but
/// `media/get` must answer with JSON.
fn check_reply(endpoint: &str, reply: crate::net::Reply) -> Result<Vec<u8>, CallError> {
    #[derive(Deserialize)]
    struct Status {
        errcode: Option<i64>,
        errmsg: Option<String>,
    }
    if reply.status != 200 {
        return Err(Failure::from_status(reply.status).into());
    }
    match json::parse::<Status>(&reply.body) {
        Ok(Status { errcode: None | Some(0), .. }) => Ok(reply.body),
        Ok(Status { errcode: Some(errcode), errmsg }) => {
            Err(CallError::Refused(Refusal::new(errcode, &errmsg.unwrap_or_default())))
        }
        Err(_) if endpoint == "media/get" => Ok(reply.body),
        Err(_) => {
            Err(Failure { maybe_arrived: true, cause: "the reply is not JSON".into() }.into())
        }
    }
}
