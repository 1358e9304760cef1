//! What the user has asked for with `-e`, and the flags that go with it.

use std::path::{Path, PathBuf};

use adit_perfdata::{Attr, Group};
use adit_probe::Probe;

use super::coverage::cgroup_directory;
use super::modifiers::{self, are_modifiers};
use super::syntax::{self, Parsed, Parser, is_in_name};
use super::{BadEvent, Catalog, PerfEvent, is_supported};
use crate::Error;

/// Events of all three sorts.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Those that the kernel counts.
    pub events: Vec<PerfEvent>,
    /// BPF objects, and their sources.
    pub objects: Vec<PathBuf>,
    /// The texts of probes. Each parses.
    pub probes: Vec<String>,
    /// All of them, as they were given.
    pub order: Vec<Chosen>,
    /// Where the events of the last text start.
    last: usize,
}

/// An index into one of the lists of a [`Selection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named after the lists")]
pub enum Chosen {
    Event(usize),
    Object(usize),
    Probe(usize),
}

/// Whether `text` names a BPF object or its source, be the file there or not. A probe can end the
/// same way, as `handle@orders.c` and `handle r.o` do.
pub fn is_object(text: &str) -> bool {
    let may_be_probe = text.contains([' ', '@', ';', ':']);
    (text.ends_with(".o") || text.ends_with(".c")) && (!may_be_probe || Path::new(text).is_file())
}

/// The start of `list` that is one probe or path. One that may have commas takes all that is left.
fn first_item(list: &str) -> &str {
    let first = list.split(',').next().unwrap_or(list).trim_end();
    if first.contains([' ', '\t', '<', '(', '[', ';'])
        || is_object(list) && Path::new(list).is_file()
    {
        list
    } else {
        first
    }
}

impl Selection {
    /// Adds what one `-e` lists.
    pub fn add(&mut self, catalog: &Catalog, text: &str) -> Result<(), BadEvent> {
        self.last = self.events.len();
        let mut parser = Parser { rest: text };
        loop {
            let item = first_item(parser.skip_spaces().rest);
            if is_object(item) {
                self.add_object(item)?;
                parser.rest = &parser.rest[item.len()..];
            } else if is_perfs(catalog, parser) {
                self.add_perfs(catalog, &mut parser).map_err(|fault| fault.within(text))?;
            } else {
                self.add_probe(item)?;
                parser.rest = &parser.rest[item.len()..];
            }
            if parser.skip_spaces().rest.is_empty() {
                return Ok(());
            } else if !parser.eat(',') {
                return Err(parser.expected("`,` or the end").within(text));
            }
        }
    }

    /// Adds what is sampled when the user names nothing.
    pub fn add_default(&mut self, catalog: &Catalog) -> Result<(), BadEvent> {
        self.add(catalog, if catalog.has_counters() { "cycles:P" } else { "cpu-clock" })?;
        self.events[self.last..].iter_mut().for_each(|event| event.is_default = true);
        Ok(())
    }

    /// Adds what is counted when the user names nothing. A task's own clock means little for a
    /// CPU, which is why it matters whether they are `for_cpus`.
    pub fn add_usual_counts(&mut self, catalog: &Catalog, for_cpus: bool) -> Result<(), BadEvent> {
        self.add(catalog, "context-switches,cpu-migrations,page-faults")?;
        self.add(catalog, if for_cpus { "cpu-clock" } else { "task-clock" })?;
        self.add(catalog, "branch-misses,branches,cpu-cycles,instructions")?;
        // Few processors have these, so their absence is not worth a line.
        let stalls = ["stalled-cycles-frontend", "stalled-cycles-backend"].into_iter();
        let mut stalls = stalls.filter(|name| Attr::named(name).is_some_and(is_supported));
        stalls.try_for_each(|name| self.add(catalog, name))
    }

    /// Adds the events of as many `levels` of detail about caches.
    pub fn add_details(&mut self, catalog: &Catalog, levels: u8) -> Result<(), BadEvent> {
        const LEVELS: [&str; 3] = [
            "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
            "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
            "L1-dcache-prefetches,L1-dcache-prefetch-misses",
        ];
        LEVELS.iter().take(levels.into()).try_for_each(|events| self.add(catalog, events))
    }

    /// Has the kernel pass over the hits that `filter` is false for, at the last text's events.
    pub fn filter(&mut self, filter: &str) -> Result<(), BadEvent> {
        // Those of a PMU for tracing, such as Intel PT, are ranges of addresses.
        let takes_one =
            |event: &&mut PerfEvent| event.attr.kind == Attr::TRACEPOINT || event.pmu.is_some();
        let mut events = self.events[self.last..].iter_mut().filter(takes_one).peekable();
        if events.peek().is_none() {
            return Err(BadEvent::Usage(
                "--filter must follow an -e that has a tracepoint or intel_pt".into(),
            ));
        }
        for event in events {
            event.filter = Some(match (&event.filter, &event.tracepoint) {
                (None, _) => filter.to_owned(),
                (Some(earlier), Some(_)) => format!("({earlier}) && ({filter})"),
                (Some(earlier), None) => format!("{earlier},{filter}"),
            });
        }
        Ok(())
    }

    /// Makes one group of all the events.
    pub fn group_all(&mut self) {
        let group = Group { name: None, members: 0..self.events.len() };
        if group.members.len() > 1 {
            self.events.iter_mut().for_each(|event| event.group = Some(group.clone()));
        }
    }

    /// Confines the first event that has no cgroup to the first of `names`, and so on. An empty name
    /// leaves its event free, and a single one is for all.
    pub fn in_cgroups(&mut self, names: &str) -> Result<(), BadEvent> {
        let first = self.events.iter().rposition(|it| it.cgroup.is_some()).map_or(0, |at| at + 1);
        let (events, mut names) = (&mut self.events[first..], Vec::from_iter(names.split(',')));
        if names.len() > events.len() {
            let message = "-G names more cgroups than there are events before it";
            return Err(BadEvent::Usage(message.into()));
        } else if let [only] = names[..] {
            names.resize(events.len(), only);
        }
        for (event, name) in events.iter_mut().zip(names).filter(|(_, name)| !name.is_empty()) {
            event.cgroup = Some(cgroup_directory(name)?);
            event.terms.cgroup = Some(name.to_owned());
        }
        Ok(())
    }

    fn add_object(&mut self, path: &str) -> Result<(), Error> {
        if !Path::new(path).exists() {
            return Err(Error::Event { name: path.to_owned(), reason: "no such file".into() });
        }
        self.order.push(Chosen::Object(self.objects.len()));
        self.objects.push(path.into());
        Ok(())
    }

    fn add_probe(&mut self, text: &str) -> Result<(), BadEvent> {
        let text = text.strip_prefix("func:").filter(|it| !it.starts_with(':')).unwrap_or(text);
        text.parse::<Probe>().map_err(|error| BadEvent::Text { error, hint: None })?;
        self.order.push(Chosen::Probe(self.probes.len()));
        self.probes.push(text.to_owned());
        Ok(())
    }

    /// Adds an event or a group.
    fn add_perfs<'t>(&mut self, catalog: &Catalog, parser: &mut Parser<'t>) -> Parsed<'t, ()> {
        let is_event = |name: &str| catalog.is_event(name);
        let is_group = parser.rest.trim_start_matches(is_in_name).starts_with('{');
        let typed = match is_group {
            true => parser.group(is_event)?,
            false => {
                syntax::Group { name: "", members: vec![parser.event(is_event)?], modifiers: "" }
            }
        };
        let mut events = Vec::new();
        for member in &typed.members {
            events.extend(catalog.resolve(member)?.into_iter().map(|it| (it, member.modifiers)));
            modifiers::check(member.modifiers)?;
        }
        modifiers::check(typed.modifiers)?;

        let name = Some(typed.name.to_owned()).filter(|name| !name.is_empty());
        let sets =
            if is_group { by_pmu(events) } else { events.into_iter().map(|it| vec![it]).collect() };
        for set in sets {
            let members = self.events.len()..self.events.len() + set.len();
            for (index, (mut event, own)) in members.clone().zip(set) {
                modifiers::apply(&mut event, own, typed.modifiers, index == members.start);
                let group = Group { name: name.clone(), members: members.clone() };
                event.group = (members.len() > 1).then_some(group);
                self.order.push(Chosen::Event(index));
                self.events.push(event);
            }
        }
        Ok(())
    }
}

/// A group cannot span the kinds of core, or the instances of an uncore PMU, so it becomes one for
/// each. An event that is bound to no CPUs goes with the first.
fn by_pmu<T>(events: Vec<(PerfEvent, T)>) -> Vec<Vec<(PerfEvent, T)>> {
    let (mut pmus, mut sets) = (Vec::new(), vec![Vec::new()]);
    for member in events {
        let pmu = member.0.pmu.clone().filter(|_| member.0.cpus.is_some());
        if pmu.is_some() && !pmus.contains(&pmu) {
            pmus.push(pmu.clone());
            sets.resize_with(pmus.len(), Vec::new);
        }
        sets[pmus.iter().position(|own| *own == pmu).unwrap_or(0)].push(member);
    }
    sets
}

/// Whether the next item is in perf's grammar, rightly or with a mistake, and so is not a probe.
fn is_perfs(catalog: &Catalog, mut parser: Parser<'_>) -> bool {
    let ends = |rest: &str| matches!(rest.trim_start().chars().next(), None | Some(','));
    let name = parser.take(is_in_name);
    if parser.eat('/') {
        // Paths of files and of Go packages have slashes too.
        let inside = parser.take(|c| c != '/' && !c.is_whitespace());
        let is_closed =
            parser.eat('/') && are_modifiers(parser.take(is_in_name)) && ends(parser.rest);
        let is_known = catalog.is_event(name) || !catalog.pmus_called(name).is_empty();
        is_closed || inside.contains('=') || is_known && !inside.contains('.')
    } else if parser.eat(':') {
        let second = parser.take(is_in_name);
        let is_line = second.chars().all(|c| c.is_ascii_digit()) && !second.is_empty();
        let is_marker = name.starts_with("sdt_");
        let has_values = parser.rest.starts_with(char::is_whitespace) && !ends(parser.rest);
        let is_qualified = second.is_empty() && parser.rest.starts_with(':');
        let is_probe = matches!(name, "func" | "kernel") || is_marker || has_values || is_qualified;
        !is_probe && (name == "mem" || !is_line)
    } else if ends(parser.rest) {
        // No function has a dash in its name.
        name.is_empty() || name.contains('-') || catalog.is_event(name)
    } else {
        parser.rest.starts_with(['{', '}'])
    }
}
