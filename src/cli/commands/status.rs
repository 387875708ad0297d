use std::cmp::Ordering;

use clap::Args;
use serde_json::{Map, json};

use crate::cli::output::{self, ACTIVE, BOLD, DIM, DOUBT, GOOD, Line, PLAIN, say, style_of};
use crate::cli::{Exit, GlobalArgs};
use crate::model::text::{self, SHORT_LIST};
use crate::model::{Effort, Setting, State};
use crate::policy::criteria::{self, Phase, PhaseStatus};
use crate::proof::Assessment;
use crate::query::{self, NodesWithoutGate};
use crate::workspace::{Result, Snapshot};

const BAR_WIDTH: usize = 24;

/// Show progress, what is ready, the critical path, and what needs a person
#[derive(Args)]
pub struct StatusArgs;

impl StatusArgs {
    pub(super) fn run(self, global: &GlobalArgs) -> Result<Exit> {
        let workspace = global.workspace()?;
        let (snapshot, (assessment, complete)) =
            query::load_cached(&workspace, Snapshot::assess_whole)?;
        let report = StatusReport {
            complete,
            course: workspace.phase_status(&snapshot, &assessment, complete),
            critical_path: snapshot.dag.critical_path(|at| assessment[at].remains()),
            needing_a_person: query::needing_a_person(&snapshot, &assessment),
            without_gate: NodesWithoutGate::of(&snapshot.topology),
            snapshot: &snapshot,
            assessment: &assessment,
        };
        if global.json {
            report.json()
        } else {
            report.table()
        }
        Ok(Exit::Fine)
    }
}

struct StatusReport<'a> {
    snapshot: &'a Snapshot,
    assessment: &'a Assessment,
    complete: bool,
    course: Option<PhaseStatus>,
    critical_path: Vec<usize>,
    needing_a_person: Vec<usize>,
    without_gate: NodesWithoutGate,
}

impl StatusReport<'_> {
    fn ids(&self, nodes: &[usize]) -> Vec<&str> {
        nodes.iter().map(|&at| self.snapshot.node(at).id.as_str()).collect()
    }

    fn json(&self) {
        #[derive(serde::Serialize)]
        struct StatusRow<'a> {
            id: &'a str,
            state: State,
            title: &'a str,
            satisfied: bool,
            key: Option<&'a str>,
        }
        #[derive(serde::Serialize)]
        struct StatusJson<'a> {
            nodes: Vec<StatusRow<'a>>,
            counts: Map<String, serde_json::Value>,
            complete: bool,
            stuck: bool,
            critical_path: Vec<&'a str>,
            needs_a_person: Vec<&'a str>,
            without_gate: usize,
            #[serde(flatten)]
            course: Option<&'a PhaseStatus>,
            #[serde(skip_serializing_if = "Option::is_none")]
            effort: Option<Effort>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            criteria: Vec<criteria::CriterionRow<'a>>,
        }
        let rows = self.snapshot.topology.nodes.iter().zip(self.assessment.iter()).map(
            |(node, assessed)| StatusRow {
                id: node.id.as_str(),
                state: assessed.state,
                title: &node.title,
                satisfied: assessed.satisfied,
                key: node.receipt().map(|receipt| receipt.key.as_str()),
            },
        );
        output::json(&StatusJson {
            nodes: rows.collect(),
            counts: State::ALL
                .iter()
                .map(|&state| (state.to_string(), json!(self.assessment.in_state(state).len())))
                .collect(),
            complete: self.complete,
            stuck: self.assessment.is_stuck(),
            critical_path: self.ids(&self.critical_path),
            needs_a_person: self.ids(&self.needing_a_person),
            without_gate: self.without_gate.count(),
            course: self.course.as_ref(),
            effort: self.snapshot.topology.effort(None),
            criteria: criteria::table(&self.snapshot.topology, |at| self.assessment[at].state),
        });
    }

    fn table(&self) {
        let Self { snapshot, assessment, .. } = self;
        self.course.iter().for_each(|course| strip(course, snapshot.topology.effort(None)));
        let done = assessment.in_state(State::Done).len();
        let live = assessment.len() - assessment.in_state(State::Killed).len();
        let filled = (done * BAR_WIDTH).checked_div(live).unwrap_or(0);
        let (style, seal) = match (self.complete, snapshot.topology.seals.is_empty()) {
            (true, _) => (GOOD, "sealed"),
            (false, true) => (DIM, "not sealed"),
            (false, false) => (DOUBT, "changed since it was sealed"),
        };
        let project = snapshot.topology.settings.get(Setting::Project).unwrap_or("topology");
        let bar = Line::new(BOLD, format!("{project}  "))
            .and(GOOD, "━".repeat(filled))
            .and(DIM, "─".repeat(BAR_WIDTH - filled));
        say(bar.and(PLAIN, format!("  {done}/{live} done, ")).and(style, seal));

        for &state in State::ALL {
            let nodes = assessment.in_state(state);
            let name = |&at: &usize| match snapshot
                .leases
                .get(&snapshot.node(at).id)
                .filter(|_| state == State::Doing)
            {
                Some(lease) => format!("{} ({})", snapshot.node(at).id, lease.agent),
                None => snapshot.node(at).id.to_string(),
            };
            if !nodes.is_empty() {
                say(Line::new(style_of(state), format!("  {state:<10}")).and(
                    PLAIN,
                    format!("{:>3}  {}", nodes.len(), text::some(nodes.iter().map(name))),
                ));
            }
        }
        if self.without_gate.count() > 0 {
            let NodesWithoutGate { open, held, finished } = &self.without_gate;
            let sorts = [(open, "open"), (held, "held"), (finished, "finished")];
            let sorts = sorts.iter().filter(|(nodes, _)| !nodes.is_empty());
            let sorts =
                text::join(sorts.map(|(nodes, sort)| format!("{} {sort}", nodes.len())), ", ");
            say(Line::new(DOUBT, "without a gate: ")
                .and(PLAIN, format!("{} ({sorts})", self.without_gate.count())));
        }
        if self.critical_path.len() > 1 {
            say(Line::new(BOLD, "critical path: ")
                .and(PLAIN, text::some_joined(self.ids(&self.critical_path), " → ")));
        }
        if !self.needing_a_person.is_empty() {
            say(Line::new(DOUBT, "needs a person:"));
            for &at in self.needing_a_person.iter().take(SHORT_LIST) {
                let command = format!("  ({})", query::first_command(snapshot, assessment, at));
                say(Line::new(
                    PLAIN,
                    format!(
                        "  {}: {}",
                        snapshot.node(at).id,
                        query::why(snapshot, assessment, at, &[])
                    ),
                )
                .and(DIM, command));
            }
            if self.needing_a_person.len() > SHORT_LIST {
                say(format!("  and {} more", self.needing_a_person.len() - SHORT_LIST));
            }
        }
        let of_phase = self.course.as_ref().and_then(|course| match course.phase {
            Phase::Observe | Phase::Think | Phase::Plan => Some("topo criterion --help"),
            Phase::Build => Some("topo preflight"),
            Phase::Execute | Phase::Verify => None,
            Phase::Learn => Some("topo report"),
        });
        let of_work = || {
            self.without_gate
                .command_to_add_gates(&snapshot.topology)
                .or(query::next_step(assessment))
        };
        if let Some(command) = of_phase.or_else(|| of_work().filter(|_| !self.complete)) {
            output::hint(command);
        }
    }
}

fn strip(course: &PhaseStatus, effort: Option<Effort>) {
    let phases = Phase::ALL.into_iter().fold(Line::default(), |line, phase| {
        let name = <&str>::from(phase);
        match phase.cmp(&course.phase) {
            Ordering::Less => line.and(GOOD, format!("{name} ")),
            Ordering::Equal => line.and(ACTIVE, format!("[{name}] ")),
            Ordering::Greater => line.and(DIM, format!("{name} ")),
        }
    });
    say(phases.and(
        PLAIN,
        format!(
            " effort {}, iteration {}",
            effort.map_or("not set", Effort::as_str),
            course.iteration
        ),
    ));
    say(Line::new(DIM, "lacks: ").and(PLAIN, &course.lacks));
}
