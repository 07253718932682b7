//! Downloads a model from its publisher's Hugging Face repository. Files get their real names
//! only after all of them have arrived, so a failed download leaves the folder as it was.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The sentence model on which accuracy was measured.
pub const DEFAULT_SENTENCE_REPOSITORY: &str = "google-bert/bert-base-chinese";
const DETECTION_REPOSITORY: &str = "PaddlePaddle/PP-OCRv6_small_det_onnx";
const RECOGNITION_REPOSITORY: &str = "PaddlePaddle/PP-OCRv6_small_rec_onnx";
const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// Files are downloaded here first. The name is fixed, so that the next download can delete
/// what an interrupted one left behind.
const STAGING_FOLDER: &str = ".partial";
/// BERT-large takes 1.3 GB.
const MAX_FILE_BYTES: u64 = 4 << 30;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Long, because a mirror may fetch the whole file before it answers.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);

/// A model that can be fetched.
#[derive(Clone, Copy, Debug)]
pub enum Download<'a> {
    /// A BERT model.
    Sentence {
        /// As `owner/name`.
        repository: &'a str,
    },
    /// PaddlePaddle's PP-OCRv6 small detection and recognition models.
    Ocr,
}

struct RemoteFile<'a> {
    repository: &'a str,
    path: &'static str,
    saved_as: &'static str,
    required: bool,
}

/// Either of these is enough.
const TOKENIZER_FILES: [&str; 2] = ["tokenizer.json", "vocab.txt"];

impl<'a> Download<'a> {
    fn files(self) -> Vec<RemoteFile<'a>> {
        match self {
            Self::Sentence { repository } => {
                let required =
                    |path| RemoteFile { repository, path, saved_as: path, required: true };
                let optional = |path| RemoteFile { required: false, ..required(path) };
                vec![
                    required("config.json"),
                    optional("tokenizer.json"),
                    optional("vocab.txt"),
                    optional("tokenizer_config.json"),
                    required("model.safetensors"),
                ]
            }
            Self::Ocr => {
                let required = |repository, path, saved_as| RemoteFile {
                    repository,
                    path,
                    saved_as,
                    required: true,
                };
                vec![
                    required(RECOGNITION_REPOSITORY, "inference.yml", "rec.yml"),
                    required(RECOGNITION_REPOSITORY, "inference.onnx", "rec.onnx"),
                    required(DETECTION_REPOSITORY, "inference.onnx", "det.onnx"),
                ]
            }
        }
    }
}

/// Hugging Face, or a mirror of it.
#[derive(Debug)]
pub struct ModelHub {
    endpoint: String,
    agent: Agent,
}

impl ModelHub {
    /// The hub that `HF_ENDPOINT` names, or else Hugging Face itself.
    pub fn from_env() -> Self {
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|value| !value.is_empty());
        Self::at(endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT))
    }

    /// The hub at this base URL.
    pub fn at(endpoint: &str) -> Self {
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(trusted_roots()).build())
            // Compression would hide the length that the progress bar needs.
            .accept_encoding("identity")
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .build();
        Self { endpoint: endpoint.trim_end_matches('/').to_owned(), agent: config.into() }
    }

    /// Puts the model in `folder`, replacing an earlier download. Draws progress on standard error
    /// if that is a terminal.
    pub fn fetch(&self, download: Download, folder: &Path) -> Result<()> {
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::open(folder))
            .with_context(|| format!("creating {}", folder.display()))?;
        lock.try_lock().with_context(|| {
            format!("locking {}; is another download running?", folder.display())
        })?;

        let staging = folder.join(STAGING_FOLDER);
        ignore_not_found(fs::remove_dir_all(&staging))
            .and_then(|()| fs::create_dir(&staging))
            .with_context(|| format!("writing to {}", folder.display()))?;
        let outcome = self
            .download_all(download, &staging)
            .and_then(|()| move_into_place(download, &staging, folder));
        // A failure to tidy up matters less than the outcome, and the next download tries again.
        let _ = fs::remove_dir_all(&staging);
        outcome
    }

    fn download_all(&self, download: Download, staging: &Path) -> Result<()> {
        for file in download.files() {
            let url = format!("{}/{}/resolve/main/{}", self.endpoint, file.repository, file.path);
            self.download_file(&url, &file, staging)
                .with_context(|| format!("downloading {url}"))?;
        }
        if let Download::Sentence { repository } = download {
            let has_tokenizer = TOKENIZER_FILES.iter().any(|name| staging.join(name).exists());
            ensure!(has_tokenizer, "{repository} has neither tokenizer.json nor vocab.txt");
        }
        Ok(())
    }

    fn download_file(&self, url: &str, file: &RemoteFile, staging: &Path) -> Result<()> {
        let mut body = match self.agent.get(url).call() {
            Ok(response) => response.into_body(),
            Err(ureq::Error::StatusCode(404)) if !file.required => return Ok(()),
            Err(ureq::Error::StatusCode(status)) => {
                bail!("the hub answered {status}; check the repository's name and HF_ENDPOINT")
            }
            Err(error) => bail!(
                "{error}; if the hub cannot be reached from here, set HF_ENDPOINT to a mirror"
            ),
        };
        ensure!(
            body.mime_type() != Some("text/html"),
            "got a web page instead of the file; check HF_ENDPOINT"
        );

        let style = ProgressStyle::with_template(
            "{msg:22} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
        )?;
        let bar = body
            .content_length()
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(style)
            .with_message(file.saved_as);
        let mut target = File::create(staging.join(file.saved_as))?;
        io::copy(
            &mut bar.wrap_read(body.with_config().limit(MAX_FILE_BYTES).reader()),
            &mut target,
        )?;
        target.sync_all()?;
        bar.finish();
        Ok(())
    }
}

fn move_into_place(download: Download, staging: &Path, folder: &Path) -> Result<()> {
    let files = download.files();
    // Delete all the old files first. A crash part-way then leaves an incomplete model, which
    // fails to load, instead of a mix of two models, which might load.
    for file in files.iter().rev() {
        ignore_not_found(fs::remove_file(folder.join(file.saved_as)))?;
    }
    for file in &files {
        let staged = staging.join(file.saved_as);
        if file.required || staged.exists() {
            fs::rename(staged, folder.join(file.saved_as))?;
        }
    }
    Ok(File::open(folder)?.sync_all()?)
}

fn ignore_not_found(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// The system's trust store, which may hold the certificate of a company's own mirror. A minimal
/// container has no such store, and gets the built-in roots.
fn trusted_roots() -> RootCerts {
    let system = rustls_native_certs::load_native_certs().certs;
    if system.is_empty() {
        return RootCerts::WebPki;
    }
    system.iter().map(|der| Certificate::from_der(der).to_owned()).into()
}
