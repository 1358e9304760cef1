//! What a view can ask of the browser.

use std::any::Any;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;

use adit_analysis::report::{Profile, Query, Report, Snapshot, Table};
use anyhow::Result;

use super::app::Message;
use super::dialog::{Dialog, Item};
use super::{Source, View};

/// What the views show.
#[derive(Clone)]
pub(crate) struct Scene {
    pub(crate) snapshot: Arc<Snapshot>,
    /// The index of an event's table, or a group's.
    pub(crate) table: usize,
}

pub(crate) struct Shell {
    pub(crate) scene: Scene,
    pub(crate) source: Arc<dyn Source>,
    /// How often the scene has changed.
    pub(super) version: u64,
    pub(super) note: Option<String>,
    pub(super) dialog: Option<Dialog>,
    pub(super) moves: Vec<Move>,
    pub(super) jobs: Vec<Job>,
    /// Where on the stack the view that is being called is.
    pub(super) caller: usize,
    /// What the scene is to be made of. One snapshot is made at a time, and of the latest of these.
    profile: Arc<Profile>,
    query: Query,
    is_making: bool,
    is_stale: bool,
    /// Whether the user is waiting for it.
    pub(super) is_asked: bool,
    next_job: u64,
    sender: Sender<Message>,
}

pub(super) enum Move {
    Push(Box<dyn View>),
    Pop,
}

/// What becomes of an answer. It gets the whole stack.
pub(super) type Then<T> = Box<dyn FnOnce(&mut [Box<dyn View>], T, &mut Shell) -> Result<()>>;

/// Work in the background. If this is dropped, so is its result.
pub(super) struct Job {
    pub(super) id: u64,
    pub(super) label: String,
    pub(super) caller: usize,
    pub(super) then: Then<Box<dyn Any + Send>>,
}

impl Scene {
    pub(crate) fn report(&self) -> &Report<'_> {
        self.snapshot.report()
    }

    pub(crate) fn table(&self) -> &Table {
        static NONE: Table = Table { events: 0..0, totals: vec![], samples: 0, rows: vec![] };
        self.report().tables.get(self.table).unwrap_or(&NONE)
    }

    /// The indices of the tables that have samples, and its own.
    pub(super) fn tables(&self) -> Vec<usize> {
        let tables = &self.report().tables;
        (0..tables.len()).filter(|&at| at == self.table || tables[at].samples > 0).collect()
    }
}

impl Shell {
    pub(super) fn new(
        snapshot: Arc<Snapshot>,
        source: Arc<dyn Source>,
        sender: Sender<Message>,
    ) -> Self {
        let table = snapshot.report().tables.iter().position(|it| it.samples > 0).unwrap_or(0);
        Self {
            profile: Arc::clone(snapshot.profile()),
            query: snapshot.report().query.clone(),
            scene: Scene { snapshot, table },
            source,
            version: 0,
            note: None,
            dialog: None,
            moves: Vec::new(),
            jobs: Vec::new(),
            caller: 0,
            is_making: false,
            is_stale: false,
            is_asked: false,
            next_job: 0,
            sender,
        }
    }

    pub(crate) fn push(&mut self, view: impl View) {
        self.moves.push(Move::Push(Box::new(view)));
    }

    /// Leaves the top view, and with the last the browser.
    pub(crate) fn pop(&mut self) {
        self.moves.push(Move::Pop);
    }

    /// Has `text` in the bottom line until the next key.
    pub(crate) fn say(&mut self, text: impl Into<String>) {
        self.note = Some(text.into());
    }

    /// Shows `text` in a box.
    pub(crate) fn tell(&mut self, title: &str, text: &str) {
        self.dialog = Some(Dialog::text(title, text));
    }

    /// Asks for a line of text.
    pub(crate) fn ask<V: View>(
        &mut self,
        label: &str,
        initial: &str,
        then: impl FnOnce(&mut V, String, &mut Self) -> Result<()> + 'static,
    ) {
        self.dialog = Some(Dialog::prompt(label, initial, self.for_caller(then)));
    }

    /// Asks for the index of one of `items`.
    pub(crate) fn choose<V: View>(
        &mut self,
        title: &str,
        items: Vec<Item>,
        then: impl FnOnce(&mut V, usize, &mut Self) -> Result<()> + 'static,
    ) {
        self.dialog = Some(Dialog::menu(title, items, self.for_caller(then)));
    }

    /// Does `work` on another thread. `then` follows unless the user has lost interest by then.
    pub(crate) fn spawn<V: View, T: Send + 'static>(
        &mut self,
        label: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut V, T, &mut Self) -> Result<()> + 'static,
    ) {
        self.start(label, work, self.for_caller(then));
    }

    /// Makes a view on another thread, and then pushes it.
    pub(crate) fn open<V: View + Send>(
        &mut self,
        label: &str,
        make: impl FnOnce() -> Result<V> + Send + 'static,
    ) {
        self.jobs.retain(|job| job.label != label);
        let push: Then<V> = Box::new(|_, view, shell| {
            shell.push(view);
            Ok(())
        });
        self.start(label, make, push);
    }

    /// Goes `step` events on, among those that have samples.
    pub(crate) fn switch_event(&mut self, step: isize) {
        let tables = self.scene.tables();
        let (Some(at), 2..) = (tables.iter().position(|&it| it == self.scene.table), tables.len())
        else {
            return self.say("No other event has samples");
        };
        self.scene.table = tables[(at as isize + step).rem_euclid(tables.len() as isize) as usize];
        self.version += 1;
    }

    /// What the scene answers, or soon will.
    pub(crate) fn query(&self) -> &Query {
        &self.query
    }

    /// Has the scene answer the query that `change` makes of the present one.
    pub(crate) fn change(&mut self, change: impl FnOnce(&mut Query)) {
        let mut query = self.query.clone();
        change(&mut query);
        if self.profile.can_answer(&query) {
            (self.query, self.is_asked) = (query, true);
            return self.show(Arc::clone(&self.profile));
        }
        let source = Arc::clone(&self.source);
        let adopt: Then<Profile> = Box::new(|_, profile, shell| {
            (shell.query, shell.is_asked) = (profile.query.clone(), true);
            shell.show(profile.into());
            Ok(())
        });
        self.start("Reading the recording again", move || source.reread(query), adopt);
    }

    /// Has the scene made of `profile`.
    pub(super) fn show(&mut self, profile: Arc<Profile>) {
        (self.profile, self.is_stale) = (profile, self.is_making);
        if !std::mem::replace(&mut self.is_making, true) {
            make_snapshot(Arc::clone(&self.profile), self.query.clone(), &self.sender);
        }
    }

    /// Takes the snapshot that was being made.
    pub(super) fn adopt(&mut self, snapshot: Arc<Snapshot>) {
        (self.scene.snapshot, self.is_making) = (snapshot, false);
        self.version += 1;
        self.is_asked &= self.is_stale;
        if self.is_stale {
            self.show(Arc::clone(&self.profile));
        }
    }

    fn start<T: Send + 'static>(
        &mut self,
        label: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
        then: Then<T>,
    ) {
        let (id, sender) = (self.next_job, self.sender.clone());
        self.next_job += 1;
        thread::spawn(move || {
            drop(sender.send(Message::Done(id, work().map(|it| Box::new(it) as _))));
        });
        let then: Then<Box<dyn Any + Send>> = Box::new(|views, result, shell| {
            result.downcast().map_or(Ok(()), |result| then(views, *result, shell))
        });
        self.jobs.push(Job { id, label: label.to_owned(), caller: self.caller, then });
    }

    /// Gives `then` the view that is calling, or the one that it is about to push.
    fn for_caller<V: View, T>(
        &self,
        then: impl FnOnce(&mut V, T, &mut Self) -> Result<()> + 'static,
    ) -> Then<T> {
        let caller = self.caller;
        Box::new(move |views, answer, shell| {
            let mut views = views.iter_mut().skip(caller);
            let view = views.find_map(|view| (&mut **view as &mut dyn Any).downcast_mut());
            view.map_or(Ok(()), |view| then(view, answer, shell))
        })
    }
}

pub(super) fn make_snapshot(profile: Arc<Profile>, query: Query, sender: &Sender<Message>) {
    let sender = sender.clone();
    thread::spawn(move || {
        drop(sender.send(Message::Snapshot(Snapshot::new(profile, query).into())));
    });
}
