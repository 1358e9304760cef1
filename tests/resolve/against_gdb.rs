//! On real optimised code, adit sees the hits and the values that gdb sees.

use crate::gdb::{self, Probe};
use crate::real_programs::libc_tour;
use crate::support::{Adit, require};
use crate::{DEBUG_FILES, LIBC};

/// Compares the two tools on libc. Returns how many values both had, and how many only gdb had.
fn compare(probes: &[Probe]) -> (usize, usize) {
    let expected = gdb::watch(&libc_tour(), probes);
    let adit = Adit::trace(probes.iter().map(Probe::for_adit)).option("-x", LIBC);
    let mut tracing = adit.option("--buffer", "16MiB").launch(libc_tour());
    tracing.adit.close_stdin();
    let trace = tracing.finish();

    let (mut agreed, mut unavailable) = (0, 0);
    for (Probe { point, .. }, expected) in probes.iter().zip(expected) {
        let seen = trace.values(point);
        assert_eq!(seen.len(), expected.len(), "hits of {point}, by adit and by gdb");
        for (hit, (seen, expected)) in seen.iter().zip(&expected).enumerate() {
            let known = expected.as_object().expect("values by name").iter();
            for (name, value) in known.filter(|(_, value)| !value.is_null()) {
                if seen[name].get("unavailable").is_some() {
                    unavailable += 1;
                } else {
                    assert_eq!(&seen[name], value, "`{name}` at hit {hit} of {point}");
                    agreed += 1;
                }
            }
        }
    }
    (agreed, unavailable)
}

#[test]
fn arguments_in_libc_agree_with_gdb() {
    require!("gdb", DEBUG_FILES);
    let (agreed, unavailable) = compare(&[
        Probe::entry("calloc", &["n", "elem_size"]),
        Probe::entry("fnmatch", &["pattern", "string", "flags"]),
        Probe::entry("l64a", &["n"]),
        Probe::entry("ldiv", &["numer", "denom"]),
        Probe::entry("regcomp", &["pattern", "cflags"]),
        Probe::entry("strptime", &["buf", "format", "tm->tm_year"]),
        Probe::entry("strverscmp", &["s1", "s2"]),
        Probe::entry("timegm", &["tmp->tm_year", "tmp->tm_mday"]),
    ]);
    assert!(agreed > 100, "only {agreed} values were compared");
    assert_eq!(unavailable, 0);
}

#[test]
fn variables_at_lines_of_libc_agree_with_gdb() {
    require!("gdb", DEBUG_FILES);
    let functions = [
        "__offtime",
        "a64l",
        "argz_add",
        "hcreate_r",
        "hsearch_r",
        "l64a",
        "random_r",
        "strverscmp",
    ];
    let mut lines = gdb::lines(&libc_tour(), &functions);
    lines.retain(|line| line.unique && line.has_values());
    let (agreed, unavailable) = compare(&lines);

    // gdb recovers some parameters from the caller's frame, which a probe does not.
    assert!(agreed > 250 && agreed > 3 * unavailable, "{agreed} agreed, {unavailable} unavailable");
}
