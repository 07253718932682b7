//! Tries each secret and each part of WeCom's API, and compares our clock with WeCom's. A refused
//! secret is not tried again, because WeCom would then block our address for an hour.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::finding::{Finding, Verdict};
use crate::config::wecom::Wecom;
use crate::config::{Config, Positive};
use crate::model::time::{Clock, MINUTE, SECOND};
use crate::wecom::client::{Client, Credential};
use crate::wecom::errcode::{
    CallError, Class, Pause, Refusal, UNTRUSTED_ADDRESS, WRONG_COMPANY, WRONG_SECRET,
};

pub fn examine(config: &Config) -> Result<Vec<Finding>> {
    let wecom = &config.wecom;
    let client = client_for(wecom)?;
    let first_call = customers(&client, "customers");
    let mut findings = vec![clock(&client)];
    let is_among = |codes: &[i64]| first_call.code.is_some_and(|code| codes.contains(&code));
    let secret_refused = is_among(&WRONG_SECRET) || is_among(&WRONG_COMPANY);
    let unreachable = first_call.verdict == Verdict::Fault && first_call.code.is_none();
    let skipped = |subject| Verdict::Skipped.of(subject, "mend the fault above first");

    if secret_refused || unreachable || is_among(&[UNTRUSTED_ADDRESS]) {
        findings.push(Finding { subject: "wecom.app".into(), ..first_call.clone() });
        findings.push(skipped("the app's APIs"));
    } else {
        findings.push(first_call.clone());
        findings.extend(app_apis(&client, config));
    }
    if let Some(directory) = &wecom.directory {
        let subject = "wecom.directory";
        let is_same_secret = directory.secret == wecom.app.secret;
        let would_fail_too =
            unreachable || is_among(&WRONG_COMPANY) || (secret_refused && is_same_secret);
        findings.push(if would_fail_too {
            skipped(subject)
        } else {
            check_readable(subject, Credential::Directory, || client.probe_staff_ids())
        });
    }
    if let Some(api_base) = wecom.backup_api_base.clone() {
        let subject = "wecom.backup_api_base";
        findings.push(if secret_refused {
            skipped(subject)
        } else {
            customers(&client_for(&Wecom { api_base, ..wecom.clone() })?, subject)
        });
    }
    for name in config.webhooks.keys() {
        findings.push(
            Verdict::Skipped.of(&format!("webhook.{name}"), "a key can be tried only by posting"),
        );
    }
    if config.smartbot.as_ref().is_some_and(|bot| bot.secret.is_some()) {
        findings.push(
            Verdict::Skipped.of("smartbot", "a second connection would evict the appliance's"),
        );
    }
    Ok(findings)
}

/// A client without the backup address, so that each address is tried alone, and with no real rate limit.
fn client_for(wecom: &Wecom) -> Result<Client> {
    let direct = Wecom { backup_api_base: None, calls_per_minute: Positive(6e4), ..wecom.clone() };
    Client::new(&direct, Clock::system(), Arc::default())
}

fn clock(client: &Client) -> Finding {
    const SUBJECT: &str = "clock";
    let Some(lead) = client.clock_lead() else {
        return Verdict::Skipped.of(SUBJECT, "WeCom gave no time to compare it with");
    };
    let side = if lead > 0 { "ahead of" } else { "behind" };
    let cause = format!("it is {} s {side} WeCom's", lead.abs() / SECOND);
    let remedy = "run `timedatectl set-ntp true`; messages and offers expire by this clock";
    match lead.abs() {
        skew if skew > 5 * MINUTE => Verdict::Fault.of(SUBJECT, cause).with_remedy(remedy),
        skew if skew > 30 * SECOND => Verdict::Warning.of(SUBJECT, cause).with_remedy(remedy),
        _ => Verdict::Ok.of(SUBJECT, "it agrees with WeCom's"),
    }
}

fn customers(client: &Client, subject: &str) -> Finding {
    match with_one_retry(|| client.follow_users()) {
        Ok(staff) if staff.is_empty() => (Verdict::Warning
            .of(subject, "the app sees no employee who has customers"))
        .with_remedy("put them in the app's 可见范围 and in 客户联系 → 使用范围"),
        Ok(staff) => Verdict::Ok.of(subject, format!("employees with customers: {}", staff.len())),
        Err(error) => explain(subject, Credential::App, &error),
    }
}

fn app_apis(client: &Client, config: &Config) -> Vec<Finding> {
    let app = Credential::App;
    let mut findings = vec![
        check_readable("customer groups", app, || client.probe_groups()),
        check_readable("corp tags", app, || client.tags().map(drop)),
    ];
    let subject = "wecom.app.agent_id";
    findings.push(match with_one_retry(|| client.app_is_disabled(config.wecom.app.agent_id)) {
        Ok(true) => {
            Verdict::Fault.of(subject, "the app is disabled").with_remedy("enable it in 应用管理")
        }
        Ok(false) => Verdict::Ok.of(subject, "it is the secret's app"),
        Err(error) => explain_optional(subject, &error),
    });
    findings.push(match with_one_retry(|| client.probe_department_names()) {
        Ok(()) => Verdict::Ok.of("departments", "readable"),
        Err(error) => explain_optional("departments", &error),
    });
    if let Some(kf) = &config.kf {
        findings.extend(kf_accounts(client, &kf.accounts));
    }
    findings
}

fn kf_accounts(client: &Client, configured: &[String]) -> Vec<Finding> {
    let mut accounts = configured.to_vec();
    if configured.is_empty() {
        accounts = match with_one_retry(|| client.kf_accounts()) {
            Ok(managed) => managed,
            Err(error) => return vec![explain("kf", Credential::App, &error)],
        };
    }
    if accounts.is_empty() {
        let finding = Verdict::Fault.of("kf", "the app manages no 微信客服 account");
        return vec![finding.with_remedy("add one under 微信客服 → API → 通过API管理微信客服账号")];
    }
    let probe = |account: &String| {
        check_readable(&format!("kf {account}"), Credential::App, || client.probe_kf(account))
    };
    accounts.iter().map(probe).collect()
}

/// Tries once more if our own rate limiter held the call back, or WeCom was busy.
fn with_one_retry<T>(call: impl Fn() -> Result<T, CallError>) -> Result<T, CallError> {
    match call() {
        Err(CallError::Wait { why: Pause::Pace, .. }) => {}
        Err(CallError::Refused(refusal)) if refusal.class() == Class::Retry => {}
        result => return result,
    }
    std::thread::sleep(Duration::from_millis(300));
    call()
}

fn check_readable(
    subject: &str,
    credential: Credential,
    call: impl Fn() -> Result<(), CallError>,
) -> Finding {
    match with_one_retry(call) {
        Ok(()) => Verdict::Ok.of(subject, "readable"),
        Err(error) => explain(subject, credential, &error),
    }
}

/// For a call that the appliance can answer messages without. Only a wrong setting is a fault.
fn explain_optional(subject: &str, error: &CallError) -> Finding {
    let verdict = if error.is_setup() { Verdict::Fault } else { Verdict::Warning };
    Finding { verdict, ..explain(subject, Credential::App, error) }
}

fn explain(subject: &str, credential: Credential, error: &CallError) -> Finding {
    let (CallError::Refused(refusal) | CallError::Wait { why: Pause::After(refusal), .. }) = error
    else {
        return (Verdict::Fault.of(subject, format!("WeCom does not answer: {error}")))
            .with_remedy("check wecom.api_base, wecom.proxy, DNS and the firewall");
    };
    let (cause, remedy) = advice(refusal, credential);
    Finding { code: Some(refusal.errcode), ..Verdict::Fault.of(subject, cause).with_remedy(remedy) }
}

/// The cause and the remedy. The general advice for each code is about the app, so contact sync,
/// whose settings are on another page of WeCom's console, gets its own.
fn advice(refusal: &Refusal, credential: Credential) -> (String, String) {
    const SYNC_PAGE: &str = "管理工具 → 通讯录同步";
    let is_app = credential == Credential::App;
    match refusal.errcode {
        UNTRUSTED_ADDRESS => {
            let address = refusal
                .seen_from
                .map_or("this machine's public address".into(), |ip| ip.to_string());
            let page = if is_app { "应用管理 → your app" } else { SYNC_PAGE };
            (
                format!("WeCom does not trust {address}"),
                format!("add {address} to 企业可信IP under {page}, and wait a minute"),
            )
        }
        code if !is_app
            && (WRONG_SECRET.contains(&code) || matches!(code, 48001 | 48002 | 48009)) =>
        {
            (
                "this is not the contact sync secret, or syncing by API is off".into(),
                format!(
                    "turn it on under {SYNC_PAGE}, and copy its Secret to wecom.directory.secret"
                ),
            )
        }
        _ => {
            let (cause, remedy) = refusal.advice().split_once("; ").unwrap_or((
                refusal.advice(),
                "look the code up in WeCom's 全局错误码, and try again",
            ));
            (if cause.is_empty() { "the call was refused" } else { cause }.into(), remedy.into())
        }
    }
}
