//! Drives the queue through generated jobs, and checks what must hold of it.
//!
//! Each seed gives a graph, diffs that fail in various ways, gates that flake, an order of events
//! and crashes. `TOPO_QUEUE_CASES` sets the number of seeds.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Answer, Job, JobId, Outlook, Queue, Ticket, Verdict};
use crate::model::Id;

const CASES: u64 = 3000;
const MAX_EVENTS: usize = 200_000;

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % end
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }
}

struct Node {
    deps: Vec<usize>,
    file: usize,
    needs_tree: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    FalseClaim,
    OutOfScope,
    /// It breaks the gate of this node, which has the same file.
    Breaks(usize),
    /// It does not merge with any diff of this node.
    ConflictsWith(usize),
}

struct Diff {
    node: usize,
    flaw: Flaw,
    /// The queued diffs of its dependencies that it was built on.
    needs: Vec<usize>,
}

/// The diffs in a tree, in order.
type Tree = Vec<usize>;
/// A node, and the diffs to its file.
type Key = (usize, Vec<usize>);

struct Run {
    node: usize,
    tree: Tree,
    is_green: bool,
}

struct Task {
    job: Job,
    is_cancelled: bool,
}

#[derive(Default)]
struct Tally {
    published: usize,
    charged: usize,
    bisected: usize,
    returned: usize,
    excused: usize,
    crashes: usize,
    flakes: usize,
}

struct World<'a> {
    random: Random,
    tally: &'a mut Tally,
    nodes: Vec<Node>,
    slots: usize,
    in_tree: bool,
    /// Each is a percentage.
    flaws: usize,
    flakes: usize,
    upsets: usize,

    diffs: Vec<Diff>,
    published: Tree,
    receipts: BTreeMap<usize, Key>,
    /// The done nodes that the user has broken. They lose their receipts when that is found.
    broken_by_user: BTreeSet<usize>,
    working: Vec<usize>,
    /// The diffs in the order in which they were first queued, and whether each was published.
    order: Vec<usize>,
    verdicts: BTreeMap<usize, bool>,
    /// The runs of jobs that were not cancelled.
    runs: Vec<Run>,

    queue: Queue<(), ()>,
    tickets: BTreeMap<Ticket, usize>,
    tasks: BTreeMap<JobId, Task>,
    /// The passes that each merged diff holds, which go when it is merged again.
    passes: BTreeMap<usize, Vec<Key>>,
    /// The tree that each diff's last merge made.
    merged: BTreeMap<usize, Tree>,
}

fn id(node: usize) -> Id {
    format!("n{node}").parse().unwrap()
}

fn number(id: &Id) -> usize {
    id.as_str()[1..].parse().unwrap()
}

impl<'a> World<'a> {
    fn new(seed: u64, tally: &'a mut Tally) -> Self {
        let mut random = Random(seed.wrapping_mul(0x9e3779b97f4a7c15));
        let (count, files, edges) = (1 + random.below(24), 1 + random.below(8), random.below(25));
        let node = |nth| Node {
            deps: (0..nth).filter(|_| random.chance(edges)).collect(),
            file: random.below(files),
            needs_tree: random.chance(5),
        };
        let (nodes, slots) = ((0..count).map(node).collect(), 1 + random.below(8));
        Self {
            in_tree: random.chance(30),
            flaws: [0, 15, 50][random.below(3)],
            flakes: [0, 0, 5][random.below(3)],
            upsets: [0, 0, 2][random.below(3)],
            random,
            tally,
            nodes,
            slots,
            diffs: Vec::new(),
            published: Tree::new(),
            receipts: BTreeMap::new(),
            broken_by_user: BTreeSet::new(),
            working: Vec::new(),
            order: Vec::new(),
            verdicts: BTreeMap::new(),
            runs: Vec::new(),
            queue: Queue::new(slots),
            tickets: BTreeMap::new(),
            tasks: BTreeMap::new(),
            passes: BTreeMap::new(),
            merged: BTreeMap::new(),
        }
    }

    fn simulate(mut self) {
        for _ in 0..MAX_EVENTS {
            let startable = self.startable();
            let expects_more = !self.working.is_empty() || !startable.is_empty();
            let (is_early, is_overdue) = (self.random.chance(50), self.random.chance(3));
            let outlook = Outlook { expects_more, is_early, is_overdue };
            self.queue.advance(outlook).into_iter().for_each(|action| self.perform(action));
            let gating = self.tasks.values().filter(|it| !matches!(it.job, Job::Merge { .. }));
            assert!(gating.count() <= self.slots, "8: the slots are exceeded");
            assert!(self.tasks.values().filter(|task| task.job.writes_tree()).count() <= 1);

            let startable = self.startable();
            let choices = self.tasks.len() + self.working.len() + startable.len();
            if choices == 0 && self.queue.is_empty() {
                return self.check_end();
            } else if self.random.chance(self.upsets) {
                self.upset();
            } else if choices > 0 {
                self.choose(choices, &startable);
            }
        }
        panic!("8: the queue does not empty");
    }

    fn choose(&mut self, choices: usize, startable: &[usize]) {
        let choice = self.random.below(choices);
        if let Some(&job) = self.tasks.keys().nth(choice) {
            self.end_job(job);
        } else if choice - self.tasks.len() < self.working.len() {
            let diff = self.working.remove(choice - self.tasks.len());
            self.order.push(diff);
            self.push(diff);
        } else {
            self.start_work(startable[choice - self.tasks.len() - self.working.len()]);
        }
    }

    fn has_landed(&self, node: usize) -> bool {
        self.published.iter().any(|&diff| self.diffs[diff].node == node)
    }

    fn open_diffs(&self) -> impl Iterator<Item = usize> {
        let queued = self.order.iter().filter(|diff| !self.verdicts.contains_key(diff));
        queued.chain(&self.working).copied()
    }

    fn base_for_work(&self) -> Vec<usize> {
        self.queue.base_for_work().iter().map(|ticket| self.tickets[ticket]).collect()
    }

    fn startable(&self) -> Vec<usize> {
        let base = self.base_for_work();
        let busy: BTreeSet<_> = self.open_diffs().map(|diff| self.diffs[diff].node).collect();
        let is_there = |&dep: &usize| {
            self.has_landed(dep) || base.iter().any(|&it| self.diffs[it].node == dep)
        };
        let is_open = |node: &usize| !self.has_landed(*node) && !busy.contains(node);
        let open = (0..self.nodes.len()).filter(is_open);
        open.filter(|&node| self.nodes[node].deps.iter().all(is_there)).collect()
    }

    fn start_work(&mut self, node: usize) {
        let other = self.random.below(self.nodes.len());
        // A gate can be broken only once it has passed, or its node could never land.
        let can_break = self.nodes[other].file == self.nodes[node].file
            && (self.has_landed(other)
                || self.base_for_work().iter().any(|&it| self.diffs[it].node == other));
        let flaw = match self.random.below(6) {
            _ if !self.random.chance(self.flaws) => Flaw::None,
            0 => Flaw::OutOfScope,
            1 => Flaw::ConflictsWith(other),
            _ if can_break => Flaw::Breaks(other),
            _ => Flaw::FalseClaim,
        };
        let mut needs = self.base_for_work();
        needs.retain(|&diff| self.nodes[node].deps.contains(&self.diffs[diff].node));
        self.working.push(self.diffs.len());
        self.diffs.push(Diff { node, flaw, needs });
    }

    fn push(&mut self, diff: usize) {
        let Diff { node, needs, .. } = &self.diffs[diff];
        let queued = self.tickets.iter().filter(|(_, diff)| needs.contains(diff));
        let needs = queued.map(|(&ticket, &diff)| (ticket, id(self.diffs[diff].node))).collect();
        self.tickets.insert(self.queue.push(id(*node), needs), diff);
    }

    /// A crash loses the workers and the queue's state. The finished diffs are queued again.
    fn upset(&mut self) {
        if self.random.chance(50) {
            let node = self.random.below(self.nodes.len());
            self.broken_by_user.extend(self.receipts.contains_key(&node).then_some(node));
            return;
        }
        self.tally.crashes += 1;
        let publishing =
            self.tasks.iter().find(|(_, task)| matches!(task.job, Job::Publish { .. }));
        if let Some((&job, _)) = publishing.filter(|_| self.random.chance(50)) {
            self.end_job(job);
        }
        self.queue.take_actions().into_iter().for_each(|action| self.perform(action));
        let before = self.published.clone();
        self.working.clear();
        (self.queue, self.tickets, self.tasks, self.passes) =
            (Queue::new(self.slots), BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        Vec::from_iter(self.open_diffs()).into_iter().for_each(|diff| self.push(diff));
        assert!(before.iter().all(|diff| self.verdicts[diff]), "9: a batch is published in part");
        self.check_receipts();
    }

    fn perform(&mut self, action: Action<(), ()>) {
        match action {
            Action::Start(id, job) => _ = self.tasks.insert(id, Task { job, is_cancelled: false }),
            Action::Cancel(id) => {
                let task = self.tasks.get_mut(&id).unwrap();
                assert!(!matches!(task.job, Job::Publish { .. }), "9: a publication is cancelled");
                task.is_cancelled = true;
            }
            Action::Finish(ticket, verdict) => self.finish(self.tickets[&ticket], verdict),
        }
    }

    fn finish(&mut self, diff: usize, verdict: Verdict<(), ()>) {
        let is_published = matches!(verdict, Verdict::Published);
        assert!(self.verdicts.insert(diff, is_published).is_none(), "5: two verdicts");
        assert_eq!(
            is_published,
            self.published.contains(&diff),
            "3: the verdict is not the tree's"
        );
        let (gates, is_sibling) = match verdict {
            Verdict::Published => return self.tally.published += 1,
            Verdict::Rejected(()) => return,
            Verdict::LostDependency(_) => {
                let is_lost = |need| self.verdicts.get(need) == Some(&false);
                assert!(
                    self.diffs[diff].needs.iter().any(is_lost),
                    "8: it is returned for nothing"
                );
                return self.tally.returned += 1;
            }
            Verdict::GateFailed(gates) => (gates, false),
            Verdict::Broke(gates) => (gates, true),
        };
        let with = &self.merged[&diff];
        let without = &with[..with.len() - 1];
        assert!(self.published.starts_with(without), "5: it is charged on an unpublished tree");
        let saw = |node, tree: &[usize], is_green| {
            self.runs
                .iter()
                .any(|run| (run.node, &*run.tree, run.is_green) == (node, tree, is_green))
        };
        for node in gates.iter().map(|(node, ())| number(node)) {
            assert!(saw(node, with, false), "5: no gate was red with it");
            assert!(
                !is_sibling || saw(node, without, true),
                "5: the gate was not green without it"
            );
            assert_eq!(is_sibling, node != self.diffs[diff].node);
        }
        self.tally.charged += 1;
        self.tally.bisected += usize::from(is_sibling);
    }

    fn tree_of(&self, prefix: &[Ticket]) -> Tree {
        let queued = prefix.iter().map(|ticket| self.tickets[ticket]);
        let unpublished = queued.filter(|diff| !self.published.contains(diff));
        self.published.iter().copied().chain(unpublished).collect()
    }

    fn key(&self, node: usize, tree: &[usize]) -> Key {
        let is_in_file =
            |diff: &&usize| self.nodes[self.diffs[**diff].node].file == self.nodes[node].file;
        (node, tree.iter().filter(is_in_file).copied().collect())
    }

    fn passes_on(&self, node: usize, tree: &[usize]) -> bool {
        let diffs = || tree.iter().map(|&diff| &self.diffs[diff]);
        let own = diffs().position(|diff| diff.node == node && diff.flaw != Flaw::FalseClaim);
        own.is_some_and(|own| diffs().skip(own).all(|diff| diff.flaw != Flaw::Breaks(node)))
    }

    fn conflicts(&self, diff: usize, tree: &[usize]) -> bool {
        tree.iter().any(|&it| self.diffs[diff].flaw == Flaw::ConflictsWith(self.diffs[it].node))
    }

    /// Runs gates, and returns the ones that failed. Passes go to the tree's last diff.
    fn run_gates(&mut self, nodes: &[usize], tree: &Tree) -> Answer<(), ()> {
        let mut red = Vec::new();
        for &node in nodes {
            let is_flake = self.random.chance(self.flakes);
            let is_green =
                !is_flake && !self.broken_by_user.contains(&node) && self.passes_on(node, tree);
            self.tally.flakes += usize::from(is_flake);
            self.runs.push(Run { node, tree: tree.clone(), is_green });
            let key = self.key(node, tree);
            match tree.last().filter(|_| is_green) {
                Some(&last) => self.passes.entry(last).or_default().push(key),
                None => red.push((id(node), ())),
            }
        }
        if red.is_empty() { Answer::Green } else { Answer::Red(red) }
    }

    /// The done and queued nodes that have no pass for their keys in `tree`.
    fn due(&self, tree: &Tree, excused: &[Id]) -> Vec<usize> {
        let queued = &tree[self.published.len()..];
        let passes = queued.iter().filter_map(|diff| self.passes.get(diff)).flatten();
        let passes: BTreeSet<_> = passes.chain(self.receipts.values()).collect();
        let nodes =
            self.receipts.keys().copied().chain(queued.iter().map(|&it| self.diffs[it].node));
        let nodes = nodes.filter(|&node| !excused.contains(&id(node)));
        nodes.filter(|&node| !passes.contains(&self.key(node, tree))).collect()
    }

    fn end_job(&mut self, id: JobId) {
        let Task { job, is_cancelled } = self.tasks.remove(&id).unwrap();
        // A cancelled job answers whatever would do the most harm if it were believed.
        let answer = match is_cancelled {
            true if self.random.chance(50) => {
                Answer::Passed { can_build_on: true, rechecked: vec![] }
            }
            true => Answer::Red(vec![(self::id(0), ())]),
            false => self.do_job(&job),
        };
        assert_eq!(self.queue.answer(id, answer), !is_cancelled, "4: a cancelled job counts");
    }

    fn do_job(&mut self, job: &Job) -> Answer<(), ()> {
        let tree = self.tree_of(job.prefix());
        let queued = tree[self.published.len()..].to_vec();
        for diff in &queued {
            assert!(tree.starts_with(&self.merged[diff]), "4: a diff is used on another base");
        }
        if job.writes_tree() && self.random.chance(self.upsets * 5) {
            return Answer::BaseMoved(job.prefix()[0], ());
        }
        match job {
            Job::Merge { diff, .. } => self.merge(*diff, tree),
            Job::Gate { .. } => {
                let node = self.diffs[*tree.last().unwrap()].node;
                let can_build_on = !self.in_tree && !self.nodes[node].needs_tree;
                match self.run_gates(&Vec::from_iter(can_build_on.then_some(node)), &tree) {
                    Answer::Green => Answer::Passed { can_build_on, rechecked: Vec::new() },
                    red => red,
                }
            }
            Job::Check { rechecks, excused, .. } => {
                let mut due = self.due(&tree, excused);
                due.retain(|&node| !self.in_tree && !self.nodes[node].needs_tree);
                assert!(due.iter().all(|&node| rechecks.contains(&id(node))));
                self.run_gates(&due, &tree)
            }
            Job::Probe { gates, .. } => {
                let answer = self.run_gates(&Vec::from_iter(gates.iter().map(number)), &tree);
                if let (Answer::Red(red), true) = (&answer, queued.is_empty()) {
                    red.iter().for_each(|(node, ())| _ = self.receipts.remove(&number(node)));
                    self.tally.excused += 1;
                }
                answer
            }
            Job::Publish { excused, .. } => {
                match self.run_gates(&self.due(&tree, excused), &tree) {
                    Answer::Green => self.publish(tree, &queued),
                    red => red,
                }
            }
        }
    }

    fn merge(&mut self, ticket: Ticket, mut tree: Tree) -> Answer<(), ()> {
        let diff = self.tickets[&ticket];
        let Diff { node, flaw, .. } = self.diffs[diff];
        let has_node = |node| tree.iter().any(|&it| self.diffs[it].node == node);
        if flaw == Flaw::OutOfScope {
            return Answer::Withdrawn(ticket, ());
        } else if self.conflicts(diff, &tree)
            || !self.nodes[node].deps.iter().all(|&it| has_node(it))
        {
            return Answer::Rejected(());
        }
        let rechecks = self.key(node, &tree).1.iter().map(|&it| id(self.diffs[it].node)).collect();
        tree.push(diff);
        self.merged.insert(diff, tree);
        self.passes.remove(&diff);
        Answer::Merged { rechecks }
    }

    fn publish(&mut self, tree: Tree, queued: &[usize]) -> Answer<(), ()> {
        for key in queued.iter().filter_map(|diff| self.passes.get(diff)).flatten() {
            let is_live = self.receipts.contains_key(&key.0)
                || queued.iter().any(|&diff| self.diffs[diff].node == key.0);
            if is_live && *key == self.key(key.0, &tree) {
                self.receipts.insert(key.0, key.clone());
            }
        }
        assert!(queued.iter().all(|&diff| self.receipts.contains_key(&self.diffs[diff].node)));
        self.published = tree;
        self.check_receipts();
        Answer::Green
    }

    fn check_receipts(&self) {
        for (&node, key) in &self.receipts {
            assert_eq!(*key, self.key(node, &self.published), "1: a done node has no pass");
            let is_proof = |run: &Run| run.is_green && self.key(run.node, &run.tree) == *key;
            assert!(self.runs.iter().any(is_proof), "4: a receipt has no run");
            assert!(self.passes_on(node, &self.published), "3: a receipt is for another tree");
        }
    }

    fn check_end(&self) {
        assert!((0..self.nodes.len()).all(|node| self.has_landed(node)), "8: a node is left");
        assert_eq!(self.open_diffs().count(), 0, "8: a diff has no verdict");
        let accepted = self.order.iter().filter(|diff| self.verdicts[diff]);
        assert!(accepted.eq(&self.published), "2: the tree is not the accepted diffs, in order");
        for (nth, &diff) in self.published.iter().enumerate() {
            let (earlier, Diff { node, needs, .. }) = (&self.published[..nth], &self.diffs[diff]);
            let is_earlier = |&dep: &usize| earlier.iter().any(|&it| self.diffs[it].node == dep);
            assert!(self.nodes[*node].deps.iter().all(is_earlier), "2: a dependency comes later");
            assert!(self.merged[&diff] == self.published[..=nth], "6: it holds a removed diff");
            // After a crash, a diff is judged on whatever its dependencies then are.
            assert!(
                self.upsets > 0 || needs.iter().all(|it| earlier.contains(it)),
                "6: its base is gone"
            );
        }
        if self.flakes + self.upsets > 0 {
            return;
        }
        assert_eq!(self.landed_serially(), self.published, "7: other diffs would land serially");
        let distinct: BTreeSet<_> = self.runs.iter().map(|run| (run.node, &run.tree)).collect();
        assert!(self.flaws > 0 || distinct.len() == self.runs.len(), "10: a gate ran twice");
    }

    fn landed_serially(&self) -> Tree {
        let mut tree = Tree::new();
        for &diff in &self.order {
            let Diff { flaw, needs, .. } = &self.diffs[diff];
            let with = [&tree[..], &[diff]].concat();
            let all_pass = with.iter().all(|&it| self.passes_on(self.diffs[it].node, &with));
            let has_base = needs.iter().all(|need| tree.contains(need));
            if *flaw != Flaw::OutOfScope && !self.conflicts(diff, &tree) && has_base && all_pass {
                tree = with;
            }
        }
        tree
    }
}

/// Each assertion has the number of its rule:
///
/// 1. When a batch is published, every node that is done has passed at its present key.
/// 2. The tree gets the accepted diffs in the queue's order, once each, and dependencies first.
/// 3. Work that is only queued gives no receipt, and counts as done nowhere.
/// 4. A result is good only for the key that it ran on, and a cancelled gate has none.
/// 5. A worker is charged at most once, for a gate that was red with its diff. Another node's gate
///    must also have been green without it.
/// 6. Neither a removed diff, nor a dependent that began from it, is published.
/// 7. If no gate is flaky, the same diffs land as would one at a time.
/// 8. No more gates run than `--gate-jobs` allows, and every diff gets a verdict.
/// 9. A crash leaves all of a batch published, or none.
/// 10. If nothing fails, no gate runs twice on one key.
#[test]
#[expect(clippy::print_stdout, reason = "the counts show what a long run covered")]
fn the_rules_hold_for_generated_jobs() {
    let cases = std::env::var("TOPO_QUEUE_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let mut tally = Tally::default();
    for seed in 0..cases {
        let simulate = std::panic::AssertUnwindSafe(|| World::new(seed, &mut tally).simulate());
        assert!(std::panic::catch_unwind(simulate).is_ok(), "seed {seed}");
    }
    let Tally { published, charged, bisected, returned, excused, crashes, flakes } = tally;
    println!(
        "{cases} cases: {published} published, {charged} charged ({bisected} by bisection), \
         {returned} returned, {excused} red without a diff, {crashes} crashes, {flakes} flakes"
    );
    assert!([bisected, returned, excused, crashes, flakes].iter().all(|&count| count > 50));
}
