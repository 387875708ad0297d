//! A parsed plan, in a representation that all formats share.

use std::collections::{HashMap, HashSet};

use super::ImportFormat;
use super::error::ImportError;
use super::markdown::Checkbox;
use super::summary::{ImportRemark, RemarkAction};
use super::task::PlanTask;
use crate::graph;
use crate::model::{
    Attribute, Criterion, Hyperedge, MAX_NODES, Node, Pattern, Settings, Status, text,
};
use crate::workspace::Result;

/// The edge limit. Phases and parents multiply edges, so even a small file can imply too many.
const MAX_EDGES: usize = 1_000_000;

/// Where an edge came from. To break a cycle, edges of later variants are removed first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// A task waits for its parts.
    Nesting,
    Stated,
    /// A task waits for its parent's dependencies.
    Inherited,
    Inferred,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub task: usize,
    pub dep: usize,
    pub basis: Basis,
}

pub struct ImportedPlan {
    pub format: ImportFormat,
    /// A tag, feature or branch. Distinguishes plans of one format, whose task ids may be the same.
    pub name: String,
    /// Whether `name` comes from the plan's path, so that another name means another plan.
    pub is_named_by_path: bool,
    /// If only one file of the plan was read, what the keys of its tasks start with.
    pub part: Option<String>,
    pub tasks: Vec<PlanTask>,
    pub edges: Vec<Edge>,
    pub remarks: Vec<ImportRemark>,
    pub settings: Settings,
    pub hyperedges: Vec<Hyperedge>,
    pub criteria: Vec<Criterion>,
    /// For each key, the first task that has it and the number of tasks that have it.
    keys: HashMap<String, (usize, usize)>,
}

impl ImportedPlan {
    pub fn new(format: ImportFormat, name: &str) -> Self {
        Self {
            format,
            name: text::one_line(name).trim().to_owned(),
            is_named_by_path: false,
            part: None,
            tasks: Vec::new(),
            edges: Vec::new(),
            remarks: Vec::new(),
            settings: Settings::default(),
            hyperedges: Vec::new(),
            criteria: Vec::new(),
            keys: HashMap::new(),
        }
    }

    pub fn push(&mut self, mut task: PlanTask) -> Result<usize, ImportError> {
        let at = self.tasks.len();
        if at == MAX_NODES {
            return Err(over_the_limit(task.line, format!("{MAX_NODES} nodes")));
        }
        task.key = text::one_line(if task.key.is_empty() { &task.name } else { &task.key });
        if task.key.is_empty() {
            task.key = "?".into();
        }
        let (_, count) = self.keys.entry(task.key.clone()).or_insert((at, 0));
        *count += 1;
        if *count > 1 {
            // Keys never contain a newline, so this suffix cannot collide with another key.
            task.key += &format!("\n{count}");
        }
        self.tasks.push(task);
        Ok(at)
    }

    pub fn find(&self, key: &str) -> Option<usize> {
        self.keys.get(key.trim()).map(|&(first, _)| first)
    }

    /// Adds an edge, unless `dep` is killed in another tool's plan: `task` would wait forever.
    pub fn link(&mut self, task: usize, dep: usize, basis: Basis) -> Result<(), ImportError> {
        if self.tasks[dep].status != Status::Killed || self.format == ImportFormat::Topo {
            self.edges.push(Edge { task, dep, basis });
        } else if basis == Basis::Stated {
            self.cut(task, dep, "nothing waits for what was cancelled or deleted");
        }
        match self.edges.len() > MAX_EDGES {
            true => Err(over_the_limit(self.tasks[task].line, format!("{MAX_EDGES} edges"))),
            false => Ok(()),
        }
    }

    pub fn link_all(
        &mut self,
        task: usize,
        deps: &[usize],
        basis: Basis,
    ) -> Result<(), ImportError> {
        deps.iter().try_for_each(|&dep| self.link(task, dep, basis))
    }

    /// Makes `task` wait for the task called `name`, or reports that there is no such task.
    pub fn link_to(&mut self, task: usize, name: &str) -> Result<Option<usize>, ImportError> {
        let dep = self.find(name);
        match dep {
            Some(dep) => self.link(task, dep, Basis::Stated)?,
            None => self.report_missing_dep(task, name),
        }
        Ok(dep)
    }

    /// Makes each task of `step` wait for `before`, and returns what the step after it waits for.
    /// Finished tasks block nothing, so a finished step passes on its unfinished dependencies.
    pub fn follow(&mut self, before: &[usize], step: &[usize]) -> Result<Vec<usize>, ImportError> {
        self.follow_as(before, step, Basis::Inferred)
    }

    /// Puts `tasks` in order, one at a time, and returns what a task after them waits for.
    pub fn chain(
        &mut self,
        before: Vec<usize>,
        tasks: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<usize>, ImportError> {
        tasks.into_iter().try_fold(before, |before, task| self.follow(&before, &[task]))
    }

    pub fn follow_as(
        &mut self,
        before: &[usize],
        step: &[usize],
        basis: Basis,
    ) -> Result<Vec<usize>, ImportError> {
        step.iter().try_for_each(|&task| self.link_all(task, before, basis))?;
        let status = |at: &usize| self.tasks[*at].status;
        let mut after: Vec<_> =
            step.iter().copied().filter(|at| status(at) != Status::Killed).collect();
        if after.is_empty() {
            after.extend(before);
        } else if after.iter().all(|at| status(at) == Status::Done) {
            after.extend(before.iter().filter(|at| status(at) != Status::Done));
        }
        Ok(after)
    }

    pub fn cut(&mut self, task: usize, dep: usize, why: &str) {
        let what = format!("{} → {}", self.tasks[task].name, self.tasks[dep].name);
        self.remark(RemarkAction::Cut, what, why);
    }

    pub fn report_missing_dep(&mut self, task: usize, name: &str) {
        let what = format!("{} → {name}", self.tasks[task].name);
        self.remarks.push(ImportRemark::fault(
            RemarkAction::Cut,
            what,
            "the file has no such task",
        ));
    }

    /// Holds a task that looks open, but that the source tool would not list as ready.
    pub fn hold(&mut self, task: usize, why: &str) {
        if self.tasks[task].status == Status::Todo {
            self.tasks[task].kill_or_block(Status::Blocked, why);
            self.remark(RemarkAction::Held, self.tasks[task].name.clone(), why);
        }
    }

    /// Sets a task's status from a word. An unknown word, such as a team's own, holds the task.
    pub fn guess_status(&mut self, task: usize, word: &str) {
        match Status::from_word(word) {
            Some(Status::Done) => self.tasks[task].status = Status::Done,
            Some(Status::Killed) => {
                self.tasks[task].kill_or_block(Status::Killed, format!("imported as {word}"))
            }
            Some(Status::Blocked) => self.hold(task, &format!("imported as {word}")),
            Some(_) => {}
            None => self.hold(task, &format!("its status was \"{}\"", text::clip(word, 60))),
        }
    }

    pub fn prioritise(&mut self, task: usize, word: &str) {
        match Node::read_priority(word) {
            _ if word.trim().is_empty() => {}
            Ok(priority) => self.tasks[task].set(Attribute::Priority, priority),
            Err(invalid) => {
                let what = format!("the priority of {}", self.tasks[task].name);
                self.remark(RemarkAction::Skipped, what, &invalid.problem);
            }
        }
    }

    /// Makes `task` a milestone, which is finished once its `parts` are.
    pub fn make_group(&mut self, task: usize, parts: &[usize]) {
        let is_finished = parts.iter().all(|&part| self.tasks[part].is_over());
        let task = &mut self.tasks[task];
        task.is_group = true;
        if task.status != Status::Killed {
            task.status = if is_finished { Status::Done } else { Status::Todo };
        }
    }

    pub fn skip_box(&mut self, item: &Checkbox, why: &str) {
        let what = format!("\"{}\" (line {})", text::clip(&item.text, 30), item.line);
        self.remark(RemarkAction::Skipped, what, why);
    }

    /// Adds `path` to a task's files, or reports why it cannot be one.
    pub fn claim(&mut self, task: usize, path: &str) {
        match path.parse::<Pattern>() {
            Ok(path) if self.tasks[task].files.contains(&path) => {}
            Ok(path) => self.tasks[task].files.push(path),
            Err(_) => {
                let what = format!("the file {path} of {}", self.tasks[task].name);
                self.remark(RemarkAction::Skipped, what, "it is not a path in the project");
            }
        }
    }

    pub fn remark(&mut self, action: RemarkAction, what: impl Into<String>, why: &str) {
        self.remarks.push(ImportRemark::new(action, what, why));
    }

    /// Breaks every cycle in the plan, and sorts the edges by task.
    pub fn finish(&mut self, open_only: bool) -> Result<(), ImportError> {
        if self.tasks.is_empty() && self.format != ImportFormat::Topo {
            return Err(ImportError::new(
                format!("read as a {} file, it holds no tasks", self.format),
                "check the path, or name the format with --format",
            ));
        }
        // In a cycle, an edge to a task later in the file is more likely to be the mistake.
        let mut edges = std::mem::take(&mut self.edges);
        edges.sort_by_key(|edge| (edge.basis, edge.dep >= edge.task));
        let mut seen = HashSet::new();
        edges.retain(|edge| seen.insert((edge.task, edge.dep)));

        let pairs: Vec<_> = edges.iter().map(|edge| (edge.task, edge.dep)).collect();
        let closing = graph::closing_edges(self.tasks.len(), &[], &pairs);
        for (edge, closes) in edges.into_iter().zip(closing) {
            match edge.basis {
                _ if !closes => self.edges.push(edge),
                Basis::Inferred => self.cut(edge.task, edge.dep, "the file states another order"),
                _ => self.cut_cycle(edge),
            }
        }
        self.edges.sort_by_key(|edge| (edge.task, edge.dep));

        for task in self.tasks.iter_mut().filter(|_| open_only) {
            let finished = task.is_over().then_some("finished, and --open-only was given");
            let optional = task.is_optional.then_some("optional, and --open-only was given");
            task.left_out = task.left_out.or(finished).or(optional);
        }
        Ok(())
    }

    fn cut_cycle(&mut self, Edge { task, dep, .. }: Edge) {
        let what = format!("{} → {}", self.tasks[task].name, self.tasks[dep].name);
        self.remarks.push(ImportRemark::fault(RemarkAction::Cut, what, "it closed a cycle"));
        if !self.tasks[dep].is_over() {
            self.hold(task, &format!("it waited for {}, in a cycle", self.tasks[dep].name));
        }
    }
}

fn over_the_limit(line: usize, limit: String) -> ImportError {
    ImportError {
        fix: "import it in parts".into(),
        ..ImportError::at(line, format!("over the limit of {limit}"))
    }
}
