//! Splits one line into cells.

/// An iterator over the cells of a line. Each `take_*` method is a fast path: it consumes the next
/// cell only if that has the expected form.
pub struct Cells<'a> {
    /// `None` after the last cell.
    remaining: Option<&'a str>,
    separator: u8,
}

impl<'a> Cells<'a> {
    pub fn new(line: &'a str, separator: u8) -> Self {
        Self { remaining: Some(line), separator }
    }

    /// Consumes a cell of 1 to 19 digits, which cannot overflow, in a single pass.
    #[inline(always)]
    pub fn take_integer(&mut self) -> Option<u64> {
        let remaining = self.remaining?;
        let mut value = 0u64;
        let mut length = 0;
        while let Some(digit @ 0..=9) =
            remaining.as_bytes().get(length).map(|byte| byte.wrapping_sub(b'0'))
        {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            length += 1;
        }
        if matches!(length, 1..=19) && self.skip_cell(remaining, length) {
            Some(value)
        } else {
            None
        }
    }

    /// Consumes a cell that is a number in the format of C++ streams.
    #[inline(always)]
    pub fn take_float(&mut self) -> Option<f64> {
        let remaining = self.remaining?;
        let (value, length) = fast_float2::parse_partial(remaining).ok()?;
        if self.skip_cell(remaining, length) { Some(value) } else { None }
    }

    /// Consumes a cell that equals `expected`, and returns whether there was one.
    #[inline(always)]
    pub fn take_exact(&mut self, expected: &str) -> bool {
        let Some(remaining) = self.remaining else { return false };
        remaining.starts_with(expected) && self.skip_cell(remaining, expected.len())
    }

    /// Consumes the first `length` bytes of `remaining` if a cell ends there.
    #[inline(always)]
    fn skip_cell(&mut self, remaining: &'a str, length: usize) -> bool {
        let is_cell_end =
            remaining.as_bytes().get(length).is_none_or(|&byte| byte == self.separator);
        if is_cell_end {
            self.remaining = remaining.get(length + 1..);
        }
        is_cell_end
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a str;

    /// Returns the next cell without its quotes and surrounding spaces. A separator inside leading
    /// quotes or brackets does not end the cell.
    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let remaining = self.remaining?.trim_start_matches(' ');
        let find_closing =
            |delimiter: u8| remaining.bytes().skip(1).position(|byte| byte == delimiter);
        let inner_length = match remaining.as_bytes().first() {
            Some(b'"') => find_closing(b'"'),
            Some(b'(') => find_closing(b')'),
            Some(b'[') => find_closing(b']'),
            _ => None,
        };
        let enclosed_length = inner_length.map_or(0, |length| length + 2);
        if enclosed_length > 0 && self.skip_cell(remaining, enclosed_length) {
            return Some(strip_quotes(&remaining[..enclosed_length]));
        }
        let separator_offset =
            memchr::memchr(self.separator, &remaining.as_bytes()[enclosed_length..]);
        let length = separator_offset.map_or(remaining.len(), |offset| enclosed_length + offset);
        self.remaining = remaining.get(length + 1..);
        Some(strip_quotes(remaining[..length].trim_end()))
    }
}

#[inline]
fn strip_quotes(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell).trim_ascii()
}
