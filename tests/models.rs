//! Intents, OCR and downloads. The ignored tests need real models: run `scripts/test-models`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use wecom_edge::infer::{
    Classifier, DEFAULT_SENTENCE_REPOSITORY, DEFAULT_THRESHOLD, Download, MAX_TEXT_CHARS, ModelHub,
    Ocr, SentenceModel, evaluate,
};

const COMMAND_EXAMPLES: &str = include_str!("data/intents/commands-examples.csv");
const COMMANDS_UNSEEN: &str = include_str!("data/intents/commands-unseen.csv");
const SHOP_EXAMPLES: &str = include_str!("data/intents/shop-examples.csv");
const SHOP_UNSEEN: &str = include_str!("data/intents/shop-unseen.csv");
const CHATTER: &str = include_str!("data/intents/chatter.txt");

fn labelled(csv: &str) -> impl Iterator<Item = (&str, &str)> {
    csv.lines().skip(1).map(|line| line.split_once(',').unwrap())
}

fn intents(csv: &str) -> Vec<(&str, Vec<&str>)> {
    let mut intents: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (text, intent) in labelled(csv) {
        intents.entry(intent).or_default().push(text);
    }
    intents.into_iter().collect()
}

fn accepted<'a>(classifier: &'a Classifier, text: &str) -> Option<&'a str> {
    let guess = classifier.classify(text);
    (guess.score >= DEFAULT_THRESHOLD).then_some(guess.intent)
}

/// The shape of a shop's config.
struct Shop {
    intents: usize,
    examples: usize,
}

/// The lowest shares that pass.
struct AtLeast {
    understood: f64,
    ignored: f64,
}

/// Splits the shop's intents into configs of the given shape, and checks the share of unseen
/// sentences understood and the share of small talk ignored.
fn check_shop(model: Option<&Arc<SentenceModel>>, shop: Shop, at_least: AtLeast) {
    let Shop { intents: size, examples } = shop;
    let mut understood = Vec::new();
    let mut ignored = Vec::new();
    for config in intents(SHOP_EXAMPLES).chunks(size) {
        let few = config.iter().map(|(name, texts)| (name, &texts[..examples]));
        let classifier = Classifier::train(few, model.cloned()).unwrap();
        let unseen = labelled(SHOP_UNSEEN)
            .filter(|(_, intent)| config.iter().any(|(name, _)| name == intent));
        understood.extend(unseen.map(|(text, intent)| accepted(&classifier, text) == Some(intent)));
        ignored.extend(CHATTER.lines().map(|text| accepted(&classifier, text).is_none()));
    }
    let share = |all: Vec<bool>| all.iter().filter(|&&yes| yes).count() as f64 / all.len() as f64;
    let understood = share(understood);
    let ignored = share(ignored);
    println!(
        "{size} intents of {examples} examples: understood {understood:.3}, ignored {ignored:.3}"
    );
    assert!(understood >= at_least.understood, "understood only {understood}");
    assert!(ignored >= at_least.ignored, "ignored only {ignored}");
}

fn timed<T>(what: &str, times: usize, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    println!("{what}: {:.1?}", start.elapsed() / times as u32);
    result
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

mod ngrams {
    use super::*;

    #[test]
    fn tell_thirty_intents_apart() {
        let classifier =
            timed("train on 300", 1, || Classifier::train(intents(COMMAND_EXAMPLES), None))
                .unwrap();
        let report = timed("classify", 150, || {
            evaluate(&classifier, labelled(COMMANDS_UNSEEN), DEFAULT_THRESHOLD)
        });
        println!("accuracy {:.3}, rejected {:.3}", report.accuracy, report.rejected);
        assert!(report.accuracy >= 0.68, "{report:?}");
    }

    #[test]
    fn accept_paraphrases_and_ignore_chatter() {
        check_shop(
            None,
            Shop { intents: 1, examples: 2 },
            AtLeast { understood: 0.6, ignored: 0.95 },
        );
        check_shop(
            None,
            Shop { intents: 2, examples: 3 },
            AtLeast { understood: 0.7, ignored: 0.95 },
        );
        check_shop(
            None,
            Shop { intents: 2, examples: 5 },
            AtLeast { understood: 0.8, ignored: 0.95 },
        );
        check_shop(
            None,
            Shop { intents: 8, examples: 5 },
            AtLeast { understood: 0.8, ignored: 0.85 },
        );
    }

    #[test]
    fn small_talk_can_be_an_intent() {
        let classifier = Classifier::train(
            [("greeting", ["你好", "早上好"]), ("thanks", ["谢谢", "多谢了"])],
            None,
        )
        .unwrap();
        assert_eq!(accepted(&classifier, "你好呀"), Some("greeting"));
        assert_eq!(accepted(&classifier, "谢谢老板"), Some("thanks"));
        assert_eq!(accepted(&classifier, "今天天气真好"), None);
    }

    #[test]
    fn width_case_punctuation_and_digits_do_not_matter() {
        let classifier =
            Classifier::train([("vip", ["vip订单123怎么查", "会员订单在哪看"])], None).unwrap();
        let plain = classifier.classify("查vip订单7");
        assert!(plain.score > DEFAULT_THRESHOLD && plain.score < 1.0);
        assert_eq!(classifier.classify(" 查 ＶＩＰ，订单９０８！"), plain);
    }

    #[test]
    fn strange_text_scores_zero_and_a_long_tail_is_not_read() {
        let classifier = Classifier::train(intents(SHOP_EXAMPLES), None).unwrap();
        for text in ["", " ", "？！", "\0", "鼹鼠", &("鼹".repeat(MAX_TEXT_CHARS) + "我要退货")]
        {
            assert_eq!(classifier.classify(text).score, 0.0, "{text:?}");
        }
    }

    #[test]
    fn training_is_deterministic() {
        let first = Classifier::train(intents(SHOP_EXAMPLES), None).unwrap();
        let second = Classifier::train(intents(SHOP_EXAMPLES), None).unwrap();
        for (text, _) in labelled(SHOP_UNSEEN) {
            assert_eq!(first.classify(text), second.classify(text));
        }
    }

    #[test]
    fn a_large_intent_does_not_swamp_a_small_one() {
        let many = labelled(COMMAND_EXAMPLES).map(|(text, _)| text).collect();
        let classifier = Classifier::train(
            [("other", many), ("refund", vec!["我要退货", "怎么申请退款"])],
            None,
        )
        .unwrap();
        assert_eq!(accepted(&classifier, "我想申请退货"), Some("refund"));
    }

    #[test]
    fn unusable_intents_are_refused() {
        let refusal = |intents: &[(&str, &[&str])]| {
            Classifier::train(intents.iter().copied(), None).unwrap_err().to_string()
        };
        assert_eq!(refusal(&[]), "there are no intents to train on");
        assert_eq!(refusal(&[("a", &["退货"]), ("b", &[" "])]), "intent \"b\" has no examples");
        assert_eq!(refusal(&[("a", &["退货"]), ("a", &["退款"])]), "intent \"a\" is defined twice");
    }

    #[test]
    fn accuracy_counts_the_best_guess_whatever_the_threshold() {
        let classifier =
            Classifier::train([("refund", ["我要退货"]), ("invoice", ["开发票"])], None).unwrap();
        let rows = [
            ("我要退货", "refund"),
            ("开发票", "invoice"),
            ("退一步海阔天空", "refund"),
            ("开发票", "refund"),
        ];
        let expected = serde_json::json!({
            "total": 4, "accuracy": 0.75, "rejected": 0.25, "accepted_accuracy": 2.0 / 3.0,
            "confusions": [{"expected": "refund", "guessed": "invoice", "count": 1, "example": "开发票"}],
        });
        assert_eq!(serde_json::to_value(evaluate(&classifier, rows, 0.9)).unwrap(), expected);
        assert_eq!(evaluate(&classifier, [("", ""); 0], 0.9).accuracy, 0.0);
    }

    #[test]
    #[ignore = "a benchmark"]
    fn cope_with_five_thousand_examples_and_long_messages() {
        let commands = intents(COMMAND_EXAMPLES);
        let chatter: Vec<_> = CHATTER.lines().collect();
        let padded = commands.iter().map(|(name, texts)| {
            (
                name,
                (0..167)
                    .map(|n| format!("{}{}", texts[n % 10], chatter[n * 7 % 79]))
                    .collect::<Vec<_>>(),
            )
        });
        let classifier = timed("train on 5,010", 1, || Classifier::train(padded, None)).unwrap();
        let long: String = labelled(COMMAND_EXAMPLES).map(|(text, _)| text).collect();
        for (what, text) in [
            ("classify 12 characters", "明天早上七点记得叫我起床"),
            ("classify the longest text", &long),
        ] {
            let all_alarms = timed(what, 2000, || {
                (0..2000).all(|_| classifier.classify(text).intent == "alarm")
            });
            assert!(all_alarms);
        }
    }
}

mod downloads {
    use super::*;

    const TINY: Download = Download::Sentence { repository: "shop/tiny" };
    const NOT_FOUND: &str =
        "HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

    fn ok(body: &str) -> String {
        format!(
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    /// A loopback hub that answers each path with a raw response.
    fn hub(respond: fn(&str) -> String) -> ModelHub {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let _ = stream.write_all(respond(head[0].split(' ').nth(1).unwrap()).as_bytes());
            }
        });
        ModelHub::at(&endpoint)
    }

    #[test]
    fn a_model_replaces_the_last_one_and_leaves_other_files() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(".partial")).unwrap();
        for name in ["notes.txt", "tokenizer.json", ".partial/tokenizer_config.json"] {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        let hub = hub(|path| {
            match path {
            _ if path.contains("tokenizer") => NOT_FOUND.into(),
            "/shop/tiny/resolve/main/model.safetensors" => {
                "HTTP/1.1 302 Found\r\nconnection: close\r\nlocation: /blob\r\ncontent-length: 0\r\n\r\n".into()
            }
            _ => ok(path),
        }
        });
        hub.fetch(TINY, folder.path()).unwrap();
        assert_eq!(
            names_in(folder.path()),
            ["config.json", "model.safetensors", "notes.txt", "vocab.txt"]
        );
        assert_eq!(fs::read(folder.path().join("model.safetensors")).unwrap(), b"/blob");
    }

    #[test]
    fn ocr_comes_from_its_publisher() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("models/ocr");
        hub(ok).fetch(Download::Ocr, &folder).unwrap();
        assert_eq!(names_in(&folder), ["det.onnx", "rec.onnx", "rec.yml"]);
        assert_eq!(
            fs::read_to_string(folder.join("det.onnx")).unwrap(),
            "/PaddlePaddle/PP-OCRv6_small_det_onnx/resolve/main/inference.onnx"
        );
    }

    #[test]
    fn a_failed_download_changes_nothing() {
        let cut_short = hub(|path| match path.ends_with("safetensors") {
            true => ok("weights").replace("weights", "wei"),
            false => ok("new"),
        });
        let web_page =
            hub(|_| ok("<html>").replace("connection", "content-type: text/html\r\nconnection"));
        let no_tokenizer = hub(|path| match path.contains("vocab") || path.contains("tokenizer") {
            true => NOT_FOUND.into(),
            false => ok("new"),
        });
        for (hub, reason) in [
            (cut_short, "model.safetensors"),
            (web_page, "got a web page"),
            (no_tokenizer, "neither tokenizer.json nor vocab.txt"),
            (hub(|_| NOT_FOUND.into()), "the hub answered 404"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("config.json"), "old").unwrap();
            let error = format!("{:#}", hub.fetch(TINY, folder.path()).unwrap_err());
            assert!(error.contains(reason), "{error}");
            assert_eq!(names_in(folder.path()), ["config.json"]);
            assert_eq!(fs::read(folder.path().join("config.json")).unwrap(), b"old");
        }
    }
}

#[test]
fn an_empty_folder_is_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let errors =
        [SentenceModel::load(folder.path()).unwrap_err(), Ocr::load(folder.path()).unwrap_err()];
    let reasons = if cfg!(feature = "models") {
        ["reading config.json", "no .onnx file has `det`"]
    } else {
        ["--features models"; 2]
    };
    for (error, reason) in errors.iter().zip(reasons) {
        assert!(format!("{error:#}").contains(reason), "{error:#}");
    }
}

fn cached(name: &str) -> PathBuf {
    let cache = std::env::var_os("WECOM_EDGE_TEST_MODELS").expect("run scripts/test-models");
    Path::new(&cache).join(name)
}

/// A folder of links to cached files, under new names.
fn linked(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (source, name) in files {
        let link = folder.path().join(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(cached(source), link).unwrap();
    }
    folder
}

mod bert {
    use super::*;

    static BERT: LazyLock<Arc<SentenceModel>> = LazyLock::new(|| {
        let folder = cached("sentence");
        if !folder.join("model.safetensors").exists() {
            ModelHub::from_env()
                .fetch(Download::Sentence { repository: DEFAULT_SENTENCE_REPOSITORY }, &folder)
                .unwrap();
        }
        Arc::new(timed("load BERT", 1, || SentenceModel::load(&folder)).unwrap())
    });

    /// Dimensions 0, 1, 2 and 767 of the mean last hidden state, as PyTorch and `transformers` give it.
    const REFERENCE: [(&str, [f32; 4]); 2] = [
        ("我的快递到哪了？", [0.72216, 0.04267, 0.85299, -0.26038]),
        ("iphone 15 Pro 能退货吗，café😀", [0.14631, 0.08497, -0.13948, 0.20983]),
    ];

    fn assert_matches_reference(model: &SentenceModel) {
        // The first text has as many tokens as the second, and so shares its batch.
        let vectors = model.embed(&["今天的天气真不错", REFERENCE[0].0, REFERENCE[1].0]).unwrap();
        for (vector, (text, expected)) in vectors[1..].iter().zip(REFERENCE) {
            let found = [0, 1, 2, 767].map(|dimension| vector[dimension]);
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
                "{text}: {found:?}"
            );
        }
    }

    /// The model with `vocab.txt` for its tokenizer, and no weights yet.
    fn without_weights() -> tempfile::TempDir {
        LazyLock::force(&BERT);
        linked(&[
            ("sentence/config.json", "config.json"),
            ("sentence/vocab.txt", "vocab.txt"),
            ("sentence/tokenizer_config.json", "tokenizer_config.json"),
        ])
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn vectors_match_pytorch() {
        assert_matches_reference(&BERT);
        let long = "退货".repeat(5000);
        assert_eq!(BERT.embed(&[""]).unwrap()[0].len(), 768);
        assert_eq!(
            timed("embed the longest text", 1, || BERT.embed(&[&long])).unwrap()[0].len(),
            768
        );
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn standard_names_and_a_plain_vocabulary_load_but_half_a_file_does_not() {
        let folder = without_weights();
        let original = fs::read(cached("sentence/model.safetensors")).unwrap();
        let (length, rest) = original.split_first_chunk().unwrap();
        let (index, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
        let index = str::from_utf8(index)
            .unwrap()
            .replace("\"bert.", "\"")
            .replace(".gamma", ".weight")
            .replace(".beta", ".bias");
        let mut file = fs::File::create(folder.path().join("model.safetensors")).unwrap();
        for part in [&(index.len() as u64).to_le_bytes(), index.as_bytes(), data] {
            file.write_all(part).unwrap();
        }
        assert_matches_reference(&SentenceModel::load(folder.path()).unwrap());

        file.set_len(original.len() as u64 / 2).unwrap();
        let error = format!("{:#}", SentenceModel::load(folder.path()).unwrap_err());
        assert!(error.contains("cut short"), "{error}");
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn tells_thirty_intents_apart_and_keeps_the_ngram_classifier() {
        let model = Some(Arc::clone(&BERT));
        let classifier =
            timed("train on 300", 1, || Classifier::train(intents(COMMAND_EXAMPLES), model))
                .unwrap();
        let report = timed("classify", 150, || {
            evaluate(&classifier, labelled(COMMANDS_UNSEEN), DEFAULT_THRESHOLD)
        });
        println!("accuracy {:.3}, rejected {:.3}", report.accuracy, report.rejected);
        assert!(report.accuracy >= 0.9, "{report:?}");

        let model = Some(Arc::clone(&BERT));
        let again = timed("train again", 1, || Classifier::train(intents(COMMAND_EXAMPLES), model))
            .unwrap();
        assert_eq!(again.classify("外面冷吗"), classifier.classify("外面冷吗"));

        let plain = Classifier::train(intents(COMMAND_EXAMPLES), None).unwrap();
        for (text, _) in labelled(COMMANDS_UNSEEN) {
            assert_eq!(classifier.classify_by_ngrams(text), plain.classify(text));
        }
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn accepts_paraphrases_and_ignores_chatter() {
        check_shop(
            Some(&BERT),
            Shop { intents: 1, examples: 2 },
            AtLeast { understood: 0.7, ignored: 0.95 },
        );
        check_shop(
            Some(&BERT),
            Shop { intents: 2, examples: 3 },
            AtLeast { understood: 0.85, ignored: 0.95 },
        );
        check_shop(
            Some(&BERT),
            Shop { intents: 8, examples: 5 },
            AtLeast { understood: 0.85, ignored: 0.85 },
        );
    }
}

mod ocr {
    use super::*;

    const ORDER: &str = "订单详情\n卖家已发货\n云南小粒咖啡豆 128.00元\n收货人 王小梅\n\
        收货地址 杭州市西湖区文三路90号\n订单编号 202603180088123456\n快递单号 SF1380024455667\n\
        支付方式 微信支付\n申请退款 确认收货";

    fn read(ocr: &Ocr, name: &str) -> String {
        let image = fs::read(cached("screenshots").join(name)).unwrap();
        timed(name, 1, || ocr.read(&image)).unwrap()
    }

    fn reads_every_screenshot(models: &str) {
        let ocr = timed("load", 1, || Ocr::load(&cached(models))).unwrap();
        for name in [
            "light.png",
            "dark.png",
            "transparent.png",
            "desktop.png",
            "compressed.jpg",
            "tilted.jpg",
            "sideways.jpg",
        ] {
            assert_eq!(read(&ocr, name), ORDER, "{name}");
        }
        assert_eq!(read(&ocr, "cropped.png"), "订单编号 202603180088123456");
        let history: Vec<_> =
            (0..60).map(|number| format!("订单编号 20260318{number:04}")).collect();
        assert_eq!(read(&ocr, "tall.png"), history.join("\n"));
        for name in ["blank.png", "dot.png", "thread.png", "ribbon.png"] {
            assert_eq!(read(&ocr, name), "", "{name}");
        }
        let error = ocr.read(&fs::read(cached("screenshots/huge.png")).unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "the image has 6000 x 6000 pixels; the limit is 25000000");
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn version_6_reads_orders() {
        reads_every_screenshot("ocr-v6");
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn version_4_reads_orders() {
        reads_every_screenshot("ocr-v4");
    }

    #[test]
    #[ignore = "needs scripts/test-models"]
    fn models_may_lie_in_subfolders_but_not_be_swapped() {
        let (detection, recognition) =
            ("ocr-v6/PP-OCRv6_det_small.onnx", "ocr-v6/PP-OCRv6_rec_small.onnx");
        let nested = linked(&[
            (detection, "small_det_onnx/inference.onnx"),
            (recognition, "small_rec_onnx/inference.onnx"),
        ]);
        assert_eq!(
            read(&Ocr::load(nested.path()).unwrap(), "cropped.png"),
            "订单编号 202603180088123456"
        );

        let swapped = linked(&[(detection, "rec.onnx"), (recognition, "det.onnx")]);
        let error = format!("{:#}", Ocr::load(swapped.path()).unwrap_err());
        assert!(error.contains("detection model"), "{error}");
    }
}

#[test]
fn models_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Classifier, SentenceModel, Ocr)>();
}
