//! The compute stage.

use madder_codegen::Lanes;
use madder_ir::{Builder, Builtin, Value};
use madder_object::pal::{HardwareStage, UserData};
use madder_target::Feature;

use crate::stitch::{Body, Interface};
use crate::user_data::{UserSgprs, sgpr};
use crate::{Assembly, Result};

struct Workgroup<'a> {
    user: &'a UserSgprs<'a>,
    /// Whether the workgroup's ids follow the user SGPRs, rather than have registers of their own.
    ids_follow: bool,
}

impl Interface for Workgroup<'_> {
    fn builtin(&mut self, b: &mut Builder, builtin: Builtin) -> Value {
        match builtin.split_dimension() {
            (Builtin::GroupIdX, dimension) if self.ids_follow => sgpr(b, self.user.end() + dimension as u32),
            (Builtin::GroupCountX, dimension) => self.user.workgroup_count(b, dimension),
            (Builtin::RemainderX | Builtin::GlobalOffsetX, _) => b.constant(builtin.ty(), 0),
            _ => b.builtin(builtin),
        }
    }
}

impl Assembly<'_> {
    pub(crate) fn compute(&mut self, body: &Body) -> Result<()> {
        let counts: &[_] =
            if body.survey.counts_workgroups { &[UserData::WorkgroupCounts, UserData::Unused] } else { &[] };
        let user = UserSgprs::plan(HardwareStage::Cs, counts, &[body], self.description, self.options)?;
        let ids_follow = !self.options.target.has(Feature::ArchitectedSgprs);
        body.stitch(
            self.begin(body.kernel, body.kernel.workgroup_size),
            &user,
            &mut Workgroup { user: &user, ids_follow },
        )?;
        self.finish(&[body], user.launch(if ids_follow { 3 } else { 0 }, 0, Lanes::AsLaunched), user)
    }
}
