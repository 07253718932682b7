//! Fitting a text to a channel.

mod flatten;

pub use flatten::flatten_markdown;

/// Splits by bytes into parts that join up to `text` again. It cuts after a line where one ends in
/// the second half of a part, never inside a character, and inside a link only if that alone is too long.
pub fn split(text: &str, max_bytes: usize) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while rest.len() > max_bytes {
        let fits = &rest[..rest.floor_char_boundary(max_bytes)];
        let line_end = fits.rfind('\n').map(|at| at + 1).filter(|&at| at > max_bytes / 2);
        let cut = line_end.or_else(|| link_across(rest, fits.len())).unwrap_or(fits.len());
        let (part, after) = rest.split_at(cut);
        parts.push(part);
        rest = after;
    }
    parts.push(rest);
    parts
}

/// Where a link starts that a cut at `at` would break, unless that is the very start.
fn link_across(text: &str, at: usize) -> Option<usize> {
    let in_link = |c: char| c.is_ascii_graphic();
    let (before, after) = text.split_at(at);
    let run_start = before.trim_end_matches(in_link).len();
    let run_end =
        at + after.bytes().take("https://".len()).take_while(u8::is_ascii_graphic).count();
    let run = &text[run_start..run_end];
    let starts = ["http://", "https://"].into_iter().filter_map(|scheme| run.find(scheme));
    starts
        .min()
        .map(|start| run_start + start)
        .filter(|&start| start > 0 && start < at && run_end > at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fit_join_up_and_keep_links_whole() {
        let link = "https://shop.example/v?code=ABCD2345";
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let pieces = ["桂花", "😀", "word", " ", "\n", &format!("{link}，")];
            let text: String =
                (0..rng.usize(0..120)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let max_bytes = rng.usize(64..300);
            let parts = split(&text, max_bytes);
            assert_eq!(parts.concat(), text);
            assert!(parts.iter().all(|part| part.len() <= max_bytes));
            assert_eq!(
                parts.iter().map(|part| part.matches(link).count()).sum::<usize>(),
                text.matches(link).count()
            );
        }
    }
}
