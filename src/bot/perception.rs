//! The slow part of reading a message: OCR and sentence vectors, each on a worker of its own with
//! a short queue. When a queue is full the message goes on without it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use anyhow::{Context, Result, bail, ensure};

pub use super::rulebook::Perception;
use super::rulebook::Rulebook;
use crate::hub::Hub;
use crate::infer::MAX_IMAGE_BYTES;
use crate::model::message::{Kind, Media, Message};
use crate::net::Http;
use crate::stage::Wakeup;
use crate::store::inbox::Stored;
use crate::store::settings::{self, Setting};
use crate::wecom::client::{Credential, Request};
use crate::wecom::crypto::AesKey;

/// About a second of work.
const SENTENCE_QUEUE: usize = 16;
/// About a minute of work.
const IMAGE_QUEUE: usize = 64;
/// One ordinary restart in mid-read should not cost the image.
const MAX_IMAGE_ATTEMPTS: u32 = 2;
/// Where the smart bot's files are kept. A bridge's URL gets no such trust.
const WECOM_MEDIA_HOSTS: [&str; 3] = [".myqcloud.com", ".qpic.cn", ".weixin.qq.com"];

pub struct Perceived {
    pub conversation: i64,
    pub seq: i64,
    pub perception: Perception,
}

type Job = (Arc<Rulebook>, Stored);

pub struct InferenceWorkers {
    hub: Arc<Hub>,
    text_worker: Option<SyncSender<Job>>,
    image_worker: Option<SyncSender<Job>>,
    results: (Sender<Perceived>, Receiver<Perceived>),
    pub working: usize,
}

impl InferenceWorkers {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, text_worker: None, image_worker: None, results: channel(), working: 0 }
    }

    /// Hands the message to a worker if a model has something to add and has room for it.
    pub fn submit(&mut self, book: &Arc<Rulebook>, stored: &Stored) -> Result<bool> {
        let message = &stored.message;
        let wall = self.hub.clock.wall();
        let is_image = message.kind == Kind::Image && book.models.ocr.is_some();
        let is_wanted = is_image
            || (book.models.sentence.is_some()
                && book.needs_intent(message, &book.read(message, None, wall), wall));
        if !is_wanted || message.expires_ms <= self.hub.clock.now() {
            return Ok(false);
        }
        let worker = self.worker(is_image)?;
        let accepted = worker.try_send((book.clone(), stored.clone())).is_ok();
        if is_image && !accepted {
            self.hub.metrics.count_error("ocr_overloaded");
        }
        self.working += usize::from(accepted);
        Ok(accepted)
    }

    /// Each worker is started when it is first needed.
    fn worker(&mut self, is_for_images: bool) -> Result<&SyncSender<Job>> {
        let (worker, queue_length) = match is_for_images {
            true => (&mut self.image_worker, IMAGE_QUEUE),
            false => (&mut self.text_worker, SENTENCE_QUEUE),
        };
        match worker {
            Some(running) => Ok(running),
            None => {
                Ok(worker.insert(Self::start(&self.hub, self.results.0.clone(), queue_length)?))
            }
        }
    }

    fn start(
        hub: &Arc<Hub>,
        results: Sender<Perceived>,
        queue_length: usize,
    ) -> Result<SyncSender<Job>> {
        let (jobs, queue) = sync_channel::<Job>(queue_length);
        let hub = Arc::downgrade(hub);
        std::thread::Builder::new().name("inference".into()).spawn(move || {
            for (book, Stored { seq, message }) in queue {
                let Some(hub) = hub.upgrade() else { return };
                let is_given_up = message.kind == Kind::Image && !may_read_image(&hub, seq);
                let perception = match is_given_up {
                    true => Perception::default(),
                    false => perceive(&hub, &book, &message),
                };
                if results
                    .send(Perceived { conversation: message.conversation(), seq, perception })
                    .is_err()
                {
                    return;
                }
                hub.store.wakeups().wake(Wakeup::Bot);
            }
        })?;
        Ok(jobs)
    }

    pub fn next_result(&mut self) -> Option<Perceived> {
        self.results.1.try_recv().ok().inspect(|_| self.working -= 1)
    }
}

/// Counts an attempt on disk before it begins. A decoder that crashes on an image ends the process,
/// and without this count it would do so again at every start.
fn may_read_image(hub: &Hub, seq: i64) -> bool {
    let attempts = hub.store.write(move |tx| {
        let last: Option<String> = settings::get(tx, Setting::ImageAttempts)?;
        let attempts =
            match last.map(|json| serde_json::from_str::<(i64, u32)>(&json)).transpose()? {
                Some((last_seq, earlier)) if last_seq == seq => earlier + 1,
                _ => 1,
            };
        settings::put(tx, Setting::ImageAttempts, serde_json::to_string(&(seq, attempts))?)?;
        Ok(attempts)
    });
    let may_read = attempts.is_ok_and(|attempts| attempts <= MAX_IMAGE_ATTEMPTS);
    if !may_read {
        hub.metrics.count_error("image_unread");
        tracing::warn!(seq, "an image stays unread: earlier attempts to read it never finished");
    }
    may_read
}

/// Blocks for as long as the models take.
pub fn perceive(hub: &Hub, book: &Rulebook, message: &Message) -> Perception {
    let media = message.extras.as_ref().and_then(|extras| extras.media.as_ref());
    let ocr_text = book.models.ocr.as_ref().zip(media).and_then(|(ocr, media)| {
        let text = download(hub, media).and_then(|image| ocr.read(&image));
        text.inspect_err(|error| {
            hub.metrics.count_error("image_unread");
            tracing::warn!(channel = &*message.channel, "cannot read an image: {error:#}");
        })
        .ok()
    });
    let wall = hub.clock.wall();
    let reading = book.read(message, ocr_text.as_deref(), wall);
    let classifier =
        book.classifier.as_ref().filter(|_| book.needs_intent(message, &reading, wall));
    let guess = classifier.map(|classifier| classifier.classify(&reading.text.spaced));
    Perception { intent: guess.map(|guess| (guess.intent.to_owned(), guess.score)), ocr_text }
}

fn download(hub: &Hub, media: &Media) -> Result<Vec<u8>> {
    let config = hub.config();
    let address = match media {
        Media::Url(url) | Media::Sealed { url, .. } => {
            url::Url::parse(url).context("its address is not a URL")?
        }
        Media::Archive(id) => return Ok(hub.archive.fetch_file(&config, id, MAX_IMAGE_BYTES)?),
        Media::Id(id) => {
            let request = Request {
                query: &[("media_id", id)],
                ..Request::to("media/get", Some(Credential::App))
            };
            return Ok(hub.client.call(&request)?);
        }
    };
    let host = address.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", address.port_or_known_default().unwrap_or_default());
    let is_listed = config.models.media_hosts.iter().any(|listed| {
        listed.eq_ignore_ascii_case(&with_port)
            || (listed.eq_ignore_ascii_case(host) && address.port().is_none())
    });
    let is_wecom = matches!(media, Media::Sealed { .. })
        && (address.origin() == config.wecom.api_base.0.origin()
            || (address.scheme() == "https"
                && WECOM_MEDIA_HOSTS.iter().any(|suffix| host.ends_with(suffix))));
    ensure!(is_listed || is_wecom, "{with_port} is not in models.media_hosts");
    let proxy = config.wecom.proxy.as_ref().filter(|_| is_wecom).map(|proxy| proxy.expose());
    let http =
        Http::new(config.wecom.timeout(), proxy)?.with_reply_limit(MAX_IMAGE_BYTES as u64 + 64);
    let reply = http.get(address.as_str())?;
    ensure!(reply.status == 200, "HTTP {}", reply.status);
    let Media::Sealed { key, .. } = media else { return Ok(reply.body) };
    let callback_key = config.smartbot.as_ref().and_then(|bot| bot.encoding_aes_key.as_ref());
    match key.as_deref().or(callback_key.map(|key| key.expose())) {
        Some(key) => Ok(AesKey::parse(key)?.decrypt(reply.body)?),
        None => bail!("it came without a key"),
    }
}
