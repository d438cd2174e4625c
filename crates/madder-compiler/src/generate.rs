//! From the IR of a module to the code of its kernels, on one thread or on several.

use std::sync::atomic::{AtomicUsize, Ordering};

use madder_codegen::{Codegen, Launch};
use madder_ir::Module;
use madder_object::{Data, DataPointer, Function, Place, Program};

use crate::{Emit, Error, Options};

/// The alignment that the IR promises for a module's data.
const DATA_ALIGN: u32 = 256;
/// Fewer IR instructions than this are compiled before another thread has started and warmed its memory.
const INSTRUCTIONS_PER_THREAD: usize = 1000;

/// One kernel's functions, numbered from zero, and the text of their IR if it is wanted.
type Compiled = Result<(Vec<Function>, String), Error>;

/// The code of every kernel, and if it is wanted the text of their IR. HSA kernels have no launches.
pub(crate) fn generate_kernels(
    codegens: &mut Vec<Codegen>,
    module: &Module,
    launches: &[Launch],
    options: &Options,
) -> Result<(Program, String), Error> {
    let (back_end, next) = (options.for_back_end(options.checked_wave()?), AtomicUsize::new(0));
    let work = |codegen: &mut Codegen| {
        let mut done: Vec<(usize, Compiled)> = Vec::new();
        codegen.begin_module(module);
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(kernel) = module.kernels.get(index)
        {
            let mut functions = Vec::new();
            if let Err(cause) = codegen.compile(module, kernel, &back_end, launches.get(index).copied(), &mut functions)
            {
                // Every earlier kernel has been taken, so the first error is found whatever the threads do.
                next.store(module.kernels.len(), Ordering::Relaxed);
                done.push((index, Err(Error::Kernel { name: kernel.name.clone(), cause })));
                break;
            }
            let listing = codegen.optimized().filter(|_| options.emit == Emit::Ir).map(ToString::to_string).collect();
            done.push((index, Ok((functions, listing))));
        }
        done
    };
    let threads = thread_count(module, options);
    codegens.resize_with(codegens.len().max(threads), Codegen::default);
    let (own, others) = codegens[..threads].split_first_mut().expect("there is at least one thread");
    let mut done = std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let start = |codegen| std::thread::Builder::new().spawn_scoped(scope, || work(codegen)).ok();
        let helpers: Vec<_> = others.iter_mut().filter_map(start).collect();
        let mut done = work(own);
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|&(index, _)| index);
    let (mut program, listing) =
        join(program_without_code(module, options), done.into_iter().map(|(_, compiled)| compiled))?;
    if options.source.debug_info {
        own.report.positions =
            program.functions.iter_mut().map(|function| std::mem::take(&mut function.positions)).collect();
    }
    Ok((program, listing))
}

fn thread_count(module: &Module, options: &Options) -> usize {
    let size: usize = module.functions.iter().map(|function| function.insts.len()).sum();
    let jobs = if options.reports.any() { 1 } else { options.jobs.get() };
    jobs.min(module.kernels.len()).min(size / INSTRUCTIONS_PER_THREAD).max(1)
}

fn join(mut program: Program, kernels: impl Iterator<Item = Compiled>) -> Result<(Program, String), Error> {
    let mut listing = String::new();
    for compiled in kernels {
        let ((mut functions, text), first) = (compiled?, program.functions.len() as u32);
        for fixup in functions.iter_mut().flat_map(|function| &mut function.fixups) {
            if let Place::Function(index) = &mut fixup.place {
                *index += first;
            }
        }
        program.functions.append(&mut functions);
        listing += &text;
    }
    Ok((program, listing))
}

fn program_without_code(module: &Module, options: &Options) -> Program {
    let data = |bytes: &[u8]| Data { bytes: bytes.to_vec(), align: DATA_ALIGN, ..Data::default() };
    let relocation = |pointer: &madder_ir::DataPointer| {
        let place = if pointer.to_writable { Place::Variable } else { Place::Constant };
        DataPointer { offset: pointer.offset.into(), place: place(pointer.target) }
    };
    Program {
        constants: data(&module.constant_data),
        variables: Data {
            pointers: module.data_pointers.iter().map(relocation).collect(),
            ..data(&module.writable_data)
        },
        printf: module.printf_formats.clone(),
        version: if options.code_object_v6 { 6 } else { 5 },
        ..Program::default()
    }
}
