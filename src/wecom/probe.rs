//! One harmless read from each family of WeCom's API, for `check`.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::Client;
use super::client::Credential::{App, Directory};
use super::errcode::CallError;

const TOO_MANY_GROUPS: i64 = 81017;

impl Client {
    pub fn probe_groups(&self) -> Result<(), CallError> {
        match self.post::<IgnoredAny>(App, "externalcontact/groupchat/list", &json!({"limit": 1})) {
            Err(error) if error.errcode() != Some(TOO_MANY_GROUPS) => Err(error),
            _ => Ok(()),
        }
    }

    pub fn app_is_disabled(&self, agent_id: u64) -> Result<bool, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            close: Option<i64>,
        }
        let reply: Reply = self.get(App, "agent/get", &[("agentid", &agent_id.to_string())])?;
        Ok(reply.close == Some(1))
    }

    /// Reads department names, which only the app's secret may do.
    pub fn probe_department_names(&self) -> Result<(), CallError> {
        self.get::<IgnoredAny>(App, "department/list", &[]).map(drop)
    }

    pub fn probe_staff_ids(&self) -> Result<(), CallError> {
        self.post::<IgnoredAny>(Directory, "user/list_id", &json!({"limit": 1})).map(drop)
    }

    /// Each caller keeps its own cursor, so this takes no message away from a running appliance.
    pub fn probe_kf(&self, account: &str) -> Result<(), CallError> {
        let request = json!({"open_kfid": account, "limit": 1});
        self.post::<IgnoredAny>(App, "kf/sync_msg", &request).map(drop)
    }
}
