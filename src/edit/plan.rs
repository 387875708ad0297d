//! A goal and a graph that someone has proposed: checking them, and making a workspace of them.

use std::fs;
use std::path::PathBuf;

use super::batch::Batch;
use super::init::{InitOptions, WorkspaceLocation, written_goal};
use super::nodes::add;
use super::spec;
use crate::graph::{self, Dag};
use crate::model::{
    Code, Criterion, CriterionSource, Effort, Setting, Settings, Status, Topology, text,
};
use crate::policy;
use crate::system::paths::friendly;
use crate::workspace::{Context, Error, FILE_NAME, Result, Workspace, refuse_within_attempt};

pub struct ProposedPlan {
    pub goal: String,
    /// The gate of the whole, if the graph has no last node for that.
    pub verify: String,
    pub batch: Batch,
}

/// Where a plan will go. It may be drawn several times, each replacing the last.
pub struct PlanWriter {
    init: InitOptions,
    home: WorkspaceLocation,
    pub workdir: PathBuf,
    /// A goal that a person has written, which stays as it is.
    pub own_goal: Option<String>,
    /// The same for criteria.
    pub own_criteria: Vec<Criterion>,
    /// What the last plan wrote beside the graph.
    written: Vec<PathBuf>,
    is_written: bool,
}

impl PlanWriter {
    /// `existing` has to have no nodes. Its settings are kept.
    pub fn new(
        existing: Option<&Workspace>,
        home: WorkspaceLocation,
        workdir: Option<PathBuf>,
        arc: &str,
    ) -> Result<Self> {
        refuse_within_attempt()?;
        let mut own_criteria = Vec::new();
        let (mut init, mut home, mut own_goal) =
            (InitOptions { workdir, ..InitOptions::default() }, home, None);
        if let Some(workspace) = existing {
            let snapshot = workspace.load()?;
            if !snapshot.topology.nodes.is_empty()
                || workspace.file().file_name() != Some(FILE_NAME.as_ref())
            {
                return Err(Error::refused(
                    format!("{} already holds a graph", friendly(workspace.file())),
                    "start again with `topo init --force`, or plan somewhere else with --root DIR",
                ));
            }
            (init.settings, init.workdir) =
                (snapshot.topology.settings.clone(), Some(snapshot.workdir()?.to_owned()));
            own_criteria.clone_from(&snapshot.topology.criteria);
            own_goal = written_goal(workspace, &init.settings);
            home = WorkspaceLocation::At(workspace.folder().to_owned());
        }
        if init.settings.get(Setting::Arc).is_none() {
            init.settings.set(Setting::Arc, &text::clip(&text::one_line(arc), 200));
        }
        let root = match &home {
            WorkspaceLocation::At(root) => std::path::absolute(root).ok(),
            _ => None,
        };
        Ok(Self {
            workdir: init.workdir_for(root.as_deref())?,
            init,
            home,
            own_goal,
            own_criteria,
            written: Vec::new(),
            is_written: false,
        })
    }

    /// The level of the job: `flag`, else the workspace's, else a guess. A job worth a graph is at least standard.
    pub fn choose_effort(&mut self, flag: Option<Effort>, objective: &str) -> Effort {
        let set = self.init.settings.get(Setting::Effort).and_then(Effort::from_word);
        let effort = flag
            .or(set)
            .unwrap_or_else(|| policy::effort::classify(objective).0.max(Effort::Standard));
        self.init.settings.set(Setting::Effort, effort.as_str());
        effort
    }

    pub fn settings(&self) -> &Settings {
        &self.init.settings
    }

    /// Everything that is wrong with the plan, each with its fix.
    pub fn problems(&self, planned: &ProposedPlan) -> Vec<String> {
        let mut topology = Topology {
            settings: self.init.settings.clone(),
            criteria: self.own_criteria.clone(),
            ..Topology::default()
        };
        topology.settings.set(Setting::Proof, "required");
        if !planned.verify.trim().is_empty() {
            topology.settings.set(Setting::Verify, &planned.verify);
        }
        let (length, budget) =
            (planned.goal.trim().chars().count() + 1, topology.settings.goal_budget() as usize);
        let mut problems = Vec::new();
        problems.extend(planned.goal.trim().is_empty().then(|| "the goal is empty".to_owned()));
        problems.extend(
            (length > budget)
                .then(|| format!("the goal has {length} characters, and may have {budget}")),
        );
        problems.extend(
            planned.verify.contains('\0').then(|| "the whole gate contains a NUL".to_owned()),
        );
        if let Err(error) = planned.batch.append_to(&mut topology) {
            problems.push(error.to_string());
            return problems;
        }
        problems.extend(topology.nodes.is_empty().then(|| "there are no nodes".to_owned()));
        let has = |sources: &[CriterionSource]| {
            topology.criteria.iter().any(|criterion| sources.contains(&criterion.source))
        };
        problems.extend(
            (!has(&[CriterionSource::Explicit])).then(|| "no criterion is explicit".to_owned()),
        );
        problems.extend(
            (!has(&[CriterionSource::Inferred, CriterionSource::Implicit]))
                .then(|| "no criterion is inferred or implicit".to_owned()),
        );
        let adjusted =
            planned.batch.criteria.iter().filter(|(_, changes)| changes.adjusted.is_some());
        problems.extend(
            adjusted.map(|(id, _)| {
                format!("the criterion {id} is adjusted, which only a person may do")
            }),
        );
        let dead = topology.nodes.iter().filter(|node| node.status != Status::Todo);
        problems.extend(dead.map(|node| {
            format!(
                "node \"{}\" is {}; leave it out, or leave its status out",
                node.id, node.status
            )
        }));

        let dag = Dag::new(&topology);
        let mut faults = graph::check(&topology, &dag);
        if faults.is_empty() {
            faults = policy::lint(&topology, &dag);
            faults.retain(|warning| {
                matches!(
                    warning.code,
                    Code::NoWholeGate
                        | Code::CannotFail
                        | Code::IgnoredFailure
                        | Code::Unserved
                        | Code::Dangling
                )
            });
        }
        problems.extend(faults.into_iter().map(|fault| match fault.code {
            Code::NoWholeGate => format!("{}; give one as the top-level \"verify\"", fault.message),
            _ => fault.to_string(),
        }));
        problems
    }

    /// The plan must have no [problems](Self::problems).
    pub fn write(&mut self, context: &Context, planned: &ProposedPlan) -> Result<Workspace> {
        self.written.drain(..).for_each(|file| drop(fs::remove_file(file)));
        let mut settings = self.init.settings.clone();
        settings.set(Setting::Proof, "required");
        if !planned.verify.trim().is_empty() {
            settings.set(Setting::Verify, &planned.verify);
        }
        let init =
            InitOptions { settings, workdir: Some(self.workdir.clone()), force: self.is_written };
        let (workspace, kept) = init.create(context, &self.home)?;

        if self.own_goal.is_none() && kept.contains(&"GOAL.md") {
            self.own_goal = workspace.read_goal();
        } else if self.own_goal.is_none() {
            let (path, _lock) = (workspace.folder().join("GOAL.md"), workspace.lock()?);
            workspace.replace(
                &path,
                None,
                format!("{}\n", text::printable(planned.goal.trim())).as_bytes(),
            )?;
            self.written.push(path);
        }
        let specs = planned
            .batch
            .nodes
            .iter()
            .map(|new| workspace.folder().join(spec::default_path(&new.id)));
        self.written.extend(specs.filter(|spec| !spec.exists()).collect::<Vec<_>>());
        self.is_written = true;
        workspace.record(|_, draft| {
            draft.topology.criteria.clone_from(&self.own_criteria);
            Ok(())
        })?;
        add(&workspace, &planned.batch).map(|_| workspace)
    }
}
