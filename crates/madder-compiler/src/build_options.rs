//! The option strings that OpenCL applications pass to `clBuildProgram`: another spelling of [`Options`].

use crate::{OptLevel, Options, Wave};

/// Why an option string was refused.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum BuildOptionError {
    #[error("the build options have a quote that is never closed")]
    Quote,
    #[error("unknown build option `{option}`; the nearest is `{nearest}`")]
    Unknown { option: String, nearest: &'static str },
    #[error("the build option `{0}` needs a value")]
    MissingValue(&'static str),
    #[error("the build option `{option}` takes a whole number, not `{value}`")]
    Number { option: &'static str, value: String },
}

#[derive(Clone, Copy)]
enum Action {
    Flag(fn(&mut Options)),
    /// A flag that clang needs too.
    SharedFlag(fn(&mut Options)),
    /// Followed by text, directly or as the next word.
    Text(fn(&mut Options, &str)),
    Number(fn(&mut Options, u32)),
}

fn unsafe_math(options: &mut Options) {
    let math = &mut options.math;
    (math.contract, math.no_signed_zeros, math.reassociate, math.relaxed_functions) = (Some(true), true, true, true);
}

const TABLE: &[(&str, Action)] = {
    use Action::*;
    &[
        ("-D", Text(|options, define| options.source.defines.push(define.into()))),
        ("-I", Text(|options, folder| options.source.include_dirs.push(folder.into()))),
        ("-w", SharedFlag(|_| {})),
        ("-Werror", SharedFlag(|_| {})),
        ("-O0", Flag(|options| options.opt_level = OptLevel::O0)),
        ("-O1", Flag(|options| options.opt_level = OptLevel::O1)),
        ("-O2", Flag(|options| options.opt_level = OptLevel::O2)),
        ("-O3", Flag(|options| options.opt_level = OptLevel::O3)),
        ("-Os", Flag(|options| options.opt_level = OptLevel::Size)),
        ("-cl-opt-disable", Flag(|options| options.opt_level = OptLevel::O0)),
        ("-cl-std=", Text(|options, version| options.source.clang_arguments.push(format!("-cl-std={version}")))),
        ("-cl-kernel-arg-info", SharedFlag(|_| {})),
        ("-cl-single-precision-constant", SharedFlag(|_| {})),
        ("-cl-strict-aliasing", SharedFlag(|_| {})),
        ("-cl-no-subgroup-ifp", Flag(|_| {})),
        ("-cl-uniform-work-group-size", Flag(|options| options.uniform_workgroups = true)),
        ("-cl-denorms-are-zero", Flag(|options| options.math.flush_denormals = true)),
        ("-cl-fp32-correctly-rounded-divide-sqrt", Flag(|options| options.math.exact_divide_sqrt = true)),
        ("-cl-mad-enable", Flag(|options| options.math.contract = Some(true))),
        ("-cl-no-signed-zeros", Flag(|options| options.math.no_signed_zeros = true)),
        ("-cl-finite-math-only", SharedFlag(|options| options.math.finite_only = true)),
        ("-cl-unsafe-math-optimizations", Flag(unsafe_math)),
        (
            "-cl-fast-relaxed-math",
            SharedFlag(|options| {
                unsafe_math(options);
                options.math.finite_only = true;
            }),
        ),
        ("-ffma-enable", Flag(|options| options.math.contract = Some(true))),
        ("-fno-fma-enable", Flag(|options| options.math.contract = Some(false))),
        ("-mcumode", Flag(|options| options.modes.compute_unit = true)),
        ("-mno-cumode", Flag(|options| options.modes.compute_unit = false)),
        ("-force-wgp-mode", Flag(|options| options.modes.compute_unit = false)),
        ("-force-wave-size-32", Flag(|options| options.wave = Some(Wave::W32))),
        ("-mtgsplit", Flag(|options| options.modes.split_workgroups = true)),
        ("-mkernarg-preload", Flag(|options| options.modes.preload_arguments = true)),
        ("-fsc-use-mubuf", Flag(|options| options.modes.buffers_for_global = true)),
        ("-fsc-use-buffer-for-hsa-global", Flag(|options| options.modes.buffers_for_global = true)),
        ("-limit-vector-registers=", Number(|options, count| options.max_vgprs = Some(count))),
        ("-limit-scalar-registers=", Number(|options, count| options.max_sgprs = Some(count))),
    ]
};

impl Options {
    /// Applies an OpenCL option string, such as `-cl-mad-enable -D SIZE=4`.
    pub fn apply_build_options(&mut self, text: &str) -> Result<(), BuildOptionError> {
        let mut words = shlex::split(text).ok_or(BuildOptionError::Quote)?.into_iter();
        while let Some(word) = words.next() {
            let takes_value = |action: &Action| matches!(action, Action::Text(_) | Action::Number(_));
            let row =
                TABLE.iter().find(|(name, action)| *name == word || takes_value(action) && word.starts_with(name));
            let Some(&(option, action)) = row else {
                let nearest = TABLE.iter().map(|row| row.0).min_by_key(|name| strsim::levenshtein(name, &word));
                return Err(BuildOptionError::Unknown { option: word, nearest: nearest.unwrap_or_default() });
            };
            let mut value = || match &word[option.len()..] {
                "" => words.next().filter(|_| !option.ends_with('=')).ok_or(BuildOptionError::MissingValue(option)),
                attached => Ok(attached.to_owned()),
            };
            match action {
                Action::Flag(apply) => apply(self),
                Action::SharedFlag(apply) => {
                    self.source.clang_arguments.push(option.into());
                    apply(self);
                }
                Action::Text(apply) => apply(self, &value()?),
                Action::Number(apply) => {
                    let value = value()?;
                    apply(self, value.parse().map_err(|_| BuildOptionError::Number { option, value })?);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    fn parse(text: &str) -> Result<Options, BuildOptionError> {
        let mut options = Options::new(Target::GFX1100);
        options.apply_build_options(text).map(|()| options)
    }

    #[test]
    fn values_follow_directly_or_as_the_next_word() {
        let options = parse("-DA=1 -D 'B=two words' -limit-vector-registers=24 -cl-fast-relaxed-math").unwrap();
        assert_eq!(options.source.defines, ["A=1", "B=two words"]);
        assert_eq!(options.max_vgprs, Some(24));
        assert!(options.math.finite_only && options.math.relaxed_functions);
        assert_eq!(options.source.clang_arguments, ["-cl-fast-relaxed-math"]);
    }

    #[test]
    fn mistakes_are_named() {
        let unknown = BuildOptionError::Unknown { option: "-cl-mad-enabel".into(), nearest: "-cl-mad-enable" };
        assert_eq!(parse("-cl-mad-enabel").unwrap_err(), unknown);
        assert_eq!(parse("-D").unwrap_err(), BuildOptionError::MissingValue("-D"));
        assert_eq!(parse("-D 'A").unwrap_err(), BuildOptionError::Quote);
        assert!(matches!(parse("-limit-vector-registers=many"), Err(BuildOptionError::Number { .. })));
    }
}
