//! The problem of an account that visitors write to and that the config does not serve.

use std::sync::Arc;

use anyhow::Result;

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::problems::{Code, Problem};
use crate::stage::{Next, Stage, Wakeup};
use crate::store::Tx;

const CHECK_EVERY: Millis = 15 * SECOND;
/// The app has no permission to call 微信客服, and so manages no account.
const API_FORBIDDEN: i64 = 48002;

pub fn report(tx: &mut Tx, hub: &Hub, account: &str) {
    hub.problems.report(Problem::new(
        Code::KfAccountUnserved,
        account,
        "visitors write to this 微信客服 account, and nobody answers them",
        "serve it under [kf] and restart, or take it out of 通过API管理微信客服账号",
    ));
    tx.wake(Wakeup::Kf);
}

/// Clears the problem once the app no longer manages the account. Serving the account instead
/// needs a restart, which clears it too. WeCom is called only while the problem is listed.
pub struct UnservedChecker {
    hub: Arc<Hub>,
    due: Millis,
}

impl UnservedChecker {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, due: 0 }
    }
}

impl Stage for UnservedChecker {
    fn step(&mut self) -> Result<Next> {
        let now = self.hub.clock.now();
        let mut unserved = self.hub.problems.list();
        unserved.retain(|problem| problem.code == Code::KfAccountUnserved);
        if unserved.is_empty() {
            return Ok(Next::At(Millis::MAX));
        }
        if now < self.due {
            return Ok(Next::At(self.due));
        }
        self.due = now + CHECK_EVERY;
        let managed = match self.hub.client.kf_accounts() {
            Ok(managed) => managed,
            Err(error) if error.errcode() == Some(API_FORBIDDEN) => Vec::new(),
            Err(_) => return Ok(Next::At(self.due)),
        };
        for problem in unserved.iter().filter(|problem| !managed.contains(&problem.subject)) {
            self.hub.problems.clear(problem.code, &problem.subject);
        }
        Ok(Next::At(self.due))
    }
}
