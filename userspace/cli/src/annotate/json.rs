//! A listing as one JSON object for each instruction.

use std::io::{self, Write};

use adit_analysis::annotate::{Flow, Target};
use adit_symbols::{Location, hex};
use serde_json::{Value, json};

use super::Sheet;
use super::words::in_full;
use crate::stdout::json_line;

pub(super) fn write(sheet: Sheet<'_>, out: &mut dyn Write) -> io::Result<()> {
    let Sheet { listing, shares, events, look } = sheet;
    listing.instructions.iter().enumerate().try_for_each(|(index, instruction)| {
        let counts = events.iter().zip(shares.of(index)).enumerate().map(|(column, (event, it))| {
            let percent = shares.percent(*it, column, look.basis);
            json!({"event": event.name, "samples": it.samples, "period": it.period, "percent": percent})
        });
        let mut object = json!({
            "function": listing.function,
            "object": listing.path,
            "address": format!("{:#x}", listing.address_of(index)),
            "offset": instruction.offset,
            "bytes": hex(&instruction.bytes),
            "text": in_full(instruction),
            "events": Value::from_iter(counts),
        });
        match instruction.flow {
            Flow::Next => {}
            Flow::Jump => object["flow"] = "jump".into(),
            Flow::Call => object["flow"] = "call".into(),
            Flow::Return => object["flow"] = "return".into(),
        }
        if let Some(it) = &instruction.target {
            object[if it.is_branch { "target" } else { "data" }] = target(it);
        }
        if let Some(origin) = listing.origin_of(index).filter(|_| !look.hides_source) {
            object["frames"] = origin.chain.iter().map(frame).collect();
            object["source"] = origin.text.as_deref().into();
        }
        json_line(&object, out)
    })
}

fn target(target: &Target) -> Value {
    let (symbol, offset) = target.symbol.clone().unzip();
    json!({"address": format!("{:#x}", target.address), "symbol": symbol, "offset": offset})
}

fn frame(Location { function, line, is_inlined }: &Location) -> Value {
    let (file, line) = line.as_ref().map(|(file, line)| (file.to_string_lossy(), line)).unzip();
    json!({"function": function, "file": file, "line": line, "inlined": is_inlined})
}
