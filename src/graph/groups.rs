//! Groups ready nodes. Clusters separate nodes that share a path; shards keep them together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::unionfind::UnionFind;

use super::overlap::{Overlap, Token};

/// First-fit groups of `overlap`'s lists, in which no two share a path or a hyperedge.
/// `hyperedges` gives, for each list, the numbers of the hyperedges that it belongs to.
pub fn clusters(overlap: &Overlap, hyperedges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let belongs =
        |list: usize| hyperedges[list].iter().map(|hyperedge| overlap.tokens() + hyperedge);
    let mut taken: HashMap<Token, Runs> = HashMap::new();
    // Clusters only grow, so a search resumes where the last one with the same tokens ended.
    let mut searched: HashMap<Vec<Token>, usize> = HashMap::new();
    let mut clusters: Vec<Vec<usize>> = Vec::new();

    for list in 0..overlap.len() {
        let contested: Vec<_> = overlap
            .avoids(list)
            .chain(belongs(list))
            .filter(|token| taken.contains_key(token))
            .collect();
        let mut cluster = searched.get(&contested).copied().unwrap_or(0);
        while let Some(end) =
            contested.iter().find_map(|token| taken[token].end_of_run_with(cluster))
        {
            cluster = end;
        }
        searched.insert(contested, cluster);
        for token in overlap.marks(list).chain(belongs(list)) {
            taken.entry(token).or_default().insert(cluster);
        }
        clusters.resize(clusters.len().max(cluster + 1), Vec::new());
        clusters[cluster].push(list);
    }
    clusters
}

/// A set of numbers, as the starts and ends of its unbroken runs.
#[derive(Default)]
struct Runs(BTreeMap<usize, usize>);

impl Runs {
    fn end_of_run_with(&self, number: usize) -> Option<usize> {
        self.0.range(..=number).next_back().map(|(_, &end)| end).filter(|&end| end > number)
    }

    fn insert(&mut self, number: usize) {
        if self.end_of_run_with(number).is_some() {
            return;
        }
        let end = self.0.remove(&(number + 1)).unwrap_or(number + 1);
        match self.0.range_mut(..number).next_back() {
            Some((_, earlier)) if *earlier == number => *earlier = end,
            _ => drop(self.0.insert(number, end)),
        }
    }
}

/// Packs lists into shards of at most `size`, longest `chain` first, keeping lists that share a
/// path together. A group larger than `size` gets its own shard, because splitting it would make
/// two machines edit one file.
pub fn pack(overlap: &Overlap, chain: impl Fn(usize) -> usize, size: usize) -> Vec<Vec<usize>> {
    let sets = sharing_sets(overlap);
    let mut by_chain: Vec<usize> = (0..overlap.len()).collect();
    by_chain.sort_by_key(|&list| Reverse(chain(list)));
    let mut group_of = HashMap::new();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for list in by_chain {
        let group = *group_of.entry(sets.find(list)).or_insert(groups.len());
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(list);
    }

    let mut shards: Vec<Vec<usize>> = Vec::new();
    let mut by_room = BTreeSet::new();
    for group in groups {
        let tightest = by_room.range((group.len(), 0)..).next().copied();
        let (room, shard) = tightest.unwrap_or((size, shards.len()));
        by_room.remove(&(room, shard));
        by_room.insert((room.saturating_sub(group.len()), shard));
        shards.resize(shards.len().max(shard + 1), Vec::new());
        shards[shard].extend(group);
    }
    shards
}

/// Joins the lists that share a path, directly or through others.
fn sharing_sets(overlap: &Overlap) -> UnionFind<usize> {
    let mut markers = vec![Vec::new(); overlap.tokens()];
    for list in 0..overlap.len() {
        overlap.marks(list).for_each(|token| markers[token].push(list));
    }
    let mut sets = UnionFind::new(overlap.len());
    for list in 0..overlap.len() {
        for token in overlap.avoids(list) {
            for &marker in &markers[token] {
                sets.union(list, marker);
            }
            // The lists that mark this token are in one set, so the first represents them all.
            markers[token].truncate(1);
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Pattern;

    fn lists() -> impl Strategy<Value = Vec<Vec<Pattern>>> {
        let name = prop::sample::select(
            &["a", "b", "ab", "a.py", "b.py", "*", "*.py", "a*", "?", "**"][..],
        );
        let pattern = (prop::collection::vec(name, 1..4), prop::bool::weighted(0.2)).prop_map(
            |(names, folder)| (names.join("/") + if folder { "/" } else { "" }).parse().unwrap(),
        );
        prop::collection::vec(prop::collection::vec(pattern, 0..3), 0..14)
    }

    fn share(a: &[Pattern], b: &[Pattern]) -> bool {
        a.iter().any(|a| b.iter().any(|b| a.overlaps(b)))
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn overlaps_agree_with_comparing_every_pair(lists in lists()) {
            let overlapping = Overlap::new(&lists).overlapping(0..lists.len());
            for (at, list) in lists.iter().enumerate() {
                let expected =
                    (0..lists.len()).any(|other| other != at && share(list, &lists[other]));
                prop_assert_eq!(overlapping[at].is_some(), expected);
                prop_assert!(
                    overlapping[at].is_none_or(|other| other != at && share(list, &lists[other]))
                );
            }
        }

        #[test]
        fn clusters_agree_with_plain_first_fit(
            lists in lists(),
            groups in prop::collection::vec(0..6_usize, 14),
        ) {
            let hyperedges: Vec<Vec<usize>> = groups
                .iter()
                .map(|&group| (group < 2).then_some(group).into_iter().collect())
                .collect();
            let clash = |a: usize, b: usize| {
                share(&lists[a], &lists[b]) || (groups[a] < 2 && groups[a] == groups[b])
            };
            let mut expected: Vec<Vec<usize>> = Vec::new();
            for list in 0..lists.len() {
                match expected
                    .iter_mut()
                    .find(|cluster| cluster.iter().all(|&other| !clash(list, other)))
                {
                    Some(cluster) => cluster.push(list),
                    None => expected.push(vec![list]),
                }
            }
            prop_assert_eq!(clusters(&Overlap::new(&lists), &hyperedges), expected);
        }

        #[test]
        fn packed_shards_never_share_a_path(lists in lists(), size in 1..5_usize) {
            let shards = pack(&Overlap::new(&lists), |list| list % 3, size);
            let mut all: Vec<_> = shards.concat();
            all.sort_unstable();
            prop_assert_eq!(all, (0..lists.len()).collect::<Vec<_>>());
            for shard in &shards {
                for &list in shard {
                    let overlapping: Vec<_> = (0..lists.len())
                        .filter(|&other| other != list && share(&lists[list], &lists[other]))
                        .collect();
                    prop_assert!(overlapping.iter().all(|rival| shard.contains(rival)));
                    prop_assert!(shard.len() <= size || !overlapping.is_empty());
                }
            }
        }
    }
}
