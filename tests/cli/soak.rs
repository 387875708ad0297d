//! Seeded mixes of the faults in `stress` with signals and SIGKILL. After each run, nothing of the
//! user's may be lost and no node may be done falsely, and each job has to reach its seal.
//!
//! `TOPO_SOAK_FAULTS` is the number of faults for each kind of checkout, and `TOPO_SOAK_SEED` is the
//! first job's seed. A seed fixes the faults and their delays, but not what they interrupt.

// Only Linux can change a limit of a running process.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::job::{finish, signal, task, with};
use crate::support::{Dice, Project, TOPO};

/// Each node's first attempt is a false claim, so that every kind of change is also undone.
const WORKER: &str = r#"set -e; ulimit -S -f unlimited
    case $TOPO_NODE in
    split) mv tool main; mkdir tool; mv main tool;;
    merge) cat lib/part > all; rm -r lib; mv all lib;;
    names) mkdir odd; touch 'odd/a\b' 'odd/a*b' "odd/$(printf 'a\nb')"; head -c 2000000 /dev/zero > odd/big;;
    esac
    if [ $TOPO_ATTEMPT = 1 ]; then echo no; else echo done; fi >> $TOPO_NODE.txt"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Prune,
    DevServer,
    UserEdit,
    ClosedPipe,
    FullDisk,
    OneSignal,
    TwoSignals,
    Kill,
}

use Fault::*;

/// A run has to go on to its seal after any of these.
const HARMLESS: [Fault; 4] = [Prune, DevServer, UserEdit, ClosedPipe];
const LAST: [Fault; 6] = [FullDisk, OneSignal, TwoSignals, Kill, Kill, Kill];

struct Job {
    project: Project,
    nodes: Vec<Value>,
    is_on_a_branch: bool,
    /// What the user has written to a tracked and to an untracked file.
    typed: String,
    dice: Dice,
    /// The seed and the faults so far, for the message of a failure.
    story: String,
}

impl Job {
    fn new(seed: u64, checkout: &'static str) -> Self {
        let node = |id, deps, files, check| {
            let verify = format!("{check} && grep -qx done {id}.txt");
            let fields =
                json!({"files": format!("{id}.txt {files}"), "verify": verify, "max-attempts": 99});
            with(task(id, deps), fields)
        };
        let nodes = vec![
            node("plain", "", "", "grep -q mine plain.txt"),
            node(
                "split",
                "",
                "tool",
                "test -d tool && touch tool/x.cache && grep -q mine tool/main",
            ),
            node("merge", "plain", "lib", "test -f lib && grep -q mine lib"),
            node("names", "split", "odd/", "test -f 'odd/a\\b'"),
        ];
        let files = "echo '*.cache' > .gitignore; mkdir lib; touch plain.txt tool lib/part diary";
        let mut project = Project::job(files, json!(nodes));
        project.checkout = checkout;
        project
            .sh("echo mine | tee plain.txt tool lib/part lib/x.cache; git add tool; touch notes")
            .ok();
        let story = format!("seed {seed}, {checkout}:");
        Self {
            project,
            nodes,
            is_on_a_branch: seed % 3 == 2,
            typed: String::new(),
            dice: Dice(seed),
            story,
        }
    }

    /// Runs the job once, with these faults at random moments. Returns those that met a live run.
    fn run(&mut self, faults: &[Fault]) -> Vec<Fault> {
        let mut command = self.project.command(TOPO);
        command.args(["run", "--json", "--jobs", "2", "--exec", WORKER]);
        command.args(if self.is_on_a_branch { &["--branch", "work"][..] } else { &[] });
        let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Waiting for some events first spreads the faults over the whole job, on any machine.
        let events = BufReader::new(run.stdout.as_mut().unwrap()).lines();
        events.take(self.dice.below(40)).for_each(drop);
        let mut met = Vec::new();
        for &fault in faults {
            std::thread::sleep(Duration::from_millis(self.dice.below(120) as u64));
            if run.try_wait().unwrap().is_none() {
                self.inject(fault, &mut run);
                met.push(fault);
            }
        }
        let ran = finish(run);
        self.story += &format!("\n{met:?} gave {:?}\n{}{}", ran.code, ran.stdout, ran.stderr);
        // A signal that comes before topo listens for it ends the process as a kill does.
        let allowed = match met.last() {
            Some(FullDisk) => &[Some(0), Some(1), Some(3), Some(4)][..],
            Some(OneSignal | TwoSignals) => &[Some(0), Some(130), None],
            Some(Kill) => &[Some(0), None],
            _ => &[Some(0)],
        };
        assert!(allowed.contains(&ran.code) && !ran.stderr.contains("panicked"), "{}", self.story);
        met
    }

    fn inject(&mut self, fault: Fault, run: &mut Child) {
        match fault {
            // Git's own failure, as when it meets a lock, is not what is being tested.
            Prune => drop(self.project.sh("git gc --quiet --prune=now")),
            DevServer => (0..60).for_each(|nth| {
                let path = self.project.path(&format!("tmp{}", nth % 4));
                let _ = match self.dice.below(4) {
                    0 => fs::write(path, nth.to_string()),
                    1 => fs::create_dir(&path).and_then(|()| fs::write(path.join("x"), "x")),
                    _ => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
                };
                std::thread::sleep(Duration::from_millis(2));
            }),
            UserEdit => {
                self.typed += &format!("line {}\n", self.typed.len());
                ["diary", "notes"].iter().for_each(|name| self.project.write(name, &self.typed));
            }
            ClosedPipe => drop((run.stdout.take(), run.stderr.take())),
            // With a limit on the size of files, writes fail partway as they do on a full disk.
            FullDisk => limit_file_size(run, self.dice.pick(&[100, 4000, 100_000, 1_000_000])),
            OneSignal => signal(run, Signal::TERM),
            TwoSignals => [Signal::TERM, Signal::INT].into_iter().for_each(|it| signal(run, it)),
            Kill => run.kill().unwrap(),
        }
    }

    /// Checks what has to hold between runs, and returns whether the job is sealed.
    fn check(&self) -> bool {
        let (project, story) = (&self.project, &self.story);
        assert_eq!([project.read("diary"), project.read("notes")], [&*self.typed; 2], "{story}");
        let status = project.topo("status --json").json();
        let workdir = project.topo("show plain --json").json()["workdir"].clone();
        for (node, row) in self.nodes.iter().zip(status["nodes"].as_array().unwrap()) {
            let gate = format!("cd {workdir}; {}", node["verify"].as_str().unwrap());
            assert!(row["state"] != "done" || project.sh(&gate).code == Some(0), "{row}\n{story}");
        }
        status["complete"] == true
    }

    /// The user's uncommitted lines are in the result, and each node's work is there once.
    fn check_result(&self, index: &str) {
        let mut script = "git fsck --no-dangling 2>&1; git ls-files --stage; ".to_owned();
        if self.is_on_a_branch {
            script += "cat plain.txt tool lib/part lib/x.cache; git clone -qb work . ~/clone; cd ~/clone; ";
        }
        script +=
            "cat plain.txt tool/main lib split.txt merge.txt names.txt; topo seal --check >&2";
        let untouched = if self.is_on_a_branch { "mine\n".repeat(4) } else { String::new() };
        let expected = format!("{index}{untouched}mine\ndone\nmine\nmine\ndone\ndone\ndone\n");
        let ran = self.project.sh(&script);
        assert_eq!((ran.code, ran.stdout), (Some(0), expected), "{}\n{}", ran.stderr, self.story);
    }
}

fn limit_file_size(child: &Child, bytes: u64) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let limit = Rlimit { current: Some(bytes), maximum: None };
    prlimit(Some(Pid::from_child(child)), Resource::Fsize, limit).unwrap();
}

#[allow(clippy::print_stderr, reason = "the counts are the result of a long soak")]
fn soak(checkout: &'static str) {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let mut counts = BTreeMap::<_, u64>::new();
    let mut seeds = number("TOPO_SOAK_SEED", 0)..;
    while counts.values().sum::<u64>() < number("TOPO_SOAK_FAULTS", 30) {
        let mut job = Job::new(seeds.next().unwrap(), checkout);
        let index = job.project.sh("git ls-files --stage").ok().stdout;
        for number in 1.. {
            let mut faults =
                Vec::from_iter((0..job.dice.below(4)).map(|_| job.dice.pick(&HARMLESS)));
            faults.extend((number < 6).then(|| job.dice.pick(&LAST)));
            // The last run has no fault, since an edit after its seal would rightly unseal the job.
            faults.truncate(if number < 7 { 4 } else { 0 });
            job.run(&faults).into_iter().for_each(|fault| *counts.entry(fault).or_default() += 1);
            let is_sealed = job.check();
            if faults.is_empty() {
                assert!(is_sealed, "{}", job.story);
                break;
            }
        }
        job.check_result(&index);
    }
    eprintln!("{checkout}: up to seed {}, {counts:?}", seeds.start);
}

#[test]
fn with_copied_checkouts() {
    soak("copied");
}

#[test]
#[ignore = "needs bubblewrap; tests/run installs it"]
fn with_mounted_checkouts() {
    soak("mounted");
}
