//! Which nodes share a path, without comparing every node with every other.
//!
//! Each distinct pattern becomes two tokens: "exactly this pattern" and "something inside this
//! pattern". A node *marks* some tokens and *avoids* some, and two nodes share a path exactly when
//! one avoids a token that the other marks. A folder with 50,000 files declared under it thus costs
//! 50,000 marks, however many nodes name the folder.

use std::collections::{BTreeMap, HashMap};

use crate::model::Pattern;

pub type Token = usize;

/// The overlaps among lists of patterns. Each list is identified by its index.
pub struct Overlap {
    /// For each list, the indexes of its patterns.
    lists: Vec<Vec<usize>>,
    /// For each pattern, the folders that contain it and the globs that overlap it.
    inside: Vec<Vec<usize>>,
}

impl Overlap {
    pub fn new<'a, L: IntoIterator<Item = &'a Pattern>>(
        lists: impl IntoIterator<Item = L>,
    ) -> Self {
        let mut patterns: Vec<&Pattern> = Vec::new();
        let mut numbers = HashMap::new();
        let mut number = |pattern: &'a Pattern| {
            *numbers.entry(pattern).or_insert_with(|| {
                patterns.push(pattern);
                patterns.len() - 1
            })
        };
        let lists =
            lists.into_iter().map(|list| list.into_iter().map(&mut number).collect()).collect();

        let mut inside = vec![Vec::new(); patterns.len()];
        add_folders(&patterns, &mut inside);
        add_globs(&patterns, &mut inside);
        Self { lists, inside }
    }

    pub fn len(&self) -> usize {
        self.lists.len()
    }

    pub fn tokens(&self) -> usize {
        2 * self.inside.len()
    }

    pub fn marks(&self, list: usize) -> impl Iterator<Item = Token> + '_ {
        self.lists[list].iter().flat_map(|&pattern| {
            self.inside[pattern].iter().map(|&outer| within(outer)).chain([exactly(pattern)])
        })
    }

    pub fn avoids(&self, list: usize) -> impl Iterator<Item = Token> + '_ {
        self.lists[list].iter().flat_map(|&pattern| {
            self.inside[pattern]
                .iter()
                .map(|&outer| exactly(outer))
                .chain([exactly(pattern), within(pattern)])
        })
    }

    /// For each list, some other list among `others` that shares a path with it.
    pub fn overlapping(&self, others: impl IntoIterator<Item = usize>) -> Vec<Option<usize>> {
        // Keeps two lists per token, so that at least one differs from the list being checked.
        let mut markers = vec![[None; 2]; self.tokens()];
        for list in others {
            for token in self.marks(list) {
                let [first, second] = &mut markers[token];
                if *first.get_or_insert(list) != list {
                    second.get_or_insert(list);
                }
            }
        }
        let rival = |list| {
            self.avoids(list)
                .flat_map(|token| markers[token])
                .flatten()
                .find(|&other| other != list)
        };
        (0..self.len()).map(rival).collect()
    }
}

fn exactly(pattern: usize) -> Token {
    2 * pattern
}

fn within(pattern: usize) -> Token {
    2 * pattern + 1
}

/// Records each pattern as inside every non-glob pattern that contains its base path.
fn add_folders(patterns: &[&Pattern], inside: &mut [Vec<usize>]) {
    let mut plain: HashMap<&str, Vec<usize>> = HashMap::new();
    for (number, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !pattern.is_glob()) {
        plain.entry(pattern.path()).or_default().push(number);
    }
    for (number, pattern) in patterns.iter().enumerate() {
        let base = pattern.base();
        let folders = base.match_indices('/').map(|(end, _)| &base[..end]).chain(["", base]);
        inside[number].extend(
            folders
                .filter_map(|folder| plain.get(folder))
                .flatten()
                .filter(|&&outer| outer != number),
        );
    }
}

/// Records glob overlaps. A glob is compared only with patterns that start with its literal prefix
/// and have a compatible suffix. Of two globs, the one with the shorter prefix finds the other.
fn add_globs(patterns: &[&Pattern], inside: &mut [Vec<usize>]) {
    let mut globs: HashMap<&str, Vec<usize>> = HashMap::new();
    for (number, glob) in patterns.iter().enumerate().filter(|(_, pattern)| pattern.is_glob()) {
        globs.entry(glob.literal_prefix()).or_default().push(number);
    }
    if globs.is_empty() {
        return;
    }
    let mut sorted: Vec<usize> = (0..patterns.len()).collect();
    sorted.sort_unstable_by_key(|&number| patterns[number].path());
    let backwards =
        |number: usize| patterns[number].literal_suffix().bytes().rev().collect::<Vec<_>>();

    for (prefix, globs) in globs {
        let first = sorted.partition_point(|&other| patterns[other].path() < prefix);
        let mut by_ending: BTreeMap<Vec<u8>, Vec<usize>> = BTreeMap::new();
        for &other in
            sorted[first..].iter().take_while(|&&other| patterns[other].path().starts_with(prefix))
        {
            by_ending.entry(backwards(other)).or_default().push(other);
        }
        for glob in globs {
            let ending = backwards(glob);
            let shorter = (0..ending.len()).filter_map(|length| by_ending.get(&ending[..length]));
            let longer = by_ending
                .range(ending.clone()..)
                .take_while(|(other, _)| other.starts_with(&ending));
            for &other in shorter.chain(longer.map(|(_, others)| others)).flatten() {
                if other != glob && patterns[glob].overlaps(patterns[other]) {
                    inside[other].push(glob);
                }
            }
        }
    }
}
