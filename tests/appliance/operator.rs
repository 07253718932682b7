//! What an operator does to a site: commands in its folder, and a load to do them under.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use crate::process::{Ran, command, run_to_end};
use crate::site::Site;

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn failed(self, status: i32, because: &str) {
        assert!(self.status == status && self.stderr.contains(because), "{self:?}");
    }
}

/// Relative paths start from the site's folder.
pub fn run(site: &Site, args: &[&str]) -> Ran {
    run_to_end(command(&site.config_file(), args).current_dir(&site.folder))
}

/// Posts bridge messages from several threads while `action` runs, each on a new connection.
/// `action` can ask how many have been acknowledged so far. Any other reply fails the test.
pub fn under_load<T>(
    site: &Site,
    public: &str,
    action: impl FnOnce(&dyn Fn() -> i64) -> T,
) -> (T, i64) {
    let (agent, token) =
        (&site.http, format!("Bearer {}", site.sandbox.credentials().bridge_token));
    let (next, acknowledged) = (AtomicI64::new(0), AtomicI64::new(0));
    let result = std::thread::scope(|scope| {
        // Dropped when `action` ends, by a panic too.
        let running = Arc::new(());
        for _ in 0..4 {
            let (running, token) = (Arc::downgrade(&running), &token);
            let (next, acknowledged) = (&next, &acknowledged);
            scope.spawn(move || {
                while running.strong_count() > 0 {
                    let id = format!("load-{}", next.fetch_add(1, SeqCst));
                    let body = serde_json::json!({"id": id, "sender": "wmNobody", "text": "hi"});
                    let request = (agent.post(format!("http://{public}/bridge/main")))
                        .header("authorization", token)
                        .header("connection", "close");
                    let request = request.config().timeout_global(Some(Duration::from_secs(30)));
                    assert_eq!(request.build().send(body.to_string()).unwrap().status(), 200);
                    acknowledged.fetch_add(1, SeqCst);
                }
            });
        }
        action(&|| acknowledged.load(SeqCst))
    });
    (result, acknowledged.into_inner())
}
