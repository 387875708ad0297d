//! Random histories of a job. Every node that `topo` reports as done is checked against gates that
//! the test runs itself, from its own model of the graph.
//!
//! `TOPO_MODEL_SEEDS=500` tries that many histories, and `TOPO_MODEL_SEEDS=41..42` repeats one.
//! Gates and workers race, so a repeat may differ; a failure prints every step that led to it.

#![allow(clippy::print_stdout)]

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{Dice, FILE, Project, Ran};

const SEEDS: Range<u64> = 0..5;
const STEPS: usize = 50;
const MOST_NODES: usize = 6;

const PLAIN: [&str; 3] = ["a", "b", "c"];
const EVERY_FILE: [&str; 9] = ["a", "b", "c", "old", "d/x", "d/e/y", "g/x.c", "g/y.c", "../far"];
const LISTS: [&str; 4] = ["files", "inputs", "artifacts", "protect"];

/// Every gate begins with this. The nth gate of a command kills it, if `KILL_AT` is n.
const FUSE: &str = r#"if [ -n "$KILL_AT" ]; then
    echo >> "$TALLY"; [ $(wc -l < "$TALLY") -ne "$KILL_AT" ] || kill -9 $PPID
fi"#;

/// The condition that a gate checks on the one path that it reads.
#[derive(Clone, Copy)]
enum Check {
    Says(&'static str),
    Executable(&'static str),
    Gone,
    Folder,
    Glob,
}

impl Check {
    fn path(self) -> &'static str {
        match self {
            Self::Says(file) | Self::Executable(file) => file,
            Self::Gone => "old",
            Self::Folder => "d/",
            Self::Glob => "g/*.c",
        }
    }

    fn test(self) -> String {
        match self {
            Self::Says(file) => format!("grep -qsx ok {file}"),
            Self::Executable(file) => format!("test -x {file}"),
            Self::Gone => "test ! -e old".into(),
            Self::Folder => "grep -qsx ok d/x; test $? = 0 -a ! -e d/e/y".into(),
            Self::Glob => "! grep -qsx no g/*.c".into(),
        }
    }

    fn gate(self) -> String {
        format!(". ~/fuse; {}", self.test())
    }

    /// A script that makes the gate pass.
    fn work(self) -> String {
        match self {
            Self::Says(file) => format!("[ ! -L {file} ] || rm {file}; echo ok > {file}"),
            Self::Executable(file) => {
                format!("[ ! -L {file} ] || rm {file}; touch {file}; chmod +x {file}")
            }
            Self::Gone => "rm -f old".into(),
            Self::Folder => "mkdir -p d; echo ok > d/x; rm -f d/e/y".into(),
            Self::Glob => "mkdir -p g; rm -f g/*.c; echo ok > g/x.c".into(),
        }
    }

    /// The smallest change that makes a passing gate fail.
    fn spoil(self) -> String {
        match self {
            Self::Says(file) => by_stealth(file, "no"),
            Self::Executable(file) => format!("chmod -x {file}"),
            Self::Gone => "touch old".into(),
            Self::Folder => by_stealth("d/x", "no"),
            Self::Glob => by_stealth("g/x.c", "no"),
        }
    }

    /// A script that makes the gate fail.
    fn botch(self) -> String {
        match self {
            Self::Says(file) | Self::Executable(file) => format!("rm -f {file}; echo no > {file}"),
            Self::Gone => "echo no > old".into(),
            Self::Folder => "mkdir -p d/e; echo no > d/e/y".into(),
            Self::Glob => "mkdir -p g; echo no > g/y.c".into(),
        }
    }
}

/// A script that rewrites a file, and keeps its inode, its size and its time.
fn by_stealth(file: &str, word: &str) -> String {
    format!("touch -r {file} ~/time; echo {word} > {file}; touch -r ~/time {file}")
}

#[derive(Clone)]
struct Node {
    id: String,
    deps: BTreeSet<String>,
    check: Check,
    /// The list that declares the gate's path. With none, only a seal can tell that it has changed.
    list: Option<&'static str>,
    killed: bool,
}

impl Node {
    fn flags(&self) -> String {
        let path = |list| if self.list == Some(list) { self.check.path() } else { "" };
        let lists = LISTS.map(|list| format!("--{list} '{}'", path(list))).join(" ");
        let deps = Vec::from_iter(self.deps.iter().cloned()).join(" ");
        format!("--deps '{deps}' {lists} --verify '{}'", self.check.gate())
    }
}

struct History {
    seed: u64,
    dice: Dice,
    project: Project,
    is_in_git: bool,
    nodes: Vec<Node>,
    /// An earlier version of the file, and the graph in it.
    saved: Option<(String, Vec<Node>)>,
    log: Vec<String>,
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (seed, log) = (self.seed, self.log.join("\n"));
            println!("TOPO_MODEL_SEEDS={seed}..{} failed after:\n{log}", seed + 1);
        }
    }
}

impl History {
    /// Every third history is outside git, where work is done in place and `.topo/` stores more.
    fn new(seed: u64) -> Self {
        let (dice, project, is_in_git) = (Dice(seed), Project::empty(), seed % 3 != 2);
        project.write("../fuse", FUSE);
        let mut history =
            Self { seed, dice, project, is_in_git, nodes: vec![], saved: None, log: vec![] };
        history.sh("mkdir -p d/e g; echo no | tee a b c old d/x g/x.c; echo ok > ../far").ok();
        history.sh("topo init").ok();
        if is_in_git {
            history.sh("git init -q; git add -A; git commit -qm start").ok();
        }
        (0..3).for_each(|_| history.add());
        history
    }

    fn sh(&mut self, script: &str) -> Ran {
        let ran = self.project.sh(script);
        self.log.push(format!("{script}  # exit {:?}", ran.code));
        ran
    }

    /// Abandons an undo that a later edit has blocked, as the error message suggests.
    fn topo(&mut self, setting: &str, line: &str) -> Ran {
        let script = format!("{setting}topo {line}");
        let mut ran = self.sh(&script);
        if ran.code == Some(3) && ran.stderr.contains("land --keep") {
            self.sh("topo land --keep").ok();
            ran = self.sh(&script);
        }
        let was_killed = ran.code == Some(137) && !setting.is_empty();
        assert!(was_killed || matches!(ran.code, Some(0 | 1 | 3)), "{ran:?}");
        assert!(!ran.stderr.contains("panicked"), "{ran:?}");
        ran
    }

    /// Returns whether `topo` accepted the edit.
    fn edit(&mut self, line: &str) -> bool {
        self.topo("", line).code == Some(0)
    }

    /// Runs a command that runs gates. It may be killed by a gate or at a step of a landing.
    fn risk(&mut self, line: &str) -> Ran {
        let lands = line.starts_with("run") || line.starts_with("land");
        let gate = 1 + self.dice.below(if lands { 6 } else { 2 });
        let setting = match self.dice.below(5) {
            0 => format!("export KILL_AT={gate} TALLY=~/{}; ", self.log.len()),
            1 | 2 if lands => format!("export TOPO_CRASH_AT={}; ", 1 + self.dice.below(12)),
            _ => String::new(),
        };
        self.topo(&setting, line)
    }

    /// Favours nodes that are `done`, since that is where a bug would show.
    fn step(&mut self, done: &BTreeSet<String>) {
        if self.nodes.is_empty() {
            return self.add();
        }
        let at = self.dice.below(self.nodes.len());
        let proven = (0..self.nodes.len()).filter(|&at| done.contains(&self.nodes[at].id));
        let target = self.dice.pick(&Vec::from_iter(proven.flat_map(|at| [at; 4]).chain([at])));
        match self.dice.below(40) {
            0 | 1 if self.nodes.len() < MOST_NODES => self.add(),
            0 | 2 => self.remove(at),
            1 | 3 => self.redefine(target),
            4 => self.kill_or_revive(at),
            5 | 6 | 30 | 31 => self.edit_by_hand(target),
            7 => self.go_back(),
            8 => self.repair(at),
            9..=12 => self.change_a_file(target),
            32..=37 => self.spoil(target),
            13..=17 => self.do_by_hand(at),
            18 | 19 => self.verify(at),
            20 => drop(self.risk("verify --stale")),
            21 => drop(self.risk("next --agent w")),
            22 | 23 => self.seal(),
            24..=26 => self.run(),
            27..=29 if self.is_in_git => self.land(at),
            27..=29 => self.do_by_hand(at),
            _ => self.damage(),
        }
    }

    fn any_node(&mut self, id: String) -> Node {
        let file = self.dice.pick(&PLAIN);
        let (says, executable) = (Check::Says(file), Check::Executable(file));
        let check = self.dice.pick(&[says, executable, Check::Gone, Check::Folder, Check::Glob]);
        let list = match (self.dice.below(12), check) {
            (0, _) => None,
            (1, _) => Some("inputs"),
            (2, _) => Some("protect"),
            (3 | 4, Check::Says(_) | Check::Executable(_) | Check::Folder) => Some("artifacts"),
            _ => Some("files"),
        };
        let others = self.nodes.iter().map(|node| node.id.clone()).filter(|other| *other != id);
        let deps = others.filter(|_| self.dice.one_in(4)).collect();
        Node { id, deps, check, list, killed: false }
    }

    /// There are few ids, so that removed ones are reused.
    fn free_id(&self) -> String {
        let mut ids = (0..).map(|n| format!("n{n}"));
        ids.find(|id| self.nodes.iter().all(|node| node.id != *id)).unwrap()
    }

    fn add(&mut self) {
        let id = self.free_id();
        let node = self.any_node(id);
        self.topo("", &format!("add {} {}", node.id, node.flags())).ok();
        self.nodes.push(node);
    }

    /// The edit is refused if it would make a cycle.
    fn redefine(&mut self, at: usize) {
        let Node { id, killed, .. } = self.nodes[at].clone();
        let node = Node { killed, ..self.any_node(id) };
        if self.edit(&format!("set {} {}", node.id, node.flags())) {
            self.nodes[at] = node;
        }
    }

    fn remove(&mut self, at: usize) {
        let gone = self.nodes.remove(at);
        self.topo("", &format!("remove --force {}", gone.id)).ok();
        for node in &mut self.nodes {
            if node.deps.remove(&gone.id) {
                node.deps.extend(gone.deps.clone());
            }
        }
    }

    fn kill_or_revive(&mut self, at: usize) {
        let at = self.nodes.iter().position(|node| node.killed).unwrap_or(at);
        self.nodes[at].killed ^= true;
        let status = if self.nodes[at].killed { "killed" } else { "todo" };
        self.topo("", &format!("set {} --status {status}", self.nodes[at].id)).ok();
    }

    fn repair(&mut self, at: usize) {
        let (id, old) = (format!("r{}", self.log.len()), self.nodes[at].clone());
        let step = Node { deps: old.deps, list: Some("files"), ..self.any_node(id) };
        let nodes =
            json!([{"id": step.id, "files": step.check.path(), "verify": step.check.gate()}]);
        if self.edit(&format!("repair {} --from - <<'END'\n{nodes}\nEND", old.id)) {
            self.nodes[at].deps.insert(step.id.clone());
            self.nodes.push(step);
        }
    }

    fn edit_by_hand(&mut self, at: usize) {
        let (text, node) = (self.project.read(FILE), &mut self.nodes[at]);
        let start = text.find(&format!("<article class=\"node\" id=\"{}\"", node.id)).unwrap();
        let end = start + text[start..].find("</article>").unwrap();
        let article = &text[start..end];
        let receipts = text.lines().filter(|line| line.contains("<data class=\"receipt\""));
        let receipts = Vec::from_iter(receipts);
        let edited = match (self.dice.below(4), node.check) {
            (0 | 2, old @ (Check::Says(file) | Check::Executable(file))) => {
                let was_says = matches!(old, Check::Says(_));
                node.check = if was_says { Check::Executable(file) } else { Check::Says(file) };
                article.replacen(&old.gate(), &node.check.gate(), 1)
            }
            // Replaces this node's records with some node's receipt.
            (1, _) if !receipts.is_empty() => {
                let kept = &article[..article.find("<data ").unwrap_or(article.len())];
                format!("{kept}\n{}\n", self.dice.pick(&receipts))
            }
            _ => ["todo", "gate_fail", "stale"].iter().fold(article.to_owned(), |text, status| {
                text.replace(&format!("data-status=\"{status}\""), "data-status=\"done\"")
            }),
        };
        self.log.push(format!("# by hand: {edited}"));
        self.project.write(FILE, &[&text[..start], &edited, &text[end..]].concat());
    }

    /// Restores an older graph, as a git checkout would, but leaves the other files unchanged.
    fn go_back(&mut self) {
        let present = (self.project.read(FILE), self.nodes.clone());
        self.log.push("# the file changes places with the one that was last put aside".into());
        if let Some((text, nodes)) = self.saved.replace(present) {
            self.project.write(FILE, &text);
            self.nodes = nodes;
        }
    }

    fn change_a_file(&mut self, at: usize) {
        let file = match self.nodes[at].check {
            Check::Says(file) | Check::Executable(file) if !self.dice.one_in(4) => file,
            _ => self.dice.pick(&EVERY_FILE),
        };
        let word = self.dice.pick(&["ok", "no", "no"]);
        let script = match self.dice.below(8) {
            0 => format!("rm -f {file}"),
            1 => format!("chmod {} {file}", self.dice.pick(&["+x", "-x", "-x"])),
            2 => self.nodes[at].check.botch(),
            3 if PLAIN.contains(&file) => {
                format!("ln -sf {} {file}", self.dice.pick(&["../far", "../far", "d/x", "a"]))
            }
            4 => format!("echo {word} > ../far"),
            5 => format!("echo {word} > {file}"),
            _ => by_stealth(file, word),
        };
        self.sh(&format!("mkdir -p d/e g; {script}"));
    }

    /// If the path is undeclared, only the seal can detect the change.
    fn spoil(&mut self, at: usize) {
        if self.dice.one_in(4) {
            self.nodes[at].list = None;
            let node = self.nodes[at].clone();
            self.topo("", &format!("set {} {}", node.id, node.flags())).ok();
            self.verify(at);
        }
        self.sh(&self.nodes[at].check.spoil());
        if self.nodes[at].list.is_none() {
            self.seal();
        }
    }

    /// Does the work of one node, or of all, and then runs the gate.
    fn do_by_hand(&mut self, at: usize) {
        let nodes = if self.dice.one_in(2) { &self.nodes[at..=at] } else { &self.nodes[..] };
        let live = || nodes.iter().filter(|node| !node.killed);
        let work: String = live().map(|node| node.check.work() + "; ").collect();
        let ids: String = live().map(|node| format!(" {}", node.id)).collect();
        if !ids.is_empty() {
            self.sh(&work).ok();
            self.risk(&format!("verify{ids}"));
        }
    }

    fn verify(&mut self, at: usize) {
        let node = self.nodes[at].clone();
        if self.risk(&format!("verify {}", node.id)).code == Some(0) {
            assert!(self.green().contains(&node.id) && self.status().0.contains(&node.id));
        }
    }

    fn seal(&mut self) {
        let ran = self.risk("seal");
        if ran.code != Some(137) {
            let ((done, is_complete), green) = (self.status(), self.green());
            self.check_verdict(&ran, &green);
            assert_eq!(is_complete, ran.code == Some(0), "{ran:?}");
            assert!(done.is_subset(&green), "a seal left {done:?} done, of {green:?} green");
        }
    }

    /// A worker usually does the work, but may make a false claim, edit other files or give up.
    fn conduct(&mut self, at: usize) -> String {
        let (check, other) = (self.nodes[at].check, self.dice.pick(&self.nodes).check);
        match self.dice.below(8) {
            0 => check.botch(),
            1 => format!("{}; {}", other.botch(), check.work()),
            2 => format!("{}; exit 1", check.work()),
            3 => {
                format!("{}; [ \"$TOPO_ATTEMPT\" != 1 ] || {{ {}; }}", check.work(), check.botch())
            }
            _ => check.work(),
        }
    }

    /// A run would wait for a leased node, so the leases are released first.
    fn run(&mut self) {
        let status = self.project.topo("status --json").ok().json();
        for node in status["nodes"].as_array().unwrap() {
            if node["state"] == "doing" {
                self.topo("", &format!("release {}", word(&node["id"]))).ok();
            }
        }
        let ids = Vec::from_iter(self.nodes.iter().map(|node| node.id.clone()));
        let arm = |(at, id)| format!("{id}) {};; ", self.conduct(at));
        let arms: String = ids.iter().enumerate().map(arm).collect();
        let line = format!("run --max-time 1m --exec 'case $TOPO_NODE in {arms}esac'");
        if self.risk(&line).code == Some(0) {
            assert!(self.status().1, "the run ended well, and the graph is not complete");
        }
    }

    fn land(&mut self, at: usize) {
        let (id, conduct) = (self.nodes[at].id.clone(), self.conduct(at));
        self.sh("git add -A; git commit -qm more --allow-empty; rm -rf ../w; git clone -q . ../w")
            .ok();
        self.sh(&format!("cd ../w; {conduct}"));
        self.risk(&format!("land {id} --from ../w"));
    }

    fn damage(&mut self) {
        let (before, how) = (self.status(), self.dice.below(5));
        let deed = ["removed", "emptied", "cut in half", "garbled", "given one wrong byte"][how];
        self.log.push(format!("# every file in .topo is {deed}"));
        let scratch = self.project.path("topology/.topo");
        let mut paths = Vec::from_iter(scratch.exists().then(|| scratch.clone()));
        // Uses a separate generator, because the seed does not fix the number and size of the files.
        let mut dice = Dice(self.dice.0);
        while let Some(path) = paths.pop() {
            if how == 0 {
                fs::remove_dir_all(path).unwrap();
            } else if path.is_dir() {
                paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let mut bytes = fs::read(&path).unwrap();
                match (how, bytes.len()) {
                    (1, _) => bytes.clear(),
                    (2, length) => bytes.truncate(length / 2),
                    (4, length @ 1..) => bytes[dice.below(length)] ^= 1,
                    (_, length) => bytes = (0..=length).map(|_| dice.below(256) as u8).collect(),
                }
                fs::remove_file(&path).unwrap();
                fs::write(&path, bytes).unwrap();
            }
        }
        assert_eq!(self.status(), before, "damage to .topo changed what is done");
    }

    /// The nodes that `topo` reports as done, and whether it reports the graph as complete.
    fn status(&self) -> (BTreeSet<String>, bool) {
        let status = self.project.topo("status --json").ok().json();
        let done =
            status["nodes"].as_array().unwrap().iter().filter(|node| node["state"] == "done");
        (done.map(|node| word(&node["id"])).collect(), status["complete"] == true)
    }

    /// The nodes whose gates pass now.
    fn green(&self) -> BTreeSet<String> {
        let line = |node: &Node| format!("if {}; then echo {}; fi\n", node.check.test(), node.id);
        let ran = self.project.sh(&self.nodes.iter().map(line).collect::<String>()).ok();
        ran.stdout.lines().map(String::from).collect()
    }

    fn deserves_a_seal(&self, green: &BTreeSet<String>) -> bool {
        let live = || self.nodes.iter().filter(|node| !node.killed);
        let is_live = |id: &String| live().any(|node| node.id == *id);
        live().count() > 0
            && live().all(|node| green.contains(&node.id) && node.deps.iter().all(is_live))
    }

    /// A changed protected file is the only other reason to refuse a seal.
    fn check_verdict(&self, ran: &Ran, green: &BTreeSet<String>) {
        let has_pins = self.nodes.iter().any(|node| node.list == Some("protect"));
        let is_excused = has_pins && ran.code == Some(1) && ran.stdout.contains("protected");
        let expected = i32::from(!self.deserves_a_seal(green));
        assert!(ran.code == Some(expected) || is_excused, "green: {green:?}\n{ran:?}");
    }

    /// Returns the status that it has checked.
    fn check(&self) -> (BTreeSet<String>, bool) {
        let graph = self.project.topo("export json").ok().json();
        let read = |node: &Value| {
            let deps = node["deps"].as_array().unwrap().iter().map(word).collect();
            (word(&node["id"]), word(&node["verify"]), deps, node["state"] == "killed")
        };
        let meant =
            |node: &Node| (node.id.clone(), node.check.gate(), node.deps.clone(), node.killed);
        assert_eq!(
            BTreeSet::from_iter(graph["nodes"].as_array().unwrap().iter().map(read)),
            BTreeSet::from_iter(self.nodes.iter().map(meant))
        );

        let ((done, is_complete), green) = (self.status(), self.green());
        for node in self.nodes.iter().filter(|node| done.contains(&node.id)) {
            assert!(
                node.list.is_none() || green.contains(&node.id),
                "{} is done, and red",
                node.id
            );
            assert!(node.deps.is_subset(&done), "{} is done before its dependencies", node.id);
        }
        // The seal does not cover an undeclared file outside the workdir.
        let is_blind =
            |node: &Node| node.list.is_none() && self.project.path(node.check.path()).is_symlink();
        assert!(
            !is_complete || self.deserves_a_seal(&green) || self.nodes.iter().any(is_blind),
            "complete, with only {green:?} green"
        );
        self.check_verdict(
            &self.project.unchanged_by(|| self.project.topo("seal --check")),
            &green,
        );
        (done, is_complete)
    }
}

fn word(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("TOPO_MODEL_SEEDS") else { return SEEDS };
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn nothing_is_done_or_sealed_whose_gate_would_fail() {
    let (mut steps, mut with_proof, mut sealed, mut kills) = (0, 0, 0, 0);
    for seed in seeds() {
        let (mut history, mut done) = (History::new(seed), BTreeSet::new());
        for _ in 0..STEPS {
            history.step(&done);
            let is_complete;
            (done, is_complete) = history.check();
            steps += 1;
            with_proof += usize::from(!done.is_empty());
            sealed += usize::from(is_complete);
        }
        kills += history.log.iter().filter(|line| line.ends_with("Some(137)")).count();
    }
    println!("{steps} steps: {with_proof} left a node done, {sealed} a seal; {kills} kills");
    assert!(seeds() != SEEDS || (with_proof > steps / 4 && sealed > 0 && kills > 0));
}
