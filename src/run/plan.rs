//! Who will do each node, and where. Whatever can be refused is refused here, before anything starts.

use std::collections::HashSet;

use super::Options;
use super::crew::{self, Hand, Post, Rigour};
use super::executor::Executor;
use crate::model::{Attribute, Client, Id, Isolation, Kind, Node, Setting, Topology};
use crate::policy::capability::{Capability, Registry};
use crate::workspace::{Error, Result, Site, Snapshot, Workspace, check_live, registry};

const USUAL_JOBS: usize = 4;

pub struct Plan {
    pub jobs: usize,
    /// `None` if attempts work in place.
    pub site: Option<Site>,
    /// `None` for the whole graph.
    pub shard: Option<Vec<Id>>,
    /// The nodes that are not done and may need a worker, wave by wave.
    pub waves: Vec<Vec<(Id, Crew)>>,
    /// Who may do the last review, and how, if there is to be one.
    pub last_review: Option<(Vec<Hand>, Rigour)>,
    pub registry: Registry,
    /// The executors that will be needed for certain.
    needed: HashSet<Executor>,
}

/// Those who may do one node, each with the stages that its work would go through, and those who may
/// judge it.
pub struct Crew {
    pub doers: Vec<(Hand, Rigour)>,
    pub judges: Vec<Hand>,
    pub capabilities: Vec<(String, Capability)>,
}

impl Crew {
    pub fn of(
        node: &Node,
        topology: &Topology,
        registry: &Registry,
        Options { hiring, scrutiny, .. }: &Options,
    ) -> Result<Self> {
        let capabilities = registry
            .of(topology, node)
            .map_err(|invalid| Error::bad_value(format!("node \"{}\"", node.id), invalid))?;
        let post = Post { capabilities, ..Post::of(topology, Some(node)) };
        let doers = hiring.doers(&post)?.into_iter().map(|hand| {
            let rigour = Rigour::of(&hand.executor, &post, *scrutiny);
            (hand, rigour)
        });
        let (doers, judges) = (doers.collect(), hiring.roster(&Post::of(topology, Some(node)))?);
        let crew = Self { doers, judges, capabilities: post.capabilities };
        // A node's own command is taken to cost nothing.
        let asks_a_judge = crew
            .doers
            .iter()
            .any(|(_, rigour)| rigour.is_judged() || rigour.repair || rigour.score);
        if node.get(Attribute::Run).is_none() || asks_a_judge {
            hiring.check_cost(&crew.judges)?;
        }
        if node.get(Attribute::Run).is_none() {
            crew.doers
                .iter()
                .try_for_each(|(hand, _)| hiring.check_cost(std::slice::from_ref(hand)))?;
        }
        Ok(crew)
    }

    fn needed(&self) -> impl Iterator<Item = &Hand> {
        let is_judged = self.doers.iter().any(|(_, rigour)| rigour.is_judged());
        self.doers.iter().map(|(hand, _)| hand).chain(self.judges.iter().filter(move |_| is_judged))
    }
}

impl Plan {
    pub fn new(workspace: &Workspace, snapshot: &Snapshot, options: &Options) -> Result<Self> {
        let site = site(snapshot, options)?;
        let cap = snapshot
            .topology
            .settings
            .count(Setting::MaxParallel)
            .map_or(usize::MAX, |cap| cap as usize);
        let usual =
            snapshot.topology.effort(None).map_or(USUAL_JOBS, |effort| effort.defaults().jobs);
        let jobs = options.jobs.unwrap_or(if site.is_some() { usual.min(cap) } else { 1 });
        let shard =
            (!options.nodes.is_empty()).then(|| snapshot.find_all(&options.nodes)).transpose()?;
        shard.iter().flatten().try_for_each(|&at| check_live(snapshot.node(at)))?;
        let shard = shard.map(|nodes| snapshot.ids(nodes));
        let mut plan = Self {
            jobs,
            site,
            shard,
            waves: Vec::new(),
            last_review: None,
            registry: registry(Some(workspace))?,
            needed: HashSet::new(),
        };

        let assessment = snapshot.assess(&mut snapshot.keys())?;
        for wave in snapshot.dag.waves(&snapshot.topology) {
            let mut crews = Vec::new();
            for (node, standing) in wave.into_iter().map(|at| (snapshot.node(at), assessment[at])) {
                if plan.wants(&node.id)
                    && standing.remains()
                    && !node.is_set_aside()
                    && node.command().is_some()
                {
                    let crew = Crew::of(node, &snapshot.topology, &plan.registry, options);
                    // A check, or a node that is only stale, needs a worker only if its gate is red.
                    let is_work =
                        node.kind == Kind::Task && !standing.needs_recheck && !standing.vouched;
                    let Some(crew) = (if is_work { Some(crew?) } else { crew.ok() }) else {
                        continue;
                    };
                    plan.needed.extend(
                        crew.needed().filter(|_| is_work).map(|hand| hand.executor.clone()),
                    );
                    crews.push((node.id.clone(), crew));
                }
            }
            plan.waves.extend((!crews.is_empty()).then_some(crews));
        }
        if plan.shard.is_none() && !snapshot.is_sealed(&assessment, &mut snapshot.keys())? {
            plan.last_review = plan.last_review(&snapshot.topology, options)?;
            plan.needed.extend(
                plan.last_review
                    .iter()
                    .flat_map(|(judges, _)| judges)
                    .map(|hand| hand.executor.clone()),
            );
        }
        if options.hiring.max_cost.is_some()
            && !plan.needed.is_empty()
            && !plan.needed.iter().any(Executor::reports_cost)
        {
            return Err(crew::no_cost("each node's own command"));
        }
        Ok(plan)
    }

    /// Where agents have a hand in the job, one of them reads the whole. A command does if a flag asks.
    fn last_review(
        &self,
        topology: &Topology,
        Options { hiring, scrutiny, .. }: &Options,
    ) -> Result<Option<(Vec<Hand>, Rigour)>> {
        let is_named = !hiring.clients.is_empty()
            || !hiring.commands.is_empty()
            || topology.settings.get(Setting::Executor).is_some();
        let is_asked = scrutiny.reviewers.is_some() || scrutiny.persona.is_some();
        let attempts =
            topology.nodes.iter().flat_map(Node::attempts).filter(|attempt| attempt.was_run());
        let mut worked: Vec<_> =
            attempts.filter_map(|attempt| Client::from_word(attempt.agent.as_deref()?)).collect();
        worked.extend(
            Client::ALL.iter().filter(|&&client| self.needed.contains(&Executor::Client(client))),
        );

        let post = Post::of(topology, None);
        let mut judges = match is_named || (is_asked && worked.is_empty()) {
            true => hiring.roster(&post)?,
            false => Client::ALL
                .iter()
                .filter(|client| worked.contains(client))
                .map(|&client| hiring.hand(Executor::Client(client), &post))
                .collect(),
        };
        judges.retain(|judge| {
            scrutiny.reviewers != Some(0) && (is_asked || judge.executor.is_agent())
        });
        hiring.check_cost(&judges)?;
        let rigour = judges.first().map(|judge| Rigour::of(&judge.executor, &post, *scrutiny));
        Ok(rigour.map(|rigour| (judges, Rigour { reviewers: rigour.reviewers.max(1), ..rigour })))
    }

    pub fn check_installed(&self) -> Result<()> {
        self.needed.iter().try_for_each(Executor::check_installed)
    }

    pub fn isolation(&self) -> Isolation {
        if self.site.is_some() { Isolation::Worktree } else { Isolation::None }
    }

    pub fn wants(&self, id: &Id) -> bool {
        self.shard.as_ref().is_none_or(|shard| shard.contains(id))
    }
}

fn site(snapshot: &Snapshot, options: &Options) -> Result<Option<Site>> {
    snapshot.workdir()?;
    let site = match (options.isolation, &options.emit) {
        (Some(Isolation::None), Some(_)) => {
            return Err(Error::usage(
                "work in place leaves no diffs to emit",
                "leave out --isolation none",
            ));
        }
        (Some(Isolation::None), None) => return Ok(None),
        (Some(Isolation::Worktree), _) => snapshot.site_to("make worktrees")?,
        (None, Some(_)) => snapshot.site_to("write diffs")?,
        (None, None) => match snapshot.site() {
            Some(site) => site,
            None => return Ok(None),
        },
    };
    site.refuse_submodules("work in place with --isolation none").map(|()| Some(site))
}
