//! What a process and its descendants use, from `/proc`.

use std::fs;

/// The kernel reports CPU time in hundredths of a second.
const TICK_MS: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Tree(pub u32);

impl Tree {
    /// Descendants that have ended are counted in their parents.
    pub fn cpu_ms(self) -> f64 {
        let ticks = self.members().into_iter().flat_map(|member| {
            let stat = member.read("stat");
            let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
            Vec::from_iter(fields.skip(11).take(4).map(|ticks| ticks.parse::<f64>().unwrap()))
        });
        ticks.sum::<f64>() * TICK_MS
    }

    /// Itself first.
    pub fn members(self) -> Vec<Self> {
        let children = self.names_in("task").into_iter().flat_map(|thread| {
            let listed = self.read(&format!("task/{thread}/children"));
            Vec::from_iter(listed.split_whitespace().map(|child| Self(child.parse().unwrap())))
        });
        [self].into_iter().chain(children.flat_map(Self::members)).collect()
    }

    /// Of the first process alone. `field` is `VmRSS` for now, or `VmHWM` for the peak.
    pub fn memory_mb(self, field: &str) -> u64 {
        let status = self.read("status");
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    pub fn forget_peak(self) {
        fs::write(format!("/proc/{}/clear_refs", self.0), "5").unwrap();
    }

    /// `fd` lists its open files and sockets, and `task` its threads.
    pub fn names_in(self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(format!("/proc/{}/{folder}", self.0)).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    /// Empty for a process that has just ended.
    fn read(self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }
}
