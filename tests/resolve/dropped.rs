//! Results that no caller wants in full, in random programs. The optimizer may take away any part
//! of one, and what is shown of it must still be true.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Map, Value};

use crate::matrix::CLANG;
use crate::support::{Adit, command, require, stdout_of};

/// It does not mark the functions that it changes.
const OLD_CLANG: &str = "clang-14";
const FUNCTIONS: usize = 60;
/// Each type of result, with its members: in one register, in two, and in memory.
const TYPES: [(&str, &[&str]); 5] = [
    ("long", &[]),
    ("struct ints", &["a", "b"]),
    ("struct longs", &["a", "b"]),
    ("struct trio", &["a", "b", "c"]),
    ("struct large", &["a", "b", "c"]),
];
const PRELUDE: &str = "#include <stdio.h>
#define CALLED __attribute__((noinline))
struct ints { int a, b; }; struct longs { long a, b; };
struct trio { int a, b, c; }; struct large { long a, b, c; };
volatile long sink, five = 5;
";

/// Its source, and what each function whose name starts with `f_` returns. Each is called once.
fn program(rng: &mut Rng) -> (String, Map<String, Value>) {
    let (mut text, mut main, mut results) = (PRELUDE.to_owned(), String::new(), Map::new());
    let pick = |rng: &mut Rng, all: &[&'static str]| all[rng.usize(..all.len())];
    for index in 0..FUNCTIONS {
        let (ty, members) = TYPES[rng.usize(..TYPES.len())];
        let part = |_| match (rng.u8(..4), rng.i64(100..1000)) {
            (0, constant) => (constant.to_string(), Value::from(constant)),
            (_, factor) => (format!("n * {factor} + 1"), Value::from(5 * factor + 1)),
        };
        let (parts, values): (Vec<_>, Vec<_>) = (0..members.len().max(1)).map(part).unzip();
        let result = match members {
            [] => values[0].clone(),
            _ => Value::from_iter(members.iter().copied().zip(values)),
        };

        // The first makes the result, and the others pass it on.
        let work = pick(rng, &["", "sink = n * 9; sink += 3;", "sink = spare;", "fflush(stdout);"]);
        let (mut body, mut name) =
            (format!("{work} return ({ty}){{{}}};", parts.join(", ")), String::new());
        for depth in 0..rng.usize(1..4) {
            name = format!("f_{index}_{depth}");
            let (linkage, own) =
                (pick(rng, &["static", "static", "static", ""]), 10 * index + depth);
            _ = writeln!(
                text,
                "{linkage} CALLED {ty} {name}(long spare, long n) {{ sink = {own}; {body} }}"
            );
            body =
                format!("{ty} it = {name}(spare, n); {} return it;", pick(rng, &["", "sink = 1;"]));
            results.insert(name.clone(), result.clone());
        }

        let spare = pick(rng, &["five", "3"]);
        _ = write!(text, "CALLED void use_{index}(long n) {{ {ty} it = {name}({spare}, n);");
        let whole = members.is_empty().then(|| "it".to_owned());
        for part in members.iter().map(|member| format!("it.{member}")).chain(whole) {
            if rng.u8(..3) != 0 {
                _ = write!(
                    text,
                    " {} sink = {part};",
                    pick(rng, &["", "if (n > 2)", "fflush(stdout);"])
                );
            }
        }
        _ = writeln!(text, " {} }}", pick(rng, &["", "sink = n;", "if (n > 7) puts(\"\");"]));
        _ = write!(main, "use_{index}(five); ");
    }
    (format!("{text}int main(void) {{ {main}}}\n"), results)
}

/// Whether each part is right, or unavailable by adit's judgement and not by the luck of a bad read.
fn is_true(shown: &Value, result: &Value) -> bool {
    match (shown["unavailable"].as_str(), result) {
        (Some(why), _) => why.starts_with("optimized out") || why.starts_with("it is not known"),
        (_, Value::Object(all)) => all.iter().all(|(name, part)| is_true(&shown[name], part)),
        _ => shown == result,
    }
}

#[test]
fn a_result_is_right_or_unavailable_whatever_its_callers_do_with_it() {
    require!(CLANG, OLD_CLANG);
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let builds = ["gcc", CLANG, OLD_CLANG].into_iter().flat_map(|it| [(it, "-O2"), (it, "-Os")]);
    for (seed, (compiler, level)) in (0..).zip(builds) {
        let (source, results) = program(&mut Rng::with_seed(seed));
        let built = folder.path().join(seed.to_string());
        fs::write(built.with_extension("c"), source).expect("there is room");
        let mut compile = command(compiler, &["-g", level, "-o"]);
        stdout_of(compile.arg(&built).arg(built.with_extension("c")));

        let trace = Adit::trace(["f_*%return"]).option("-x", &built).run(Command::new(&built));
        let mut shown = 0;
        for (name, result) in &results {
            let value = &trace.only(name)["$retval"];
            assert!(is_true(value, result), "{name} by {compiler} {level}: {value} for {result}");
            shown += usize::from(value == result);
        }
        assert!(2 * shown > results.len(), "{compiler} {level}: {shown} of {}", results.len());
    }
}
