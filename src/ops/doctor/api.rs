//! Each secret, each family of WeCom's API, and our clock against WeCom's. A refused secret is not
//! tried again: repeating one gets the whole address blocked for an hour.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Finding, Verdict};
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
    let first = customers(&client, "customers");
    let mut findings = vec![clock(&client)];
    let is_among = |codes: &[i64]| first.code.is_some_and(|code| codes.contains(&code));
    let secret_refused = is_among(&WRONG_SECRET) || is_among(&WRONG_COMPANY);
    let unreachable = first.verdict == Verdict::Fault && first.code.is_none();
    let skipped = |subject| Verdict::Skipped.of(subject, "mend the fault above first");

    if secret_refused || unreachable || is_among(&[UNTRUSTED_ADDRESS]) {
        findings.push(Finding { subject: "wecom.app".into(), ..first.clone() });
        findings.push(skipped("the app's APIs"));
    } else {
        findings.push(first.clone());
        findings.extend(app_families(&client, config));
    }
    if let Some(directory) = &wecom.directory {
        let subject = "wecom.directory";
        let is_same_secret = directory.secret == wecom.app.secret;
        let is_hopeless =
            unreachable || is_among(&WRONG_COMPANY) || (secret_refused && is_same_secret);
        findings.push(match is_hopeless {
            true => skipped(subject),
            false => judge(subject, Credential::Directory, || client.probe_staff_ids()),
        });
    }
    if let Some(api_base) = wecom.backup_api_base.clone() {
        let subject = "wecom.backup_api_base";
        findings.push(match secret_refused {
            true => skipped(subject),
            false => customers(&client_for(&Wecom { api_base, ..wecom.clone() })?, subject),
        });
    }
    findings.extend(config.webhooks.keys().map(|name| {
        Verdict::Skipped.of(&format!("webhook.{name}"), "a key can be tried only by posting")
    }));
    findings.extend(config.smartbot.iter().filter(|bot| bot.secret.is_some()).map(|_| {
        Verdict::Skipped.of("smartbot", "a second connection would evict the appliance's")
    }));
    Ok(findings)
}

/// With one address, so that each is judged alone, and no pace to wait for.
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
        skew if skew > 5 * MINUTE => Verdict::Fault.of(SUBJECT, cause).mended_by(remedy),
        skew if skew > 30 * SECOND => Verdict::Warning.of(SUBJECT, cause).mended_by(remedy),
        _ => Verdict::Ok.of(SUBJECT, "it agrees with WeCom's"),
    }
}

fn customers(client: &Client, subject: &str) -> Finding {
    match patiently(|| client.follow_users()) {
        Ok(staff) if staff.is_empty() => (Verdict::Warning
            .of(subject, "the app sees no employee who has customers"))
        .mended_by("put them in the app's 可见范围 and in 客户联系 → 使用范围"),
        Ok(staff) => Verdict::Ok.of(subject, format!("employees with customers: {}", staff.len())),
        Err(error) => explain(subject, Credential::App, &error),
    }
}

fn app_families(client: &Client, config: &Config) -> Vec<Finding> {
    let app = Credential::App;
    let mut findings = vec![
        judge("customer groups", app, || client.probe_groups()),
        judge("corp tags", app, || client.tags().map(drop)),
    ];
    let subject = "wecom.app.agent_id";
    findings.push(match patiently(|| client.app_is_disabled(config.wecom.app.agent_id)) {
        Ok(true) => {
            Verdict::Fault.of(subject, "the app is disabled").mended_by("enable it in 应用管理")
        }
        Ok(false) => Verdict::Ok.of(subject, "it is the secret's app"),
        Err(error) => explain_aside(subject, &error),
    });
    findings.push(match patiently(|| client.probe_department_names()) {
        Ok(()) => Verdict::Ok.of("departments", "readable"),
        Err(error) => explain_aside("departments", &error),
    });
    if let Some(kf) = &config.kf {
        findings.extend(kf_accounts(client, &kf.accounts));
    }
    findings
}

fn kf_accounts(client: &Client, configured: &[String]) -> Vec<Finding> {
    let mut accounts = configured.to_vec();
    if configured.is_empty() {
        accounts = match patiently(|| client.kf_accounts()) {
            Ok(managed) => managed,
            Err(error) => return vec![explain("kf", Credential::App, &error)],
        };
    }
    if accounts.is_empty() {
        let finding = Verdict::Fault.of("kf", "the app manages no 微信客服 account");
        return vec![finding.mended_by("add one under 微信客服 → API → 通过API管理微信客服账号")];
    }
    let probe = |account: &String| {
        judge(&format!("kf {account}"), Credential::App, || client.probe_kf(account))
    };
    accounts.iter().map(probe).collect()
}

/// Waits out our own pace, and gives a busy WeCom a second chance.
fn patiently<T>(call: impl Fn() -> Result<T, CallError>) -> Result<T, CallError> {
    match call() {
        Err(CallError::Wait { why: Pause::Pace, .. }) => {}
        Err(CallError::Refused(refusal)) if refusal.class() == Class::Retry => {}
        result => return result,
    }
    std::thread::sleep(Duration::from_millis(300));
    call()
}

fn judge(
    subject: &str,
    credential: Credential,
    call: impl Fn() -> Result<(), CallError>,
) -> Finding {
    match patiently(call) {
        Ok(()) => Verdict::Ok.of(subject, "readable"),
        Err(error) => explain(subject, credential, &error),
    }
}

/// For a call that answers do not depend on: only a wrong setting is a fault.
fn explain_aside(subject: &str, error: &CallError) -> Finding {
    let verdict = if error.is_setup() { Verdict::Fault } else { Verdict::Warning };
    Finding { verdict, ..explain(subject, Credential::App, error) }
}

fn explain(subject: &str, credential: Credential, error: &CallError) -> Finding {
    let (CallError::Refused(refusal) | CallError::Wait { why: Pause::After(refusal), .. }) = error
    else {
        return (Verdict::Fault.of(subject, format!("WeCom does not answer: {error}")))
            .mended_by("check wecom.api_base, wecom.proxy, DNS and the firewall");
    };
    let (cause, remedy) = advice(refusal, credential);
    Finding { code: Some(refusal.errcode), ..Verdict::Fault.of(subject, cause).mended_by(remedy) }
}

/// The table of codes speaks of the app; the sync assistant has its settings on another page.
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
