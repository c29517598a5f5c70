//! Writes a document in the `table` format.

use super::document::{Block, Document, Row};
use super::language::Language;
use crate::terminal::output::{write_indented_table, write_line};
use std::io::{self, Write};

pub fn write_document(
    output: &mut dyn Write,
    document: &Document,
    language: Language,
) -> io::Result<()> {
    for (index, section) in document.sections.iter().enumerate() {
        if index > 0 {
            write_line(output, "")?;
        }
        section.iter().try_for_each(|block| write_block(output, block, language))?;
    }
    Ok(())
}

fn write_block(output: &mut dyn Write, block: &Block, language: Language) -> io::Result<()> {
    let translate_row =
        |row: &Row| row.iter().map(|cell| cell.translate(language)).collect::<Vec<_>>();
    match block {
        Block::Verdict(_, text) | Block::Heading(text) | Block::Line(text) => {
            write_line(output, text.translate(language))
        }
        Block::Fields(rows) => write_indented_table(output, rows.iter().map(translate_row)),
        Block::Table { header, rows } => {
            write_indented_table(output, header.iter().chain(rows).map(translate_row))
        }
        Block::Listing(text) => text.lines().try_for_each(|line| write_line(output, line)),
    }
}
