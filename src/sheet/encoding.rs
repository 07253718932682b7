//! Choosing the character encoding of a text file.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{BIG5, Encoding, GBK, UTF_8};

use super::error::SheetError;

/// The detector is slow, so it stops this many bytes after the first one that is not ASCII.
const SAMPLE_BYTES: usize = 1 << 20;

/// The encoding that the byte-order mark declares, or else the one that chardetng finds.
pub fn detect(mut file: &File) -> anyhow::Result<&'static Encoding> {
    file.rewind()?;
    let mut reader = BufReader::new(file);
    if let Some((declared, _)) = Encoding::for_bom(reader.fill_buf()?) {
        return Ok(declared);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut sampled = 0;
    while sampled < SAMPLE_BYTES && !reader.fill_buf()?.is_empty() {
        let length = reader.buffer().len();
        // Told where the file ends, the detector would rule out the right encoding for a file that
        // was cut off in the middle of a character.
        let is_last = false;
        let has_seen_non_ascii = detector.feed(reader.buffer(), is_last);
        if has_seen_non_ascii {
            sampled += length;
        }
        reader.consume(length);
    }
    let encoding = detector.guess(Some(b"cn"), Utf8Detection::Allow);
    // The detector takes damaged text for a single-byte encoding, which would garble it.
    if ![UTF_8, GBK, BIG5].contains(&encoding) {
        let problem = "the text is damaged, or is not in UTF-8 or GBK; save the file as CSV UTF-8";
        return Err(SheetError::file(problem).into());
    }
    Ok(encoding)
}
