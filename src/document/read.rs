//! Reads a [`Topology`] from the DOM, recording each part's position and every error.

use super::html::has_class;
use std::collections::HashSet;
use std::ops::Range;

use ego_tree::iter::Edge;
use ego_tree::{NodeId, NodeRef};
use html5ever::ns;
use scraper::node::Element;

use super::layout::{Article, Layout};
use super::parse::{Extent, ParsedHtml};
use super::tag::{self, Slot};
use super::{limits, old_viewer, records, typos};
use crate::model::{
    Attribute, Code, Criterion, Diagnostic, FORMAT_VERSION, Hyperedge, Id, InvalidValue, Node,
    Setting, Topology, list, text,
};

type Dom<'a> = NodeRef<'a, scraper::Node>;

/// Attributes that are only meaningful on a node or a hyperedge.
const GRAPH_ATTRIBUTES: [&str; 4] = ["data-deps", "data-blocks", "data-verify", "data-members"];

/// Fails only on errors that no `topo` edit could fix. Others are returned with the topology.
pub fn read(
    text: &str,
    parsed: &ParsedHtml,
) -> Result<(Topology, Layout, Vec<Diagnostic>), Vec<Diagnostic>> {
    let layout = Layout { viewer: parsed.viewer.clone(), ..Layout::default() };
    let mut reader = DomReader { text, layout, ..DomReader::default() };
    let (mut depth, mut templates) = (0, 0);
    for edge in parsed.html.tree.root().traverse() {
        let (Edge::Open(dom) | Edge::Close(dom)) = edge;
        let Some(element) = dom.value().as_element() else { continue };
        let is_template = usize::from(element.name() == "template");
        if let Edge::Close(_) = edge {
            (depth, templates) = (depth - 1, templates - is_template);
            reader.leave(dom.id());
            continue;
        }
        (depth, templates) = (depth + 1, templates + is_template);
        match parsed.extent(dom.id()) {
            Some(extent) if depth > limits::MAX_DEPTH => {
                return Err(vec![limits::too_deep(extent.open.clone())]);
            }
            Some(extent) if templates == 0 => reader.enter(dom, element, extent),
            _ => {}
        }
    }
    reader.layout.old_viewer = old_viewer::find(text, parsed, &reader.layout.main);
    reader.finish()
}

#[derive(Default)]
struct DomReader<'a> {
    text: &'a str,
    topology: Topology,
    layout: Layout,
    errors: Vec<Diagnostic>,
    ids: HashSet<Id>,
    main: Option<NodeId>,
    in_main: bool,
    /// The open nodes, innermost last, each with its index unless it was rejected.
    open: Vec<(NodeId, Option<usize>)>,
}

impl DomReader<'_> {
    fn enter(&mut self, dom: Dom, element: &Element, extent: &Extent) {
        let name = element.name();
        if element.name.ns != ns!(html) {
            self.errors.extend(
                (name == "article" && has_class(element, "node"))
                    .then(|| typos::dropped_node(extent.open.clone())),
            );
            return;
        }
        match name {
            "head" => self.layout.head = extent.clone(),
            "meta" => self.setting(element, &extent.open),
            "main"
                if element.attr("id").is_some_and(|id| id.trim().eq_ignore_ascii_case("graph")) =>
            {
                self.graph(dom, extent)
            }
            _ if has_class(element, "node")
                && (name == "article" || self.in_main || has_graph_attribute(element)) =>
            {
                self.node(dom, element, extent)
            }
            _ if has_class(element, "hyperedge") => self.hyperedge(element, extent),
            _ if has_class(element, "criterion") => self.criterion(dom, element, extent),
            "ol" if has_class(element, "criteria") => {
                self.layout.criteria_list = Some(extent.open.clone())
            }
            "data" => self.record(element, extent),
            _ if self.looks_like_a_node(element) => self.not_quite_a_node(element, extent),
            "h2" | "h3" | "h4" => self.title(dom, extent),
            _ if has_class(element, "objective") => self.objective(dom, extent),
            _ => {}
        }
    }

    fn leave(&mut self, id: NodeId) {
        self.open.pop_if(|(open, _)| *open == id);
        self.in_main &= self.main != Some(id);
    }

    fn finish(mut self) -> Result<(Topology, Layout, Vec<Diagnostic>), Vec<Diagnostic>> {
        if let Some(at) = self.errors.iter().position(|error| error.code == Code::NewerVersion) {
            return Err(vec![self.errors.swap_remove(at)]);
        }
        if self.main.is_none() {
            self.errors.insert(0, not_a_topology(self.text));
            return Err(self.errors);
        }
        let mut next = self.text.len();
        for article in self.layout.nodes.iter_mut().rev() {
            article.stop_at(std::mem::replace(&mut next, article.extent.open.start));
        }
        Ok((self.topology, self.layout, self.errors))
    }

    fn error(&mut self, code: Code, span: Range<usize>, message: String, fix: impl Into<String>) {
        self.errors.push(Diagnostic::at(code, span, message, fix));
    }

    fn invalid(&mut self, span: Range<usize>, subject: &str, invalid: InvalidValue) {
        self.error(Code::BadValue, span, format!("{subject}: {}", invalid.problem), invalid.fix);
    }

    /// Returns the tag's attributes, or reports a syntax error in the tag and returns `None`.
    fn slots(&mut self, open: &Range<usize>) -> Option<Vec<Slot>> {
        let slots = tag::slots(self.text, open.clone());
        let slip = typos::in_tag(self.text, open, &slots);
        let is_sound = slip.is_none();
        self.errors.extend(slip);
        is_sound.then_some(slots)
    }

    fn graph(&mut self, dom: Dom, extent: &Extent) {
        if self.main.is_some() {
            return self.error(
                Code::NotATopology,
                extent.open.clone(),
                "the file has a second <main id=\"graph\">".into(),
                "put all the nodes in one",
            );
        }
        (self.main, self.in_main, self.layout.main) = (Some(dom.id()), true, extent.clone());
    }

    fn setting(&mut self, element: &Element, open: &Range<usize>) {
        let typed = element.attr("name").or(element.attr("property")).unwrap_or_default();
        let name = typed.trim().trim_matches(typos::CURLY_QUOTES);
        let Some((prefix, word)) = name.split_once([':', '-', '_', '.']) else { return };
        let is_ours = ["th", "topo"].iter().any(|ours| prefix.eq_ignore_ascii_case(ours));
        if !is_ours || self.slots(open).is_none() {
            return;
        }
        let is_exact = typos::starts_with(name, "th:") && element.attr("name").is_some();
        let Some(setting) = Setting::from_word(word).filter(|_| is_exact) else {
            if let Some(meant) = Setting::resembling(word) {
                self.error(
                    Code::NearMiss,
                    open.clone(),
                    format!("unknown setting {name}"),
                    format!("did you mean name=\"th:{meant}\"?"),
                );
            }
            return;
        };
        let Some(content) = element.attr("content") else {
            return self.error(
                Code::BadValue,
                open.clone(),
                format!("{name} has no content attribute"),
                "give its value as content=\"…\"",
            );
        };
        self.layout.settings.push((setting, open.clone()));
        if self.topology.settings.get(setting).is_some_and(|earlier| earlier != content) {
            return self.error(
                Code::DuplicateAttribute,
                open.clone(),
                format!("{name} is set twice, to different values"),
                "keep one",
            );
        }
        self.topology.settings.set(setting, content);
        let version = content.trim().split('.').next().and_then(|major| major.parse::<u128>().ok());
        if setting == Setting::Version
            && version.is_some_and(|version| version > FORMAT_VERSION.into())
        {
            let message = format!(
                "the file is th:version {}, newer than the {FORMAT_VERSION} that this topo reads",
                content.trim()
            );
            self.error(
                Code::NewerVersion,
                open.clone(),
                message,
                "upgrade topo; the file was left alone",
            );
        } else if let (Err(invalid), true) =
            (setting.check(content), setting.is_strict() && !content.trim().is_empty())
        {
            self.invalid(open.clone(), name, invalid);
        }
    }

    fn node(&mut self, dom: Dom, element: &Element, extent: &Extent) {
        let slots = self.slots(&extent.open);
        let Some(id) = self.id(element, &extent.open, slots.as_deref()) else {
            return self.open.push((dom.id(), None));
        };

        let mut node = Node::new(id);
        for (name, value) in element.attrs().filter(|(name, _)| !matches!(*name, "class" | "id")) {
            let slot = || tag::find(self.text, slots.as_deref()?, name).cloned();
            if let Some(attribute) = Attribute::named(name) {
                let is_bare =
                    attribute.is_flag() && slot().is_some_and(|slot| slot.value.is_none());
                if let (Err(invalid), Some(slot)) =
                    (node.set(attribute, if is_bare { "true" } else { value }), slot())
                {
                    self.invalid(slot.whole(), &format!("node \"{}\", {name}", node.id), invalid);
                }
            } else if let Some((meant, slot)) = Attribute::resembling(name).zip(slot()) {
                self.near_miss(&format!("node \"{}\"", node.id), name, meant.as_str(), slot.name);
            }
        }
        self.open.push((dom.id(), Some(self.topology.nodes.len())));
        self.topology.nodes.push(node);
        self.layout.nodes.push(Article { extent: extent.clone(), ..Article::default() });
    }

    /// Reads an element's id. Id errors go unreported if `slots` is `None`, after a syntax error.
    fn id(&mut self, element: &Element, open: &Range<usize>, slots: Option<&[Slot]>) -> Option<Id> {
        let (code, invalid) =
            match element.attr("id").filter(|id| !id.trim().is_empty()).map(str::parse::<Id>) {
                Some(Ok(id)) if self.ids.insert(id.clone()) => return Some(id),
                Some(Ok(id)) => (
                    Code::DuplicateId,
                    InvalidValue::new(
                        format!("duplicate node id: {id}"),
                        "rename one of the two, or merge them",
                    ),
                ),
                Some(Err(invalid)) => (Code::BadId, invalid),
                None => (
                    Code::BadId,
                    InvalidValue::new(
                        "a node has no id",
                        "give it one, as id=\"…\" (data-id is for hyperedges)",
                    ),
                ),
            };
        let span = tag::find(self.text, slots?, "id").map_or(open.clone(), Slot::whole);
        self.error(code, span, invalid.problem, invalid.fix);
        None
    }

    fn near_miss(&mut self, owner: &str, name: &str, meant: &str, span: Range<usize>) {
        let fix =
            format!("did you mean data-{meant}? If it is your own, give it a name less like that");
        self.error(Code::NearMiss, span, format!("{owner} has an unknown attribute {name}"), fix);
    }

    fn hyperedge(&mut self, element: &Element, extent: &Extent) {
        let Some(slots) = self.slots(&extent.open) else { return };
        let value = |name: &str| element.attr(name).unwrap_or_default().trim();
        let id = if value("data-id").is_empty() { value("id") } else { value("data-id") };
        let mut hyperedge = Hyperedge {
            id: id.to_owned(),
            kind: value("data-kind").to_owned(),
            ..Hyperedge::default()
        };
        let owner = format!("hyperedge \"{id}\"");

        for (name, names) in hyperedge.lists_mut() {
            match list::ids(value(&format!("data-{name}"))) {
                Ok(ids) => *names = ids,
                Err(invalid) => self.invalid(extent.open.clone(), &owner, invalid),
            }
        }
        for slot in slots {
            let name = self.text[slot.name.clone()].to_ascii_lowercase();
            let meant = hyperedge_list_resembling(&name);
            if let Some(meant) = meant.filter(|meant| name.strip_prefix("data-") != Some(meant)) {
                self.near_miss(&owner, &name, meant, slot.name);
            } else if name == "data-verify" {
                let fix = "put it on a node of kind check that waits for the members";
                self.error(
                    Code::NearMiss,
                    slot.name,
                    format!("{owner} has a gate, which only a node can have"),
                    fix,
                );
            }
        }
        self.topology.hyperedges.push(hyperedge);
        self.layout.hyperedges.push(extent.clone());
    }

    fn criterion(&mut self, dom: Dom, element: &Element, extent: &Extent) {
        let Some(slots) = self.slots(&extent.open) else { return };
        if element.attr("id").is_none_or(|id| id.trim().is_empty()) {
            return self.error(
                Code::BadId,
                extent.open.clone(),
                "a criterion has no id".into(),
                "give it one, as id=\"c1\"",
            );
        }
        let Some(id) = self.id(element, &extent.open, Some(&slots)) else { return };
        let value =
            |name| element.attr(name).filter(|value| !value.trim().is_empty()).map(String::from);
        let source = value("data-source").unwrap_or_default().parse().unwrap_or_else(|invalid| {
            self.invalid(extent.open.clone(), &format!("criterion \"{id}\""), invalid);
            Default::default()
        });
        let (text, capability, adjusted) =
            (prose(dom, self.text, extent), value("data-capability"), value("data-adjusted"));
        self.topology.criteria.push(Criterion { id, text, source, capability, adjusted });
        self.layout.criteria.push(extent.clone());
    }

    fn looks_like_a_node(&self, element: &Element) -> bool {
        let is_article = element.name().starts_with("article");
        let has = |attribute| element.attr(attribute).is_some();
        let among_the_nodes = self.in_main && self.open.is_empty();
        has_graph_attribute(element)
            || (self.in_main
                && ["data-files", "data-inputs", "data-artifacts", "data-protect"]
                    .into_iter()
                    .any(has))
            || (among_the_nodes && (is_article || (has("id") && has("data-status"))))
            || (is_article
                && (element.name().contains("node")
                    || element.attr("class").is_some_and(|class| class.contains("node"))))
    }

    fn not_quite_a_node(&mut self, element: &Element, extent: &Extent) {
        if self.slots(&extent.open).is_some() {
            let class = if element.attr("data-members").is_some() { "hyperedge" } else { "node" };
            let fix =
                format!("add class=\"{class}\"; a node's attributes all go on its own <article>");
            self.error(
                Code::LostNode,
                extent.open.clone(),
                format!("this looks like a {class}, but lacks class=\"{class}\""),
                fix,
            );
        }
    }

    fn current(&mut self) -> Option<(&mut Node, &mut Article)> {
        let at = self.open.last()?.1?;
        Some((&mut self.topology.nodes[at], &mut self.layout.nodes[at]))
    }

    fn title(&mut self, dom: Dom, extent: &Extent) {
        let source = self.text;
        if let Some((node, article)) = self.current().filter(|(_, article)| article.title.is_none())
        {
            node.title = without_id(&prose(dom, source, extent), node.id.as_str()).to_owned();
            article.title = Some(extent.clone());
        }
    }

    fn objective(&mut self, dom: Dom, extent: &Extent) {
        let source = self.text;
        if let Some((node, article)) =
            self.current().filter(|(_, article)| article.objective.is_none())
        {
            node.objective = prose(dom, source, extent);
            article.objective = Some(extent.clone());
        }
    }

    fn record(&mut self, element: &Element, extent: &Extent) {
        if let Some(seal) = records::read_seal(element) {
            self.topology.seals.push(seal);
            self.layout.seals.push(extent.whole());
        } else if let Some(record) = records::read_job_record(element) {
            self.topology.records.push(record);
            self.layout.records.push(extent.whole());
        } else if let Some((id, tombstone)) = records::read_tombstone(element) {
            let kept = self.topology.tombstones.entry(id.clone()).or_default();
            kept.merge(tombstone);
            self.layout.tombstones.entry(id).or_default().push(extent.whole());
        } else if let Some((record, (node, article))) = records::read(element).zip(self.current()) {
            node.records.push(record);
            article.records.push(extent.whole());
        }
    }
}

fn hyperedge_list_resembling(name: &str) -> Option<&'static str> {
    let word = name.trim_start_matches("data").trim_start_matches(['-', '_']);
    match (word, Attribute::resembling(name)) {
        _ if word == "nodes" || text::is_typo(word, "members") => Some("members"),
        ("from" | "source" | "sources", _) | (_, Some(Attribute::Deps)) => Some("deps"),
        ("to" | "target" | "targets", _) | (_, Some(Attribute::Blocks)) => Some("blocks"),
        _ => None,
    }
}

fn has_graph_attribute(element: &Element) -> bool {
    element.attrs().any(|(name, _)| GRAPH_ATTRIBUTES.contains(&name))
}

/// An element's text. Literal whitespace at either end is trimmed. Whitespace written as a
/// character reference, as `topo` writes it, is kept.
fn prose(dom: Dom, source: &str, extent: &Extent) -> String {
    let ends_it = |dom: &Dom| {
        dom.value()
            .as_element()
            .is_some_and(|element| has_class(element, "node") || has_class(element, "objective"))
    };
    let text: String = dom
        .descendants()
        .skip(1)
        .take_while(|dom| !ends_it(dom))
        .filter_map(|dom| dom.value().as_text().map(|text| &**text))
        .collect();
    let typed = &source[extent.inner(source)];
    let mut text = text.as_str();
    if !typed.starts_with("&#") {
        text = text.trim_ascii_start();
    }
    if !typed.ends_with(';') || extent.close.is_none() {
        text = text.trim_ascii_end();
    }
    text.to_owned()
}

/// Strips the id from a heading such as `users — Move the users handler`.
fn without_id<'a>(heading: &'a str, id: &str) -> &'a str {
    let Some(rest) = heading.strip_prefix(id) else { return heading };
    let loosely = || {
        rest.trim_start()
            .strip_prefix(['—', '–', '-', ':'])
            .filter(|title| title.starts_with(char::is_whitespace))
    };
    if rest.is_empty() {
        rest
    } else {
        rest.strip_prefix(" — ").or_else(|| loosely().map(str::trim_start)).unwrap_or(heading)
    }
}

fn not_a_topology(text: &str) -> Diagnostic {
    let content = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (why, fix) = if content.is_empty() {
        ("it is empty", "restore it, or start again with `topo init`")
    } else if typos::find(text, "<article").is_some() {
        (
            "it has no <main id=\"graph\">",
            "put the nodes between <main id=\"graph\"> and </main>, with straight quotes",
        )
    } else {
        (
            "it has no <main id=\"graph\">",
            "name the right file with -f, or make one with `topo init`",
        )
    };
    Diagnostic::at(
        Code::NotATopology,
        text.len() - content.len()..text.len(),
        format!("the file is not a topology: {why}"),
        fix,
    )
}
