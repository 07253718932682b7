//! The self-built app's one-to-one window with staff.

use crate::sandbox::corp::fold;
use crate::sandbox::{Event, Receiver, Sandbox};

impl Sandbox {
    /// An employee writes to the app. Delivering the event again is a redelivery: same `MsgId`.
    pub fn staff_says(&self, userid: &str, text: &str) -> Event {
        let mut state = self.state();
        // Past 2^53, where a JSON number or a float would lose digits.
        let id = state.rng.u64(1 << 62..1 << 63);
        state
            .xml(state.corp.spelling(&fold(userid)), "text")
            .text("Content", text)
            .bare("MsgId", id)
            .bare("AgentID", state.credentials.agent_id)
            .to(Receiver::App)
    }
}
