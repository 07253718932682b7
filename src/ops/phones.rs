//! Finding phone numbers in text, as people write them, and masking them.

use crate::model::text::half_width;

const MIN_DIGITS: usize = 8;
/// The most digits that a number has, with its country code.
const MAX_DIGITS: usize = 15;
/// Between two digits, as in `138 - 0000`.
const MAX_SEPARATORS: usize = 3;
const CHINESE_DIGITS: [&str; 10] =
    ["零〇", "一幺壹", "二贰", "三叁", "四肆", "五伍", "六陆", "七柒", "八捌", "九玖"];

/// How a caller is to see phone numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phones {
    Masked,
    Whole,
}

/// For text that is known to be one number: `13800000001` becomes `138****0001`.
pub fn mask_number(phone: &str) -> String {
    let mut chars: Vec<char> = phone.chars().collect();
    let places = Vec::from_iter((0..chars.len()).filter(|&at| is_digit(chars[at])));
    hide(&mut chars, &places);
    chars.into_iter().collect()
}

/// Masks what reads as a Chinese mobile or area-coded number, or as any number after a `+`.
/// `None` if the text has none.
pub fn mask_in(text: &str) -> Option<String> {
    if text.chars().filter(|&c| is_digit(c)).count() < MIN_DIGITS {
        return None;
    }
    let mut chars: Vec<char> = text.chars().collect();
    let mut has_any = false;
    // Arabic digits go first, so that the `一` of `13800000001一起` does not lengthen the number.
    for digit in [arabic_digit, any_digit] {
        let mut at = 0;
        while at < chars.len() {
            let starts = digit(chars[at]).is_some() && (at == 0 || digit(chars[at - 1]).is_none());
            if starts && let Some(places) = phone_at(&chars, at, digit) {
                hide(&mut chars, &places);
                has_any = true;
                at = places[places.len() - 1];
            }
            at += 1;
        }
    }
    has_any.then(|| chars.into_iter().collect())
}

pub fn is_digit(c: char) -> bool {
    any_digit(c).is_some()
}

fn arabic_digit(c: char) -> Option<u32> {
    half_width(c).to_digit(10)
}

fn any_digit(c: char) -> Option<u32> {
    match c {
        '⓪' => Some(0),
        '①'..='⑨' => Some(u32::from(c) - u32::from('①') + 1),
        '〇' | '一'..='龥' => {
            (0..).zip(CHINESE_DIGITS).find(|(_, all)| all.contains(c)).map(|(digit, _)| digit)
        }
        _ => arabic_digit(c),
    }
}

pub fn is_separator(c: char) -> bool {
    // The last two characters turn a digit into a keycap emoji.
    " -—_.·。/()~\u{200B}\u{200C}\u{200D}\u{FE0F}\u{20E3}".contains(half_width(c))
}

/// Hides the four digits before the last four; of a short number, the first four.
fn hide(chars: &mut [char], places: &[usize]) {
    for &at in places.iter().skip(places.len().saturating_sub(8)).take(4) {
        chars[at] = '*';
    }
}

/// The digits that have been read so far.
#[derive(Default)]
struct Candidate {
    digits: Vec<u32>,
    /// The length of each group of digits between separators.
    groups: Vec<usize>,
    has_dot: bool,
}

impl Candidate {
    /// An IP address or a sum of money ends in a short group after a dot.
    fn is_other_kind_of_number(&self) -> bool {
        let is_spelt_out = self.groups.iter().all(|&length| length == 1);
        self.has_dot && self.groups.last().is_some_and(|&length| length < 4) && !is_spelt_out
    }

    fn is_chinese(&self) -> bool {
        let digits = self.digits.as_slice();
        // A first group of two digits is no area code. It could be the `01` of `01-04 2027-01-05`.
        let starts_with_area_code = self.groups.first() != Some(&2);
        match digits {
            [0, 0, 8, 6, national @ ..] | [8, 6, national @ ..] => {
                is_mobile(national) || (digits[0] == 0 && matches!(national.len(), 10..=11))
            }
            // Hong Kong, Macao and Taiwan.
            [0, 0, 8, 5, 2 | 3, local @ ..] => local.len() == 8,
            [0, 0, 8, 8, 6, local @ ..] => local.len() == 9,
            [0, 1..=9, ..] => starts_with_area_code && matches!(digits.len(), 11 | 12),
            _ => is_mobile(digits),
        }
    }
}

fn is_mobile(digits: &[u32]) -> bool {
    matches!(digits, [1, 3..=9, ..]) && digits.len() == 11
}

/// The places of the digits of the number that starts here.
fn phone_at(chars: &[char], start: usize, digit: fn(char) -> Option<u32>) -> Option<Vec<usize>> {
    let has_plus = start > 0 && half_width(chars[start - 1]) == '+';
    let mut candidate = Candidate::default();
    let mut places = Vec::new();
    let mut longest_foreign = None;
    let mut at = start;
    loop {
        let group: Vec<u32> =
            chars[at..].iter().map_while(|&c| digit(c)).take(MAX_DIGITS + 1).collect();
        if group.is_empty() || places.len() + group.len() > MAX_DIGITS {
            return longest_foreign;
        }
        places.extend(at..at + group.len());
        at += group.len();
        candidate.groups.push(group.len());
        candidate.digits.extend(group);
        if !candidate.is_other_kind_of_number() {
            if candidate.is_chinese() {
                return Some(places);
            }
            if has_plus && places.len() >= MIN_DIGITS {
                longest_foreign = Some(places.clone());
            }
        }
        for &separator in chars[at..].iter().take(MAX_SEPARATORS).take_while(|&&c| is_separator(c))
        {
            candidate.has_dot |= separator == '.';
            at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_masked_as_people_write_them() {
        for (text, shown) in [
            ("王姐13800000001", "王姐138****0001"),
            ("138 0000 0001，或 139-1234-5678", "138 **** 0001，或 139-****-5678"),
            ("13800000001 13900000002", "138****0001 139****0002"),
            ("2 13800000001", "2 138****0001"),
            ("周一13800000001一起", "周一138****0001一起"),
            ("+86 13800000001", "+86 138****0001"),
            ("008613800000001", "0086138****0001"),
            ("１３８０００００００１", "１３８****０００１"),
            ("138.0000.0001", "138.****.0001"),
            ("138/0000/0001", "138/****/0001"),
            ("138 - 0000 - 0001", "138 - **** - 0001"),
            ("1.3.8.0.0.0.0.0.0.0.1", "1.3.8.*.*.*.*.0.0.0.1"),
            ("幺三八零零零零零零零一", "幺三八****零零零一"),
            ("①③⑧0000000①", "①③⑧****000①"),
            ("0571-88886666", "0571-****6666"),
            ("(0571)88886666", "(0571)****6666"),
            ("（010） 8888 6666", "（010） **** 6666"),
            ("+86 (571) 8888-6666", "+86 (571) ****-6666"),
            ("0086 571 88886666", "0086 571 ****6666"),
            ("+852 9123 4567", "+852 **** 4567"),
            ("00852 9123 4567", "00852 **** 4567"),
            ("+1 (415) 555.0100", "+1 (41*) ***.0100"),
        ] {
            assert_eq!(mask_in(text).as_deref(), Some(shown));
        }
    }

    #[test]
    fn other_digits_stay() {
        for text in [
            "订单 2027111113800000001",
            "2027-11-11 20:00",
            "2027-01-04 2027-01-05",
            "2027/01/04 - 2027/01/05",
            "139.196.100.25",
            "¥150000000.00",
            "+120000.50",
            "400-800-1234",
            "A1024",
            "1800000000000",
            "+3",
        ] {
            assert_eq!(mask_in(text), None, "{text}");
        }
    }

    #[test]
    fn a_mobile_number_is_masked_in_any_grouping() {
        let separators = [" ", "-", " - ", "_", "/", "·", "\u{200B}", ") "];
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = String::from("电话");
            for digit in format!("1{}{:09}", random.u8(3..=9), random.u32(..1_000_000_000)).chars()
            {
                text.push(digit);
                if random.u8(..4) == 0 {
                    text += separators[random.usize(..separators.len())];
                }
            }
            let masked = mask_in(&text).unwrap_or_default();
            assert_eq!(masked.matches('*').count(), 4, "seed {seed}: {text}");
        }
    }
}
