//! Memory that is hard to read: the value is right or unavailable, and the target never waits.

use serde_json::{Value, json};

use crate::support::{Adit, assert_unavailable, catalog, command, require};

/// The string and the member that `memory.c` points at, once their neighbours are seen intact.
#[track_caller]
fn inspect(kind: &str) -> (Value, Value) {
    let mut values = Adit::trace(["inspect before text box->content after"])
        .run(command(catalog::memory(), &[kind]))
        .only("inspect");
    assert!(values["before"] == 1 && values["after"] == 2, "{values}");
    (values["text"].take(), values["box->content"].take())
}

#[test]
fn a_string_literal_on_an_untouched_page_is_read() {
    require!();
    assert_eq!(inspect("untouched"), (json!("never read by the program"), json!(42)));
}

#[test]
fn a_filter_reads_a_string_literal_on_an_untouched_page() {
    require!();
    let trace = Adit::trace(["inspect before", "--if", r#"text ~ "never read*""#])
        .run(command(catalog::memory(), &["untouched"]));
    assert_eq!(trace.numbers("before"), [1]);
}

#[test]
fn a_string_that_ends_with_its_mapping_is_read() {
    require!();
    assert_eq!(inspect("edge"), (json!("the last bytes"), json!(42)));
}

#[test]
fn a_userfaultfd_page_is_not_waited_for() {
    require!();
    let (text, content) = inspect("userfaultfd");
    assert_unavailable(&text, "not resident");
    assert_unavailable(&content, "not resident");
}

#[test]
fn a_null_pointer_is_shown_but_not_followed() {
    require!();
    let (text, content) = inspect("null");
    assert_eq!(text, "0x0");
    assert_unavailable(&content, "null pointer");
}

#[test]
fn a_wild_pointer_is_a_bad_address() {
    require!();
    let (text, content) = inspect("wild");
    assert_unavailable(&text, "bad address");
    assert_unavailable(&content, "bad address");
}
