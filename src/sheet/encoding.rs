//! Choosing the character encoding of a text file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GBK, UTF_8, UTF_16BE, UTF_16LE};

const BLOCK_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Detected {
    pub encoding: &'static Encoding,
    /// Every byte is valid, so a U+FFFD is the file's own and not a sign of damage.
    pub verified: bool,
}

pub fn detect(file: &File, head: &[u8]) -> anyhow::Result<Detected> {
    let declared = Encoding::for_bom(head).map(|(encoding, _)| encoding);
    if let Some(encoding) = declared.or_else(|| utf16_without_bom(head))
        && encoding != UTF_8
    {
        return Ok(Detected { encoding, verified: false });
    }
    let census = Census::take(file)?;
    let encoding = match declared {
        Some(encoding) => encoding,
        None => census.encoding(),
    };
    Ok(Detected { encoding, verified: encoding == UTF_8 && census.invalid == 0 })
}

/// Separators and digits have a zero byte in UTF-16, and no other encoding has any.
fn utf16_without_bom(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |offset| head.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > 4 * even + 2 => Some(UTF_16LE),
        (even, odd) if even > 4 * odd + 2 => Some(UTF_16BE),
        _ => None,
    }
}

/// What the whole file looks like as UTF-8: its first Chinese character may be in the last row.
#[derive(Default)]
struct Census {
    multibyte: usize,
    invalid: usize,
    convincing: bool,
    /// The first lines that are not plain ASCII.
    sample: Vec<u8>,
}

impl Census {
    fn take(mut file: &File) -> std::io::Result<Self> {
        file.rewind()?;
        let mut reader = BufReader::new(file);
        let mut census = Self::default();
        let mut block = Vec::new();
        while reader.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            // Ending on a line keeps characters whole.
            reader.by_ref().take(BLOCK_BYTES).read_until(b'\n', &mut block)?;
            if !block.is_ascii() {
                census.count(&block);
            }
            block.clear();
        }
        Ok(census)
    }

    fn count(&mut self, block: &[u8]) {
        for chunk in block.utf8_chunks() {
            self.multibyte += chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
            self.invalid += usize::from(!chunk.invalid().is_empty());
            self.convincing = self.convincing || is_convincing_utf8(chunk.valid());
        }
        if self.sample.len() < BLOCK_BYTES as usize {
            let lines = block.split_inclusive(|&byte| byte == b'\n');
            self.sample.extend(lines.filter(|line| !line.is_ascii()).flatten());
        }
    }

    fn encoding(&self) -> &'static Encoding {
        let is_gbk =
            || GBK.decode_without_bom_handling_and_without_replacement(&self.sample).is_some();
        if self.invalid == 0 {
            let by_accident = self.multibyte > 0 && !self.convincing && is_gbk();
            return if by_accident { GBK } else { UTF_8 };
        }
        if self.multibyte > 8 * self.invalid {
            // Damaged UTF-8: reading it as such finds the row to report.
            return UTF_8;
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.sample, true);
        detector.guess(Some(b"cn"), Utf8Detection::Deny)
    }
}

/// A little GBK can be valid UTF-8 (`女` reads as `Ů`, `小` as `С`), which detectors take on
/// trust. Real UTF-8 has longer sequences, symbols, accents inside words, or words in one alphabet.
fn is_convincing_utf8(text: &str) -> bool {
    let accented = |c: char| matches!(c, 'À'..='ɏ' | '\u{300}'..='\u{30C}');
    let alphabet = |c: char| u32::from(c) >> 8;
    let mut before = [' '; 2];
    text.chars().any(|c| {
        let [first, second] = before;
        before = [second, c];
        c.len_utf8() > 2
            || "\u{A0}¥£·°×".contains(c)
            || (accented(c) && second.is_ascii_lowercase())
            || (accented(second) && c.is_ascii_lowercase())
            || (alphabet(c) > 2
                && alphabet(c) == alphabet(first)
                && alphabet(c) == alphabet(second))
    })
}
