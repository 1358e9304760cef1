//! Writes the tables of a profile, which have an array for each column.

use std::io::{self, Write};

use adit_value::Json;
use serde_core::Serialize;

/// One that has been begun.
pub(super) struct Table<'a, Row> {
    rows: &'a [Row],
    out: &'a mut dyn Write,
}

impl<'a, Row> Table<'a, Row> {
    /// Begins it as a member of an object that has had others.
    pub(super) fn new(name: &str, rows: &'a [Row], out: &'a mut dyn Write) -> io::Result<Self> {
        write!(out, r#","{name}":{{"length":{}"#, rows.len())?;
        Ok(Self { rows, out })
    }

    pub(super) fn column<T: Serialize>(
        self,
        name: &str,
        mut cell: impl FnMut(&'a Row) -> T,
    ) -> io::Result<Self> {
        let mut text = format!(r#","{name}":["#).into_bytes();
        for (index, row) in self.rows.iter().enumerate() {
            text.extend((index > 0).then_some(b','));
            Json::write(&cell(row), &mut text)?;
            if text.len() > 1 << 16 {
                self.out.write_all(&text)?;
                text.clear();
            }
        }
        text.push(b']');
        self.out.write_all(&text).map(|()| self)
    }

    /// Adds columns that have nothing in them.
    pub(super) fn nulls(self, names: &[&str]) -> io::Result<Self> {
        names.iter().try_fold(self, |table, name| table.column(name, |_| ()))
    }

    /// `members` are any more, each after a comma.
    pub(super) fn end(self, members: &str) -> io::Result<()> {
        write!(self.out, "{members}}}")
    }
}
