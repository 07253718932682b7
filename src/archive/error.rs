//! What can go wrong with the archive, and what the operator should do about it.

use std::path::PathBuf;

/// The error codes that callers act on.
pub mod codes {
    pub const NETWORK: i64 = 10001;
    pub const UNPARSABLE: i64 = 10002;
    pub const EXPIRED: i64 = 10010;
    pub const WRONG_SECRET: i64 = 40001;
    pub const WRONG_CORP_ID: i64 = 40013;
    pub const LOWER_THE_LIMIT: i64 = 301058;
}

/// These errors are safe to log: they contain no secret and no message text.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the config has no [archive] section")]
    NotConfigured,
    #[error("cannot start {}: {cause}", program.display())]
    NotStarted { program: PathBuf, cause: std::io::Error },
    #[error("the helper belongs to another release")]
    Mismatched,
    #[error("the library cannot be loaded: {0}")]
    Unloadable(String),
    #[error("the helper ended ({0})")]
    Ended(String),
    #[error("the library did not answer in time, so its helper was stopped")]
    Hung,
    /// From the library, or from WeCom through it.
    #[error("{} ({})", explain(*.0).0, .0)]
    Code(i64),
    #[error("the page or file is too large")]
    TooLarge,
}

impl Error {
    pub fn code(&self) -> Option<i64> {
        if let Self::Code(code) = self { Some(*code) } else { None }
    }

    /// WeCom advises repeating the same call.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Code(-1 | 10001..=10003 | 10008))
    }

    /// Whether the helper that gave this error must be replaced.
    pub fn ends_the_helper(&self) -> bool {
        !matches!(self, Self::Code(_) | Self::TooLarge)
    }

    /// The error's text without its code.
    pub fn cause(&self) -> String {
        self.code().map_or_else(|| self.to_string(), |code| explain(code).0.into())
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NotConfigured => "add one, or have the bridge send an `image_url`",
            Self::NotStarted { .. } | Self::Mismatched => {
                "put wecom-edge-archive from the same release beside wecom-edge; it needs a \
                 system with glibc, which Alpine is not"
            }
            Self::Unloadable(_) => {
                "set archive.library to libWeWorkFinanceSdk_C.so from WeCom's C SDK for this \
                 machine's processor, and make it readable by the appliance's user"
            }
            Self::Ended(_) => {
                "it is started again by itself; if it keeps ending, download the newest library \
                 from WeCom and see that the machine has memory free"
            }
            Self::Hung => {
                "it is started again by itself; if it keeps hanging, check the network and \
                 wecom.proxy, or raise wecom.timeout_ms"
            }
            Self::Code(code) => explain(*code).1,
            Self::TooLarge => REPORT_IT,
        }
    }
}

const REPORT_IT: &str =
    "it is tried again by itself; if it lasts, report it to WeCom with the time";

/// The cause and the remedy.
fn explain(code: i64) -> (&'static str, &'static str) {
    const COPY_THE_SECRET: &str = "copy the Secret from 管理工具 → 会话内容存档 into archive.secret, \
                                   and check wecom.corp_id; an app's secret does not work here";
    const CHECK_THE_KEY: &str =
        "check that each of archive.private_keys belongs to the public key with its version";
    match code {
        10000 => ("the library refused its arguments", COPY_THE_SECRET),
        codes::NETWORK => (
            "the library cannot reach WeCom",
            "allow connections out on ports 80 and 443, and check wecom.proxy and its password",
        ),
        codes::UNPARSABLE => ("WeCom's answer cannot be read", REPORT_IT),
        -1 | 10003 => ("WeCom or the library had an internal failure", REPORT_IT),
        10004 | 10007 | 301111 => (
            "the library is out of date",
            "download the newest C SDK from WeCom, and point archive.library at it",
        ),
        10005 => ("the file's id is wrong", "have a bridge pass each `sdkfileid` on unchanged"),
        10006 | 10008 => ("the library cannot decrypt the record", CHECK_THE_KEY),
        10009 | 60020 | 301042 => (
            "WeCom does not trust this machine's address",
            "add its public address under 管理工具 → 会话内容存档 → 可信IP地址, which is a \
             different list from the app's",
        ),
        codes::EXPIRED => (
            "the data is more than five days old",
            "nothing brings it back; keep the appliance running so that no more expires",
        ),
        10011 => (
            "the library does not trust WeCom's certificate",
            "install the system's CA certificates, check the clock, and exempt WeCom from any \
             proxy that inspects TLS",
        ),
        codes::WRONG_SECRET | codes::WRONG_CORP_ID | 40014 | 40091 | 41001 | 48002 => {
            ("the archive's secret or the corp id is wrong", COPY_THE_SECRET)
        }
        45009 => (
            "the archive is called too often",
            "see whether another program reads it, since all share 4,000 calls a minute",
        ),
        301052 => {
            ("the archive's subscription has ended", "renew it under 管理工具 → 会话内容存档")
        }
        301053 => (
            "the archive is not enabled",
            "enable it under 管理工具 → 会话内容存档, and upload a public key there",
        ),
        codes::LOWER_THE_LIMIT => ("WeCom finds even the smallest page too large", REPORT_IT),
        301116 => (
            "WeCom does not let a third party read this archive",
            "run the appliance on the company's own server, with the company's own secret",
        ),
        _ => (
            "the archive refused the call",
            "look the code up in WeCom's list of error codes (全局错误码)",
        ),
    }
}
