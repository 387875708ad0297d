//! Making a folder ready for a turn.

use std::fs;
use std::path::{Path, PathBuf};

use super::bench::Bench;
use super::executor::Answer;
use super::shop::{Shift, Shop, Task};
use super::{Hand, Stage};
use crate::model::{FaultKind, Node};
use crate::workspace::{Error, Result};

pub struct Place {
    /// Stands for the workdir, or is it.
    pub folder: PathBuf,
    /// Its own copy of the graph.
    pub graph: Option<PathBuf>,
    /// The path in the yard that its processes are known by.
    pub corner: PathBuf,
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        Self::fault(FaultKind::CannotStart, error.message)
    }
}

impl Place {
    pub fn in_the_workdir(shop: &Shop, corner: &Path) -> Result<Self> {
        let graph =
            shop.workspace.map(|workspace| workspace.copy_graph(&shop.workdir, None, corner));
        Ok(Self {
            folder: shop.workdir.clone(),
            graph: graph.transpose()?,
            corner: corner.to_owned(),
        })
    }

    pub fn on(shop: &Shop, bench: &mut Bench, commit: &str) -> Result<Self> {
        let lab = shop.lab()?;
        let top = bench.check_out(lab, commit)?.top().to_owned();
        let folder = top.join(&lab.site.prefix);
        fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
        let graph = shop
            .workspace
            .map(|workspace| workspace.copy_graph(&folder, Some((&lab.site, &top)), &bench.corner));
        Ok(Self { folder, graph: graph.transpose()?, corner: bench.corner.clone() })
    }

    /// A worktree for `node`'s work, after `setup`, and the tree that it then holds.
    pub fn for_work(
        shift: &Shift,
        hand: &Hand,
        bench: &mut Bench,
        node: &Node,
        commit: &str,
        setup: Option<&str>,
    ) -> Result<(Self, String), Answer> {
        let site = &shift.shop.lab()?.site;
        loop {
            let is_used = bench.worktree.is_some();
            let mut ready = || {
                bench
                    .worktree
                    .as_ref()
                    .map(|used| site.take_outputs(&used.index, node))
                    .transpose()?;
                let place = Self::on(shift.shop, bench, commit)?;
                let Some((setup, worktree)) = setup.zip(bench.worktree.as_ref()) else {
                    return Ok((place, commit.to_owned()));
                };
                place.set_up(shift, hand, setup)?;
                // What the setup changed, such as a lock file, is not the worker's doing.
                Ok((place, site.tree_of(&worktree.index, node)?))
            };
            match ready() {
                // The last attempt may have left anything there, so a new folder gets one more try.
                Err(Answer::Fault(_)) if is_used => bench.worktree = None,
                result => return result,
            }
        }
    }

    /// Runs `th:setup`, with the time that `hand` would have.
    pub fn set_up(&self, shift: &Shift, hand: &Hand, setup: &str) -> Result<(), Answer> {
        let hand = hand.for_command(setup);
        let task = Task {
            stage: Stage::Setup,
            place: self,
            prompt: "",
            commands: &[],
            schema: None,
            ways: 1,
        };
        let why = match shift.turn(&hand, &task).answer {
            Answer::Claim => return Ok(()),
            Answer::Interrupted => return Err(Answer::Interrupted),
            Answer::GaveUp(why) => why,
            Answer::Fault(fault) => fault.detail,
            _ => "it timed out".into(),
        };
        Err(Answer::fault(FaultKind::Setup, format!("th:setup: {why}")))
    }
}
