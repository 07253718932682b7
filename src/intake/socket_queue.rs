//! Stores the messages from the smart bot's WebSocket, in order.
//!
//! WeCom never sends a frame again. So a message that cannot be stored yet, because the disk or the
//! inbox is full, waits here in memory.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::Intake;
use super::refusal::Refusal;
use crate::channel::arrival::stamp;
use crate::store::{Tx, inbox};
use crate::wecom::smartbot::{read_message, req_id_of};

const MAX_QUEUED_BYTES: usize = 8 << 20;
const FRAMES_PER_COMMIT: usize = 64;
const STORE_RETRY: Duration = Duration::from_millis(250);

/// A frame, and its share of [`MAX_QUEUED_BYTES`], which is freed when it is dropped.
type QueuedFrame = (Value, OwnedSemaphorePermit);

pub struct FrameQueue {
    intake: Arc<Intake>,
    frames: UnboundedSender<QueuedFrame>,
    free_bytes: Arc<Semaphore>,
}

impl FrameQueue {
    /// Starts the task that stores the frames. It ends when the queue is dropped and empty.
    pub fn start(intake: Arc<Intake>) -> Self {
        let (frames, receiver) = unbounded_channel();
        tokio::spawn(store_in_order(intake.clone(), receiver));
        Self { intake, frames, free_bytes: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)) }
    }

    pub fn push(&self, frame: Value, bytes: usize) {
        let metrics = &self.intake.hub.metrics;
        metrics.received.inc();
        let Ok(permit) = self.free_bytes.clone().try_acquire_many_owned(bytes as u32) else {
            metrics.count_error(Refusal::QueueFull.status_and_code().1);
            tracing::error!("a smart bot message was lost: too many are waiting to be stored");
            return;
        };
        // This fails only while the runtime shuts down.
        self.frames.send((frame, permit)).ok();
    }
}

async fn store_in_order(intake: Arc<Intake>, mut receiver: UnboundedReceiver<QueuedFrame>) {
    let mut batch = Vec::new();
    while receiver.recv_many(&mut batch, FRAMES_PER_COMMIT).await > 0 {
        while store(&intake, &batch).await.is_err() {
            sleep(STORE_RETRY).await;
        }
        batch.clear();
    }
}

async fn store(intake: &Intake, frames: &[QueuedFrame]) -> Result<(), Refusal> {
    intake.check_backlog()?;
    let messages: Vec<_> = (frames.iter())
        .filter_map(|(frame, _)| read_message(&frame["body"], Some(req_id_of(frame))))
        .map(|message| stamp(&intake.hub, message, None))
        .collect();
    let append = move |tx: &mut Tx| {
        for message in &messages {
            inbox::append(tx, message)?;
        }
        Ok(())
    };
    Ok(intake.hub.store.accept(append).await?)
}
