//! Fitting a text to a channel.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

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

/// WeChat users see no markdown, so they get its words and its addresses.
pub fn flatten_markdown(markdown: &str) -> String {
    let (mut text, mut links) = (String::new(), Vec::new());
    for event in Parser::new(markdown) {
        match event {
            Event::Text(words) | Event::Code(words) => text.push_str(&words),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push(dest_url)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some(address) = links.pop().filter(|address| !text.ends_with(&**address)) {
                    text.extend([" ", &address, " "]);
                }
            }
            Event::Start(Tag::Item) => text.push_str("- "),
            Event::SoftBreak | Event::HardBreak | Event::Rule => text.push('\n'),
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item)
                if !text.ends_with('\n') =>
            {
                text.push('\n')
            }
            Event::Html(line) => text.extend(
                line.split('<')
                    .map(|piece| piece.split_once('>').map_or(piece, |(_, after)| after)),
            ),
            _ => {}
        }
    }
    text.trim_end().to_owned()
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

    #[test]
    fn markdown_keeps_its_words_and_addresses() {
        let flat = flatten_markdown(
            "# 到货\n**龙井** <font color=\"info\">新茶</font>\n\n- [下单](https://shop.example/a)",
        );
        assert_eq!(flat, "到货\n龙井 新茶\n- 下单 https://shop.example/a");
    }
}
