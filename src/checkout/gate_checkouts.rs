//! Gives a run's gates their checkouts.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::choice::CheckoutChoice;
use super::files::Checkout;
use super::gate_tree::{GateStart, GateTree};
use super::setup::{Setup, SetupError};
use super::source::CheckoutSource;
use super::staged::StagedFiles;
use super::turn_dir::{TurnDir, TurnLabel};
use crate::event::Stage;
use crate::model::{GateIn, Id, Node, Setting, manifest};
use crate::proof::{Scope, Tree};
use crate::system::git::Edit;
use crate::system::{Launcher, TempRoot, file_time, paths};
use crate::workspace::{Error, IoContext, LandingLock, Result, Snapshot, Workspace, new_log, undo};

/// How often `th:setup` is tried when gates cannot do without it, as a download may fail once.
const SETUP_TRIES: u32 = 3;
const SETUP_LOG: &str = "_setup";

pub struct GateCheckouts<'a> {
    source: &'a CheckoutSource,
    workspace: &'a Workspace,
    choice: &'a CheckoutChoice,
    setup_limit: Duration,
    /// Whether landed work has changed what must be installed, so that the user's own environment
    /// is out of date.
    has_new_dependencies: AtomicBool,
    /// Whether gates that were to run in the user's tree have needed a checkout.
    has_left_tree: AtomicBool,
    has_warned_of_setup: AtomicBool,
    /// The nodes whose gates have been seen to leave nothing behind.
    leave_nothing: Mutex<HashSet<Id>>,
}

/// Diffs that have not landed.
#[derive(Default)]
pub struct TrialFiles {
    /// The node of the last diff.
    pub node: Option<Id>,
    /// In the order in which they are applied.
    pub files: Vec<StagedFiles>,
    /// The empty folders to make, from the top of the work tree.
    pub folders: Vec<PathBuf>,
    /// Whether the gates cannot run in the user's tree instead.
    pub needs_checkout: bool,
}

pub enum GatePlace<'a> {
    Checkout(GateCheckout<'a>),
    UserTree,
    /// `th:setup` fails with the diff, and passes without it.
    BrokenSetup {
        why: String,
        tail: String,
    },
}

/// A reset checkout of the user's tree, in which `th:setup` has run.
pub struct GateCheckout<'a> {
    all: &'a GateCheckouts<'a>,
    checkout: Arc<Checkout>,
    scope: Scope,
    /// The paths of the diffs that are on trial here, if any are, each with its staged file's folder.
    on_trial: Option<BTreeMap<PathBuf, PathBuf>>,
    passed: RefCell<HashSet<Id>>,
}

impl<'a> GatePlace<'a> {
    pub fn into_checkout(self) -> Option<GateCheckout<'a>> {
        if let Self::Checkout(checkout) = self { Some(checkout) } else { None }
    }
}

impl<'a> GateCheckouts<'a> {
    pub fn new(
        source: &'a CheckoutSource,
        workspace: &'a Workspace,
        choice: &'a CheckoutChoice,
        setup_limit: Duration,
    ) -> Self {
        Self {
            source,
            workspace,
            choice,
            setup_limit,
            has_new_dependencies: false.into(),
            has_left_tree: false.into(),
            has_warned_of_setup: false.into(),
            leave_nothing: Mutex::default(),
        }
    }

    pub fn note_landed(&self, edits: &[Edit]) {
        if edits.iter().any(|edit| manifest::declares_dependencies(&edit.path)) {
            self.has_new_dependencies.store(true, Ordering::SeqCst);
        }
    }

    /// Makes the gates' tree look newer than anything built from a diff that did not land. A build
    /// cache outside the project may hold such a build, and go by the times of these `files`.
    pub fn note_unlanded(&self, files: impl Iterator<Item = PathBuf>) {
        match (self.choice.gate_in, self.source.git()) {
            (GateIn::Tree, Ok(git)) => {
                let top = &git.repository.top;
                let files = files.filter(|file| paths::is_plain_file(top, file));
                files.for_each(|file| file_time::touch(&top.join(file)));
            }
            _ => self.source.to_touch.lock().unwrap_or_else(PoisonError::into_inner).extend(files),
        }
    }

    fn leave_nothing(&self) -> MutexGuard<'_, HashSet<Id>> {
        self.leave_nothing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn are_sandboxed(&self) -> bool {
        self.choice.is_sandboxed()
    }

    /// Whether gates cannot run in the user's tree, once it has `files`.
    pub fn are_needed(&self, graph: &Snapshot, files: &[StagedFiles]) -> bool {
        self.are_sandboxed() || self.have_newer_environment(graph, files)
    }

    /// Whether only a checkout has what the project needs, once it has `files`.
    pub fn have_newer_environment(&self, graph: &Snapshot, files: &[StagedFiles]) -> bool {
        let is_allowed = self.choice.is_gate_in_auto || self.choice.gate_in == GateIn::Checkout;
        let has_setup = graph.topology.settings.get(Setting::Setup).is_some();
        let mut paths = files.iter().flat_map(|files| &files.paths);
        is_allowed
            && has_setup
            && (self.has_new_dependencies.load(Ordering::SeqCst)
                || paths.any(|path| manifest::declares_dependencies(path)))
    }

    pub fn are_used(&self, graph: &Snapshot, files: &[StagedFiles]) -> bool {
        self.choice.gate_in == GateIn::Checkout || self.are_needed(graph, files)
    }

    /// A checkout of the user's tree, or `None` if gates are to run in that tree itself. The caller
    /// holds the landing lock.
    pub fn open(&self, graph: &Snapshot) -> Result<Option<GateCheckout<'_>>> {
        Ok(self.open_with(graph, &TrialFiles::default(), None)?.into_checkout())
    }

    /// The place for the gates of the user's tree with `trial`. The landing `lock` is released as
    /// soon as that tree has been read.
    pub fn open_with(
        &self,
        graph: &Snapshot,
        trial: &TrialFiles,
        lock: Option<LandingLock>,
    ) -> Result<GatePlace<'_>> {
        if !trial.needs_checkout && !self.are_used(graph, &trial.files) {
            return Ok(GatePlace::UserTree);
        }
        if self.choice.gate_in == GateIn::Tree && !self.has_left_tree.swap(true, Ordering::SeqCst) {
            self.workspace.context.notice(
                "a diff changes the project's dependencies, so its gates run in a checkout where \
                 th:setup has installed them, as will all gates once it lands",
            );
        }
        self.source.capture(Some(graph))?;
        drop(lock);
        let is_needed = trial.needs_checkout || self.are_needed(graph, &trial.files);
        let mut tries = 0;
        let (why, tail) = loop {
            tries += 1;
            match self.prepare(graph, trial) {
                Ok(checkout) => return Ok(GatePlace::Checkout(checkout)),
                Err(SetupError::Failed { .. }) if is_needed && tries < SETUP_TRIES => {}
                Err(SetupError::Failed { why, tail }) => break (why, tail),
                Err(SetupError::Interrupted) => return Err(Error::interrupted()),
                Err(SetupError::Checkout(error)) => return Err(error),
            }
        };
        let has_edits = trial.files.iter().any(|files| !files.paths.is_empty());
        if has_edits && !trial.needs_checkout && self.prepare(graph, &TrialFiles::default()).is_ok()
        {
            return Ok(GatePlace::BrokenSetup { why, tail });
        }
        self.workspace.context.check_interrupt()?;
        if is_needed {
            let why = format!("no checkout can be prepared (th:setup: {why})");
            let fix = "fix th:setup with `topo config setup 'COMMAND'`, then `topo run`";
            return Err(Error::stopped(why, fix));
        }
        // The user's own environment is still right for the project, so the gates can go on there.
        if !self.has_warned_of_setup.swap(true, Ordering::SeqCst) {
            let log = paths::friendly(&self.workspace.log_of(SETUP_LOG));
            let warning = format!("th:setup failed ({why}; see {log}), so gates run in your tree");
            self.workspace.context.notice(warning);
        }
        Ok(GatePlace::UserTree)
    }

    fn prepare(
        &self,
        graph: &Snapshot,
        trial: &TrialFiles,
    ) -> Result<GateCheckout<'_>, SetupError> {
        let checkout = self.source.check_out_as_user()?;
        let mut on_trial = BTreeMap::new();
        for StagedFiles { folder, paths, .. } in &trial.files {
            checkout.apply(paths, folder)?;
            on_trial.extend(paths.iter().map(|path| (path.clone(), folder.clone())));
        }
        for folder in trial.folders.iter().map(|folder| checkout.top().join(folder)) {
            fs::create_dir_all(&folder).writing(&folder)?;
        }
        if let Some(script) = graph.topology.settings.get(Setting::Setup) {
            let (node, effort) = (trial.node.as_ref(), graph.topology.effort(None));
            let label = TurnLabel { node, attempt: 1, stage: Stage::Setup, effort, model: None };
            let log = new_log(&self.workspace.log_of(SETUP_LOG)).ok();
            let setup = Setup { script, label, limit: self.setup_limit, log: log.as_ref() };
            setup.run(self.source, &TurnDir::in_checkout(self.source, &checkout)?)?;
        }
        let scope = checkout.scope(self.workspace, graph);
        let on_trial = trial.node.is_some().then_some(on_trial);
        Ok(GateCheckout { all: self, checkout, scope, on_trial, passed: RefCell::default() })
    }
}

impl GateCheckout<'_> {
    /// What gates have changed here, as one that formats or builds does: among the files on trial,
    /// and the `nodes`' own files and artifacts.
    pub fn outputs(&self, graph: &Snapshot, nodes: &[&Node]) -> Result<StagedFiles> {
        let (git, top) = (&self.checkout.git, self.checkout.top());
        let mut trees = [(self.files(graph), top), (graph.tree(), &git.repository.top)];
        let paths = self.all.source.with_project(|project| {
            let mut originals = BTreeMap::new();
            for pattern in BTreeSet::from_iter(nodes.iter().flat_map(|node| node.outputs())) {
                let named = git.prefix.join(pattern.base());
                let is_output = |name: &&Path| {
                    project.ignored.holding(name).is_none_or(|ignored| named.starts_with(ignored))
                        && self.checkout.files.has_changed(name)
                };
                for (tree, top) in &mut trees {
                    let found = tree.paths(pattern)?;
                    let names = found.iter().filter_map(|file| file.strip_prefix(&**top).ok());
                    originals.extend(
                        names.filter(is_output).map(|it| (it.to_owned(), &project.files.folder)),
                    );
                }
            }
            originals
                .extend(self.on_trial.iter().flatten().map(|(name, from)| (name.clone(), from)));
            originals
                .retain(|name, from| undo::state(top, name).ok() != undo::state(from, name).ok());
            Ok(originals.into_keys().collect())
        })?;
        Ok(StagedFiles { folder: top.to_owned(), paths, taken: self.checkout.taken })
    }

    /// Copies the outputs to the user's tree, as if the gates had run there. A file that has changed
    /// there too is left alone.
    fn copy_outputs(&self, graph: &Snapshot, nodes: &[&Node]) -> Result<()> {
        let (outputs, top) = (self.outputs(graph, nodes)?, &self.checkout.git.repository.top);
        let spare = self.checkout.home.with_extension("file");
        let mut current = outputs.paths.iter().filter(|path| outputs.is_current(top, path));
        current.try_for_each(|path| outputs.put(top, path, &spare))
    }
}

impl GateTree for GateCheckout<'_> {
    fn files<'a>(&'a self, _: &'a Snapshot) -> Tree<'a> {
        Tree::new(&self.scope)
    }

    fn start(&self, _: &Snapshot, launcher: &Launcher) -> Result<GateStart> {
        Ok(GateStart::in_checkout(&self.checkout, launcher))
    }

    fn can_run(&self, node: &Node) -> bool {
        !node.gate_needs_tree()
    }

    fn may_lack_output_of(&self, node: &Node) -> bool {
        self.can_run(node)
            && !self.passed.borrow().contains(&node.id)
            && !self.all.leave_nothing().contains(&node.id)
    }

    fn passed(&self, graph: &Snapshot, nodes: &[&Node]) -> Result<()> {
        let ids = || nodes.iter().map(|node| node.id.clone());
        let is_new = |id: Id| !self.all.leave_nothing().contains(&id);
        let is_expected = |path: &Path| {
            self.on_trial.iter().flatten().any(|(edited, _)| edited.starts_with(path))
                || self.scope.is_bookkeeping(&self.checkout.top().join(path))
        };
        // Only a dependent's gate can miss what these leave, and finding out takes a pass over the tree.
        let has_dependents = |id: &Id| {
            graph.dag.find(id.as_str()).is_some_and(|at| graph.dag.after(at).next().is_some())
        };
        if ids().filter(has_dependents).any(is_new)
            && !self.checkout.has_changes_beyond(is_expected)
        {
            self.all.leave_nothing().extend(ids());
        }
        self.passed.borrow_mut().extend(ids());
        if self.on_trial.is_none() { self.copy_outputs(graph, nodes) } else { Ok(()) }
    }
}

impl Drop for GateCheckout<'_> {
    /// A process that a gate left running would write in the checkout's next use.
    fn drop(&mut self) {
        TempRoot::kill_marked(&self.checkout.gate_mark());
    }
}
