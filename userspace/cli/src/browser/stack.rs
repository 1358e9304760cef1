//! The views that are open, and who gets a key.

use std::mem;
use std::sync::Arc;

use anyhow::Result;
use ratatui::crossterm::event::{Event, KeyEvent, KeyModifiers};

use super::app::Message;
use super::dialog::Dialog;
use super::shell::Move;
use super::{Binding, KeyCode, Shell, View, bind};
use crate::screen;

/// Those of every view.
const BINDINGS: &[Binding] = &[
    bind("↑ ↓ PgUp PgDn", "", "Move. Also Space, Home and End"),
    bind("Tab Shift-Tab", "", "Switch to the next event, or the one before"),
    bind("w", "", "Show the warnings"),
    bind("? h F1", "", "Show these keys"),
    bind("Ctrl-L Ctrl-Z", "", "Draw the screen again; suspend"),
    bind("q", "", "Go back, and from the first view quit"),
    bind("Q Ctrl-C", "", "Quit"),
];

pub(super) struct Stack {
    pub(super) views: Vec<Box<dyn View>>,
    /// For each, the version of the scene that it knows.
    versions: Vec<u64>,
    pub(super) shell: Shell,
    /// All that has been logged, and how much of that the user has seen.
    pub(super) log: String,
    pub(super) seen: usize,
}

impl Stack {
    pub(super) fn new(first: Box<dyn View>, shell: Shell) -> Self {
        let log = screen::held_messages(0);
        Self { views: vec![first], versions: vec![shell.version], shell, log, seen: 0 }
    }

    /// Pushes and pops as was asked, and brings the top view up to date. Says whether there is one.
    pub(super) fn settle(&mut self) -> bool {
        for step in mem::take(&mut self.shell.moves) {
            if let Move::Push(view) = step {
                self.views.push(view);
                self.versions.push(self.shell.version);
            } else {
                self.views.pop();
                self.versions.pop();
                self.shell.jobs.retain(|job| job.caller < self.views.len());
            }
        }
        self.shell.caller = self.views.len().saturating_sub(1);
        let Some((view, known)) = self.views.last_mut().zip(self.versions.last_mut()) else {
            return false;
        };
        if mem::replace(known, self.shell.version) != self.shell.version {
            view.refresh(&mut self.shell);
        }
        true
    }

    /// Says whether the screen must be drawn again.
    pub(super) fn tick(&mut self) -> bool {
        let news = screen::held_messages(self.log.len());
        self.log.push_str(&news);
        let has_changed = self.views.last_mut().is_some_and(|view| view.tick(&mut self.shell));
        has_changed || !news.is_empty() || self.shell.is_asked || !self.shell.jobs.is_empty()
    }

    pub(super) fn receive(&mut self, message: Message) -> Result<()> {
        let shell = &mut self.shell;
        match message {
            Message::Input(Ok(Event::Key(key))) => return self.key(key),
            Message::Input(_) | Message::Progress { .. } => {}
            Message::Profile(profile) => shell.show(profile),
            Message::Snapshot(snapshot) => shell.adopt(snapshot),
            Message::Failure(error) => {
                log::error!("{error:#}");
                return Err(error);
            }
            Message::Done(id, result) => {
                let job = shell.jobs.extract_if(.., |job| job.id == id).next();
                return job.map_or(Ok(()), |job| (job.then)(&mut self.views, result?, shell));
            }
        }
        Ok(())
    }

    fn key(&mut self, key: KeyEvent) -> Result<()> {
        let (shell, code) = (&mut self.shell, key.code);
        (shell.note, self.seen) = (None, self.log.len());
        if let Some(dialog) = shell.dialog.take() {
            return dialog.key(key, &mut self.views, shell);
        }
        let is_first = self.views.len() == 1;
        let Some(view) = self.views.last_mut() else { return Ok(()) };
        match code {
            _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {}
            KeyCode::Esc if !shell.jobs.is_empty() => shell.jobs.clear(),
            _ if code != KeyCode::Char('?')
                && (view.key(code, shell)? || Arc::clone(&shell.source).key(code, shell)?) => {}
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => {
                let all = view.bindings().iter().chain(shell.source.bindings()).chain(BINDINGS);
                shell.dialog = Some(Dialog::keys(all));
            }
            KeyCode::Char('w') if self.log.is_empty() => shell.say("There are no warnings"),
            KeyCode::Char('w') => shell.tell("Warnings", &self.log),
            KeyCode::Tab => shell.switch_event(1),
            KeyCode::BackTab => shell.switch_event(-1),
            KeyCode::Char('Q') => self.views.iter().for_each(|_| shell.pop()),
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace if is_first => shell.say("q quits"),
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace | KeyCode::Char('q') => shell.pop(),
            KeyCode::Char(key) => shell.say(format!("{key} does nothing here; ? lists the keys")),
            _ => {}
        }
        Ok(())
    }
}
