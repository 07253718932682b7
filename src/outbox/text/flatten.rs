//! Markdown as plain text, for WeChat users and others who would see its raw marks.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::wecom::markdown::{disarm_tags, hide_text, show_text};

/// Deeper lists are not indented further: a phone has no room.
const MAX_INDENTS: usize = 4;

/// Keeps the words, the addresses and the numbers of lists. A table's row becomes a line, with
/// each cell after its column's heading.
pub fn flatten_markdown(markdown: &str) -> String {
    let mut flat = Flat::default();
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    for event in Parser::new_ext(&hide_text(markdown), options) {
        match event {
            Event::Text(words) | Event::Code(words) => flat.text.push_str(&words),
            Event::SoftBreak | Event::HardBreak | Event::Rule => flat.text.push('\n'),
            Event::Html(html) | Event::InlineHtml(html) => flat.push_html(&html),
            Event::Start(tag) => flat.start(tag),
            Event::End(tag) => flat.end(tag),
            _ => {}
        }
    }
    // The parser has turned `&lt;a` and `\<a`, which were text, into what WeCom takes for a tag.
    disarm_tags(show_text(&flat.text).trim_end().to_owned())
}

#[derive(Default)]
struct Flat {
    text: String,
    /// The addresses of the open links.
    links: Vec<String>,
    /// For each open list, its next number if it is numbered.
    lists: Vec<Option<u64>>,
    /// Where the words of the newest item begin, after its bullet.
    item_start: usize,
    /// Where the open cell of a table begins.
    cell_start: usize,
    headings: Vec<String>,
    cells: Vec<String>,
    table_has_rows: bool,
}

impl Flat {
    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
            }
            Tag::List(first_number) => self.lists.push(first_number),
            Tag::Item => self.start_item(),
            Tag::TableCell => self.cell_start = self.text.len(),
            Tag::Paragraph | Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::Table(_)
                if self.text.len() > self.item_start =>
            {
                self.end_line();
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link | TagEnd::Image => {
                if let Some(address) = self.links.pop().filter(|it| !self.text.ends_with(it)) {
                    self.text.extend([" ", &address, " "]);
                }
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => self.cells.push(self.text.split_off(self.cell_start)),
            TagEnd::TableHead => {
                self.headings = std::mem::take(&mut self.cells);
                self.table_has_rows = false;
            }
            TagEnd::TableRow => self.end_row(),
            TagEnd::Table if !self.table_has_rows => {
                self.text.push_str(&self.headings.join("; "));
                self.end_line();
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item => self.end_line(),
            _ => {}
        }
    }

    fn end_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    fn start_item(&mut self) {
        self.end_line();
        self.text.push_str(&"  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENTS)));
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.text.push_str(&format!("{number}. "));
                *number += 1;
            }
            _ => self.text.push_str("- "),
        }
        self.item_start = self.text.len();
    }

    fn end_row(&mut self) {
        let mut labelled = Vec::new();
        for (heading, cell) in self.headings.iter().zip(self.cells.drain(..)) {
            match (heading.as_str(), cell.trim()) {
                (_, "") => {}
                ("", cell) => labelled.push(cell.to_owned()),
                (heading, cell) => labelled.push(format!("{heading}: {cell}")),
            }
        }
        self.text.push_str(&labelled.join("; "));
        self.end_line();
        self.table_has_rows = true;
    }

    /// Keeps what stands between the tags.
    fn push_html(&mut self, html: &str) {
        let mut pieces = html.split('<');
        self.text.extend(pieces.next());
        for piece in pieces {
            let (tag, after) = piece.split_once('>').unwrap_or(("", piece));
            if tag.trim_end_matches([' ', '/']).eq_ignore_ascii_case("br") {
                self.text.push('\n');
            }
            self.text.push_str(after);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wecom::markdown::{escape, mend_addresses};

    #[test]
    fn markdown_becomes_readable_text() {
        for (markdown, flat) in [
            (
                "# 到货\n**龙井** <font color=\"info\">新茶</font>\n\n- [下单](https://shop.example/a)",
                "到货\n龙井 新茶\n- 下单 https://shop.example/a",
            ),
            ("原价~~199~~，现价 99，3~5 天或 ~7~ 天", "原价199，现价 99，3~5 天或 ~7~ 天"),
            (
                "3. 烧水\n4. 泡茶\n   - 龙井\n     1. 明前\n   - 普洱\n5. 喝",
                "3. 烧水\n4. 泡茶\n  - 龙井\n    1. 明前\n  - 普洱\n5. 喝",
            ),
            ("1. 烧水\n\n   等它开\n\n2. 泡茶", "1. 烧水\n等它开\n2. 泡茶"),
            ("- 口令\n  ```\n  abc\n  ```", "- 口令\nabc"),
            (
                "价目\n\n| 茶 | 价格 |\n| --- | --: |\n| **龙井** | 99 |\n| 普洱 | |\n\n包邮",
                "价目\n茶: 龙井; 价格: 99\n茶: 普洱\n包邮",
            ),
            ("| 茶 | 价格 |\n| --- | --- |", "茶; 价格"),
            ("一<br>二", "一\n二"),
            ("https://shop.example/_a_/b", "https://shop.example/_a_/b"),
            ("&lt;a href=\"x\"&gt;退款\\</a> `<@all>`", "＜a href=\"x\">退款＜/a> ＜@all>"),
        ] {
            assert_eq!(flatten_markdown(markdown), flat);
        }
    }

    #[test]
    fn codes_ids_and_addresses_are_escaped_without_a_change() {
        for value in
            ["A-1024", "lin_mei", "-3.5", "2026.10.1", "https://x.example/a-_b_-~c?d=1&e=2"]
        {
            assert_eq!(mend_addresses(&escape(value)), value);
        }
    }

    #[test]
    fn peoples_words_come_out_as_typed_wherever_they_stand() {
        let pieces = [
            "&lt;",
            "&gt;",
            "&#60;",
            "&amp",
            ";",
            "a href=\"x\"",
            "<",
            ">",
            "</a>",
            "\\",
            "_",
            "__",
            "~",
            "~~",
            "|",
            "*",
            "**",
            "`",
            "#",
            "- ",
            "+ ",
            "---",
            "===",
            "1. ",
            "2) ",
            "[",
            "]",
            "(",
            ")",
            "!",
            ":",
            "\n",
            "\n\n",
            "\r\n",
            " ",
            "    ",
            "\t",
            "退款",
            "a",
            "7",
            "😀",
            "https://x.example/",
            "<https://x.example>",
        ];
        let places = [
            ("@", "@"),
            ("您说：@。", "您说：@。"),
            ("# @\n完", "@\n完"),
            ("> @\n\n完", "@\n完"),
            ("1. @\n2. 完", "1. @\n2. 完"),
            ("`“@”`", "“@”"),
            ("_说 @ 完_ **说 @ 完** ~~说 @ 完~~", "说 @ 完 说 @ 完 说 @ 完"),
            ("| 问 | 答 |\n| - | - |\n| @ | 好 |", "问: @; 答: 好"),
            ("[注]@[看](https://shop.example)", "[注]@看 https://shop.example"),
        ];
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let typed: String =
                (0..rng.usize(1..9)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let shown = typed.replace('<', "＜").replace('[', "［").replace(']', "］");
            for (markdown, flat) in places {
                let markdown = markdown.replace('@', &escape(&typed));
                assert_eq!(
                    flatten_markdown(&mend_addresses(&markdown)),
                    flat.replace('@', &shown).trim_end(),
                    "{markdown:?}"
                );
            }
        }
    }
}
