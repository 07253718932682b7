//! Sets up BERT's WordPiece tokenizer from the files in a model's folder.
//!
//! Only the vocabulary and the case settings come from `tokenizer.json`. Its padding would change
//! the vectors, and its special tokens would turn a `[SEP]` that a customer typed into a marker.

use std::path::Path;

use anyhow::{Context, Error, Result};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::processors::bert::BertProcessing;
use tokenizers::{Model, TokenizerBuilder, TokenizerImpl, TruncationParams, decoders};

use super::files::read_json;

type BertTokenizer = TokenizerImpl<
    WordPiece,
    BertNormalizer,
    BertPreTokenizer,
    BertProcessing,
    decoders::wordpiece::WordPiece,
>;

pub struct Tokenizer(BertTokenizer);

impl Tokenizer {
    /// `max_tokens` includes the `[CLS]` and `[SEP]` around each text, so it must be at least 3.
    pub fn load(folder: &Path, max_tokens: usize) -> Result<Self> {
        let (vocabulary, normalizer) = if folder.join("tokenizer.json").exists() {
            read_tokenizer_json(folder)?
        } else {
            read_vocab_txt(folder)?
        };
        let find_token = |token: &str| -> Result<(String, u32)> {
            let id = vocabulary
                .token_to_id(token)
                .with_context(|| format!("the vocabulary lacks {token}"))?;
            Ok((token.to_owned(), id))
        };
        // Without this token, the first unknown word in a message would be an error.
        find_token(&vocabulary.unk_token)?;
        let markers = BertProcessing::new(find_token("[SEP]")?, find_token("[CLS]")?);
        let truncation = TruncationParams { max_length: max_tokens, ..Default::default() };

        let tokenizer = TokenizerBuilder::new()
            .with_model(vocabulary)
            .with_normalizer(Some(normalizer))
            .with_pre_tokenizer(Some(BertPreTokenizer))
            .with_post_processor(Some(markers))
            .with_truncation(Some(truncation))
            .build()
            .map_err(Error::from_boxed)?;
        Ok(Self(tokenizer))
    }

    pub fn highest_id(&self) -> u32 {
        self.0.get_model().get_vocab().into_values().max().unwrap_or(0)
    }

    /// The ids of `[CLS]`, as much of the text as fits, and `[SEP]`.
    pub fn encode(&self, text: &str) -> Result<Vec<i32>> {
        let add_special_tokens = true;
        let encoding = self.0.encode(text, add_special_tokens).map_err(Error::from_boxed)?;
        Ok(encoding.get_ids().iter().map(|&id| id as i32).collect())
    }
}

fn read_tokenizer_json(folder: &Path) -> Result<(WordPiece, BertNormalizer)> {
    #[derive(Deserialize)]
    struct TokenizerJson {
        model: WordPiece,
        #[serde(default)]
        normalizer: Value,
    }

    let file: TokenizerJson = read_json(folder, "tokenizer.json")
        .context("tokenizer.json is not a WordPiece tokenizer, the only kind supported")?;
    let settings = file.normalizer;
    Ok((file.model, normalizer(&settings["lowercase"], &settings["strip_accents"])))
}

fn read_vocab_txt(folder: &Path) -> Result<(WordPiece, BertNormalizer)> {
    let bytes = std::fs::read(folder.join("vocab.txt"))
        .context("reading vocab.txt, as there is no tokenizer.json")?;
    let vocabulary = WordPiece::read_bytes(&bytes)
        .and_then(|ids| WordPiece::builder().vocab(ids).build())
        .map_err(Error::from_boxed)
        .context("parsing vocab.txt")?;
    let settings = if folder.join("tokenizer_config.json").exists() {
        read_json(folder, "tokenizer_config.json")?
    } else {
        Value::Null
    };
    Ok((vocabulary, normalizer(&settings["do_lower_case"], &settings["strip_accents"])))
}

/// Missing settings get Hugging Face's defaults: lower-case the text, and strip accents if it is
/// lower-cased.
fn normalizer(lowercase: &Value, strip_accents: &Value) -> BertNormalizer {
    let mut normalizer = BertNormalizer::default();
    normalizer.lowercase = lowercase.as_bool().unwrap_or(true);
    normalizer.strip_accents = strip_accents.as_bool();
    normalizer
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VOCAB_TXT: (&str, &str) =
        ("vocab.txt", "[UNK]\n[CLS]\n[SEP]\n退\n货\n，\ncafe\n##s\nca\nCafé\n");

    fn load(files: &[(&str, &str)], max_tokens: usize) -> Result<Tokenizer> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Tokenizer::load(folder.path(), max_tokens)
    }

    fn ids(files: &[(&str, &str)], text: &str) -> Vec<i32> {
        load(files, 16).unwrap().encode(text).unwrap()
    }

    #[test]
    fn vocab_txt_lower_cases_unless_the_config_says_otherwise() {
        assert_eq!(ids(&[VOCAB_TXT], "退\u{200b}货，Cafés cafex"), [1, 3, 4, 5, 6, 7, 0, 2]);
        let cased = ("tokenizer_config.json", r#"{"do_lower_case": false}"#);
        assert_eq!(ids(&[VOCAB_TXT, cased], "Cafés"), [1, 9, 7, 2]);
    }

    #[test]
    fn a_truncated_text_keeps_its_end_marker() {
        assert_eq!(load(&[VOCAB_TXT], 4).unwrap().encode("退货退货").unwrap(), [1, 3, 4, 2]);
    }

    #[test]
    fn tokenizer_json_wins_but_its_padding_and_special_tokens_are_ignored() {
        let file = json!({
            "padding": {"strategy": {"Fixed": 128}},
            "added_tokens": [{"id": 12, "content": "[SEP]", "special": true}],
            "normalizer": {"type": "BertNormalizer", "lowercase": false},
            "model": {
                "type": "WordPiece",
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": {"[UNK]": 10, "[CLS]": 11, "[SEP]": 12, "SEP": 13},
            },
        });
        let files = [VOCAB_TXT, ("tokenizer.json", &file.to_string())];
        assert_eq!(ids(&files, "[SEP]"), [11, 10, 13, 10, 12]);
    }

    #[test]
    fn unusable_files_are_refused_at_load() {
        let unigram = r#"{"model": {"type": "Unigram", "vocab": [["a", -1.0]]}}"#;
        for (file, reason) in [
            (("tokenizer.json", unigram), "not a WordPiece tokenizer"),
            (("vocab.txt", "[CLS]\n[SEP]\n"), "the vocabulary lacks [UNK]"),
            (("vocab.txt", "[UNK]\n[SEP]\n"), "the vocabulary lacks [CLS]"),
            (("notes.txt", ""), "reading vocab.txt"),
        ] {
            let error = load(&[file], 16).err().unwrap().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
