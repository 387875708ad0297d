//! Who will do each node, and where. Whatever can be refused is refused here, before anything starts.

use std::collections::HashSet;

use super::Options;
use super::executor::Executor;
use crate::model::{Attribute, Client, Id, Isolation, Kind, Node, Setting, Settings, Span, text};
use crate::workspace::{Error, Result, Site, Snapshot, check_live};

const USUAL_JOBS: usize = 4;
const USUAL_ATTEMPT: Span = Span::minutes(60);

pub struct Plan {
    pub jobs: usize,
    /// `None` if attempts work in place.
    pub site: Option<Site>,
    /// `None` for the whole graph.
    pub shard: Option<Vec<Id>>,
    /// The nodes that are not done and may need a worker, wave by wave.
    pub waves: Vec<Vec<(Id, Assignment)>>,
    /// Those that will need one for certain.
    needed: HashSet<Executor>,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub executor: Executor,
    pub model: Option<String>,
    pub limit: Span,
    /// For the client.
    pub flags: Vec<String>,
}

impl Plan {
    pub fn new(snapshot: &Snapshot, options: &Options) -> Result<Self> {
        let site = site(snapshot, options)?;
        let cap = snapshot
            .topology
            .settings
            .count(Setting::MaxParallel)
            .map_or(usize::MAX, |cap| cap as usize);
        let jobs = options.jobs.unwrap_or(if site.is_some() { USUAL_JOBS.min(cap) } else { 1 });
        let shard =
            (!options.nodes.is_empty()).then(|| snapshot.find_all(&options.nodes)).transpose()?;
        shard.iter().flatten().try_for_each(|&at| check_live(snapshot.node(at)))?;
        let shard = shard.map(|nodes| snapshot.ids(nodes));
        let mut plan = Self { jobs, site, shard, waves: Vec::new(), needed: HashSet::new() };

        let assessment = snapshot.assess(&mut snapshot.keys())?;
        for wave in snapshot.dag.waves(&snapshot.topology) {
            let mut assigned = Vec::new();
            for (node, standing) in wave.into_iter().map(|at| (snapshot.node(at), assessment[at])) {
                if plan.wants(&node.id)
                    && standing.remains()
                    && !node.is_set_aside()
                    && node.command().is_some()
                {
                    let assignment = Assignment::new(node, &snapshot.topology.settings, options)?;
                    // A check, or a node that is only stale, needs a worker only if its gate is red.
                    if node.kind == Kind::Task && !standing.needs_recheck && !standing.vouched {
                        assignment.check_cost(node, options)?;
                        plan.needed.insert(assignment.executor.clone());
                    }
                    assigned.push((node.id.clone(), assignment));
                }
            }
            plan.waves.extend((!assigned.is_empty()).then_some(assigned));
        }
        if options.max_cost.is_some()
            && !plan.needed.is_empty()
            && !plan.needed.iter().any(Executor::reports_cost)
        {
            return Err(no_cost("every node that is left is done by a command, which"));
        }
        Ok(plan)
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
    let mut submodules = site.repository.submodules()?;
    submodules.retain(|path| path.starts_with(&site.prefix));
    match submodules.is_empty() {
        true => Ok(Some(site)),
        false => Err(Error::refused(
            format!(
                "worktrees cannot hold submodules, and the workdir has some: {}",
                text::some(submodules.iter().map(|path| path.display()))
            ),
            "work in place with --isolation none",
        )),
    }
}

impl Assignment {
    /// A flag beats the node's attribute, which beats a setting. But `data-run` is the work itself, and
    /// no flag replaces it.
    pub fn new(node: &Node, settings: &Settings, options: &Options) -> Result<Self> {
        let client = |subject: String, text: Option<&str>| {
            text.map(|text| {
                text.parse::<Client>().map_err(|invalid| Error::bad_value(subject, invalid))
            })
            .transpose()
        };
        let own =
            || client(format!("node \"{}\"", node.id), node.get(Attribute::Executor).as_deref());
        let executor = match (node.get(Attribute::Run).or(options.command.clone()), options.client)
        {
            (Some(command), _) => Executor::Command(command),
            (None, Some(client)) => Executor::Client(client),
            (None, None) => Executor::Client(match own()? {
                Some(client) => client,
                None => client("th:executor".into(), settings.get(Setting::Executor))?
                    .unwrap_or(Client::Claude),
            }),
        };

        // `data-model` names a model of Claude's, unless the node itself asks for Codex.
        let is_for_codex = own().is_ok_and(|own| own == Some(Client::Codex));
        let (model, flags) = match executor {
            Executor::Client(Client::Codex) => {
                let model = node
                    .get(Attribute::CodexModel)
                    .or(node.get(Attribute::Model).filter(|_| is_for_codex));
                (
                    model.or(settings.get(Setting::CodexModel).map(String::from)),
                    options.codex_flags.clone(),
                )
            }
            Executor::Client(Client::Claude) => {
                (node.get(Attribute::Model).filter(|_| !is_for_codex), options.claude_flags.clone())
            }
            Executor::Command(_) => (node.get(Attribute::Model), Vec::new()),
        };
        // A gate's limit suits a script too, but would cut an agent off in mid-thought.
        let stated = node.timeout.or(settings.get(Setting::Timeout).map(|_| settings.timeout()));
        let stated = stated.filter(|_| matches!(executor, Executor::Command(_)));
        let limit = options.attempt_timeout.or(stated).unwrap_or(USUAL_ATTEMPT);
        Ok(Self { executor, model: options.model.clone().or(model), limit, flags })
    }

    /// A node's own command is taken to cost nothing. Any other executor has to say what it costs.
    pub fn check_cost(&self, node: &Node, options: &Options) -> Result<()> {
        match options.max_cost.is_none()
            || self.executor.reports_cost()
            || node.get(Attribute::Run).is_some()
        {
            true => Ok(()),
            false => Err(no_cost(&format!(
                "\"{}\" is for the executor {}, which",
                node.id,
                self.executor.name()
            ))),
        }
    }
}

fn no_cost(subject: &str) -> Error {
    Error::refused(
        format!("--max-cost cannot be kept to: {subject} reports no cost"),
        "limit the run with --max-time and th:max-attempts instead",
    )
}
