//! The event loop.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use adit_analysis::report::{Profile, Snapshot};
use anyhow::{Error, Result};
use nix::unistd::Pid;
use ratatui::crossterm::event::{self, Event, KeyEvent, KeyModifiers};

use super::dialog::Dialog;
use super::frame::{self, Loading};
use super::shell;
use super::stack::Stack;
use super::terminal::Terminal;
use super::{Feed, KeyCode, Shell, Source, Theme, View};

const TICK: Duration = Duration::from_millis(100);

/// What other threads have to say.
pub(super) enum Message {
    Input(std::io::Result<Event>),
    Progress {
        done: u64,
        total: Option<u64>,
    },
    Profile(Arc<Profile>),
    Failure(Error),
    Snapshot(Arc<Snapshot>),
    /// The job that has this id has ended.
    Done(u64, Result<Box<dyn Any + Send>>),
}

/// Why the browser ends.
enum End {
    Quit,
    Signal(i32),
    Failure(Error),
}

struct App {
    terminal: Terminal,
    theme: Theme,
    receiver: Receiver<Message>,
    start: Instant,
}

/// Shows the view that `first` makes, once `source` has given a profile, until the user has seen enough.
pub(crate) fn run<V: View>(
    source: Arc<dyn Source>,
    first: impl FnOnce(&mut Shell) -> Result<V>,
) -> Result<ExitCode> {
    let (sender, receiver) = mpsc::channel();
    let terminal = Terminal::open().inspect_err(|_| source.close())?;
    let mut app = App { terminal, theme: Theme::new(), receiver, start: Instant::now() };
    let (keys, feed, feeder) = (sender.clone(), Feed(sender.clone()), Arc::clone(&source));
    thread::spawn(move || while keys.send(Message::Input(event::read())).is_ok() {});
    thread::spawn(move || feeder.feed(&feed).map_err(|it| drop(feed.0.send(Message::Failure(it)))));

    let Err(end) = app.load(&source, sender).and_then(|mut shell| {
        let view = first(&mut shell)?;
        // The process is about to end, which frees a large profile far sooner.
        app.browse(&mut ManuallyDrop::new(Stack::new(Box::new(view), shell)))
    });
    drop(app);
    source.close();
    match end {
        End::Quit => {}
        End::Signal(signal) => signal_hook::low_level::emulate_default_handler(signal)?,
        End::Failure(error) => return Err(error),
    }
    Ok(ExitCode::SUCCESS)
}

impl App {
    /// Shows the progress until there is a scene.
    fn load(&mut self, source: &Arc<dyn Source>, sender: Sender<Message>) -> Result<Shell, End> {
        let (mut loading, mut latest) = (Loading::default(), None);
        let mut drawn = None::<Instant>;
        loop {
            if drawn.is_none_or(|drawn| drawn.elapsed() >= TICK / 2) {
                let (name, age) = (source.name(), self.start.elapsed());
                self.terminal.draw(|area, buf| loading.draw(&name, age, area, buf, &self.theme))?;
                drawn = Some(Instant::now());
            }
            match self.next(TICK)? {
                Some(Message::Input(Ok(Event::Key(key)))) => {
                    if let KeyCode::Char('q' | 'Q') | KeyCode::Esc = key.code {
                        return Err(End::Quit);
                    }
                }
                Some(Message::Progress { done, total }) => {
                    (loading.done, loading.total) = (done, total);
                }
                Some(Message::Profile(profile)) if loading.is_naming => latest = Some(profile),
                Some(Message::Profile(profile)) => {
                    loading.is_naming = true;
                    shell::make_snapshot(Arc::clone(&profile), profile.query.clone(), &sender);
                }
                Some(Message::Failure(error)) if loading.is_naming => log::error!("{error:#}"),
                Some(Message::Failure(error)) => return Err(error.into()),
                Some(Message::Snapshot(snapshot)) => {
                    let mut shell = Shell::new(snapshot, Arc::clone(source), sender);
                    latest.into_iter().for_each(|profile| shell.show(profile));
                    // The writer of a pipe is likely to have talked on the same terminal.
                    self.terminal.forget();
                    return Ok(shell);
                }
                _ => {}
            }
        }
    }

    fn browse(&mut self, stack: &mut Stack) -> Result<std::convert::Infallible, End> {
        let (mut ticked, mut drawn, mut is_dirty) = (Instant::now(), Instant::now(), true);
        let mut name = String::new();
        while stack.settle() {
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                // That of a live source changes even while its view is frozen.
                let before = std::mem::replace(&mut name, stack.shell.source.name());
                is_dirty |= stack.tick() || before != name;
                continue;
            }
            // Keys that come faster than the screen is drawn are taken together.
            let patience =
                if is_dirty { Duration::ZERO } else { TICK.saturating_sub(ticked.elapsed()) };
            let message = self.next(patience)?;
            is_dirty |= self.terminal.is_blank();
            if is_dirty && (message.is_none() || drawn.elapsed() >= TICK) {
                let age = self.start.elapsed();
                self.terminal.draw(|area, buf| frame::draw(stack, age, area, buf, &self.theme))?;
                (drawn, is_dirty) = (Instant::now(), false);
            }
            let Some(message) = message else { continue };
            is_dirty = true;
            if let Err(error) = stack.receive(message) {
                stack.shell.dialog = Some(Dialog::error(&error));
            }
        }
        Err(End::Quit)
    }

    /// Waits for a message, and deals with signals and with the keys that stand for them.
    fn next(&mut self, patience: Duration) -> Result<Option<Message>, End> {
        let message = self.receiver.recv_timeout(patience).ok();
        if let Some(signal) = self.terminal.attend()? {
            return Err(End::Signal(signal));
        }
        match message {
            Some(Message::Input(Err(error))) => {
                return Err(Error::new(error).context("cannot read the keyboard").into());
            }
            Some(Message::Input(Ok(Event::Resize(..)))) => self.terminal.forget(),
            Some(Message::Input(Ok(Event::Key(KeyEvent { code, modifiers, .. }))))
                if modifiers.contains(KeyModifiers::CONTROL) =>
            {
                match code {
                    KeyCode::Char('c') => return Err(End::Quit),
                    KeyCode::Char('l') => self.terminal.forget(),
                    // The whole job stops, as it would if the terminal were not raw.
                    KeyCode::Char('z') => self.terminal.suspend(Pid::from_raw(0))?,
                    _ => return Ok(message),
                }
            }
            _ => return Ok(message),
        }
        Ok(None)
    }
}

impl<E: Into<Error>> From<E> for End {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}
