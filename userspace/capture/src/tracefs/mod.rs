//! The uprobe and kprobe events of tracefs, which ftrace and perf can enable. They outlive adit.

mod places;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use adit_probe::inspect::{Definition, EventKind};
use adit_symbols::FileOffset;

use crate::Error;
use crate::error::Doing;
use crate::kernel::tracepoints::mount_point;

/// The files of tracefs are root's.
const FOR_FILES: &str = "CAP_DAC_OVERRIDE";

/// The machine's two lists of probe events, in which no name occurs twice.
pub struct ProbeEvents {
    tracefs: PathBuf,
}

/// An event in those lists, whoever defined it.
#[derive(Debug)]
pub struct ProbeEvent {
    /// Its group.
    pub group: String,
    /// Its name in the group.
    pub event: String,
    /// Whether it fires when the function returns.
    pub on_return: bool,
    /// Where its trap is.
    pub site: EventSite,
    /// The names of its fields.
    pub values: Vec<String>,
}

/// Where the trap of a [`ProbeEvent`] is.
#[derive(Debug)]
pub enum EventSite {
    /// In this binary, at this offset.
    File(PathBuf, FileOffset),
    /// In the kernel: `[MODULE:]SYMBOL[+OFFSET]`, or an address.
    Kernel(String),
}

impl EventSite {
    /// The kind of event that can be there.
    pub fn kind(&self) -> EventKind {
        match self {
            Self::File(..) => EventKind::Uprobe,
            Self::Kernel(_) => EventKind::Kprobe,
        }
    }
}

impl ProbeEvents {
    /// Finds the lists, wherever tracefs is mounted.
    pub fn find() -> Result<Self, Error> {
        let tracefs = mount_point()?.ok_or_else(|| {
            let advice = "mount it with `mount -t tracefs nodev /sys/kernel/tracing`";
            Error::Target(format!("tracefs is not mounted\n  {advice}"))
        })?;
        Ok(Self { tracefs })
    }

    /// The kprobe events and then the uprobe events, each in the order that they were added.
    pub fn list(&self) -> Result<Vec<ProbeEvent>, Error> {
        let mut events = Vec::new();
        for kind in [EventKind::Kprobe, EventKind::Uprobe] {
            let path = self.path(kind);
            let bytes = match fs::read(&path) {
                // The kernel was built without this kind.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => read
                    .doing(format!("read {}", path.display()))
                    .map_err(|it| it.needing(FOR_FILES))?,
            };
            let text = String::from_utf8_lossy(&bytes);
            events.extend(text.lines().filter_map(|line| ProbeEvent::parse(kind, line)));
        }
        Ok(events)
    }

    /// Adds all of `definitions`, or none.
    pub fn add(
        &self,
        kind: EventKind,
        definitions: &[Definition],
    ) -> Result<Vec<ProbeEvent>, Error> {
        let is_ours = |known: &ProbeEvent| {
            definitions.iter().any(|new| new.group == known.group && new.event == known.event)
        };
        // The kernel would add the site to that event, and removing one would remove both.
        if let Some(ProbeEvent { group, event, .. }) = self.list()?.into_iter().find(is_ours) {
            let advice = "remove it with -d, or name the probe, as in `NAME=FUNC`";
            return Err(Error::Target(format!("the event {group}:{event} exists\n  {advice}")));
        }
        for (index, definition) in definitions.iter().enumerate() {
            let line = definition.to_string();
            if let Err(error) = self.order(kind, &line, format!("add `{line}`")) {
                for Definition { group, event, .. } in &definitions[..index] {
                    self.remove(kind, group, event).unwrap_or_else(|e| log::warn!("{e}"));
                }
                return Err(error);
            }
        }
        Ok(self.list()?.into_iter().filter(is_ours).collect())
    }

    /// Removes an event, with all of its sites. The kernel refuses while it is enabled.
    pub fn remove(&self, kind: EventKind, group: &str, event: &str) -> Result<(), Error> {
        self.order(kind, &format!("-:{group}/{event}"), format!("remove {group}:{event}"))
    }

    fn order(&self, kind: EventKind, line: &str, action: String) -> Result<(), Error> {
        // Truncating the file would remove every event of its kind on the machine.
        match File::options().append(true).open(self.path(kind)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (feature, option) = match kind {
                    EventKind::Uprobe => ("uprobe events", "CONFIG_UPROBE_EVENTS"),
                    EventKind::Kprobe => ("kprobe events", "CONFIG_KPROBE_EVENTS"),
                };
                Err(Error::Kernel { feature, option })
            }
            file => file
                .and_then(|mut file| file.write_all(line.as_bytes()))
                .doing(action)
                .map_err(|it| it.needing(FOR_FILES)),
        }
    }

    fn path(&self, kind: EventKind) -> PathBuf {
        self.tracefs.join(match kind {
            EventKind::Uprobe => "uprobe_events",
            EventKind::Kprobe => "kprobe_events",
        })
    }
}

impl ProbeEvent {
    /// `p|r[MAXACTIVE]:GROUP/EVENT SITE [NAME=FETCH]...`, where the site of a uprobe is
    /// `PATH:0xOFFSET[(0xSEMAPHORE)]`.
    fn parse(kind: EventKind, line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (when, name) = words.next()?.split_once(':')?;
        let (group, event) = name.split_once('/')?;
        let site = match kind {
            EventKind::Kprobe => EventSite::Kernel(words.next()?.to_owned()),
            EventKind::Uprobe => {
                let (path, offset) = words.next()?.rsplit_once(":0x")?;
                let offset = u64::from_str_radix(offset.split('(').next()?, 16).ok()?;
                EventSite::File(path.into(), FileOffset(offset))
            }
        };
        Some(Self {
            group: group.to_owned(),
            event: event.to_owned(),
            on_return: when.starts_with('r'),
            site,
            values: words.filter_map(|word| Some(word.split_once('=')?.0.to_owned())).collect(),
        })
    }
}
