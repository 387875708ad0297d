//! Decides which node of an earlier import is which task, where a task's id is only its position.
//!
//! Titles are compared first, and numbers last. A match carries over the node's proof and edits,
//! so the more a node has of those, the surer the match has to be.

use std::collections::{HashMap, HashSet, VecDeque};

use super::front_matter::sort_key;

/// Words that a rewording adds or drops freely.
const FILLERS: &str = "a an and for in of on the to with";

/// What topo knows about a node that its plan does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnState {
    None,
    /// Edits, a gate or attempts.
    Edited,
    Finished,
}

pub struct OldTask<'a> {
    pub number: &'a str,
    /// The digest of the title that the last import gave it.
    pub digest: &'a str,
    pub title: &'a str,
    pub own_state: OwnState,
    /// Whether the last import did not find it in the file either.
    pub was_removed: bool,
}

pub struct NewTask<'a> {
    pub number: &'a str,
    pub digest: String,
    pub title: &'a str,
    /// Whether an earlier import may have read it and still have no node for it.
    pub may_have_no_node: bool,
}

struct Pairs {
    old_of: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// For each of the `new` tasks, the index of the `old` one that it is.
pub fn pair(old: &[OldTask], new: &[NewTask]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { old_of: vec![None; new.len()], is_taken: vec![false; old.len()] };
    let mut olds = Vec::from_iter((0..old.len()).filter(|&at| !old[at].was_removed));
    let mut news = Vec::from_iter(0..new.len());
    olds.sort_by_cached_key(|&at| sort_key(old[at].number));
    news.sort_by_cached_key(|&at| sort_key(new[at].number));

    let by_title = groups(
        olds.iter().map(|&at| (old[at].digest, at)),
        news.iter().map(|&at| (&*new[at].digest, at)),
    );
    for (olds, news) in by_title.values().filter(|(olds, news)| olds.len() == 1 && news.len() == 1)
    {
        pairs.add(olds[0], news[0]);
    }

    // Tasks that share a title, as checkpoints do, are told apart by the matched task above them.
    let (mut above_old, mut above_new) = (None, None);
    let old_places = olds.iter().filter_map(|&at| {
        above_old = Some(at).filter(|_| pairs.is_taken[at]).or(above_old);
        (!pairs.is_taken[at]).then_some(((old[at].digest, above_old), at))
    });
    let new_places = news.iter().filter_map(|&at| {
        above_new = pairs.old_of[at].or(above_new);
        pairs.old_of[at].is_none().then_some(((&*new[at].digest, above_new), at))
    });
    for (olds, mut news) in groups(old_places, new_places).into_values() {
        if olds.len() != news.len() {
            // The extra tasks may have been left out before, but only if the rest have not moved.
            let numbers = HashSet::<&str>::from_iter(olds.iter().map(|&at| old[at].number));
            news.retain(|&at| numbers.contains(new[at].number) || !new[at].may_have_no_node);
            if !olds.iter().map(|&at| old[at].number).eq(news.iter().map(|&at| new[at].number)) {
                continue;
            }
        }
        olds.into_iter().zip(news).for_each(|(old, new)| pairs.add(old, new));
    }

    // What is left of each title, now with the tasks that were removed and may be back.
    let left_old = pairs.old_left().map(|at| (old[at].digest, at));
    for (title, (mut olds, mut news)) in
        groups(left_old, pairs.new_left().map(|at| (&*new[at].digest, at)))
    {
        let is_only_one = olds.len() == 1 && by_title.get(title).is_some_and(|it| it.1.len() == 1);
        olds.retain(|&at| is_only_one || old[at].own_state == OwnState::None);
        if news.len() > olds.len() {
            news.sort_by_key(|&at| new[at].may_have_no_node);
        }
        olds.iter().zip(news).for_each(|(&old, new)| pairs.add(old, new));
    }

    let mut by_number: HashMap<_, VecDeque<_>> = HashMap::new();
    for at in pairs.old_left().filter(|&at| !old[at].was_removed) {
        by_number.entry(old[at].number).or_default().push_back(at);
    }
    for at in Vec::from_iter(pairs.new_left()) {
        let Some(was) = by_number.get_mut(new[at].number).and_then(VecDeque::pop_front) else {
            continue;
        };
        // An equal title that is still unmatched is one of several, so it proves nothing.
        let is_reworded = old[was].digest != new[at].digest;
        let is_same = match old[was].own_state {
            OwnState::None => true,
            OwnState::Edited => is_reworded && shares_most_words(old[was].title, new[at].title),
            OwnState::Finished => is_reworded && says_the_same(old[was].title, new[at].title),
        };
        if is_same {
            pairs.add(was, at);
        }
    }
    pairs.old_of
}

impl Pairs {
    fn add(&mut self, old: usize, new: usize) {
        (self.old_of[new], self.is_taken[old]) = (Some(old), true);
    }

    fn old_left(&self) -> impl Iterator<Item = usize> {
        (0..self.is_taken.len()).filter(|&at| !self.is_taken[at])
    }

    fn new_left(&self) -> impl Iterator<Item = usize> {
        (0..self.old_of.len()).filter(|&at| self.old_of[at].is_none())
    }
}

/// The old and the new tasks that have each key, in the order given.
fn groups<K: Eq + std::hash::Hash>(
    old: impl Iterator<Item = (K, usize)>,
    new: impl Iterator<Item = (K, usize)>,
) -> HashMap<K, (Vec<usize>, Vec<usize>)> {
    let mut groups: HashMap<K, (Vec<_>, Vec<_>)> = HashMap::new();
    old.for_each(|(key, at)| groups.entry(key).or_default().0.push(at));
    new.for_each(|(key, at)| groups.entry(key).or_default().1.push(at));
    groups
}

fn words(title: &str) -> HashSet<String> {
    let words = title.split_whitespace().map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()));
    let words = words.map(str::to_lowercase);
    words.filter(|word| !word.is_empty() && FILLERS.split(' ').all(|it| it != word)).collect()
}

fn shares_most_words(old: &str, new: &str) -> bool {
    let (a, b) = (words(old), words(new));
    a.intersection(&b).count() * 2 > a.len().min(b.len()) || says_the_same(old, new)
}

/// Whether a title only gained or lost words, or had a typo fixed. A word that was replaced, as in
/// "Add users" and "Add orders", may make it another task.
fn says_the_same(old: &str, new: &str) -> bool {
    let (a, b) = (words(old), words(new));
    let digits = |title: &str| String::from_iter(title.chars().filter(char::is_ascii_digit));
    let is_a_typo = || digits(old) == digits(new) && strsim::damerau_levenshtein(old, new) <= 1;
    a.len().min(b.len()) > 1 && (a.is_subset(&b) || b.is_subset(&a))
        || a == b && !a.is_empty()
        || is_a_typo()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Titles are separated by commas. `!` marks a node that was finished in topo, `?` a task that
    /// may have no node, and an empty title a number that has none.
    fn paired(old: &str, new: &str) -> String {
        let numbers = Vec::from_iter((1..10).map(|number| number.to_string()));
        let old = old.split(',').zip(&numbers).filter(|(text, _)| !text.is_empty());
        let old = Vec::from_iter(old.map(|(text, number)| {
            let title = text.trim_end_matches('!');
            let own_state = if title == text { OwnState::None } else { OwnState::Finished };
            OldTask { number, digest: title, title, own_state, was_removed: false }
        }));
        let new = new.split(',').zip(&numbers);
        let new = Vec::from_iter(new.map(|(text, number)| {
            let title = text.trim_end_matches('?');
            NewTask { number, digest: title.into(), title, may_have_no_node: title != text }
        }));
        pair(&old, &new).iter().map(|at| at.map_or("-", |at| old[at].number)).collect()
    }

    #[test]
    fn a_finished_node_follows_its_title_and_never_its_number_alone() {
        for (old, new, expected) in [
            ("list!,open!,log", "list,hash,open,log", "1-23"),
            ("list,open!,log", "log,list,open", "312"),
            ("list,open it!,log", "list,hash codes,log", "1-3"),
            ("list,open it,log", "list,hash codes,log", "123"),
            ("add users!", "add orders", "-"),
            ("open a locker!", "Open the locker by code", "1"),
            ("open a lcoker!", "open a locker", "1"),
            ("fill table 1!", "fill table 2", "-"),
            ("aa,check!,bb,check", "new,aa,check,bb,more,check", "-123-4"),
            ("aa,check!,bb,check", "bb,check", "34"),
            ("aa,check!", "aa,check,bb,check", "1---"),
            (",,,check", "aa?,check?,bb?,check", "---4"),
            (",,,check!", "aa?,check?,bb?,check?", "---4"),
            (",check!", "aa?,check?,bb?,check?", "-2--"),
            (",,,check", "new,aa?,check?,bb?,check", "----4"),
            ("aa,check!", "new,aa,check?,bb,check", "-1---"),
        ] {
            assert_eq!(paired(old, new), expected, "{old} and {new}");
        }
    }
}
