//! Reads records from an xlsx workbook.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::ControlFlow;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::cell::Cell;
use super::error::{SheetError, excerpt};
use super::header_search::{HeaderSearch, Wanted};
use super::limits;
use super::merges::Merges;
use super::table::{Record, Source, Table, Visitor};

/// Opens the one visible sheet that has rows under a key column.
pub fn open(mut file: File, wanted: Wanted) -> anyhow::Result<Table> {
    check_unpacked_size(&file)?;
    file.rewind()?;
    let workbook = Xlsx::new(BufReader::new(file)).map_err(unreadable)?;
    let names: Vec<String> = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect();
    let mut sheet = Sheet { workbook, name: String::new(), merged: Vec::new() };
    let (name, search) = choose_sheet(&mut sheet, names, wanted)?;
    let description = format!("xlsx (sheet {})", excerpt(&name));
    let header = search.into_header(wanted)?;
    sheet.merged = sheet.workbook.merge_cells_by_sheet_name(&name).map_err(unreadable)?;
    sheet.merged.sort_by_key(|range| range.start);
    sheet.name = name;
    Ok(Table { header, source: Box::new(sheet), delimiter: None, description })
}

/// If no sheet has rows under a header, this returns the one that comes closest, so that the error
/// message can describe it.
fn choose_sheet(
    sheet: &mut Sheet,
    names: Vec<String>,
    wanted: Wanted,
) -> anyhow::Result<(String, HeaderSearch)> {
    let mut with_rows = Vec::new();
    let mut others = Vec::new();
    for name in names {
        sheet.name.clone_from(&name);
        let search = HeaderSearch::run(sheet, wanted)?;
        match &search.header {
            Some(header) if sheet.has_rows_below(header.line)? => with_rows.push((name, search)),
            _ => others.push((name, search)),
        }
    }
    // A sheet with a certain header wins over those whose header is only a guess.
    if with_rows.iter().any(|(_, search)| !search.is_guess) {
        with_rows.retain(|(_, search)| !search.is_guess);
    }
    if let [(first, _), (second, _), ..] = with_rows.as_slice() {
        return Err(SheetError::file(format!(
            "sheets {} and {} both have rows under a key column; keep one and hide or delete the rest",
            excerpt(first),
            excerpt(second)
        ))
        .into());
    }
    let closest = others.into_iter().max_by_key(|(_, search)| search.rank());
    Ok(with_rows.pop().or(closest).unwrap_or_default())
}

fn unreadable(cause: impl Display) -> SheetError {
    SheetError::file(format!(
        "this is not a readable xlsx workbook ({cause}); save it again as .xlsx or CSV"
    ))
}

fn too_large_unpacked(limit: u64) -> SheetError {
    SheetError::too_large(format!("the workbook unpacks to over {} MiB", limit >> 20))
}

/// Refuses a zip bomb. It first checks the sizes that the archive declares, which is quick, and
/// then unpacks each part to check that the declared size is true.
fn check_unpacked_size(file: &File) -> Result<(), SheetError> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(unreadable)?;
    let mut total = 0_u64;
    let mut resident = 0_u64;
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).map_err(unreadable)?;
        total = total.saturating_add(part.size());
        // Worksheets are streamed. calamine keeps the other parts in memory.
        if !part.name_raw().starts_with(b"xl/worksheets/") {
            resident = resident.saturating_add(part.size());
        }
    }
    for (size, limit) in [(total, limits::UNPACKED_BYTES), (resident, limits::RESIDENT_BYTES)] {
        if size > limit {
            return Err(too_large_unpacked(limit));
        }
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(unreadable)?;
        let declared = part.size();
        let actual = io::copy(&mut part.take(declared + 1), &mut io::sink()).map_err(unreadable)?;
        if actual > declared {
            return Err(unreadable("a part is larger than it claims"));
        }
    }
    Ok(())
}

/// A workbook, with the name of the sheet that is being read.
struct Sheet {
    workbook: Xlsx<BufReader<File>>,
    name: String,
    /// The merged ranges. They stay empty until a sheet is chosen, because finding them takes an
    /// extra pass over the sheet.
    merged: Vec<Dimensions>,
}

impl Sheet {
    fn has_rows_below(&mut self, line: u64) -> anyhow::Result<bool> {
        let mut found = false;
        self.scan(&mut |record| {
            found = record.line > line;
            Ok(if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(found)
    }
}

impl Source for Sheet {
    /// Reads cell by cell, because calamine's `Range` would allocate the whole rectangle up to the
    /// farthest cell.
    fn scan(&mut self, visit: &mut Visitor) -> anyhow::Result<()> {
        let mut cells = self.workbook.worksheet_cells_reader(&self.name).map_err(unreadable)?;
        let mut record = Record::default();
        let mut merges = Merges::new(&self.merged);
        let mut text_bytes = 0;
        let mut finish_row = |record: &mut Record| {
            if record.is_blank() {
                return Ok(ControlFlow::Continue(()));
            }
            merges.fill(record)?;
            // A shared string or a merged cell is stored once but can appear in many rows, so the
            // size of the file does not limit the amount of text.
            text_bytes += record.cells.iter().filter_map(Cell::as_str).map(str::len).sum::<usize>();
            if text_bytes as u64 > limits::UNPACKED_BYTES {
                return Err(too_large_unpacked(limits::UNPACKED_BYTES).into());
            }
            visit(record)
        };
        while let Some(found) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
            let line = u64::from(found.pos.0) + 1;
            if line < record.line {
                return Err(unreadable("its rows are out of order").into());
            }
            if line > record.line {
                if finish_row(&mut record)?.is_break() {
                    return Ok(());
                }
                record.line = line;
                record.cells.clear();
            }
            let cell = match found.value {
                DataRef::Empty if found.formula.is_some() => Cell::Uncalculated,
                value => to_cell(value),
            };
            record.set(found.pos.1 as usize, cell)?;
        }
        // This is the last row, so it makes no difference whether the visitor wants more.
        let _ = finish_row(&mut record)?;
        Ok(())
    }
}

fn to_cell(value: DataRef) -> Cell {
    match value {
        DataRef::Empty => Cell::Empty,
        DataRef::Int(value) => Cell::Number(value as f64),
        DataRef::Float(value) => Cell::Number(value),
        DataRef::SharedString(text) => Cell::from_marked_text(text),
        DataRef::String(text) => Cell::from_marked_text(&text),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Cell::from_text(&text),
        // As Excel writes them in CSV.
        DataRef::Bool(value) => Cell::from_text(if value { "TRUE" } else { "FALSE" }),
        DataRef::DateTime(moment) => date_cell(&moment),
        DataRef::Error(error) => Cell::Error(error.to_string()),
    }
}

fn date_cell(moment: &ExcelDateTime) -> Cell {
    const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
    let days = moment.as_f64();
    if !(0.0..DAYS_TO_YEAR_10000).contains(&days) {
        // Excel cannot show such a value as a date either.
        return Cell::Number(days);
    }
    if moment.is_duration() || days < 1.0 {
        let seconds = (days * 86_400.0).round() as u64;
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        return Cell::Text(format!("{hour:02}:{minute:02}:{second:02}"));
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    Cell::Text(match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
    })
}
