//! The flags of `export`, and the file that it writes.

use std::fs;

use super::{EXPORT, usual};
use crate::support::ADIT;
use crate::terminal::on_terminal;

#[test]
fn the_name_of_the_output_says_its_format_unless_a_flag_does() {
    let file = usual();
    for (flags, start) in [
        ("-o a.SVG", &b"<?xml"[..]),
        ("-o a.folded", b"db writer;"),
        ("-o a.pb.gz", b"\x1f\x8b"),
        ("--format folded -o b.svg", b"db writer;"),
    ] {
        assert_eq!(file.export(flags), "");
        let path = file.folder.path().join(flags.rsplit(' ').next().unwrap());
        assert!(fs::read(path).unwrap().starts_with(start), "{flags}");
    }
}

#[test]
fn what_cannot_be_done_is_refused_by_name_and_leaves_the_old_output() {
    let file = usual();
    let old = file.put("old.svg", "old");
    file.put("cut.data", &file.bytes()[..40]);
    let count = || fs::read_dir(&file.folder).unwrap().count();
    let before = count();
    for (flags, code, words) in [
        ("-o flame.png", 2, "--format svg|folded|pprof"),
        ("-o a.pprof --inverted", 2, "are for svg and folded"),
        ("-o a.pprof perf.data perf.data", 2, "too many inputs"),
        ("-o old.svg -i perf.data -e cache-misses", 1, "it has: cycles:P, faults"),
        ("-o old.svg -i missing", 1, "cannot read missing"),
        ("-o old.svg -i cut.data", 1, "cut.data"),
        ("-o old.svg perf.data perf.data --pid 9", 1, "no samples to compare"),
        ("-o no/such.svg -i perf.data", 1, "cannot write to no/such.svg"),
        ("-o /dev/full -i perf.data --format svg", 1, "No space left"),
        ("-o ./perf.data -i perf.data --format svg", 1, "the place of the input"),
    ] {
        file.attempt(&format!("{EXPORT} {flags}")).assert_exit(code).assert_mentions(&[words]);
    }
    assert_eq!((fs::read_to_string(old).unwrap(), count()), ("old".into(), before));
    let (shown, code) = on_terminal(file.reader(ADIT, "export --format pprof"), None);
    assert!(code == Some(1) && shown.contains("the output is a terminal"), "{shown}");
}
