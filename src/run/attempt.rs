//! One attempt, on a thread of its own: a folder made ready, a worker's turn, and the diff it left.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::bench::Bench;
use super::executor::{Answer, Executor, Reply, Turn};
use super::{Assignment, Event, Stage, Watcher};
use crate::model::{Dollars, FaultKind, Node, Sandbox, Topology};
use crate::proof;
use crate::system::git::{Diff, Template};
use crate::workspace::{Error, Result, Site, Workspace, new_log};

/// What all of a run's attempts share.
pub struct Shop<'a> {
    pub workspace: &'a Workspace,
    pub watcher: &'a dyn Watcher,
    pub workdir: PathBuf,
    /// The PATH, with this very `topo` first on it.
    pub path: OsString,
    /// `None` if attempts work in place.
    pub git: Option<(&'a Site, Template)>,
}

pub struct Attempt {
    pub node: Node,
    /// The whole graph, as it was then.
    pub graph: Arc<Topology>,
    pub number: u32,
    pub assignment: Assignment,
    pub prompt: String,
    pub share: Option<Dollars>,
    /// The commit to start from, and `th:setup`.
    pub base: Option<String>,
    pub setup: Option<String>,
    /// See [`Work::InPlace`](crate::workspace::Work::InPlace).
    pub fingerprint: Option<String>,
}

pub struct Finished {
    pub attempt: Attempt,
    pub bench: Bench,
    pub began: Instant,
    pub reply: Reply,
    /// Empty for work in place. An error means that the worker left its folder unreadable.
    pub diff: Result<Diff>,
    /// It changed its copy of the graph, which comes to nothing.
    pub edited_the_graph: bool,
}

/// A folder that is ready for a worker.
struct Place {
    folder: PathBuf,
    graph: PathBuf,
    /// The tree that the folder holds.
    base: Option<String>,
}

impl Attempt {
    pub fn announce(&self, stage: Stage, watcher: &dyn Watcher) {
        let (node, executor) = (Some(&self.node.id), Some(self.assignment.executor.name()));
        watcher.see(&Event::Stage { stage, node, attempt: Some(self.number), executor });
    }

    pub fn run(self, shop: &Shop, mut bench: Bench) -> Finished {
        let began = Instant::now();
        let log = new_log(&shop.workspace.worker_log(&self.node.id)).ok();
        let mut edited_the_graph = false;
        let (mut reply, diff) = match self.prepare(shop, &mut bench, log.as_ref()) {
            Ok(place) => {
                self.announce(Stage::Do, shop.watcher);
                let graph = || proof::describe_file(&place.graph).ok();
                let as_given = graph();
                let mut reply = self.turn(
                    &self.assignment.executor,
                    Stage::Do,
                    shop,
                    &place,
                    &bench.corner,
                    log.as_ref(),
                );
                edited_the_graph = graph() != as_given;
                let diff = match (&shop.git, &bench.worktree, &place.base) {
                    (Some((site, _)), Some(worktree), Some(base)) => {
                        site.work_since(&worktree.index, base, &self.node)
                    }
                    _ => Ok(Diff::new()),
                };
                if let (Err(_), Some((site, _)), Some(base)) = (&diff, &shop.git, &place.base)
                    && !site.repository.has(base)
                {
                    reply.answer = Answer::fault(
                        FaultKind::Crash,
                        "git has pruned the snapshot that it began from",
                    );
                }
                (reply, diff)
            }
            Err(answer) => (Reply::new(answer), Ok(Diff::new())),
        };
        reply.usage.seconds = Some(began.elapsed().as_secs_f64().round() as u64);
        self.announce(Stage::Queued, shop.watcher);
        Finished { attempt: self, bench, began, reply, diff, edited_the_graph }
    }

    fn prepare(&self, shop: &Shop, bench: &mut Bench, log: Option<&File>) -> Result<Place, Answer> {
        let broken = |error: Error| {
            Answer::fault(FaultKind::CannotStart, format!("no place to work: {}", error.message))
        };
        let (Some((site, template)), Some(base)) = (&shop.git, &self.base) else {
            let graph =
                shop.workspace.copy_graph(&shop.workdir, None, &bench.corner).map_err(broken)?;
            return Ok(Place { folder: shop.workdir.clone(), graph, base: None });
        };
        self.announce(Stage::Setup, shop.watcher);
        loop {
            let is_used = bench.worktree.is_some();
            let mut ready = || {
                let used = bench
                    .worktree
                    .as_ref()
                    .map(|worktree| site.take_outputs(&worktree.index, &self.node));
                used.transpose().map_err(broken)?;
                let worktree =
                    bench.check_out(site, base, template).map_err(|error| broken(error.into()))?;
                let top = worktree.top().to_owned();
                let folder = top.join(&site.prefix);
                std::fs::create_dir_all(&folder)
                    .map_err(|error| broken(Error::unwritable(&folder, &error)))?;
                let graph = shop
                    .workspace
                    .copy_graph(&folder, Some((site, &top)), &bench.corner)
                    .map_err(broken)?;
                let place = Place { folder, graph, base: Some(base.clone()) };
                let Some(setup) = &self.setup else { return Ok(place) };

                let setup = Executor::Command(setup.clone());
                match self.turn(&setup, Stage::Setup, shop, &place, &bench.corner, log).answer {
                    Answer::Claim => {}
                    Answer::Interrupted => return Err(Answer::Interrupted),
                    Answer::GaveUp(why) => {
                        return Err(Answer::fault(FaultKind::Setup, format!("th:setup: {why}")));
                    }
                    Answer::Fault(fault) => {
                        return Err(Answer::fault(
                            FaultKind::Setup,
                            format!("th:setup: {}", fault.detail),
                        ));
                    }
                    _ => return Err(Answer::fault(FaultKind::Setup, "th:setup timed out")),
                }
                // What the setup changed, such as a lock file, is not the worker's doing.
                let tree = bench
                    .worktree
                    .as_ref()
                    .map(|worktree| site.tree_of(&worktree.index, &self.node));
                Ok(Place { base: tree.transpose().map_err(broken)?, ..place })
            };
            match ready() {
                // The last attempt may have left anything there, so a new folder gets one more try.
                Err(Answer::Fault(_)) if is_used => bench.worktree = None,
                result => return result,
            }
        }
    }

    fn turn(
        &self,
        executor: &Executor,
        stage: Stage,
        shop: &Shop,
        place: &Place,
        corner: &Path,
        log: Option<&File>,
    ) -> Reply {
        let id = &self.node.id;
        let env = [
            ("TOPO_FILE", place.graph.clone().into()),
            ("TOPO_NODE", id.as_str().into()),
            ("TOPO_STAGE", <&str>::from(stage).into()),
            ("TOPO_ATTEMPT", self.number.to_string().into()),
            ("TOPO_ORIGIN", shop.workdir.clone().into()),
            ("PATH", shop.path.clone()),
        ];
        let gates =
            [format!("topo verify {id}"), self.node.command().unwrap_or_default().to_owned()];
        let turn = Turn {
            prompt: if stage == Stage::Setup { "" } else { &self.prompt },
            folder: &place.folder,
            env: &env,
            corner,
            limit: self.assignment.limit.duration(),
            model: self.assignment.model.as_deref(),
            reasoning: None,
            sandbox: Sandbox::WorkspaceWrite,
            commands: &gates,
            resume: None,
            budget: self.share,
            flags: &self.assignment.flags,
        };
        executor.take(&turn, log.and_then(|log| log.try_clone().ok()))
    }
}
