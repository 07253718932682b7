//! Limits on a file that is imported.

/// Size of the file.
pub const FILE_BYTES: u64 = 256 << 20;
/// Non-empty rows below the header.
pub const ROWS: u64 = 5_000_000;
/// Position of the last column that holds anything.
pub const COLUMNS: usize = 256;
/// Characters in a cell: Excel's own limit.
pub const CELL_CHARS: usize = 32_767;
/// Non-empty rows searched for the header.
pub const HEADER_SEARCH_ROWS: usize = 100;
/// Size of all parts of an xlsx file when unpacked. It also limits the total text of a sheet,
/// where a shared string counts each time that it is used.
pub const UNPACKED_BYTES: u64 = 1 << 30;
/// Size of the parts of an xlsx file that are held in memory, chiefly its shared strings.
pub const RESIDENT_BYTES: u64 = 256 << 20;
