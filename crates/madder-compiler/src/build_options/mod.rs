//! The option strings that OpenCL applications pass to `clBuildProgram`: another spelling of [`Options`].

mod table;

use crate::Options;

/// Why an option string was refused.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildOptionError {
    /// The string cannot be split into words.
    #[error("the build options have a quote that is never closed")]
    Quote,
    /// No option has this name.
    #[error("unknown build option `{option}`; the nearest is `{nearest}`")]
    Unknown {
        /// The word as it was given.
        option: String,
        /// The most similar name.
        nearest: &'static str,
    },
    /// The value is missing or malformed.
    #[error("the build option `{option}` takes {expected}, not `{value}`")]
    Value {
        /// The option's name.
        option: &'static str,
        /// What it takes.
        expected: &'static str,
        /// What it was given.
        value: String,
    },
    /// The option asks for a kind of output that madder does not have.
    #[error("the build option `{0}` asks for an output that madder cannot make")]
    Impossible(String),
}

/// One row of the table of build options.
pub struct BuildOption {
    /// The heading that it is listed under.
    pub group: &'static str,
    /// What it does.
    pub help: &'static str,
    /// Its names, with spaces between them.
    names: &'static str,
    action: Action,
}

#[derive(Clone, Copy)]
enum Action {
    Flag(fn(&mut Options)),
    /// A flag that clang needs too.
    Shared(fn(&mut Options)),
    /// A name that starts with `-f` or `-m` also has its `no-` form, and any name takes `=0` or `=1`.
    Switch(fn(&mut Options, bool)),
    Number(fn(&mut Options, u32)),
    /// Takes what the text describes, and refuses anything else.
    Text(&'static str, fn(&mut Options, &str) -> Option<()>),
    /// The same, with an empty value if there is no `=`.
    OptionalText(&'static str, fn(&mut Options, &str) -> Option<()>),
    /// Names a part that madder does not have. If it takes a value, that may be the next word.
    Foreign {
        takes_value: bool,
    },
    /// Can only be off, or only on.
    Fixed(bool),
}

/// What a word says about an option that it names.
enum Given<'a> {
    Bare,
    Negated,
    Value(&'a str),
}

impl BuildOption {
    /// Every option, in the order of the reference page.
    pub fn all() -> impl Iterator<Item = BuildOption> {
        let rows = |&(group, rows): &(_, &'static [table::Row])| {
            rows.iter().map(move |&(names, action, help)| BuildOption { group, help, names, action })
        };
        table::GROUPS.iter().flat_map(rows)
    }

    /// Its names.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    /// Each name, with the form of its value.
    pub fn usages(&self) -> impl Iterator<Item = String> {
        self.names().map(|name| match self.action {
            Action::Switch(_) if has_negation(name) => format!("{}[no-]{}", &name[..2], &name[2..]),
            Action::Switch(_) => format!("{name}[=0]"),
            Action::Number(_) => format!("{name}=N"),
            Action::Text(value, _) => format!("{name}{}{value}", if is_joined(name) { " " } else { "=" }),
            Action::OptionalText(value, _) => format!("{name}[={value}]"),
            Action::Foreign { takes_value: true } => format!("{name}=VALUE"),
            _ => name.into(),
        })
    }

    fn matches<'a>(&self, word: &'a str) -> Option<(&'static str, Given<'a>)> {
        let is_negatable = matches!(self.action, Action::Switch(_) | Action::Foreign { .. } | Action::Fixed(_));
        self.names().find_map(|name| {
            let given = match word.strip_prefix(name) {
                Some("") => Given::Bare,
                Some(value) if is_joined(name) => Given::Value(value),
                Some(rest) => Given::Value(rest.strip_prefix('=')?),
                None if is_negatable && has_negation(name) => {
                    (word.strip_prefix(&name[..2])?.strip_prefix("no-")? == &name[2..]).then_some(Given::Negated)?
                }
                None => return None,
            };
            Some((name, given))
        })
    }

    /// `next` gives the following word, for a value that is not attached.
    fn apply(
        &self,
        word: &str,
        options: &mut Options,
        next: &mut dyn FnMut() -> String,
    ) -> Option<Result<(), BuildOptionError>> {
        let (option, given) = self.matches(word)?;
        let is_on = match given {
            Given::Bare | Given::Value("1") => Some(true),
            Given::Negated | Given::Value("0") => Some(false),
            Given::Value(_) => None,
        };
        let value = match (given, self.action) {
            (Given::Value(value), _) => value.to_owned(),
            (Given::Bare, Action::Number(_) | Action::Text(..) | Action::Foreign { takes_value: true }) => next(),
            _ => String::new(),
        };
        let (applied, expected) = match self.action {
            Action::Flag(apply) => (value.is_empty().then(|| apply(options)), "no value"),
            Action::Shared(apply) => {
                options.source.clang_arguments.push(option.into());
                (value.is_empty().then(|| apply(options)), "no value")
            }
            Action::Switch(apply) => (is_on.map(|is_on| apply(options, is_on)), "0 or 1"),
            Action::Number(apply) => (value.parse().ok().map(|number| apply(options, number)), "a whole number"),
            Action::Text(expected, _) if value.is_empty() => (None, expected),
            Action::Text(expected, apply) | Action::OptionalText(expected, apply) => (apply(options, &value), expected),
            Action::Foreign { takes_value } => {
                options.notes.extend((takes_value || is_on != Some(false)).then(|| has_no_effect(option)));
                (Some(()), "")
            }
            Action::Fixed(state) if is_on == Some(state) => (Some(()), ""),
            Action::Fixed(_) => return Some(Err(BuildOptionError::Impossible(word.into()))),
        };
        Some(applied.ok_or(BuildOptionError::Value { option, expected, value }))
    }
}

fn has_no_effect(option: &str) -> String {
    format!("`{option}` names a part that madder does not have, and changes nothing")
}

fn has_negation(name: &str) -> bool {
    name.starts_with("-f") && !matches!(name, "-fast-fma" | "-fast-fmaf" | "-fe-gen-spirv")
        || name.starts_with("-m") && name != "-mem2reg"
}

/// Whether the value follows with no `=`.
fn is_joined(name: &str) -> bool {
    matches!(name, "-D" | "-I" | "-x")
}

impl Options {
    /// Applies an OpenCL option string, such as `-cl-mad-enable -D SIZE=4`. Words are split as a shell splits them.
    /// [`BuildOption::all`] lists the options.
    pub fn apply_build_options(&mut self, text: &str) -> Result<(), BuildOptionError> {
        // A backslash separates folders on Windows, where it escapes nothing.
        let text = if cfg!(windows) { text.replace('\\', "/") } else { text.into() };
        let mut words = shlex::split(&text).ok_or(BuildOptionError::Quote)?.into_iter();
        while let Some(word) = words.next() {
            let mut next = || words.next().unwrap_or_default();
            BuildOption::all().find_map(|row| row.apply(&word, self, &mut next)).unwrap_or_else(|| {
                let (name, names) =
                    (word.split('=').next().unwrap_or_default(), BuildOption::all().flat_map(|row| row.names()));
                let nearest = names.min_by_key(|known| strsim::levenshtein(known, name)).unwrap_or_default();
                Err(BuildOptionError::Unknown { option: word.clone(), nearest })
            })?;
        }
        Ok(())
    }
}
