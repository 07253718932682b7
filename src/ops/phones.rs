//! Masking phone numbers, which also turn up in nicknames, remarks, attributes and messages.

use serde_json::Value;

use crate::model::message::Extras;
use crate::model::records::Attributes;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phones {
    Masked,
    Whole,
}

impl Phones {
    /// `13800000001` becomes `138****0001`.
    pub fn number(self, phone: &str) -> String {
        let mut chars: Vec<char> = phone.chars().collect();
        if self == Self::Masked {
            let digits = Vec::from_iter((0..chars.len()).filter(|&at| digit(chars[at]).is_some()));
            hide(&mut chars, &digits);
        }
        chars.into_iter().collect()
    }

    /// Masks what reads as a Chinese mobile or area-coded number, or as any number after a `+`.
    pub fn text(self, text: &str) -> String {
        if self == Self::Whole {
            return text.into();
        }
        let (mut chars, mut at) = (text.chars().collect::<Vec<_>>(), 0);
        while at < chars.len() {
            let starts = digit(chars[at]).is_some() && (at == 0 || digit(chars[at - 1]).is_none());
            if let Some(digits) = starts.then(|| phone_at(&chars, at)).flatten() {
                hide(&mut chars, &digits);
                at = digits[digits.len() - 1];
            }
            at += 1;
        }
        chars.into_iter().collect()
    }

    /// A person's id, which is their nickname where a gateway knows no better.
    pub fn id(self, id: &str, source: Option<&Extras>) -> String {
        let from_a_gateway = source.is_some_and(|extras| !extras.fields.is_empty());
        if from_a_gateway { self.text(id) } else { id.into() }
    }

    pub fn attributes(self, mut attributes: Attributes) -> Attributes {
        for value in attributes.values_mut() {
            let text = match &*value {
                Value::String(text) => text.clone(),
                Value::Number(number) if number.is_u64() => number.to_string(),
                _ => continue,
            };
            let shown = self.text(&text);
            if shown != text {
                *value = shown.into();
            }
        }
        attributes
    }
}

fn digit(c: char) -> Option<u8> {
    let zero = ['0', '０'].into_iter().find(|&zero| (c as u32).wrapping_sub(zero as u32) < 10)?;
    Some((c as u32 - zero as u32) as u8)
}

/// The four digits before the last four; of a short number, the first four.
fn hide(chars: &mut [char], digits: &[usize]) {
    digits.iter().skip(digits.len().saturating_sub(8)).take(4).for_each(|&at| chars[at] = '*');
}

/// The places of the digits of the number that starts here. Single spaces and hyphens may part them.
fn phone_at(chars: &[char], start: usize) -> Option<Vec<usize>> {
    const LONGEST: usize = 15;
    let digit_at = |at: usize| chars.get(at).copied().and_then(digit);
    let has_plus = start > 0 && matches!(chars[start - 1], '+' | '＋');
    let (mut places, mut digits, mut at, mut longest) = (Vec::new(), Vec::new(), start, None);
    while let Some(digit) = digit_at(at).filter(|_| digits.len() < LONGEST) {
        places.push(at);
        digits.push(digit);
        at += 1;
        if digit_at(at).is_some() {
            continue;
        }
        let national = digits.strip_prefix(&[0, 0, 8, 6]).or(digits.strip_prefix(&[8, 6]));
        match (national.unwrap_or(&digits), digits.len()) {
            (mobile @ [1, 3..=9, ..], _) if mobile.len() == 11 => return Some(places),
            ([0, 1..=9, ..], 11 | 12) => return Some(places),
            (_, 8..) if has_plus => longest = Some(places.clone()),
            _ => {}
        }
        at += usize::from(matches!(chars.get(at), Some(' ' | '-' | '\u{3000}' | '－' | '\u{a0}')));
    }
    longest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_masked_as_people_write_them_and_other_digits_stay() {
        for (text, shown) in [
            ("王姐13800000001", "王姐138****0001"),
            ("138 0000 0001，或 139-1234-5678", "138 **** 0001，或 139-****-5678"),
            ("13800000001 13900000002", "138****0001 139****0002"),
            ("2 13800000001", "2 138****0001"),
            ("+86 13800000001", "+86 138****0001"),
            ("008613800000001", "0086138****0001"),
            ("１３８０００００００１", "１３８****０００１"),
            ("0571-88886666", "0571-****6666"),
            ("+852 9123 4567", "+852 **** 4567"),
        ] {
            assert_eq!(Phones::Masked.text(text), shown);
            assert_eq!(Phones::Whole.text(text), text);
        }
        for text in ["订单 2027111113800000001", "2027-11-11 20:00", "A1024", "1800000000000", "+3"]
        {
            assert_eq!(Phones::Masked.text(text), text);
        }
    }
}
