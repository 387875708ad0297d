//! Starts every child process, and tells them when to stop.
//!
//! `clippy.toml` forbids starting a process anywhere else.

#![allow(clippy::disallowed_methods)]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::group_record::GroupRecord;
use super::mount::{self, Access, Mounts, Root};
use super::private_objects::PrivateObjects;
use super::process::{self, ProcessEnd, ProcessOutput, ProcessSpec, Signal};
use super::sandbox::{Grant, SandboxRules};
use super::{interrupt, memory, user_path};

/// The environment variable that marks a child, and that its own children inherit.
pub(super) const MARK: &str = "TOPO_MARK";

/// A clone stops when the original does. A [`child`](Self::child) can also be stopped alone.
#[derive(Clone, Debug, Default)]
pub struct Launcher {
    /// A path in a `TempRoot`, by which leftover processes are found and killed.
    mark: Option<PathBuf>,
    /// Where the running process groups are recorded.
    temp_root: Option<PathBuf>,
    stop: Arc<StopCondition>,
    view: Arc<ProcessView>,
    grant: Arc<Grant>,
    /// Whether a process may only be started in a view that has a sandbox.
    needs_sandbox: bool,
    /// The variables that stand in for this process's own.
    variables: Arc<Vec<(OsString, OsString)>>,
    objects: Option<Arc<PrivateObjects>>,
}

/// What a process in a checkout is shown in place of the user's files and variables.
#[derive(Debug, Default)]
pub struct ProcessView {
    pub mounts: Option<Mounts>,
    /// Only applies with `mounts`.
    pub sandbox: Option<SandboxRules>,
    /// A variable that the command itself sets or removes is left as the command has it.
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Debug, Default)]
struct StopCondition {
    is_cancelled: AtomicBool,
    deadline: Option<Instant>,
    parent: Option<Arc<StopCondition>>,
}

impl StopCondition {
    fn is_met(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            || self.parent.as_deref().is_some_and(Self::is_met)
    }
}

impl Launcher {
    /// A launcher that stops when this one does, when it is cancelled, or at `deadline`.
    pub fn child(&self, deadline: Option<Instant>) -> Self {
        let parent = Some(Arc::clone(&self.stop));
        let stop = StopCondition { is_cancelled: false.into(), deadline, parent };
        Self { stop: Arc::new(stop), ..self.clone() }
    }

    /// A launcher whose processes are killed when the temp root at `path` is cleared.
    pub fn in_temp_root(&self, path: &Path) -> Self {
        Self { temp_root: Some(path.to_owned()), ..self.with_mark(path) }
    }

    pub fn with_mark(&self, mark: &Path) -> Self {
        Self { mark: Some(mark.to_owned()), ..self.clone() }
    }

    /// A launcher whose [`run`](Self::run) gives each process `view`.
    pub fn with_view(&self, view: &Arc<ProcessView>) -> Self {
        Self { view: Arc::clone(view), ..self.clone() }
    }

    /// A launcher whose processes get `grant`, if they are in a sandbox.
    pub fn with_grant(&self, grant: Grant) -> Self {
        Self { grant: Arc::new(grant), ..self.clone() }
    }

    /// A launcher whose [`run`](Self::run) fails, or no longer fails, outside a sandbox.
    pub fn needing_sandbox(&self, needs_sandbox: bool) -> Self {
        Self { needs_sandbox, ..self.clone() }
    }

    /// A launcher with which topo's own git commands write to `objects`.
    pub(super) fn with_objects(&self, objects: Option<PrivateObjects>) -> Self {
        Self { objects: objects.map(Arc::new), ..self.clone() }
    }

    pub(super) fn objects(&self) -> Option<&PrivateObjects> {
        self.objects.as_deref()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.view.sandbox.is_some()
    }

    /// The absolute path that `text` is to a process, in the syntax of [`user_path::expand`].
    pub fn expand(&self, text: &str) -> Option<PathBuf> {
        user_path::expand(text, &|name| self.variable(name)).filter(|path| path.is_absolute())
    }

    /// A launcher whose [`run`](Self::run) acts as if this process had `variables`.
    pub fn with_variables(&self, variables: Vec<(OsString, OsString)>) -> Self {
        Self { variables: Arc::new(variables), ..self.clone() }
    }

    pub fn variables(&self) -> BTreeMap<OsString, OsString> {
        std::env::vars_os().chain(self.variables.iter().cloned()).collect()
    }

    /// The value that a process is given.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.view.env.iter().chain(&*self.variables).find(|(own, _)| own == name);
        own.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
    }

    /// The writable mounts below `folder`: where a process sees each, and where its writes go.
    pub fn folders_written_under(&self, folder: &Path) -> impl Iterator<Item = (&Path, &Path)> {
        let mounts = self.view.mounts.iter().flat_map(|mounts| &mounts.list);
        let below = mounts.filter(move |it| it.seen_at.starts_with(folder) && it.seen_at != folder);
        below.filter_map(|mount| match &mount.access {
            Access::ReadOnly | Access::TemporaryOverlay { .. } | Access::Empty { .. } => None,
            Access::Writable => {
                Some((&*mount.seen_at, &*mount.source)).filter(|(at, source)| at != source)
            }
            Access::Overlay { upper, .. } => Some((&*mount.seen_at, &**upper)),
        })
    }

    /// Stops the processes of this launcher and of its children, as a TERM would.
    pub fn cancel(&self) {
        self.stop.is_cancelled.store(true, Ordering::SeqCst);
    }

    /// Whether a signal, a cancellation or a deadline has told this launcher to stop.
    pub fn is_stopped(&self) -> bool {
        self.stop_signal().is_some()
    }

    fn stop_signal(&self) -> Option<Signal> {
        interrupt::signal().or_else(|| self.stop.is_met().then_some(Signal::TERM))
    }

    /// The earliest deadline of this launcher and its ancestors.
    pub fn deadline(&self) -> Option<Instant> {
        let conditions = std::iter::successors(Some(&*self.stop), |it| it.parent.as_deref());
        conditions.filter_map(|condition| condition.deadline).min()
    }

    /// Returns early if this launcher is stopped.
    pub fn sleep_until(&self, moment: Instant) {
        while Instant::now() < moment && !self.is_stopped() {
            thread::sleep(Duration::from_millis(25));
        }
    }

    /// Runs a process until it exits, reaches its time limit, or this launcher is stopped.
    pub fn run(&self, mut spec: ProcessSpec) -> io::Result<ProcessOutput> {
        let ProcessView { mounts, sandbox, env } = &*self.view;
        if self.needs_sandbox && (mounts.is_none() || sandbox.is_none()) {
            return Err(io::Error::other("it would run outside the sandbox"));
        }
        for (name, value) in env.iter().chain(&*self.variables) {
            if spec.command.get_envs().all(|(own, _)| own != name) {
                spec.command.env(name, value);
            }
        }
        if let Some(mounts) = mounts {
            let layout = sandbox.as_ref().map(|it| (it.root(&self.grant), it.mounts(&self.grant)));
            let (root, below) = layout.unwrap_or((Root::Open, Vec::new()));
            spec.command = mounts.wrap(&spec.command, root, &below);
        }
        let mut record = None;
        let spawn = |command: &mut Command| {
            let child = memory::with_huge_pages_as_found(|| self.marked(command).spawn())?;
            record = self.temp_root.as_ref().and_then(|it| GroupRecord::create(it, child.id()));
            Ok(child)
        };
        let hint_search = sandbox.as_ref().map(|it| it.hint_search(&self.grant));
        let mut output =
            process::supervise(spec, mounts.is_some(), hint_search, spawn, || self.stop_signal())?;
        let may_be_bubblewrap = mounts.is_some() && output.ending == ProcessEnd::Exited(1);
        if let Some(why) = mount::failure(&output.tail).filter(|_| may_be_bubblewrap) {
            return Err(io::Error::other(why));
        }
        if output.ending != ProcessEnd::Exited(0)
            && let Some(hint) = &output.sandbox_hint
        {
            output.tail = format!("{}\ntopo: {hint}\n", output.tail.trim_end());
        }
        Ok(output)
    }

    /// Runs a process to its end even if this launcher is stopped, because an undo still needs git.
    /// Its stdout is returned, unless it is sent to a file.
    pub fn output(&self, command: &mut Command, stdout: Option<File>) -> io::Result<Output> {
        command.stdout(stdout.map_or_else(Stdio::piped, Stdio::from)).stderr(Stdio::piped());
        let child = process::spawning_alone(|| self.marked(command).spawn())?;
        let _awaited = interrupt::AwaitedChild::new(&child);
        child.wait_with_output()
    }

    /// Starts a process that may outlive `topo`, such as a browser.
    pub fn detach(command: &mut Command) -> io::Result<Child> {
        process::spawning_alone(|| command.spawn())
    }

    fn marked<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.envs(self.mark.as_ref().map(|mark| (MARK, mark)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(launcher: &Launcher, script: &str) -> ProcessOutput {
        launcher.run(ProcessSpec::script(script, Path::new("/"), Duration::from_secs(60))).unwrap()
    }

    #[test]
    fn cancelling_a_launcher_stops_its_children_and_no_other() {
        let parent = Launcher::default();
        let (cancelled, sibling) = (parent.child(None), parent.child(None));
        cancelled.cancel();
        assert_eq!(run(&cancelled.child(None), "sleep 600").ending, ProcessEnd::Interrupted);
        assert_eq!(run(&sibling, "true").ending, ProcessEnd::Exited(0));
        assert!(!parent.is_stopped());
    }

    #[test]
    fn a_deadline_interrupts_a_process_that_is_running() {
        let launcher = Launcher::default().child(Some(Instant::now() + Duration::from_millis(50)));
        assert_eq!(run(&launcher, "sleep 600").ending, ProcessEnd::Interrupted);
    }

    #[test]
    fn each_launcher_gives_its_own_mark() {
        let launcher = Launcher::default().with_mark(Path::new("/one"));
        assert_eq!(run(&launcher.with_mark(Path::new("/two")), "echo $TOPO_MARK").tail, "/two\n");
        assert_eq!(run(&launcher.child(None), "echo $TOPO_MARK").tail, "/one\n");
    }
}
