//! The oldest note: pairs of a key and a value. A key is a register's address, or one of a few numbers beyond those.

use super::named::NO_SPILLS;
use super::{ApiStage, HardwareStage, Metadata, MetadataForm};

const FIRST_SPECIAL: u32 = 0x1000_0000;
const USER_DATA_LIMIT: u32 = 0x1000_001a;
const SPILL_THRESHOLD: u32 = 0x1000_0020;
/// These three are followed by the keys of the other hardware stages.
const VGPRS: u32 = 0x1000_0021;
const SGPRS: u32 = 0x1000_0028;
const SCRATCH_BYTES: u32 = 0x1000_0044;
const USES_VIEWPORTS: u32 = 0x1000_004f;
/// Two words with a byte for each of [`MAPPED`], which has a bit for each hardware stage.
const MAPPING: u32 = 0x1000_0052;
const MAPPED: [ApiStage; 6] =
    [ApiStage::Compute, ApiStage::Vertex, ApiStage::Hull, ApiStage::Domain, ApiStage::Geometry, ApiStage::Pixel];

impl Metadata {
    pub(super) fn to_pairs(&self) -> Vec<u8> {
        let mut pairs: Vec<_> = self.registers.0.iter().map(|(&address, &value)| [address, value]).collect();
        let mut mapping = 0u64;
        for (&stage, facts) in &self.stages {
            let counts = [[VGPRS, facts.vgprs], [SGPRS, facts.sgprs], [SCRATCH_BYTES, facts.scratch_bytes]];
            pairs.extend(counts.map(|[key, value]| [key + stage as u32, value]));
            for (byte, shader) in MAPPED.iter().enumerate() {
                mapping |= u64::from(facts.api_stages.contains(shader)) << (8 * byte + stage as usize);
            }
        }
        pairs.extend([
            [USER_DATA_LIMIT, self.user_data_limit],
            [SPILL_THRESHOLD, self.spill_threshold.unwrap_or(NO_SPILLS)],
            [USES_VIEWPORTS, self.uses_viewports.into()],
            [MAPPING, mapping as u32],
            [MAPPING + 1, (mapping >> 32) as u32],
        ]);
        pairs.into_iter().flatten().flat_map(u32::to_le_bytes).collect()
    }

    pub(super) fn add_pairs(&mut self, bytes: &[u8]) -> Result<(), String> {
        let (pairs, []) = bytes.as_chunks::<8>() else { return Err("a key has no value".into()) };
        self.forms.push(MetadataForm::Pairs);
        let mut mapping = 0;
        for pair in pairs.iter().copied().map(u64::from_le_bytes) {
            let (key, value) = (pair as u32, (pair >> 32) as u32);
            let stage_from = |first: u32| HardwareStage::ALL.get(key.wrapping_sub(first) as usize).copied();
            if let Some(stage) = stage_from(VGPRS) {
                self.stages.entry(stage).or_default().vgprs = value;
            } else if let Some(stage) = stage_from(SGPRS) {
                self.stages.entry(stage).or_default().sgprs = value;
            } else if let Some(stage) = stage_from(SCRATCH_BYTES).filter(|_| value > 0) {
                self.stages.entry(stage).or_default().scratch_bytes = value;
            }
            match key {
                ..FIRST_SPECIAL => self.registers.add(key, value),
                USER_DATA_LIMIT => self.user_data_limit = value,
                USES_VIEWPORTS => self.uses_viewports = value != 0,
                SPILL_THRESHOLD => self.spill_threshold = Some(value).filter(|&first| first < NO_SPILLS),
                _ if key & !1 == MAPPING => mapping |= u64::from(value) << (32 * (key & 1)),
                _ => {}
            }
        }
        for (&stage, facts) in &mut self.stages {
            let runs = |&(byte, _): &(usize, ApiStage)| mapping >> (8 * byte + stage as usize) & 1 != 0;
            facts.api_stages.extend(MAPPED.into_iter().enumerate().filter(runs).map(|(_, shader)| shader));
        }
        Ok(())
    }
}
