//! The parts of Perfetto's `perfetto_trace.proto` that adit writes.

use prost::{Message, Oneof};

#[derive(Message)]
pub(super) struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub(super) timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub(super) sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub(super) event: Option<Event>,
    #[prost(message, optional, boxed, tag = "12")]
    pub(super) interned: Option<Box<Interned>>,
    #[prost(uint32, tag = "13")]
    pub(super) sequence_flags: u32,
    #[prost(message, optional, boxed, tag = "59")]
    pub(super) defaults: Option<Box<Defaults>>,
    #[prost(message, optional, boxed, tag = "60")]
    pub(super) track: Option<Box<Track>>,
    #[prost(message, optional, tag = "66")]
    pub(super) sample: Option<Sample>,
}

impl Packet {
    /// Its field in a trace.
    pub(super) const TAG: u32 = 1;
    pub(super) const STATE_CLEARED: u32 = 1;
    pub(super) const NEEDS_STATE: u32 = 2;
}

#[derive(Message)]
pub(super) struct Event {
    #[prost(message, repeated, tag = "4")]
    pub(super) annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    pub(super) kind: i32,
    #[prost(uint64, tag = "10")]
    pub(super) name: u64,
    #[prost(uint64, tag = "11")]
    pub(super) track: u64,
    #[prost(uint64, tag = "56")]
    pub(super) stack: u64,
}

impl Event {
    pub(super) const BEGIN: i32 = 1;
    pub(super) const END: i32 = 2;
    pub(super) const INSTANT: i32 = 3;
}

#[derive(Message)]
pub(super) struct Annotation {
    #[prost(oneof = "Scalar", tags = "2, 3, 4, 5, 6")]
    pub(super) scalar: Option<Scalar>,
    #[prost(string, tag = "10")]
    pub(super) name: String,
    #[prost(message, repeated, tag = "11")]
    pub(super) members: Vec<Annotation>,
    #[prost(message, repeated, tag = "12")]
    pub(super) items: Vec<Annotation>,
}

#[derive(Oneof)]
pub(super) enum Scalar {
    #[prost(bool, tag = "2")]
    Truth(bool),
    #[prost(uint64, tag = "3")]
    Unsigned(u64),
    #[prost(int64, tag = "4")]
    Signed(i64),
    #[prost(double, tag = "5")]
    Real(f64),
    #[prost(string, tag = "6")]
    Text(String),
}

#[derive(Message)]
pub(super) struct Track {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(message, optional, tag = "3")]
    pub(super) process: Option<Process>,
    #[prost(message, optional, tag = "4")]
    pub(super) thread: Option<Thread>,
    #[prost(uint64, tag = "5")]
    pub(super) parent: u64,
}

#[derive(Message)]
pub(super) struct Process {
    #[prost(int32, required, tag = "1")]
    pub(super) pid: i32,
    #[prost(string, tag = "6")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct Thread {
    #[prost(int32, required, tag = "1")]
    pub(super) pid: i32,
    #[prost(int32, required, tag = "2")]
    pub(super) tid: i32,
    #[prost(string, tag = "5")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct Sample {
    #[prost(uint32, optional, tag = "1")]
    pub(super) cpu: Option<u32>,
    #[prost(uint32, required, tag = "2")]
    pub(super) pid: u32,
    #[prost(uint32, required, tag = "3")]
    pub(super) tid: u32,
    #[prost(uint64, tag = "4")]
    pub(super) stack: u64,
    #[prost(int32, tag = "5")]
    pub(super) mode: i32,
    /// The counter's value on that CPU.
    #[prost(uint64, tag = "6")]
    pub(super) count: u64,
}

impl Sample {
    pub(super) const KERNEL: i32 = 1;
    pub(super) const USER: i32 = 2;
}

#[derive(Message)]
pub(super) struct Defaults {
    #[prost(message, required, tag = "12")]
    pub(super) samples: SampleDefaults,
}

#[derive(Message)]
pub(super) struct SampleDefaults {
    #[prost(message, required, tag = "1")]
    pub(super) timebase: Timebase,
}

#[derive(Message)]
pub(super) struct Timebase {
    #[prost(string, tag = "10")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct Interned {
    #[prost(message, repeated, tag = "2")]
    pub(super) event_names: Vec<Text>,
    #[prost(message, repeated, tag = "5")]
    pub(super) functions: Vec<Text>,
    #[prost(message, repeated, tag = "6")]
    pub(super) frames: Vec<Frame>,
    #[prost(message, repeated, tag = "7")]
    pub(super) stacks: Vec<Stack>,
    #[prost(message, repeated, tag = "16")]
    pub(super) build_ids: Vec<Text>,
    #[prost(message, repeated, tag = "17")]
    pub(super) path_parts: Vec<Text>,
    #[prost(message, repeated, tag = "18")]
    pub(super) sources: Vec<Text>,
    #[prost(message, repeated, tag = "19")]
    pub(super) mappings: Vec<Mapping>,
}

#[derive(Message)]
pub(super) struct Text {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(bytes = "vec", required, tag = "2")]
    pub(super) bytes: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Mapping {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(uint64, tag = "2")]
    pub(super) build_id: u64,
    #[prost(uint64, repeated, packed = "false", tag = "7")]
    pub(super) path: Vec<u64>,
}

#[derive(Message)]
pub(super) struct Frame {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(uint64, tag = "2")]
    pub(super) function: u64,
    #[prost(uint64, tag = "3")]
    pub(super) mapping: u64,
    #[prost(uint64, tag = "4")]
    pub(super) address: u64,
    #[prost(uint64, tag = "5")]
    pub(super) source: u64,
    #[prost(uint32, tag = "6")]
    pub(super) line: u32,
}

#[derive(Message)]
pub(super) struct Stack {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    /// The outermost first.
    #[prost(uint64, repeated, packed = "false", tag = "2")]
    pub(super) frames: Vec<u64>,
}
