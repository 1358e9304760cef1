//! The words of `AUXTRACE_INFO`. PT's have grown over the years, so a record may end early.

use adit_perfdata::Words;

use super::{Clock, Settings, Switches, Tracer};

/// Settings that cannot be followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSettings {
    /// The trace is of this other kind.
    #[error("its hardware trace is {}, and adit decodes only Intel PT and BTS", foreign(*.0))]
    Foreign(u32),
    /// The record is damaged.
    #[error("the settings of its hardware trace are damaged: {0}")]
    Damaged(&'static str),
}

fn foreign(kind: u32) -> String {
    match kind {
        3 => "Arm CoreSight ETM".into(),
        4 => "Arm SPE".into(),
        5 => "s390 CPUM-SF".into(),
        6 => "HiSilicon PTT".into(),
        7 => "PowerPC VPA DTL".into(),
        _ => format!("of unknown kind {kind}"),
    }
}

/// A field that is stored as one word.
trait Word {
    fn get(&self) -> u64;
    fn set(&mut self, word: u64);
}

macro_rules! words {
    ($($ty:ty: |$word:ident| $from:expr;)*) => {$(
        impl Word for $ty {
            fn get(&self) -> u64 {
                *self as u64
            }

            fn set(&mut self, $word: u64) {
                *self = $from;
            }
        }
    )*};
}

words! {
    u8: |word| word as u8;
    u16: |word| word as u16;
    u32: |word| word as u32;
    u64: |word| word;
    bool: |word| word != 0;
    Switches: |word| match word {
        0 => Self::Unrecorded,
        1 => Self::Tracepoint,
        2 => Self::OwnThreads,
        _ => Self::CpuWide,
    };
}

impl Settings {
    /// Reads those of a [`Note::TraceInfo`](adit_perfdata::Note::TraceInfo).
    pub fn read(kind: u32, words: Words<'_>) -> Result<Self, BadSettings> {
        let tracer = Tracer::of(kind).ok_or(BadSettings::Foreign(kind))?;
        if words.len() < if tracer == Tracer::Pt { 10 } else { 6 } {
            return Err(BadSettings::Damaged("there are too few"));
        }
        let (mut settings, mut words) = (Self::new(tracer, 0), words.iter());
        settings.fields().into_iter().for_each(|field| field.set(words.next().unwrap_or(0)));
        if settings.clock.multiplier == 0 {
            (settings.clock, settings.has_clock) = (Clock::default(), false);
        }
        if tracer == Tracer::Pt {
            if let Some(len @ 1..) = words.next() {
                let room = usize::try_from(len / 8 + 1).unwrap_or(usize::MAX);
                let text = Vec::from_iter(words.by_ref().take(room).flat_map(u64::to_le_bytes));
                let text = text.get(..len as usize).filter(|_| text.len() / 8 == room);
                let text = text.ok_or(BadSettings::Damaged("the address filter is cut short"))?;
                settings.filter = String::from_utf8_lossy(text).into();
            }
            settings.has_event_trace.set(words.next().unwrap_or(0));
        }
        Ok(settings)
    }

    /// The way back.
    pub fn words(&self) -> Vec<u64> {
        let mut words = Vec::from_iter(self.clone().fields().into_iter().map(|field| field.get()));
        if self.tracer == Tracer::Pt {
            words.push(self.filter.len() as u64);
            if !self.filter.is_empty() {
                let text = [self.filter.as_bytes(), &[0; 8]].concat();
                words.extend(text.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
            }
            words.push(self.has_event_trace.get());
        }
        words
    }

    /// Those that come before the filter, in order.
    fn fields(&mut self) -> Vec<&mut dyn Word> {
        let Self { pmu, clock, has_clock, bits, .. } = self;
        let mut fields: Vec<&mut dyn Word> =
            vec![pmu, &mut clock.shift, &mut clock.multiplier, &mut clock.zero, has_clock];
        match self.tracer {
            Tracer::Bts => fields.push(&mut self.is_snapshot),
            Tracer::Pt => fields.extend([
                &mut bits.tsc as &mut dyn Word,
                &mut bits.no_return_compression,
                &mut self.switches,
                &mut self.is_snapshot,
                &mut self.is_per_cpu,
                &mut bits.mtc,
                &mut bits.mtc_period,
                &mut self.ctc_ratio.0,
                &mut self.ctc_ratio.1,
                &mut bits.cycles,
                &mut self.max_non_turbo_ratio,
            ]),
        }
        fields
    }
}
