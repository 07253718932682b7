//! The one table of WeCom's error codes (developer documentation, page 90313), by what to do next.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Nothing was done; try again after a pause.
    Retry,
    StaleToken,
    /// The endpoint is blocked for the rest of a window.
    Quota,
    Concurrency,
    /// Nothing will work until an admin changes a setting.
    Setup,
    /// Outside the app's rights. Not proof that anything was deleted.
    Scope,
    Gone,
    BadCursor,
    Permanent,
}

pub const NO_RELATION: i64 = 84061;
pub const UNTRUSTED_ADDRESS: i64 = 60020;
pub const NO_VALID_RECIPIENT: i64 = 81013;
pub const WRONG_SECRET: [i64; 4] = [40001, 40091, 41004, 45031];
pub const WRONG_COMPANY: [i64; 2] = [40013, 41002];

/// The app's address or secret is refused, whatever is asked.
pub fn refuses_every_call(errcode: i64) -> bool {
    errcode == UNTRUSTED_ADDRESS
        || WRONG_SECRET.contains(&errcode)
        || WRONG_COMPANY.contains(&errcode)
}

/// The class, and the remedy where there is one.
fn look_up(errcode: i64) -> (Class, &'static str) {
    use Class::*;
    match errcode {
        -1 | 6000 | 45035 | 81026 | 41096 | 41063 | 846607 | 846609 => (Retry, ""),
        40014 | 42001 => (StaleToken, ""),
        45009 | 45011 => {
            (Quota, "over the quota; lower wecom.calls_per_minute if other programs share it")
        }
        45033 | 45036 => (Concurrency, ""),
        code if WRONG_SECRET.contains(&code) => (
            Setup,
            "the secret is wrong or the app is disabled; copy the Secret from the app's page in WeCom's console",
        ),
        code if WRONG_COMPANY.contains(&code) => {
            (Setup, "wecom.corp_id is wrong; copy the 企业ID from 我的企业")
        }
        40056 => (Setup, "wecom.app.agent_id is wrong; copy the AgentId from the app's page"),
        48001 | 48002 => (
            Setup,
            "the app may not call this API; add it under 可调用接口的应用 in 客户联系 or 微信客服",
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
        60011 | 60021 | 50002 | 81011 | 60030 => {
            (Scope, "outside the app's visible range (可见范围)")
        }
        60111 | 40003 | 46004 | 60003 | 60123 | 40068 | NO_RELATION | 40096 | 49008 | 40050
        | 86003 => (Gone, ""),
        50100 | 60268 => (BadCursor, ""),
        NO_VALID_RECIPIENT => (Permanent, "no valid recipient"),
        93000 | 93004 => (Permanent, "the group robot's key is wrong, or the robot was removed"),
        95000 | 95004 => (Permanent, "check kf.accounts"),
        95001 => (Permanent, "the five messages after the visitor's last one are used up"),
        95002 => (Permanent, "the visitor has not written for 48 hours"),
        95013 | 95018 => (Permanent, "the conversation has ended or is with a person"),
        41050 | 41051 => (Permanent, "the welcome code is expired or used"),
        _ => (Permanent, ""),
    }
}

/// WeCom answered, and said no.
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
    /// No call was made, or it spent nothing: a pace, a quota block or a faulty setting is in the way.
    #[error("{why}")]
    Wait { until: crate::model::time::Millis, why: Pause },
    #[error(transparent)]
    Transport(#[from] crate::net::Failure),
    #[error("{0}")]
    Refused(Refusal),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Pause {
    Pace,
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

impl CallError {
    pub fn errcode(&self) -> Option<i64> {
        match self {
            Self::Refused(refusal) | Self::Wait { why: Pause::After(refusal), .. } => {
                Some(refusal.errcode)
            }
            _ => None,
        }
    }

    /// The class of a refusal that waiting will not mend.
    pub fn final_class(&self) -> Option<Class> {
        let Self::Refused(refusal) = self else { return None };
        Some(refusal.class()).filter(|class| !matches!(class, Class::Retry | Class::StaleToken))
    }

    /// A setting is wrong, as opposed to WeCom being busy.
    pub fn is_setup(&self) -> bool {
        matches!(self, Self::Wait { why: Pause::After(refusal), .. } if refusal.class() == Class::Setup)
    }
}
