//! Runs a launch on the emulator.

use madder_emu::{ArgValue, Emulator, Error, Event, Sampler};
use madder_object::{CodeObject, FloatMode, KernelInfo};

use super::inputs::Launch;
use super::judge::Rules;
use super::parameter::{Kind, Parameter};
use super::races::has_race;
use super::timing::{self, Cost};

/// The LDS that a kernel's local pointers share.
const LOCAL_BYTES: u32 = 32 << 10;

/// The final bytes of each parameter that is memory; the others have none.
pub type Results = Vec<Vec<u8>>;

/// One kernel of one compiler's code.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub object: &'a CodeObject,
    pub kernel: &'a str,
    pub parameters: &'a [Parameter],
}

pub struct Run {
    /// The results, and the number of instructions executed.
    pub outcome: Result<(Results, u64), Error>,
    /// How many bytes of code were executed.
    pub reached: u64,
    trace: Vec<Event>,
}

impl<'a> Code<'a> {
    pub fn info(self) -> &'a KernelInfo {
        &self.object.kernel(self.kernel).expect("the kernel is in the object").info
    }

    pub fn run(self, launch: &Launch, limit: u64) -> Run {
        self.run_with(launch, |emulator| emulator.instruction_limit = limit)
    }

    pub fn cost(self, launch: &Launch) -> anyhow::Result<Cost> {
        let mut emulator = Emulator::new(self.object)?;
        emulator.paths = Some(Vec::new());
        self.launch(&mut emulator, launch)?;
        timing::cost(self.object, self.info(), &emulator.paths.unwrap_or_default())
    }

    /// What is wrong with a launch that gave these results, if anything is seen to be.
    pub fn flaw(self, launch: &Launch, results: &Results, limit: u64) -> Option<&'static str> {
        let run = self.run_with(launch, |emulator| {
            (emulator.instruction_limit, emulator.trace) = (limit, Some(Vec::new()));
            (emulator.reverse_order, emulator.check_races) = (true, true);
        });
        match run.outcome {
            Ok((reversed, _)) if reversed != *results || has_race(&run.trace) => {
                Some("its work-items race on a buffer")
            }
            Ok(_) if run.trace.contains(&Event::Unwritten) => {
                Some("it reads local or private memory that nothing wrote")
            }
            // AMD's library gives literal samplers an opaque border from GFX10 on; OpenCL's is transparent.
            Ok(_) => {
                run.trace.contains(&Event::Border).then_some("it samples a border, which AMD's library gets wrong")
            }
            Err(_) => Some("it races on LDS or skips a barrier"),
        }
    }

    /// Whether the launch reads scratch that nothing wrote, or leaves it.
    pub fn misuses_scratch(self, launch: &Launch, limit: u64) -> bool {
        let run =
            self.run_with(launch, |emulator| (emulator.instruction_limit, emulator.trace) = (limit, Some(Vec::new())));
        run.trace.contains(&Event::Unwritten)
            || matches!(run.outcome, Err(Error::Fault(fault)) if fault.cause.contains("of scratch"))
    }

    /// The results when all arithmetic rounds up, when it rounds down, and if the rules allow when it flushes denormals.
    pub fn with_other_rounding(self, launch: &Launch, rules: Rules, limit: u64) -> Vec<Results> {
        let usual = self.info().float_mode;
        let [up, down] = [1, 2].map(|mode| FloatMode { round_32: mode, round_16_64: mode, ..usual });
        let flushing = rules.is_relaxed.then_some(FloatMode { denorm_32: FloatMode::FLUSH_DENORMALS, ..usual });
        let run = |mode| {
            let mut object = self.object.clone();
            object.kernels.iter_mut().for_each(|kernel| kernel.info.float_mode = mode);
            Some(Code { object: &object, ..self }.run(launch, limit).outcome.ok()?.0)
        };
        [up, down].into_iter().chain(flushing).filter_map(run).collect()
    }

    fn run_with(self, launch: &Launch, configure: impl FnOnce(&mut Emulator)) -> Run {
        match Emulator::new(self.object) {
            Err(error) => Run { outcome: Err(error), reached: 0, trace: Vec::new() },
            Ok(mut emulator) => {
                configure(&mut emulator);
                let outcome = self.launch(&mut emulator, launch);
                Run { outcome, reached: emulator.code_bytes_reached(), trace: emulator.trace.unwrap_or_default() }
            }
        }
    }

    fn launch(self, emulator: &mut Emulator, launch: &Launch) -> Result<(Results, u64), Error> {
        let declared: Vec<_> = self.info().signature.explicit().collect();
        // A shader's buffer lengths come last, and are named after their buffers.
        let length_of = |name: &str| {
            let index = declared.iter().position(|arg| arg.name.as_deref() == name.strip_suffix(".length"))?;
            Some((launch.contents.get(index)?.len() as u32).to_le_bytes())
        };
        let lengths = declared.iter().skip(self.parameters.len()).filter_map(|arg| length_of(arg.name.as_deref()?));
        let lengths: Vec<_> = lengths.collect();
        let locals = self.parameters.iter().filter(|parameter| parameter.kind == Kind::Local).count() as u32;
        let (mut arguments, mut places) = (Vec::new(), Vec::new());
        for (index, ((parameter, bytes), arg)) in
            self.parameters.iter().zip(&launch.contents).zip(&declared).enumerate()
        {
            let (name, mut buffer, mut image) = (format!("argument {index}"), None, None);
            arguments.push(match parameter.kind {
                Kind::Value => ArgValue::Bytes(&bytes[..bytes.len().min(arg.size as usize)]),
                Kind::Local => ArgValue::Lds(LOCAL_BYTES / locals.next_power_of_two()),
                Kind::Buffer => buffer.insert(emulator.allocate(name, bytes.to_vec())?).argument(),
                Kind::Image(layout) => {
                    image.insert(emulator.allocate_image(&name, layout, bytes)?).descriptor.argument()
                }
                Kind::Sampler { is_normalised } => {
                    emulator.allocate_sampler(&name, Sampler { is_normalised, ..Sampler::default() })?.argument()
                }
            });
            places.push((buffer, image));
        }
        arguments.extend(lengths.iter().map(|length| ArgValue::Bytes(length)));
        let statistics = emulator.launch(self.kernel, &launch.grid, &arguments)?;
        let contents = |place| match place {
            (Some(buffer), _) => emulator.contents(buffer).to_vec(),
            (_, Some(image)) => emulator.image_contents(image),
            _ => Vec::new(),
        };
        Ok((places.into_iter().map(contents).collect(), statistics.instructions))
    }
}
