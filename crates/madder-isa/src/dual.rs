//! Which two VALU operations can share a VOPD instruction (section 7.6 of AMD's RDNA 3 manual).

use madder_target::Target;

use crate::shape::{Codes, LITERAL};
use crate::{Encoding, Extra, Inst, Opcode, Props, Reg};

/// The VGPR on each of the three read ports. An accumulating result uses the third.
#[inline]
fn ports(inst: &Inst) -> [Option<Reg>; 3] {
    let vgpr = |index: usize| inst.sources[index].reg().filter(|reg| reg.is_vgpr());
    [vgpr(0), vgpr(1), if inst.info().has(Props::READS_DEF) { inst.defs[0] } else { vgpr(2) }]
}

#[inline]
fn banks_differ(x: &Inst, y: &Inst, target: Target) -> bool {
    let differ = |a: Option<Reg>, b: Option<Reg>, banks| a.zip(b).is_none_or(|(a, b)| (a.0 ^ b.0) % banks != 0);
    // RDNA 4 reads the source of a second move through the third port.
    let are_moves = x.opcode == Opcode::V_MOV_B32 && y.opcode == x.opcode && target.generation() >= 12;
    let (x_ports, y_ports) = (ports(x), if are_moves { [None; 3] } else { ports(y) });
    differ(x.defs[0], y.defs[0], 2)
        && [4, 4, 2].into_iter().enumerate().all(|(port, banks)| differ(x_ports[port], y_ports[port], banks))
}

/// The hardware's rules on register banks and scalar values.
#[inline]
pub(crate) fn operands_fit(x: &Inst, y: &Inst, target: Target) -> bool {
    let (x_codes, y_codes) = (x.codes(), y.codes());
    let (x_scalars, y_scalars) = (x_codes.scalar_values(), y_codes.scalar_values());
    let distinct = || {
        // The VCC of v_cndmask_b32, the only register that can be a third scalar source, has a path of its own.
        let values = |codes: Codes, scalars: u8| {
            (0..3)
                .filter(move |place| scalars >> place & 1 != 0)
                .map(move |place| (codes.0[place], place == 2 && codes.0[place] != LITERAL))
        };
        let all = || values(x_codes, x_scalars).chain(values(y_codes, y_scalars));
        all().enumerate().filter(|&(index, value)| !all().take(index).any(|other| other == value)).count()
    };
    banks_differ(x, y, target)
        && (x.extra, y.extra) == (Extra::None, Extra::None)
        && x.literal().zip(y.literal()).is_none_or(|(a, b)| a == b)
        && (x_scalars.count_ones() + y_scalars.count_ones() <= 2 || distinct() <= 2)
}

impl Inst {
    /// Whether an instruction whose encoding is selected could be half of a VOPD pair.
    #[inline]
    pub fn may_dual_issue(&self, target: Target) -> bool {
        let codes = self.codes();
        let sgprs = codes.scalar_values() & !codes.places(|code| code == LITERAL);
        self.encoding.is_some_and(Encoding::is_short_valu)
            & self.opcode.codes(target).dual_y.is_some()
            & matches!(self.extra, Extra::None)
            & (sgprs & sgprs.wrapping_sub(1) == 0)
    }
}

/// Arranges two instructions that [`Inst::may_dual_issue`], `first` being the earlier in program order, as the X and Y
/// of a pair with the same effect. Swaps commutative sources to avoid bank conflicts.
pub fn dual_pair(first: &Inst, second: &Inst, target: Target) -> Option<(Inst, Inst)> {
    let feeds = |writer: &Inst, reader: &Inst| reader.sources.iter().any(|source| source.reg() == writer.defs[0]);
    let fits_x = |inst: &Inst| inst.opcode.codes(target).dual_x.is_some();
    // RDNA 4 forbids X to overwrite a source of Y; keeping to that costs little on RDNA 3.
    let (x, y) = match () {
        () if feeds(first, second) => return None,
        () if fits_x(first) => (first, second),
        () if fits_x(second) && !feeds(second, first) => (second, first),
        () => return None,
    };
    let swapped =
        |inst: &Inst| inst.commuted().filter(|swapped| swapped.sources[1].is_vgpr() && swapped.may_dual_issue(target));
    let (x, y) = if banks_differ(x, y, target) {
        (*x, *y)
    } else {
        let with_y_swapped = swapped(y).filter(|y| banks_differ(x, y, target)).map(|y| (*x, y));
        with_y_swapped.or_else(|| Some((swapped(x)?, *y)))?
    };
    operands_fit(&x, &y, target)
        .then_some((Inst { encoding: Some(Encoding::DualX), ..x }, Inst { encoding: Some(Encoding::DualY), ..y }))
}
