//! The content of a report, in no particular language or format.

use super::language::Language;
use dump_api::Message;
use std::ops::{Add, AddAssign};

/// Builds a row of cells from values that convert to [`Text`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($crate::report::document::Text::from($cell)),*] };
}
pub(super) use row;

pub type Row = Vec<Text>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Success,
    Incomplete,
    Finding,
}

#[derive(Clone)]
pub enum Style {
    Plain,
    /// Source code, a file name or a name from the dump.
    Code,
    /// A readable name, with the name in the dump as its tooltip.
    Name {
        dump_name: String,
    },
    /// Marks its row as the finding.
    Highlight,
}

#[derive(Clone)]
pub struct Span {
    pub message: Message,
    pub style: Style,
}

/// The content of one line or cell. `+` concatenates.
#[derive(Clone, Default)]
pub struct Text(pub Vec<Span>);

impl Text {
    pub fn new(message: Message, style: Style) -> Self {
        Self(vec![Span { message, style }])
    }

    pub fn from_code(code: &str) -> Self {
        Self::new(Message::verbatim(code), Style::Code)
    }

    pub fn join(parts: impl IntoIterator<Item = impl Into<Self>>, separator: &str) -> Self {
        let joined = parts.into_iter().map(Into::into).reduce(|text, part| text + separator + part);
        joined.unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn translate(&self, language: Language) -> String {
        self.0.iter().map(|span| language.translate(&span.message)).collect()
    }
}

impl From<Message> for Text {
    fn from(message: Message) -> Self {
        Self::new(message, Style::Plain)
    }
}

impl From<&Message> for Text {
    fn from(message: &Message) -> Self {
        message.clone().into()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        if text.is_empty() { Self::default() } else { Message::verbatim(text).into() }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl<T: Into<Self>> AddAssign<T> for Text {
    fn add_assign(&mut self, suffix: T) {
        self.0.extend(suffix.into().0);
    }
}

impl<T: Into<Self>> Add<T> for Text {
    type Output = Self;

    fn add(mut self, suffix: T) -> Self {
        self += suffix;
        self
    }
}

pub enum Block {
    Verdict(Severity, Text),
    Heading(Text),
    Line(Text),
    /// Rows of a label and a value. A row with an empty label continues the one above.
    Fields(Vec<Row>),
    /// A row may have fewer cells than the others.
    Table {
        header: Option<Row>,
        rows: Vec<Row>,
    },
    /// The text of a file or a command.
    Listing(String),
}

/// Sections of blocks. A terminal separates them by an empty line, and HTML draws each as a card.
#[derive(Default)]
pub struct Document {
    pub sections: Vec<Vec<Block>>,
}

impl Document {
    pub fn start_section(&mut self) {
        self.sections.push(Vec::new());
    }

    /// Starts a section with `heading`.
    pub fn add_heading(&mut self, heading: impl Into<Text>) {
        self.sections.push(vec![Block::Heading(heading.into())]);
    }

    /// Appends `block` to the last section.
    pub fn add_block(&mut self, block: Block) {
        match self.sections.last_mut() {
            Some(section) => section.push(block),
            None => self.sections.push(vec![block]),
        }
    }

    pub fn add_line(&mut self, line: impl Into<Text>) {
        self.add_block(Block::Line(line.into()));
    }

    /// Adds a section with `heading` and a table without a header, unless `rows` is empty.
    pub fn add_table_section(&mut self, heading: impl Into<Text>, rows: Vec<Row>) {
        if !rows.is_empty() {
            self.add_heading(heading);
            self.add_block(Block::Table { header: None, rows });
        }
    }
}
