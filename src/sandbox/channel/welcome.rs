//! Welcome codes.

use crate::sandbox::corp::Id;
use crate::sandbox::state::State;

impl State {
    pub fn issue_welcome_code(&mut self, _: &(Id, Id)) -> Option<String> {
        Some(self.mint("welcome-"))
    }
}
