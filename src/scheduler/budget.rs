//! Tracks what a run has spent, and what each attempt may spend.
//!
//! Under `--max-cost`, each attempt gets a share of what is left, which its client enforces, so
//! that parallel attempts cannot each spend the whole amount.

use crate::model::{Dollars, Usage};

#[derive(Default)]
pub struct CostBudget {
    pub spent: Usage,
    /// The amount that is neither spent nor reserved, if there is a limit.
    free: Option<Dollars>,
    /// Spending beyond the attempts' shares that `free` could not cover.
    owed: Dollars,
    /// Set once a share was too small. From then on, one attempt at a time gets all that is left.
    is_narrowed: bool,
    shares_out: usize,
}

impl CostBudget {
    pub fn new(limit: Option<Dollars>) -> Self {
        Self { free: limit, ..Self::default() }
    }

    /// How many more attempts that cost money may start.
    pub fn room(&self) -> usize {
        match self.free {
            Some(Dollars::NONE) => 0,
            Some(_) if self.is_narrowed => usize::from(self.shares_out == 0),
            _ => usize::MAX,
        }
    }

    /// Reserves a share for the first of `ways` attempts that are about to start.
    pub fn share(&mut self, ways: usize) -> Option<Dollars> {
        let share = self.free?.share(ways);
        self.free = self.free.map(|free| free.less(share));
        self.shares_out += 1;
        Some(share)
    }

    /// Releases `share` and charges `cost`, which is separate as a killed client reports none.
    pub fn settle(&mut self, usage: &Usage, share: Option<Dollars>, cost: Dollars, ran_out: bool) {
        self.spent.include(usage);
        let Some((free, share)) = self.free.zip(share) else { return };
        let credit = free + share;
        let debit = self.owed + if ran_out { cost.max(share) } else { cost };
        (self.free, self.owed) = (Some(credit.less(debit)), debit.less(credit));
        self.shares_out -= 1;
        self.is_narrowed |= ran_out;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_never_add_up_to_more_than_is_left() {
        let dollars = |amount| Dollars::new(amount).unwrap();
        let mut budget = CostBudget::new(Some(dollars(9.0)));
        let shares = [3, 2, 1].map(|ways| budget.share(ways));
        assert_eq!((shares, budget.room()), ([Some(dollars(3.0)); 3], 0));

        budget.settle(&Usage::default(), shares[0], dollars(4.0), true);
        budget.settle(&Usage::default(), shares[1], dollars(0.5), false);
        assert_eq!(budget.room(), 0, "a share was too small, and one is still out");
        budget.settle(&Usage::default(), shares[2], dollars(1.0), false);
        assert_eq!((budget.room(), budget.share(1)), (1, Some(dollars(3.5))));
    }
}
