//! The comments of a listing: source lines, live registers, and who holds them.

use std::fmt::{Result, Write};

use madder_object::{CodeObject, Kernel, SourceLine};

use crate::flow::Function;
use crate::live::Pressure;
use crate::occupancy::Resident;
use crate::source::Sources;

/// How many of the lines that hold registers are named.
const HOLDERS: usize = 5;

/// The comments on one function.
pub(super) struct Commentary<'a> {
    pub object: &'a CodeObject,
    pub sources: &'a Sources<'a>,
    pub shows_live: bool,
    pub analysis: Option<(&'a Function<'a>, Pressure)>,
    pub last_place: Option<SourceLine>,
}

impl Commentary<'_> {
    pub(super) fn before(&mut self, out: &mut String, address: u64) -> Result {
        match self.object.lines.at(address) {
            Some(place) if self.last_place.replace(place) != Some(place) => {
                writeln!(out, "; {}", self.sources.quote(place))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn beside(&self, address: u64) -> Option<String> {
        let (function, pressure) = self.analysis.as_ref().filter(|_| self.shows_live)?;
        let live = pressure.live[function.lines.binary_search_by_key(&address, |line| line.address).ok()?];
        Some(format!(" {:4} VGPRs {:3} SGPRs", live.vgprs, live.sgprs))
    }

    pub(super) fn after(&self, out: &mut String, kernel: Option<&Kernel>) -> Result {
        let Some((function, pressure)) = self.analysis.as_ref().filter(|(function, _)| !function.lines.is_empty())
        else {
            return Ok(());
        };
        let (most, target, table) = (pressure.most(), self.object.target, &self.object.lines);
        if let Some(info) = kernel.map(|kernel| &kernel.info).filter(|_| self.shows_live) {
            // These two lines are worded as Radeon GPU Analyzer words them, for the scripts that read them.
            let requested = Resident { info, target }.usage().vgprs;
            let allocated =
                u64::from(requested.max(1)).next_multiple_of(target.vgpr_allocation_granule(info.wave).into());
            writeln!(
                out,
                "; Maximum # VGPR used {}, VGPRs allocated by HW: {allocated} ({requested} requested)",
                most.vgprs
            )?;
            writeln!(out, "; Maximum # SGPR used {}, SGPRs allocated : {}", most.sgprs, info.sgprs)?;
        }
        let peak = function.lines[pressure.peak].address;
        if let Some(place) = table.at(peak) {
            writeln!(out, "; {} VGPRs are live at {peak:#x}, in {}", most.vgprs, self.sources.quote(place))?;
            for holder in pressure.holders(function, table).iter().take(HOLDERS) {
                let origin =
                    holder.place.map_or("the launch, or code without a line".into(), |place| self.sources.quote(place));
                writeln!(out, "; {:5} from {origin}", holder.vgprs)?;
            }
        }
        Ok(())
    }
}
