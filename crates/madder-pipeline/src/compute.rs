//! The compute stage.

use madder_codegen::Lanes;
use madder_ir::{Builder, Builtin, Value};
use madder_object::pal::{HardwareStage, UserData};
use madder_target::Feature;

use crate::stitch::{Body, Interface};
use crate::user_data::{UserSgprs, sgpr};
use crate::{Assembly, Options, Result};

pub(crate) struct Workgroup<'a> {
    pub user: &'a UserSgprs<'a>,
    /// The workgroup's ids follow the user SGPRs, unless they have registers of their own.
    pub id_sgprs: u32,
}

impl<'a> Workgroup<'a> {
    pub fn new(user: &'a UserSgprs<'a>, options: &Options) -> Self {
        Workgroup { user, id_sgprs: if options.target.has(Feature::ArchitectedSgprs) { 0 } else { 3 } }
    }
}

impl Interface for Workgroup<'_> {
    fn builtin(&mut self, b: &mut Builder, builtin: Builtin) -> Value {
        match builtin.split_dimension() {
            (Builtin::GroupIdX, dimension) if self.id_sgprs > 0 => sgpr(b, self.user.end() + dimension as u32),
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
        let mut workgroup = Workgroup::new(&user, self.options);
        body.stitch(self.begin(body.kernel, body.kernel.workgroup_size), &user, &mut workgroup)?;
        self.finish(&[body], user.launch(workgroup.id_sgprs, 0, Lanes::AsLaunched), user)
    }
}
