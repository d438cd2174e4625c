//! What the back end tells of its work, if it is asked.

use std::fmt::Write;
use std::time::{Duration, Instant};

use madder_ir::{Function, Value};

/// Adds up the time of each phase. One that was never started reads no clock.
#[derive(Debug, Default)]
pub struct Stopwatch {
    last: Option<Instant>,
    /// In the order in which they first ran.
    pub phases: Vec<(&'static str, Duration)>,
}

impl Stopwatch {
    /// One that runs from now.
    pub fn started() -> Self {
        Stopwatch { last: Some(Instant::now()), phases: Vec::new() }
    }

    /// Charges the time since the last lap to `phase`.
    #[inline]
    pub fn lap(&mut self, phase: &'static str) {
        let Some(last) = &mut self.last else { return };
        let now = Instant::now();
        let time = now - std::mem::replace(last, now);
        match self.phases.iter_mut().find(|known| known.0 == phase) {
            Some(known) => known.1 += time,
            None => self.phases.push((phase, time)),
        }
    }
}

/// The reports that are wanted, and what they have gathered.
#[derive(Debug, Default)]
pub struct Report {
    pub stopwatch: Stopwatch,
    /// List the most registers that each function has live before spilling.
    pub lists_peaks: bool,
    /// List the VGPRs that are live at each instruction of the scheduled IR.
    pub lists_pressure: bool,
    pub text: String,
    /// The source positions of each function of the program.
    pub positions: Vec<Vec<(u32, u32)>>,
}

impl Report {
    pub(crate) fn note_peaks(&mut self, function: &Function, [sgprs, vgprs]: [u32; 2]) {
        _ = writeln!(self.text, "{}: at most {sgprs} SGPRs and {vgprs} VGPRs are live", function.name);
    }

    pub(crate) fn note_pressure(&mut self, function: &Function, order: &[Value], vgprs: &[i32]) {
        _ = writeln!(self.text, "{}: the live VGPRs after each instruction of the IR", function.name);
        for (&value, live) in order.iter().zip(vgprs).filter(|(value, _)| !function[**value].op.is_constant()) {
            _ = writeln!(self.text, "{live:5}  {value} {}", function[value].op.name());
        }
    }
}
