use std::collections::HashSet;
use std::io::{Cursor, Write};

use encoding_rs::GBK;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use super::*;
use crate::model::phone::phone;

/// Reads a file without an extension, with `spend` as the numeric attribute.
fn load(bytes: impl AsRef<[u8]>) -> Result<Vec<Row>, SheetError> {
    load_with(bytes, &Options { numeric: HashSet::from(["spend".into()]), ..Options::default() })
}

fn load_with(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Vec<Row>, SheetError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let mut rows = Vec::new();
    let summary = read(file.path(), options, |row| {
        rows.push(row);
        Ok(())
    })
    .map_err(|error| error.downcast::<SheetError>().unwrap())?;
    assert_eq!(summary.rows, rows.len() as u64);
    Ok(rows)
}

fn column(bytes: impl AsRef<[u8]>, name: &str) -> Value {
    load(bytes).unwrap().iter().map(|row| row.attributes[name].clone()).collect()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, start: &str) {
    let message = load(bytes).unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

fn gbk(text: &str) -> Vec<u8> {
    GBK.encode(text).0.into_owned()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Builds a workbook from each sheet's row elements and merged cells. Style 1 is a date.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut names, mut targets) = (String::new(), String::new());
    for (n, rows) in sheets.iter().enumerate() {
        names += &format!(r#"<sheet name="S{n}" r:id="r{n}"/>"#);
        targets += &format!(
            r#"<Relationship Id="r{n}" Type="{RELATIONS}/worksheet" Target="worksheets/{n}.xml"/>"#
        );
        let (rows, merges) = rows.split_at(rows.find("<mergeCells>").unwrap_or(rows.len()));
        add(
            &format!("xl/worksheets/{n}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData>{merges}</worksheet>"),
        );
    }
    let root = format!(
        r#"<Relationship Id="r" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{targets}</Relationships>"));
    add(
        "xl/workbook.xml",
        format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets>{names}</sheets></workbook>"#),
    );
    let styles = r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>"#;
    add("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>"));
    zip.finish().unwrap().into_inner()
}

/// A row element. Cells that start with `<` are XML, and the rest are text.
fn xml_row(line: u32, cells: &[&str]) -> String {
    let cell = |cell: &&str| match cell.starts_with('<') {
        true => cell.to_string(),
        false => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    format!(r#"<row r="{line}">{}</row>"#, cells.iter().map(cell).collect::<String>())
}

fn export(format: Format, columns: &[&str], rows: &[Vec<Value>]) -> String {
    let mut writer = Writer::new(Vec::new(), format, columns).unwrap();
    for row in rows {
        writer.write_row(row).unwrap();
    }
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn money_becomes_a_number() {
    for text in [
        "12000.00",
        "¥12,000.00",
        "￥ 12000",
        "12,000元",
        "１２，０００",
        "1.2E+04",
        "1.2万元",
        "12\u{A0}000",
        "+12000",
    ] {
        assert_eq!(number(text), Some(12000.into()), "{text}");
    }
    for (text, value) in [
        ("-5", -5),
        ("(1,200.00)", -1200),
        ("-¥5", -5),
        ("¥-5", -5),
        ("1.13万", 11300),
        ("-0.0", 0),
    ] {
        assert_eq!(number(text), Some(value.into()), "{text}");
    }
    assert_eq!(json!(number("0.30000000000000004")), json!(0.3));
}

#[test]
fn codes_and_words_are_not_numbers() {
    for text in [
        "",
        "-",
        ".",
        "¥",
        "--5",
        "000731",
        "110101199003074512",
        "+8613800000001",
        "12E3",
        "1E+999",
        "NaN",
        "inf",
        "1,5",
        "1.2.3",
        "2024-01-02",
        "10²",
        "138 0000 0001",
    ] {
        assert_eq!(number(text), None, "{text}");
    }
}

#[test]
fn phones_get_one_spelling() {
    for text in [
        "+86 138-0000-0001",
        "008613800000001",
        "8613800000001",
        "１３８００００0001",
        "(+86)13800000001",
        "13800000001.0",
        "\u{202D}13800000001\u{202C}",
    ] {
        assert_eq!(phone(text).as_deref(), Some("13800000001"), "{text}");
    }
    assert_eq!(phone("00852 9123 4567").as_deref(), Some("+85291234567"));
    assert_eq!(phone("+1 380 000 0001").as_deref(), Some("+13800000001"));
    assert_eq!(phone("+86 10 1234 5678"), phone("010-12345678"));
    for text in ["", "无", "138****0001", "1.38E+10", "13800000001,13800000002"] {
        assert_eq!(phone(text), None, "{text}");
    }
}

#[test]
fn untidy_csv_keeps_spreadsheet_row_numbers() {
    let rows = load(
        "sep=;\r\n客户消费, 2024\r\n电话;010-12345678\r\n\r\n External UserID ;手机号; Spend ;Note;;\r\n\
         wm1 ; +86 138-0000-0001; \"¥12,000.00\" ;\"a\r\nb\";;\r\n;;;\r\n\r\nwm2;无;;=\"000731\"",
    )
    .unwrap();
    assert_eq!((rows[0].line, rows[1].line), (5, 8));
    assert_eq!(rows[0].key, RowKey::Given(Key::ExternalUserid, "wm1".into()));
    assert_eq!(json!(rows[0].attributes), json!({"spend": 12000, "note": "a\r\nb"}));
    assert_eq!(rows[1].key, RowKey::Given(Key::ExternalUserid, "wm2".into()));
    assert_eq!(json!(rows[1].attributes), json!({"spend": null, "note": "000731"}));
}

#[test]
fn a_few_characters_settle_the_encoding() {
    for name in ["男", "联通", "小李", "张三", "金卡", "王小明", "杭州", "喆"] {
        let text = format!("unionid,name\nu1,{name}\n");
        assert_eq!(column(gbk(&text), "name"), json!([name]));
        assert_eq!(column(text, "name"), json!([name]));
    }
    for name in ["José", "Jose\u{301}", "Иван", "¥x", "a\u{FFFD}"] {
        assert_eq!(column(format!("unionid,name\nu1,{name}\n"), "name"), json!([name]));
    }
}

#[test]
fn gbk_may_start_megabytes_in() {
    let filler = format!("u,{}\n", "x".repeat(1000)).repeat(2100);
    let names = column(gbk(&format!("unionid,name\n{filler}u,张三\n")), "name");
    assert_eq!(names[2100], "张三");
}

#[test]
fn decimal_commas_need_proof() {
    assert_eq!(column("unionid;spend\na;1.500\nb;1,5\n", "spend"), json!([1500, 1.5]));
    assert_eq!(column("unionid\tspend\na\t1,500\nb\t12.000,50\n", "spend"), json!([1.5, 12000.5]));
    assert_eq!(column("unionid;spend\na;1,500\nb;2.5\n", "spend"), json!([1500, 2.5]));
    assert_eq!(column("unionid,spend\na,\"1,500\"\n", "spend"), json!([1500]));
    assert_eq!(column("unionid,shops\na,\"1,5\"\nb,all\n", "shops"), json!(["1,5", "all"]));
    assert_eq!(column("unionid,version\na,1.234.567\n", "version"), json!(["1.234.567"]));
    assert_refused("unionid,spend\na,\"1,5\"\n", "row 2, column B: \"1,5\" seems");
    assert_refused("unionid;spend\na;1,500\n", "row 2, column B: \"1,500\" could mean 1500 or 1.5");
    assert_refused("unionid;spend\na;2.5\nb;1,5\n", "row 3, column B: \"1,5\" seems");
}

#[test]
fn faults_name_their_cell() {
    for (text, start) in [
        ("phone,spend\n1.38E+10,5\n", "row 2, column A: \"1.38E+10\" is a phone"),
        ("unionid,note\na, \"x\nb,y\n", "row 2, column B: the quote"),
        ("unionid,Spend,spend \n", "row 1, column C: \"spend\" means the same"),
        ("unionid,level\na,#N/A\n", "row 2, column B: \"#N/A\" is a formula error"),
        ("买家手机号;note\n13800000001;x\0y\n", "row 2, column B: \"x\\0y\" holds a NUL"),
        ("手机,电话\n", "row 1, column B"),
        ("unionid,spend\na,12,000\n", "row 2, column B: the row has more cells"),
        ("unionid,spend,note\na,12,000,\n", "row 2, column B: the row has more cells"),
        ("unionid,note\na,x,y\n", "row 2, column C: \"y\" is in a column that has no name"),
        ("unionid,note\na,\"x\nb,y\n", "row 2, column B: the quote"),
        ("unionid,note\na,\"x\nb,\"y\"\n", "row 2, column B: the quote"),
        ("unionid,spend\n\na,lots\n", "row 3, column B: \"lots\" is not a number"),
        ("\"id\";\"spend\"\n1;2\n", "no key column: row 1 has \"id\", \"spend\""),
        ("138-0000-0001,5\n", "no key column: row 1 has \"•••-••••-0001\", \"5\""),
        ("", "no key column: the file is empty"),
    ] {
        assert_refused(text, start);
    }
    assert_refused(b"\xD0\xCF\x11\xE0\xA1\xB1", "this is an old .xls");
    assert_refused(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "this is neither");
    assert_refused(utf16("unionid,note\n", u16::to_le_bytes), "this is neither");
    assert_refused(
        ["unionid,note\na,会员金卡\nb,".as_bytes(), b"\xFF\n"].concat(),
        "row 3, column B",
    );
    assert_refused(b"unionid,note\na,caf\xE9 cr\xE8me\nb,d\xE9j\xE0\n", "the text is damaged");
    for rows in [1, 2000] {
        let text = format!("unionid,note\n{}b,x\0y\n", "a,x\n".repeat(rows));
        assert_refused(text, &format!("row {}, column B: \"x\\0y\" holds a NUL", rows + 2));
    }
    assert_refused(b"PK\x03\x04cut short", "this is not a readable xlsx");
    assert_refused(b"\xEF\xBB\xBFunionid,note\na,\xFF\n", "row 2, column B");
}

#[test]
fn xlsx_gives_the_same_values_as_csv() {
    let rows = xml_row(1, &["Report"])
        + &xml_row(3, &["Mobile", "Spend", "Since", "Card"])
        + &xml_row(
            4,
            &[
                "<c><v>13800000001</v></c>",
                "<c><v>12000.0</v></c>",
                r#"<c s="1"><v>45293</v></c>"#,
                "000731",
            ],
        )
        + &xml_row(6, &["13800000002", "¥1,200.50", r#"<c s="1"><v>45293.5</v></c>"#]);
    let csv = "Report\n\nMobile,Spend,Since,Card\n13800000001,12000.00,2024-01-02,000731\n\n\
               13800000002,1200.5,2024-01-02T12:00:00,\n";
    let read = load(workbook(&[&xml_row(1, &["Notes"]), &rows, ""])).unwrap();
    assert_eq!(read, load(csv).unwrap());
    assert_eq!(
        json!(read[0].attributes),
        json!({"spend": 12000, "since": "2024-01-02", "card": "000731"})
    );
}

#[test]
fn a_merged_cell_has_its_value_in_each_of_its_rows_and_is_summed_once() {
    let rows = xml_row(1, &["unionid", "city", "spend", "item"])
        + &xml_row(2, &["u1", "杭州", "100", "a"])
        + &xml_row(3, &["<c/>", "<c/>", "<c/>", "b"])
        + &xml_row(4, &["u2", "covered", "7", "c"])
        + &xml_row(5, &["u3", "<c/>", "8", "d"])
        + r#"<mergeCells><mergeCell ref="C2:C3"/><mergeCell ref="B2:B4"/><mergeCell ref="A2:A3"/></mergeCells>"#;
    let file = workbook(&[&rows]);
    assert_eq!(column(&file, "city"), json!(["杭州", "杭州", "杭州", null]));
    assert_eq!(column(&file, "spend"), json!([100, 100, 7, 8]));
    let options = Options { sums: vec!["total=spend".parse().unwrap()], ..Options::default() };
    let summed = load_with(&file, &options).unwrap();
    assert_eq!(summed[1].key, summed[0].key);
    let totals = Value::from_iter(summed.iter().map(|row| row.attributes["total"].clone()));
    assert_eq!(totals, json!([100, null, 7, 8]));
}

#[test]
fn text_that_a_number_would_respell_stays_as_typed() {
    let rows = xml_row(1, &["unionid", "version", "spend", "paid", "count"])
        + &xml_row(2, &["u1", "2026.10", "2026.10", "¥1,200.50", "3"])
        + &xml_row(3, &["u2", "1.5", "1", "5", "4"]);
    let file = workbook(&[&rows]);
    assert_eq!(column(&file, "version"), json!(["2026.10", "1.5"]));
    assert_eq!(column(&file, "spend"), json!([2026.1, 1]));
    assert_eq!(column(&file, "paid"), json!([1200.5, 5]));
    assert_eq!(column(&file, "count"), json!([3, 4]));
    for marked in ["=\"1.10\"", "`1.10", "1.10\t"] {
        assert_eq!(column(format!("unionid,v\nu1,{marked}\n"), "v"), json!(["1.10"]));
    }
    assert_eq!(column("unionid,v\na,2026.10\nb,2026.11\n", "v"), json!(["2026.10", "2026.11"]));
    assert_eq!(column("unionid,v\na,2026.10\nb,80.50\n", "v"), json!([2026.1, 80.5]));
}

#[test]
fn a_date_has_one_form_in_csv_and_xlsx() {
    let in_xlsx = |cell| {
        column(workbook(&[&(xml_row(1, &["unionid", "day"]) + &xml_row(2, &["u1", cell]))]), "day")
    };
    let in_csv = |text| column(format!("unionid,day\nu1,{text}\n"), "day");
    assert_eq!(in_xlsx(r#"<c s="1"><v>46329</v></c>"#), json!(["2026-11-03"]));
    for text in ["2026/11/3", "2026年11月3日", "2026.11.03", "2026-11-3", "2026/11/3 0:00"] {
        assert_eq!([in_csv(text), in_xlsx(text)], [json!(["2026-11-03"]), json!(["2026-11-03"])]);
    }
    for text in ["2026/11/3 9:00", "2026-11-03 09:00:00", "2026年11月3日 9时00分"] {
        assert_eq!(in_csv(text), in_xlsx(r#"<c s="1"><v>46329.375</v></c>"#), "{text}");
    }
    for text in ["03/11/2026", "2026/2/30", "2026-11-03T09:00:00+08:00"] {
        assert_eq!(in_csv(text), json!([text]));
    }
    let compared = [("day".into(), vec![json!("2026/11/3")])].into();
    let named =
        load_with("unionid,day\nu1,2026/11/3\n", &Options { compared, ..Options::default() });
    assert_eq!(named.unwrap()[0].attributes["day"], "2026/11/3");
}

#[test]
fn xlsx_faults_are_named() {
    let sheet = |cell| xml_row(1, &["unionid", "note"]) + &xml_row(2, &["u1", cell]);
    assert_refused(workbook(&[&sheet(r#"<c t="e"><v>#N/A</v></c>"#)]), "row 2, column B: \"#N/A\"");
    assert_refused(workbook(&[&sheet("<c><f>1+1</f></c>")]), "row 2, column B");
    assert_refused(workbook(&[&sheet("a"), &sheet("b")]), "sheets \"S0\" and \"S1\"");
    let far = sheet("a") + &xml_row(1_048_576, &[r#"<c r="XFD1048576"><v>1</v></c>"#]);
    assert_refused(workbook(&[&far]), "row 1048576, column XFD");
}

#[test]
fn limits_are_enforced() {
    let too_large = |bytes: &[u8]| matches!(load(bytes), Err(SheetError::TooLarge(_)));
    for length in [limits::CELL_CHARS + 1, 1 << 20] {
        assert!(too_large(format!("unionid,note\na,{}", "x".repeat(length)).as_bytes()));
    }
    assert!(too_large(format!("unionid,note\na{}x", ",".repeat(limits::COLUMNS)).as_bytes()));

    assert!(too_large(format!("unionid,note\na,{}", "x".repeat(33 << 20)).as_bytes()));

    let claiming = |size: u32| {
        let mut bytes = workbook(&[&xml_row(1, &["unionid", "note"])]);
        let entry = bytes.windows(4).position(|w| w == b"PK\x01\x02").unwrap();
        bytes[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        bytes
    };
    assert!(too_large(&claiming(2 << 30)));
    assert_refused(claiming(10), "this is not a readable xlsx");

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(limits::FILE_BYTES + 1).unwrap();
    let error = read(file.path(), &Options::default(), |_| Ok(())).unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(SheetError::TooLarge(_))));
}

#[test]
fn csv_export_keeps_text_as_text() {
    let row =
        json!(["wm_1-A", "张三", "=1+1", "000731", "2024-01-02", -5, ["a", "b"], null, "x,\"y\""]);
    let columns = ["a", "b", "c", "d", "e", "f", "g", "h", "@i"];
    assert_eq!(
        export(Format::Csv, &columns, &[row.as_array().unwrap().clone()]),
        "\u{FEFF}a,b,c,d,e,f,g,h,'@i\r\nwm_1-A,张三,'=1+1,000731\t,2024-01-02\t,-5,a; b,,\"x,\"\"y\"\"\"\r\n"
    );
}

#[test]
fn jsonl_export_leaves_values_untouched() {
    let rows = [vec![json!("=1"), json!(["007", 1])]];
    assert_eq!(export(Format::Jsonl, &["z", "a"], &rows), "{\"z\":\"=1\",\"a\":[\"007\",1]}\n");
}

#[test]
fn exports_read_back_in_every_encoding() {
    let pieces =
        ["张三", "会员", "x", "=", "+", "-", "@", "'", "\"", ",", ";", "a\tb", "a\nb", "a b"];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut row = |n| {
            let note: String =
                (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let spend = number::from_float(random.i32(..) as f64 / 100.0);
            vec![
                json!(format!("-u{n}")),
                json!(spend),
                json!(note),
                json!(format!("0{}", random.u32(..))),
            ]
        };
        let rows: Vec<_> = (0..5).map(&mut row).collect();
        let text = export(Format::Csv, &["unionid", "spend", "note", "card"], &rows);
        let bare = text.trim_start_matches('\u{FEFF}');
        let bytes = match seed % 5 {
            0 => text.into_bytes(),
            1 => bare.into(),
            2 => gbk(bare),
            3 => utf16(&text, u16::to_le_bytes),
            _ => utf16(&text, u16::to_be_bytes),
        };
        let values = |row: Row| {
            let [spend, note, card] =
                ["spend", "note", "card"].map(|name| row.attributes[name].clone());
            let RowKey::Given(_, key) = row.key else { panic!("seed {seed}: no key") };
            vec![json!(key), spend, note, card]
        };
        assert_eq!(
            load(bytes).unwrap().into_iter().map(values).collect::<Vec<_>>(),
            rows,
            "seed {seed}"
        );
    }
}

#[test]
fn random_bytes_give_rows_or_a_sheet_error() {
    let alphabet = b"\",;\t\r\n =1.0e-'\xB0\xA1\xEF\xBB\xBF";
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = b"unionid,a,b\n".to_vec();
        bytes.extend((0..random.usize(..30)).map(|_| alphabet[random.usize(..alphabet.len())]));
        // `load` panics on any other kind of error.
        let _ = load(bytes);
    }
}
