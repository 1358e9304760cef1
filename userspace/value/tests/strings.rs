//! A traced program's bytes stay text, in a terminal and in JSON.

use adit_value::{Format, Json, Text};
use fastrand::Rng;

fn samples() -> impl Iterator<Item = Vec<u8>> {
    let parts: [&[u8]; 11] = [
        b"a",
        b"\"",
        b"\\",
        b"'",
        b"\x1b",
        b"\n",
        b"\x7f",
        b"\xc2\x9b",
        b"\xc3\xa9",
        b"\xc3",
        b"\xff",
    ];
    let mut random = Rng::with_seed(5);
    (0..5000).map(move |_| {
        (0..random.usize(..8)).flat_map(|_| parts[random.usize(..11)]).copied().collect()
    })
}

fn written<F: Format>(bytes: &[u8]) -> String {
    let mut out = Vec::new();
    F::string(bytes, &mut out);
    let out = String::from_utf8(out).expect("the output is UTF-8");
    assert!(!out.contains(char::is_control), "{out:?}");
    out
}

#[test]
fn json_reads_back_as_the_string() {
    for bytes in samples() {
        let read: String = serde_json::from_str(&written::<Json>(&bytes)).unwrap();
        assert_eq!(read, String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn text_keeps_different_strings_apart() {
    let mut seen = std::collections::HashMap::new();
    for bytes in samples() {
        assert_eq!(*seen.entry(written::<Text>(&bytes)).or_insert(bytes.clone()), bytes);
    }
    assert_eq!(written::<Text>(b"it's \xc3\xa9\x1b[0m\xff"), r#""it's é\u{1b}[0m\xff""#);
}
