//! Results of each layout that rustc returns in its own way, and a function that panics leave.

#![allow(improper_ctypes_definitions, dead_code)]

use std::convert::Infallible;
use std::hint::black_box;

enum Refusal { Declined, Expired }
struct Three { a: u32, b: u32, c: u32 }
struct Id(u64);
enum Shape { Point, Circle(u64), Square(u64) }

macro_rules! results {
    ($n:ident; $($name:ident -> $type:ty = $value:expr;)*) => {
        $(#[inline(never)] fn $name($n: u32) -> $type { black_box($value) })*

        fn each(n: u32) {
            $(black_box($name(black_box(n)));)*
        }
    };
}

results! { n;
    number -> i16 = -(n as i16);
    wide -> u128 = (n as u128) << 60;
    newtype -> Id = Id(n.into());
    tuple -> (u8, u32) = (1, n);
    mixed -> (f64, u32) = (0.5, n);
    bytes -> [u8; 3] = [1, 2, n as u8];
    words -> [u64; 2] = [1, n.into()];
    three -> Three = Three { a: 1, b: 2, c: n };
    slice -> &'static str = &"abcdefgh"[n as usize..];
    string -> String = "x".repeat(n as usize);
    some -> Option<u32> = Some(n);
    none -> Option<u64> = (n == 0).then_some(1);
    niche -> Option<&'static str> = Some(&"abcdefgh"[n as usize..]);
    boxed -> Option<Box<u32>> = Some(Box::new(n));
    same -> Result<u64, i64> = Err(-i64::from(n));
    packed -> Result<u32, u8> = Ok(n);
    uneven -> Result<u64, u32> = Err(n);
    refused -> Result<u64, Refusal> = if n == 0 { Ok(1) } else { Err(Refusal::Expired) };
    unit -> Result<(), Refusal> = if n == 0 { Ok(()) } else { Err(Refusal::Declined) };
    message -> Result<u32, String> = Err("y".repeat(n as usize));
    shape -> Shape = Shape::Square(n.into());
    sure -> Result<(u32, u32), Infallible> = Ok((n, 2));
    done -> Result<(), u32> = if n == 0 { Err(1) } else { Ok(()) };
    doomed -> Result<Infallible, u32> = Err(n);
    huge -> Option<u128> = Some(n.into());
    nothing -> () = drop(black_box(n));
}

#[repr(C)] struct Two { a: u32, b: u32 }
#[repr(C)] struct Trio { a: u32, b: u32, c: u32 }
#[repr(C)] struct Scaled { a: f32, b: u32 }
#[repr(u32)] enum Either { Left(u32), Right(u32) }

/// Each in both conventions, called directly and only through a pointer.
macro_rules! conventions {
    ($n:ident; $($name:ident -> $type:ty = $value:expr;)*) => {
        mod c { use super::*; $(#[inline(never)] pub extern "C" fn $name($n: u32) -> $type { $value })* }
        mod c_pointer { use super::*; $(pub extern "C" fn $name($n: u32) -> $type { black_box(1); $value })* }
        mod rust { use super::*; $(#[inline(never)] pub fn $name($n: u32) -> $type { black_box(2); $value })* }
        mod rust_pointer { use super::*; $(pub fn $name($n: u32) -> $type { black_box(3); $value })* }

        fn in_each_convention(n: u32) {
            $(_ = black_box(c::$name(black_box(n)));
              _ = black_box(black_box(c_pointer::$name as extern "C" fn(u32) -> $type)(n));
              _ = black_box(rust::$name(black_box(n)));
              _ = black_box(black_box(rust_pointer::$name as fn(u32) -> $type)(n));)*
        }
    };
}

conventions! { n;
    two -> Two = Two { a: n + 1, b: n + 2 };
    trio -> Trio = Trio { a: n + 1, b: n + 2, c: n + 3 };
    scaled -> Scaled = Scaled { a: n as f32 / 10.0, b: n + 2 };
    either -> Either = if n == 0 { Either::Left(1) } else { Either::Right(n + 4) };
    called -> Trio = Trio { c: n + 3, a: n.to_string().len() as u32, b: 2 };
    tuple -> (u32, u32) = (n + 1, n.to_string().len() as u32);
    optional -> Option<u32> = n.checked_add(3);
    array -> [u64; 2] = [u64::from(n) + 1, u64::from(n) + 2];
    outcome -> Result<u64, u32> = if n == 0 { Ok(1) } else { Err(n + 1) };
}

#[inline(never)]
fn halved(n: u64) -> (u64, u64) {
    (black_box(n) + 1, black_box(n) + 2)
}

#[inline(never)]
fn halved_struct(n: u32) -> Two {
    Two { a: black_box(n) + 1, b: black_box(n) + 2 }
}

/// Its callers can be told what it returns, so it need not.
#[inline(never)]
fn constant(n: u32) -> u32 {
    black_box(n);
    6
}

#[inline(never)]
fn handle(n: u32) -> u32 {
    let text = black_box(n.to_string());
    assert!(n % 2 == 0, "{text} is odd");
    n + 100
}

fn main() {
    each(5);
    in_each_convention(5);
    black_box(halved(black_box(5)).1);
    black_box(halved_struct(black_box(5)).b);
    black_box(constant(black_box(5)));
    std::panic::set_hook(Box::new(|_| {}));
    let outcomes = (0..5).map(|n| std::panic::catch_unwind(|| black_box(handle(black_box(n)))));
    assert_eq!(outcomes.filter(Result::is_err).count(), 2);
}
