//! Finds and kills processes that have left their group or outlived their parent.
//!
//! A process id cannot identify them, because it may have been reused. Instead, each child carries
//! a mark in its environment, which its own children inherit.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

use super::group_record::GroupRecord;
use super::launcher::{Launcher, MARK};
use super::process_list::group_of;

/// Sweeps repeat, because a process may fork before it is killed, and takes a moment to die.
const MAX_SWEEPS: usize = 100;
/// How far a process's age, which `ps` gives in whole seconds, may be from that of its record.
const AGE_TOLERANCE: Duration = Duration::from_secs(2);

/// Kills the groups that are recorded in `temp_root`. A process of another age has only been given
/// the same id.
pub fn end_recorded(temp_root: &Path) {
    for (leader, started) in GroupRecord::all_in(temp_root).filter(|(leader, _)| *leader > 1) {
        let age =
            parse_age(&String::from_utf8_lossy(&ps(&["-o", "etime=", "-p", &leader.to_string()])));
        let is_same =
            age.zip(started.elapsed().ok()).is_some_and(|(a, b)| a.abs_diff(b) <= AGE_TOLERANCE);
        if let Some(group) = Pid::from_raw(leader).filter(|_| is_same) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

fn ps(args: &[&str]) -> Vec<u8> {
    let output = Launcher::default().output(Command::new("ps").args(args), None);
    output.map(|output| output.stdout).unwrap_or_default()
}

/// Reads `[[DAYS-]HOURS:]MINUTES:SECONDS`.
fn parse_age(text: &str) -> Option<Duration> {
    let parts = text.trim().rsplit([':', '-']).zip([1, 60, 60 * 60, 24 * 60 * 60]);
    parts
        .map(|(part, seconds)| {
            Some(Duration::from_secs(u64::from(part.parse::<u32>().ok()?) * seconds))
        })
        .sum()
}

/// Kills every process whose mark is `folder` or a path in it, and the rest of its group.
pub fn end(folder: &Path) {
    for _ in 0..MAX_SWEEPS {
        let found: Vec<_> = marked(folder).into_iter().filter(|&pid| pid != getpid()).collect();
        if found.is_empty() {
            return;
        }
        for pid in found {
            // A signal to group 1 goes to every process that the user has.
            let is_theirs = |&group: &Pid| !group.is_init() && Some(group) != group_of(getpid());
            if let Some(group) = group_of(pid).filter(is_theirs) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            let _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(Duration::from_millis(5));
    }
}

fn is_mark(entry: &[u8], folder: &Path) -> bool {
    let value = entry.strip_prefix(MARK.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
    value.is_some_and(|value| Path::new(OsStr::from_bytes(value)).starts_with(folder))
}

#[cfg(target_os = "linux")]
fn marked(folder: &Path) -> Vec<Pid> {
    let is_marked = |pid: &Pid| {
        let environment = std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero()));
        environment.is_ok_and(|all| all.split(|&byte| byte == 0).any(|it| is_mark(it, folder)))
    };
    super::process_list::all().filter(is_marked).collect()
}

/// `ps -E` prints each process's environment after its arguments.
#[cfg(not(target_os = "linux"))]
fn marked(folder: &Path) -> Vec<Pid> {
    let if_marked = |line: &[u8]| {
        let mut words = line.trim_ascii().split(|&byte| byte == b' ');
        let pid = Pid::from_raw(std::str::from_utf8(words.next()?).ok()?.parse().ok()?)?;
        words.any(|entry| is_mark(entry, folder)).then_some(pid)
    };
    let listing = ps(&["-axEww", "-o", "pid=,command="]);
    listing.split(|&byte| byte == b'\n').filter_map(if_marked).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_age_is_read_with_or_without_hours_and_days() {
        let ages = ["  01:02\n", "03:00:00", "2-00:00:01", ""].map(super::parse_age);
        assert_eq!(
            ages.map(|age| Some(age?.as_secs())),
            [Some(62), Some(10_800), Some(172_801), None]
        );
    }
}
