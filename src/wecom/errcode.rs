//! Classifies WeCom's error codes by what the caller should do next (developer documentation, page
//! 90313).

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Nothing was done; try again after a pause.
    Retry,
    StaleToken,
    /// The quota is used up, and WeCom blocks the endpoint until its minute, hour or day ends.
    Quota,
    /// Too many calls are in flight at once.
    Concurrency,
    /// Nothing will work until an admin changes a setting.
    Setup,
    /// The app may not see this record. That does not prove that the record was deleted.
    Scope,
    /// The record does not exist.
    Gone,
    BadCursor,
    Permanent,
}

pub const API_FORBIDDEN: i64 = 48002;
pub const NO_RELATION: i64 = 84061;
pub const UNTRUSTED_ADDRESS: i64 = 60020;
pub const NO_VALID_RECIPIENT: i64 = 81013;
pub const WRONG_SECRET: [i64; 4] = [40001, 40091, 41004, 45031];
pub const WRONG_COMPANY: [i64; 2] = [40013, 41002];

/// Whether the code means that our IP address or credentials are refused for every call.
pub fn refuses_every_call(errcode: i64) -> bool {
    errcode == UNTRUSTED_ADDRESS
        || WRONG_SECRET.contains(&errcode)
        || WRONG_COMPANY.contains(&errcode)
}

/// The class, and the remedy where there is one.
fn look_up(errcode: i64) -> (Class, &'static str) {
    use Class::*;
    match errcode {
        -1 | 6000 | 45035 | 81026 | 41096 | 41063 | 846609 => (Retry, ""),
        846607 => (
            Retry,
            "nobody has written to the smart bot in this chat, or the chat is over its quota; have someone there write to the bot first",
        ),
        846601 => {
            (Setup, "the smart bot is not in WebSocket mode; choose 长连接 under its API 模式")
        }
        853000 => (
            Setup,
            "the smart bot's id or secret is wrong; copy them to smartbot.bot_id and smartbot.secret, and restart",
        ),
        40014 | 42001 => (StaleToken, ""),
        45009 | 45011 => {
            (Quota, "over the quota; lower wecom.calls_per_minute if other programs share it")
        }
        45033 | 45036 => (Concurrency, ""),
        code if WRONG_SECRET.contains(&code) => (
            Setup,
            "the secret is wrong or the app is disabled; copy the Secret from the app's page in WeCom's console to wecom.app.secret (or the contact sync secret to wecom.directory.secret), and restart",
        ),
        code if WRONG_COMPANY.contains(&code) => {
            (Setup, "wecom.corp_id is wrong; copy the 企业ID from 我的企业")
        }
        40056 => (Setup, "wecom.app.agent_id is wrong; copy the AgentId from the app's page"),
        48001 | API_FORBIDDEN => (
            Setup,
            "the app may not call this API; add it under 可调用接口的应用 in 客户联系 or 微信客服",
        ),
        48007 => (
            Setup,
            "the app does not manage this 微信客服 account; add the account under 微信客服 → 通过API管理微信客服账号",
        ),
        95003 => (
            Setup,
            "an unverified company may serve only a limited number of visitors; verify the company under 我的企业",
        ),
        95011 => (
            Setup,
            "微信客服 is run from WeCom, and this secret is of the standalone 微信客服; put the self-built app's secret in wecom.app.secret, and restart",
        ),
        95012 => (
            Setup,
            "微信客服 is run from its standalone console; let WeCom take it over under 应用管理 → 微信客服",
        ),
        95017 => (
            Setup,
            "the API of 微信客服 is switched off; turn it on under 应用管理 → 微信客服 → API",
        ),
        95023 => (
            Setup,
            "the API of 微信客服 is granted to a service provider's app; switch it to this app under 应用管理 → 微信客服",
        ),
        48009 => (
            Setup,
            "this is the contact sync secret; put the self-built app's secret in wecom.app.secret",
        ),
        UNTRUSTED_ADDRESS => {
            (Setup, "WeCom does not trust this address; add it to the app's 企业可信IP")
        }
        48006 | 50003 | 50006 | 60031 | 301007 => {
            (Setup, "the app is disabled or has lost this permission; enable it in 应用管理")
        }
        610023 | 610024 => (
            Setup,
            "the company is over its customer allowance or owes papers; see 客户联系 in the console",
        ),
        701008 | 48011 => (Scope, "the employee has no licence or is inactive"),
        60011 | 60021 | 50002 | 81011 => (Scope, "outside the app's visible range (可见范围)"),
        60030 => (
            Scope,
            "outside the app's visible range (可见范围); for 微信客服, add every servicer (接待人员) of the account to that range",
        ),
        60111 | 40003 | 46004 | 60003 | 60123 | 40068 | NO_RELATION | 40096 | 49008 | 40050
        | 86003 => (Gone, ""),
        50100 | 60268 => (BadCursor, ""),
        NO_VALID_RECIPIENT => (Permanent, "no valid recipient"),
        93000 | 93004 => (
            Permanent,
            "the key of this 消息推送 (formerly 群机器人) is wrong, or it was disabled or removed from the group; copy the key from its webhook address",
        ),
        95000 | 95004 => (Permanent, "check kf.accounts"),
        95001 => (Permanent, "the five messages after the visitor's last one are used up"),
        95002 => (Permanent, "the visitor has not written for 48 hours"),
        95013 | 95018 => (Permanent, "the conversation has ended or is with a person"),
        95014 => (
            Permanent,
            "this employee is not a servicer (接待人员) of the account, or has not activated WeCom; add them to the account, or correct handover.servicers",
        ),
        95019 => (
            Permanent,
            "the servicer has stopped or paused serving; have them set their status to 接待中",
        ),
        41053 => (
            Permanent,
            "the customer has not agreed to the chat archive; a welcome can be sent only after they agree",
        ),
        41050 | 41051 => (Permanent, "the welcome code is expired or used"),
        _ => (Permanent, ""),
    }
}

/// A reply from WeCom with a non-zero `errcode`.
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    pub errcode: i64,
    /// Our address as WeCom saw it. The rest of `errmsg` may echo the request, so it is dropped.
    pub seen_from: Option<std::net::IpAddr>,
}

impl Refusal {
    pub fn new(errcode: i64, errmsg: &str) -> Self {
        let after = errmsg.split_once("from ip:").map(|(_, after)| after.trim_start());
        let seen_from = after.and_then(|after| after.split([',', ' ']).next()?.parse().ok());
        Self { errcode, seen_from }
    }

    pub fn class(&self) -> Class {
        look_up(self.errcode).0
    }

    /// Repeating such a request gets the whole address blocked for an hour.
    pub fn is_wrong_credential(&self) -> bool {
        WRONG_SECRET.contains(&self.errcode) || WRONG_COMPANY.contains(&self.errcode)
    }

    /// As `cause; remedy`, or only one of them, or empty.
    pub fn advice(&self) -> &'static str {
        look_up(self.errcode).1
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "WeCom error {}", self.errcode)?;
        let (class, remedy) = look_up(self.errcode);
        if !remedy.is_empty() {
            write!(f, ": {remedy}")?;
        }
        match self.seen_from {
            Some(address) if class == Class::Setup => write!(f, " (it saw {address})"),
            _ => Ok(()),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum CallError {
    /// The call had no effect, and may be made again at `until`. It met our rate limiter, WeCom's
    /// quota or a wrong setting.
    #[error("{why}")]
    Wait { until: crate::model::time::Millis, why: Pause },
    #[error(transparent)]
    Transport(#[from] crate::net::Failure),
    #[error("{0}")]
    Refused(Refusal),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Pause {
    /// Our own rate limiter is spacing the calls out.
    Pace,
    /// The endpoint is blocked because of this refusal.
    After(Refusal),
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pace => f.write_str("waiting its turn"),
            Self::After(refusal) => refusal.fmt(f),
        }
    }
}

const LISTING_LOOPS: &str = "the listing never ends: its cursors go round in a circle";

impl CallError {
    pub fn listing_loops() -> Self {
        crate::net::Failure { maybe_arrived: true, cause: LISTING_LOOPS.into() }.into()
    }

    pub fn is_listing_loop(&self) -> bool {
        matches!(self, Self::Transport(failure) if failure.cause == LISTING_LOOPS)
    }

    pub fn errcode(&self) -> Option<i64> {
        match self {
            Self::Refused(refusal) | Self::Wait { why: Pause::After(refusal), .. } => {
                Some(refusal.errcode)
            }
            _ => None,
        }
    }

    /// The class of the refusal, or `None` if the error is temporary and the call is worth
    /// repeating.
    pub fn final_class(&self) -> Option<Class> {
        let Self::Refused(refusal) = self else { return None };
        Some(refusal.class()).filter(|class| !matches!(class, Class::Retry | Class::StaleToken))
    }

    /// Whether the cause is a wrong setting, rather than WeCom being busy.
    pub fn is_setup(&self) -> bool {
        matches!(self, Self::Wait { why: Pause::After(refusal), .. } if refusal.class() == Class::Setup)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_that_an_admin_can_mend_have_their_class_and_a_remedy() {
        let setup = [48007, 95003, 95011, 95012, 95017, 95023].map(|code| (code, Class::Setup));
        let permanent = [41053, 95014, 95019].map(|code| (code, Class::Permanent));
        for (code, class) in setup.into_iter().chain(permanent) {
            let refusal = Refusal::new(code, "");
            assert!(refusal.class() == class && refusal.advice().contains("; "), "{code}");
        }
        for (code, words) in [
            (60030, "servicer"),
            (93000, "消息推送"),
            (40001, "wecom.app.secret"),
            (40001, "restart"),
        ] {
            assert!(Refusal::new(code, "").to_string().contains(words), "{code}");
        }
    }
}
