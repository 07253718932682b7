//! Files of attributes.

use std::collections::HashSet;
use std::io::Write;

use wecom_edge::sheet::{self, SheetError};
use zip::write::SimpleFileOptions;

/// Any file must give rows, or an error that its author can understand. Random input never passes a
/// zip file's checksums, so an input that starts with `<` is zipped into a workbook, a part per line.
pub fn file(input: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    match input {
        [b'<', ..] => write_workbook(file.as_file(), input),
        _ => file.write_all(input).unwrap(),
    }
    let mut rows = 0;
    let numeric = HashSet::from(["spend".to_owned()]);
    let read = sheet::read(file.path(), &sheet::Options { numeric, ..Default::default() }, |row| {
        let spend = row.attributes.get("spend");
        assert!(spend.is_none_or(|spend| spend.is_number() || spend.is_null()), "{row:?}");
        rows += 1;
        Ok(())
    });
    match read {
        Ok(summary) => assert_eq!(summary.rows, rows),
        Err(error) => assert!(error.is::<SheetError>(), "{error:#}"),
    }
}

fn write_workbook(file: &std::fs::File, input: &[u8]) {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationships><Relationship Id="r" Type="{TYPES}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let fixed = [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/1.xml")),
    ];
    let fuzzed =
        ["xl/worksheets/1.xml", "xl/workbook.xml", "xl/sharedStrings.xml", "xl/styles.xml"];
    let parts = (fixed.iter().map(|(name, xml)| (*name, xml.as_bytes())))
        .chain(fuzzed.into_iter().zip(input.split(|&byte| byte == b'\n')));
    let mut zip = zip::ZipWriter::new(file);
    for (name, xml) in parts {
        let stored =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(xml).unwrap();
    }
    zip.finish().unwrap();
}
