//! Capabilities: named ways of doing a node, each needing an effort level. Defined in JSON.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::effort::RequestWords;
use crate::model::{
    Attribute, Client, Effort, InvalidValue, Node, Persona, Reasoning, Topology, list, text,
};

const BUILT_IN: &str = include_str!("../../assets/capabilities.json");
pub const FILE: &str = "capabilities.json";
const MAX_PANEL_SIZE: usize = 16;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Capability {
    pub category: String,
    /// The lowest effort level that allows this capability.
    pub effort: Effort,
    #[serde(default)]
    pub about: String,
    /// Words in a request that suggest this capability.
    #[serde(default)]
    pub cues: Vec<String>,

    pub model: Option<String>,
    pub reasoning: Option<Reasoning>,
    pub executor: Option<Client>,
    /// Text added to the worker's brief.
    pub brief: Option<String>,
    /// Claude Code's permission rules.
    #[serde(default)]
    pub tools: Vec<String>,
    #[serde(default)]
    pub web: bool,
    #[serde(default)]
    pub map: bool,
    pub reviewers: Option<u32>,
    pub persona: Option<Persona>,
    /// The members of the panel, each with the viewpoint it must take.
    #[serde(default)]
    pub panel: Map<String, Value>,
    /// A command that reads the task on stdin and prints text for the brief. Blank until set.
    pub command: Option<String>,
}

/// The capabilities in the order written, which breaks ties between suggestions.
pub struct Registry(pub Vec<(String, Capability)>);

impl Capability {
    /// What the capability changes, as short phrases.
    pub fn effects(&self) -> Vec<String> {
        let command = |command: &String| match command.trim() {
            "" => format!("a command, which you have not yet set in {FILE}"),
            _ => "a command's output in the brief".into(),
        };
        let effects = [
            self.executor.map(|client| format!("executor {client}")),
            self.model.as_ref().map(|model| format!("model {model}")),
            self.reasoning.map(|level| format!("{level} reasoning")),
            self.brief.as_ref().map(|_| "the brief".into()),
            self.web.then(|| "web search".into()),
            (!self.tools.is_empty()).then(|| format!("allows {}", self.tools.join(", "))),
            self.map.then(|| "a map".into()),
            self.reviewers.map(|count| text::plural(count as usize, "reviewer")),
            self.persona.map(|persona| format!("{persona} review")),
            (!self.panel.is_empty()).then(|| format!("a panel: {} more turns", self.panel.len())),
            self.command.as_ref().map(command),
        ];
        effects.into_iter().flatten().collect()
    }

    pub fn is_configured(&self) -> bool {
        self.command.as_ref().is_none_or(|command| !command.trim().is_empty())
    }
}

impl Registry {
    /// Loads the built-in capabilities, then `own`, the text of the workspace's file. Its entries
    /// add capabilities, or override fields of the built-in one with the same name.
    pub fn new(own: Option<&str>) -> Result<Self, InvalidValue> {
        let invalid = |problem: String| {
            InvalidValue::new(
                format!("{FILE}: {problem}"),
                "it is an object of capabilities by name: see the manual's page on effort",
            )
        };
        let read = |json| {
            serde_json::from_str::<Map<String, Value>>(json)
                .map_err(|error| invalid(error.to_string()))
        };
        let mut entries = read(BUILT_IN)?;
        for (name, entry) in read(own.unwrap_or("{}"))? {
            match (entries.get_mut(&name), entry) {
                (Some(Value::Object(fields)), Value::Object(changes)) => fields.extend(changes),
                (_, entry) => drop(entries.insert(name, entry)),
            }
        }
        let check = |(name, entry): (String, Value)| {
            let capability: Capability = serde_json::from_value(entry)
                .map_err(|error| invalid(format!("{name}: {error}")))?;
            let seats = &capability.panel;
            match capability.effects().is_empty() {
                true => Err(invalid(format!("{name} changes nothing"))),
                _ if seats.len().max(capability.reviewers.unwrap_or(0) as usize)
                    > MAX_PANEL_SIZE =>
                {
                    Err(invalid(format!(
                        "{name} has more than {MAX_PANEL_SIZE} reviewers, or seats on its panel"
                    )))
                }
                _ if !seats.values().all(Value::is_string) => {
                    Err(invalid(format!("{name}: each seat of a panel is a line of text")))
                }
                _ => Ok((name, capability)),
            }
        };
        entries.into_iter().map(check).collect::<Result<_, _>>().map(Self)
    }

    /// The capability with the most cues in `request`, and those cues. One that needs more effort
    /// than `level` is returned only if no allowed capability matches.
    pub fn suggest(&self, request: &str, level: Effort) -> Option<(&str, &Capability, Vec<&str>)> {
        let words = RequestWords::of(request);
        let found = self
            .0
            .iter()
            .map(|(name, capability)| (name.as_str(), capability, words.among(&capability.cues)));
        found
            .filter(|(.., cues)| !cues.is_empty())
            .rev()
            .max_by_key(|(_, capability, cues)| (capability.effort <= level, cues.len()))
    }

    /// The capabilities named by `node` and by its criteria. Effort defaults to standard.
    pub fn of(
        &self,
        topology: &Topology,
        node: &Node,
    ) -> Result<Vec<(String, Capability)>, InvalidValue> {
        let (served, level) =
            (node.satisfies(), topology.effort(Some(node)).unwrap_or(Effort::Standard));
        let criteria = topology
            .criteria
            .iter()
            .filter(|criterion| served.iter().any(|id| id == criterion.id.as_str()));
        let lists: Vec<_> = node
            .get(Attribute::Capability)
            .into_iter()
            .chain(criteria.filter_map(|criterion| criterion.capability.clone()))
            .collect();
        let mut found: Vec<(String, Capability)> = Vec::new();
        for name in list::read(&list::concat(&lists))? {
            let (name, capability) = self.find(&name)?;
            if capability.effort > level {
                let fix =
                    format!("raise it with `topo set {} --effort {}`", node.id, capability.effort);
                return Err(InvalidValue::new(
                    format!("{name} needs effort {}, and has {level}", capability.effort),
                    fix,
                ));
            } else if !capability.is_configured() {
                let fix = format!(
                    r#"put {{"{name}": {{"command": "…"}}}} in {FILE}, beside the topology"#
                );
                return Err(InvalidValue::new(
                    format!("{name} is an outside service, and has no command yet"),
                    fix,
                ));
            }
            found.extend(
                found
                    .iter()
                    .all(|(other, _)| other != name)
                    .then(|| (name.clone(), capability.clone())),
            );
        }
        Ok(found)
    }

    /// Finds a capability by name. `plan-mode` and `thinking.plan_mode` both match `plan_mode`.
    pub fn find(&self, typed: &str) -> Result<&(String, Capability), InvalidValue> {
        let fold = |name: &str| name.to_lowercase().replace('-', "_");
        let is_it = |(name, capability): &&(String, Capability)| {
            [fold(name), fold(&format!("{}.{name}", capability.category))].contains(&fold(typed))
        };
        self.0.iter().find(is_it).ok_or_else(|| {
            let near = text::nearest(typed, self.0.iter().map(|(name, _)| name.as_str()));
            let fix = near.map_or("`topo effort --effort determined` lists them".into(), |near| {
                format!("did you mean {near}?")
            });
            InvalidValue::new(format!("there is no capability \"{typed}\""), fix)
        })
    }
}
