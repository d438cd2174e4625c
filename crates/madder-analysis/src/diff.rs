//! Compares the statistics of two versions of some kernels.

use std::collections::HashMap;
use std::fmt;
use std::path::{Component, Path};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::KernelStats;

/// A kernel's figures, and the file that it came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The path, as it was given.
    pub file: String,
    /// The figures.
    #[serde(flatten)]
    pub kernel: KernelStats,
}

/// A figure that can get better or worse.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    /// Its name in limits and in reports.
    pub name: &'static str,
    /// Its value for a kernel.
    pub of: fn(&KernelStats) -> u64,
}

impl Metric {
    /// From the one that matters most.
    pub const ALL: [Metric; 9] = [
        Metric { name: "occupancy", of: |kernel| kernel.occupancy.into() },
        Metric { name: "scratch", of: |kernel| kernel.scratch_bytes.into() },
        Metric { name: "spills", of: |kernel| u64::from(kernel.vgpr_spills) + u64::from(kernel.sgpr_spills) },
        Metric { name: "instructions", of: |kernel| kernel.instructions.into() },
        Metric { name: "cycles", of: |kernel| kernel.estimated_cycles },
        Metric { name: "vgprs", of: |kernel| kernel.vgprs.into() },
        Metric { name: "sgprs", of: |kernel| kernel.sgprs.into() },
        Metric { name: "lds", of: |kernel| kernel.lds_bytes.into() },
        Metric { name: "bytes", of: |kernel| kernel.code_bytes },
    ];

    /// How it has changed between two versions of a kernel.
    pub fn change(self, old: &KernelStats, new: &KernelStats) -> Change {
        Change { metric: self.name, old: (self.of)(old), new: (self.of)(new) }
    }
}

/// The two values of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The metric's name.
    pub metric: &'static str,
    /// Its value before.
    pub old: u64,
    /// Its value after.
    pub new: u64,
}

impl Change {
    /// By how much it is worse; negative if it is better. Only of occupancy is more better.
    pub fn loss(self) -> i128 {
        (i128::from(self.new) - i128::from(self.old)) * if self.metric == "occupancy" { -1 } else { 1 }
    }

    /// Such as `+2.5%`.
    pub fn percentage(self) -> String {
        match (self.old, self.new) {
            (old, new) if old == new => String::new(),
            (0, _) => "new".into(),
            (old, new) => format!("{:+.1}%", 100.0 * (new as f64 - old as f64) / old as f64),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} → {}", self.metric, self.old, self.new)
    }
}

/// How much worse a metric may get, written as `vgprs=4` or `instructions=2%`.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    metric: &'static str,
    amount: f64,
    is_percentage: bool,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Limit, String> {
        let read = |(name, amount): (&str, &str)| {
            let (metric, number) =
                (Metric::ALL.iter().find(|metric| metric.name == name)?.name, amount.strip_suffix('%'));
            let amount = number.unwrap_or(amount).parse().ok().filter(|amount: &f64| *amount >= 0.0)?;
            Some(Limit { metric, amount, is_percentage: number.is_some() })
        };
        let names = || Metric::ALL.map(|metric| metric.name).join(", ");
        text.split_once('=')
            .and_then(read)
            .ok_or_else(|| format!("write METRIC=N or METRIC=N%, where the metrics are {}", names()))
    }
}

impl Limit {
    /// Whether a change is of this limit's metric, and beyond it.
    pub fn is_broken_by(self, change: Change) -> bool {
        let allowed = if self.is_percentage { self.amount * change.old as f64 / 100.0 } else { self.amount };
        change.metric == self.metric && change.loss() as f64 > allowed
    }
}

/// A kernel whose figures differ.
#[derive(Clone, Debug, Serialize)]
pub struct Changed {
    /// Its file, its name and its target.
    pub kernel: String,
    /// Whether the first of its changes, which matters most, is for the worse.
    pub is_hurt: bool,
    /// The metrics that differ.
    pub changes: Vec<Change>,
}

/// A metric over all the kernels that both versions have.
#[derive(Clone, Debug, Serialize)]
pub struct Total {
    /// The sums.
    #[serde(flatten)]
    pub change: Change,
    /// The kernels in which it is better.
    pub helped: usize,
    /// The kernels in which it is worse.
    pub hurt: usize,
}

/// What has changed.
#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    /// How many kernels both versions have.
    pub compared: usize,
    /// One for each metric.
    pub totals: Vec<Total>,
    /// Those that are hurt come first.
    pub changed: Vec<Changed>,
    /// The kernels that only the new version has.
    pub added: Vec<String>,
    /// The kernels that only the old version has.
    pub removed: Vec<String>,
}

/// Each row's path, without the folders that all of them start with.
fn relative_paths(rows: &[Row]) -> Vec<String> {
    let paths: Vec<Vec<Component>> = rows.iter().map(|row| Path::new(&row.file).components().collect()).collect();
    let shared = |path: &Vec<Component>| {
        path.iter().zip(&paths[0]).take_while(|(a, b)| a == b).count().min(path.len().saturating_sub(1))
    };
    let skipped = paths.iter().map(shared).min().unwrap_or(0);
    let join = |path: &Vec<Component>| {
        path[skipped..].iter().map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
    };
    paths.iter().map(join).collect()
}

/// For each new row, the old one that it is a version of.
fn pair(sides: [&[Row]; 2], paths: &[Vec<String>; 2]) -> Vec<Option<usize>> {
    let are_single_files = sides.iter().all(|rows| rows.iter().all(|row| row.file == rows[0].file));
    let (mut partners, mut is_taken) = (vec![None; sides[1].len()], vec![false; sides[0].len()]);
    // Each round asks less: first the path, then the file's name, and between two files neither, nor at last the target.
    for round in 0..if are_single_files { 4 } else { 2 } {
        let key = |side: usize, index: usize| {
            let (path, kernel) = (paths[side][index].as_str(), &sides[side][index].kernel);
            let file = [path, path.rsplit('/').next().unwrap_or(""), "", ""][round];
            (file, kernel.name.as_str(), if round < 3 { kernel.target.as_str() } else { "" })
        };
        let mut open: HashMap<_, Vec<usize>> = HashMap::new();
        (0..is_taken.len())
            .rev()
            .filter(|&old| !is_taken[old])
            .for_each(|old| open.entry(key(0, old)).or_default().push(old));
        for (new, partner) in partners.iter_mut().enumerate().filter(|(_, partner)| partner.is_none()) {
            *partner = open.get_mut(&key(1, new)).and_then(Vec::pop).inspect(|&old| is_taken[old] = true);
        }
    }
    partners
}

/// Pairs the kernels by file, name and target, and compares them.
pub fn diff(old: &[Row], new: &[Row]) -> Diff {
    let (sides, paths) = ([old, new], [relative_paths(old), relative_paths(new)]);
    let partners = pair(sides, &paths);
    let name = |side: usize, index: usize| {
        let kernel = &sides[side][index].kernel;
        format!("{}:{} ({})", paths[side][index], kernel.name, kernel.target)
    };
    let total = |metric: Metric| Total { change: Change { metric: metric.name, old: 0, new: 0 }, helped: 0, hurt: 0 };
    let (mut totals, mut changed, mut added, mut is_kept) =
        (Metric::ALL.map(total), Vec::new(), Vec::new(), vec![false; old.len()]);
    for (index, partner) in partners.into_iter().enumerate() {
        let Some(partner) = partner else {
            added.push(name(1, index));
            continue;
        };
        is_kept[partner] = true;
        let mut changes = Metric::ALL.map(|metric| metric.change(&old[partner].kernel, &new[index].kernel)).to_vec();
        for (Total { change: sum, helped, hurt }, change) in totals.iter_mut().zip(&changes) {
            (sum.old, sum.new) = (sum.old.saturating_add(change.old), sum.new.saturating_add(change.new));
            (*helped, *hurt) = (*helped + usize::from(change.loss() < 0), *hurt + usize::from(change.loss() > 0));
        }
        changes.retain(|change| change.loss() != 0);
        changed.extend(changes.first().map(|first| first.loss() > 0).map(|is_hurt| Changed {
            kernel: name(1, index),
            is_hurt,
            changes,
        }));
    }
    changed.sort_by_key(|kernel| !kernel.is_hurt);
    let removed = (0..old.len()).filter(|&index| !is_kept[index]).map(|index| name(0, index)).collect();
    Diff { compared: new.len() - added.len(), totals: totals.into(), changed, added, removed }
}
