//! The uprobe events of tracefs, which ftrace and perf can enable. They outlive adit.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use adit_probe::inspect::Definition;
use adit_symbols::FileOffset;

use crate::Error;
use crate::error::{Doing, os_error};

/// The machine's list of uprobe events.
pub struct UprobeEvents {
    path: PathBuf,
}

/// An event in that list, whoever defined it.
#[derive(Debug)]
pub struct UprobeEvent {
    /// Its group.
    pub group: String,
    /// Its name in the group.
    pub event: String,
    /// Whether it fires when the function returns.
    pub on_return: bool,
    /// The binary.
    pub path: PathBuf,
    /// Where its trap is.
    pub offset: FileOffset,
    /// The names of its fields.
    pub values: Vec<String>,
}

impl UprobeEvents {
    /// Finds the list, wherever tracefs is mounted.
    pub fn find() -> Result<Self, Error> {
        let mounts = procfs::mounts().map_err(os_error).doing("list the mounts")?;
        let tracefs =
            mounts.into_iter().find(|mount| mount.fs_vfstype == "tracefs").ok_or_else(|| {
                let advice = "mount it with `mount -t tracefs nodev /sys/kernel/tracing`";
                Error::Target(format!("tracefs is not mounted\n  {advice}"))
            })?;
        Ok(Self { path: PathBuf::from(tracefs.fs_file).join("uprobe_events") })
    }

    /// The events, in the order that they were added.
    pub fn list(&self) -> Result<Vec<UprobeEvent>, Error> {
        let bytes = fs::read(&self.path).doing(format!("read {}", self.path.display()))?;
        Ok(String::from_utf8_lossy(&bytes).lines().filter_map(UprobeEvent::parse).collect())
    }

    /// Adds all of `definitions`, or none.
    pub fn add(&self, definitions: &[Definition]) -> Result<Vec<UprobeEvent>, Error> {
        let is_ours = |known: &UprobeEvent| {
            definitions.iter().any(|new| new.group == known.group && new.event == known.event)
        };
        // The kernel would add the site to that event, and removing one would remove both.
        if let Some(UprobeEvent { group, event, .. }) = self.list()?.into_iter().find(is_ours) {
            let advice = "remove it with -d, or name the probe, as in `NAME=FUNC`";
            return Err(Error::Target(format!("the event {group}:{event} exists\n  {advice}")));
        }
        for (index, definition) in definitions.iter().enumerate() {
            if let Err(error) = self.order(&definition.to_string(), format!("add `{definition}`")) {
                for added in &definitions[..index] {
                    self.remove(&added.group, &added.event).unwrap_or_else(|e| log::warn!("{e}"));
                }
                return Err(error);
            }
        }
        Ok(self.list()?.into_iter().filter(is_ours).collect())
    }

    /// Removes an event, with all of its sites. The kernel refuses while it is enabled.
    pub fn remove(&self, group: &str, event: &str) -> Result<(), Error> {
        self.order(&format!("-:{group}/{event}"), format!("remove {group}:{event}"))
    }

    fn order(&self, line: &str, action: String) -> Result<(), Error> {
        // Truncating the file would remove every event on the machine.
        let file = File::options().append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(line.as_bytes())).doing(action)
    }
}

impl UprobeEvent {
    /// `p:GROUP/EVENT PATH:0xOFFSET[(0xSEMAPHORE)] [NAME=FETCH]...`
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (kind, name) = words.next()?.split_once(':')?;
        let (group, event) = name.split_once('/')?;
        let (path, offset) = words.next()?.rsplit_once(":0x")?;
        Some(Self {
            group: group.to_owned(),
            event: event.to_owned(),
            on_return: kind == "r",
            path: path.into(),
            offset: FileOffset(u64::from_str_radix(offset.split('(').next()?, 16).ok()?),
            values: words.filter_map(|word| Some(word.split_once('=')?.0.to_owned())).collect(),
        })
    }
}
