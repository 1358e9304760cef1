//! What a line stands for: its function, and the zooms that it offers.

use adit_analysis::report::{Aspect, Fact, Key, Subject, Value, Zoom};

use super::outline::{Line, Outline};

/// What a key zooms into. There is at most one zoom of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Task,
    Object,
    Kernel,
    Socket,
}

impl Scope {
    pub(super) const ALL: [(char, Self); 4] =
        [('t', Self::Task), ('d', Self::Object), ('k', Self::Kernel), ('S', Self::Socket)];

    pub(super) fn of(zoom: &Zoom) -> Self {
        match zoom {
            Zoom::Number(Key::Fact(_), _) => Self::Socket,
            Zoom::Number(..) | Zoom::Command(_) => Self::Task,
            Zoom::Object(_) => Self::Object,
            Zoom::Kernel => Self::Kernel,
        }
    }

    /// The sort key without which rows do not say theirs.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Task => "pid",
            Self::Object | Self::Kernel => "dso",
            Self::Socket => "socket",
        }
    }
}

impl Outline {
    /// The function of a call or of a row, or its address if that is in none.
    pub(super) fn function(&self, line: &Line) -> Option<&Value<'_>> {
        if line.branch.is_some() {
            return line.limb().map(|limb| self.scene.report().value(limb.call.function));
        }
        let keys = [
            (Subject::Code, Aspect::Symbol),
            (Subject::Code, Aspect::Offset),
            (Subject::From, Aspect::Symbol),
        ];
        keys.into_iter().find_map(|(subject, aspect)| self.value(line, &Key::Of(subject, aspect)))
    }

    /// The zoom into what the selected line has of `scope`.
    pub(super) fn zoom(&self, scope: Scope) -> Option<Zoom> {
        let line = self.selected()?;
        let of = |key: Key| match *self.value(line, &key)? {
            Value::Task { id, .. } => Some(Zoom::Number(key, id.into())),
            Value::Number(number) => Some(Zoom::Number(key, number as u64)),
            Value::Text(ref name) if key == Key::Comm => Some(Zoom::Command(name.to_vec())),
            Value::Text(ref name) => Some(Zoom::Object(Some(name.to_vec()))),
            _ => matches!(key, Key::Of(..)).then_some(Zoom::Object(None)),
        };
        match (scope, self.function(line)) {
            (Scope::Task, _) => [Key::Thread, Key::Process, Key::Comm].into_iter().find_map(of),
            (Scope::Socket, _) => of(Key::Fact(Fact::Socket)),
            (Scope::Kernel, _) => Some(Zoom::Kernel),
            (_, Some(Value::Symbol { object, .. })) => Some(Zoom::Object(Some(object.to_vec()))),
            (_, Some(Value::Address { object, .. })) => Some(Zoom::Object(object.map(Vec::from))),
            _ => of(Key::Of(Subject::Code, Aspect::Object)),
        }
    }

    fn value(&self, line: &Line, key: &Key) -> Option<&Value<'_>> {
        let report = self.scene.report();
        let id = self.row(line.entry).values.get(report.query.layout.position(key)?)?;
        Some(report.value(*id))
    }
}
