//! The times, sizes and shares that the flags of several commands take.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// A number alone is seconds, as it is to `sleep` and `timeout`.
pub(crate) fn duration(text: &str) -> Result<Duration> {
    Ok(match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => time(text)?,
    })
}

/// A call's time. `--slower 5` is more likely milliseconds than seconds, so it is neither.
pub(crate) fn time(text: &str) -> Result<Duration> {
    humantime::parse_duration(text).context("write a time with its unit, such as 100us, 5ms or 10s")
}

pub(crate) fn interval(text: &str) -> Result<Duration> {
    let interval = duration(text)?;
    ensure!(interval >= Duration::from_millis(10), "the least is 10ms");
    Ok(interval)
}

/// How many there are to be of something.
pub(crate) fn count<T: TryFrom<u64>>(text: &str) -> Result<T> {
    let count: u64 = text.trim().parse().context("write a whole number")?;
    ensure!(count > 0, "it cannot be 0");
    count.try_into().ok().context("it is too large")
}

pub(crate) fn size(text: &str) -> Result<u64> {
    let size = parse_size::Config::new().with_binary().parse_size(text.trim());
    let size = size.context("write a size, such as 4096, 64K or 16M")?;
    ensure!(size > 0, "it cannot be 0");
    Ok(size)
}

pub(crate) fn percentage(text: &str) -> Result<f64> {
    let percent = text.trim_end_matches('%').parse()?;
    ensure!((0.0..=100.0).contains(&percent), "a percentage is from 0 to 100");
    Ok(percent)
}
