//! Bats, and any other runner that prints TAP with its plan first.

use super::session::{Outcome, Parser, Runner, Session, USUAL, is_named_like_a_test, is_number};

pub static RUNNER: Runner = Runner {
    name: "bats",
    parser: || Box::<Bats>::default(),
    is_test_file: |file| {
        file.ends_with(".bats") || file.ends_with(".t") || is_named_like_a_test(file)
    },
    ..USUAL
};

#[derive(Default)]
struct Bats {
    session: Session,
    /// How many tests were announced, and how many have been reported.
    plan: Option<(u32, u32)>,
}

impl Parser for Bats {
    fn line(&mut self, line: &str, ended: &mut Vec<Session>) -> bool {
        let (rest, outcome) =
            line.strip_prefix("not ").map_or((line, Outcome::Passed), |it| (it, Outcome::Failed));
        let result = rest
            .strip_prefix("ok ")
            .map(|it| it.split_once(' ').unwrap_or((it, "")))
            .filter(|(it, _)| is_number(it));
        let new_plan = line.strip_prefix("1..").and_then(|count| count.parse().ok());
        match (result, &mut self.plan) {
            (Some((_, test)), Some((planned, seen))) => {
                let (name, directive) = test.split_once("# ").unwrap_or((test, ""));
                let is_skip =
                    ["skip", "todo"].iter().any(|word| directive.to_lowercase().starts_with(word));
                let name = name
                    .trim_end()
                    .rsplit_once(" in ")
                    .filter(|(_, time)| time.ends_with("ms"))
                    .map_or(name, |(name, _)| name);
                self.session.add("", name, if is_skip { Outcome::Skipped } else { outcome });
                *seen += 1;
                if seen >= planned {
                    ended.push(self.session.end_by_cases());
                    self.plan = None;
                }
            }
            _ if new_plan.is_some() => {
                self.plan.take_if(|(planned, _)| *planned == 0);
                self.finish(ended);
                self.plan = new_plan.map(|count| (count, 0));
            }
            // A plan that no result follows is another runner's last line, or not TAP at all.
            (_, Some((planned, 0))) if *planned == 0 || !line.starts_with('#') => self.plan = None,
            _ => {}
        }
        false
    }

    fn finish(&mut self, ended: &mut Vec<Session>) {
        match self.plan.take() {
            Some((0, _)) => ended.push(Session::default()),
            Some((_, 1..)) => ended.push(Session::stopped("")),
            _ => {}
        }
        self.session = Session::default();
    }
}
