//! Finds work-items that use the same bytes of a buffer with no barrier between them.

use foldhash::{HashMap, HashSet};
use madder_emu::{Event, Use};

#[derive(Clone, Copy)]
struct Visit {
    workgroup: u32,
    barriers: u32,
    item: u16,
    how: Use,
}

impl Visit {
    fn races_with(self, other: Visit) -> bool {
        let is_ordered =
            self.workgroup == other.workgroup && (self.item == other.item || self.barriers != other.barriers);
        !is_ordered && (self.how != other.how || self.how == Use::Write)
    }
}

pub fn has_race(trace: &[Event]) -> bool {
    let changed_word = |event: &Event| match *event {
        Event::Access { address, how: Use::Write | Use::Atomic, .. } => Some(address / 4),
        _ => None,
    };
    let changed: HashSet<u64> = trace.iter().filter_map(changed_word).collect();
    // For each byte its last change, and the first and the last read since.
    let mut visits: HashMap<u64, [Option<Visit>; 3]> = HashMap::default();
    let (mut workgroup, mut barriers) = (0, 0);
    for &event in trace {
        match event {
            Event::Workgroup => workgroup += 1,
            Event::Barrier => barriers += 1,
            Event::Access { address, size, item, how } if changed.contains(&(address / 4)) => {
                let visit = Visit { workgroup, barriers, item, how };
                for byte in address..address + u64::from(size) {
                    let earlier = visits.entry(byte).or_default();
                    if earlier.iter().flatten().any(|&other| visit.races_with(other)) {
                        return true;
                    }
                    let [change, first_read, _] = *earlier;
                    *earlier = match how {
                        Use::Read => [change, first_read.or(Some(visit)), Some(visit)],
                        _ => [Some(visit), None, None],
                    };
                }
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unordered_uses_with_a_store_race() {
        let at = |address, item, how| Event::Access { address, size: 2, item, how };
        assert!(has_race(&[at(0, 0, Use::Write), at(0, 1, Use::Write)]));
        assert!(has_race(&[at(0, 0, Use::Read), at(0, 1, Use::Read), at(0, 1, Use::Write)]));
        assert!(has_race(&[at(0, 0, Use::Write), Event::Workgroup, at(0, 0, Use::Read)]));
        assert!(!has_race(&[at(0, 0, Use::Write), Event::Barrier, at(0, 1, Use::Read)]));
        assert!(!has_race(&[at(0, 0, Use::Write), at(2, 1, Use::Write), at(0, 0, Use::Read)]));
        assert!(!has_race(&[at(0, 0, Use::Atomic), at(0, 1, Use::Atomic)]));
    }
}
