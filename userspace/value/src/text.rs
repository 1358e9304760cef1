//! Values for a terminal.

use crate::format::is_plain;
use crate::{Format, Name};

/// `{id=7, name="Ada", next=0x0, note=<optimized out>}`
pub struct Text;

impl Text {
    /// Writes `bytes` so that a terminal shows them and does not obey them.
    #[inline]
    pub fn escape(bytes: &[u8], out: &mut Vec<u8>) {
        if is_plain(bytes) {
            return out.extend_from_slice(bytes);
        }
        for chunk in bytes.utf8_chunks() {
            // An apostrophe needs no escape here.
            for (index, part) in chunk.valid().split('\'').enumerate() {
                out.extend((index > 0).then_some(b'\''));
                out.extend_from_slice(part.escape_debug().to_string().as_bytes());
            }
            out.extend(chunk.invalid().escape_ascii());
        }
    }
}

impl Format for Text {
    const SEPARATOR: &'static [u8] = b", ";
    const CUT: [&'static [u8]; 2] = [b"", b"..."];
    const QUOTE: &'static [u8] = b"";

    fn name(name: &Name) -> &[u8] {
        &name.text
    }

    #[inline]
    fn key(name: &Name, out: &mut Vec<u8>) {
        out.extend_from_slice(&name.text);
        out.push(b'=');
    }

    #[inline]
    fn string(bytes: &[u8], out: &mut Vec<u8>) {
        out.push(b'"');
        Self::escape(bytes, out);
        out.push(b'"');
    }

    fn variant(name: &Name, out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>)) {
        out.extend_from_slice(&name.text);
        out.push(b'(');
        payload(out);
        out.push(b')');
    }

    fn unavailable(reason: &str, out: &mut Vec<u8>) {
        out.push(b'<');
        Self::escape(reason.as_bytes(), out);
        out.push(b'>');
    }
}
