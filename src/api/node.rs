//! A node and its state, apart from the crate's own types so that those are free to change.

use crate::model::{self, Pattern};

/// One task in a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Its name, which has only ASCII letters, digits, `.`, `_` and `-`.
    pub id: String,
    /// Its heading, which may be empty.
    pub title: String,
    /// What is true once it is done, which may be empty.
    pub objective: String,
    /// Its state when the graph was opened.
    pub state: State,
    /// The shell command of its gate. A milestone or a human gate has none.
    pub verify: Option<String>,
    /// The files, folders and globs that it writes, relative to the workdir.
    pub files: Vec<String>,
    /// Those that its work must not change.
    pub protect: Vec<String>,
}

impl Node {
    pub(super) fn of(node: &model::Node, state: model::State) -> Self {
        let paths = |paths: &[Pattern]| paths.iter().map(Pattern::to_string).collect();
        Self {
            id: node.id.to_string(),
            title: node.title.clone(),
            objective: node.objective.clone(),
            state: State::of(state),
            verify: node.command().map(str::to_owned),
            files: paths(&node.files),
            protect: paths(&node.protect),
        }
    }
}

/// Where a node stands, computed from its receipt, the files and the leases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// Its gate passed on the files as they are now.
    Done,
    /// A worker has a lease on it.
    Doing,
    /// A worker can start on it.
    Ready,
    /// A dependency is not satisfied.
    Waiting,
    /// Its gate passed, but something that the proof rests on has changed since.
    Stale,
    /// The file calls it done, and it has no receipt.
    Unproven,
    /// It waits for a person.
    Held,
    /// Its attempts are spent.
    Exhausted,
    /// It will not be done.
    Killed,
}

impl State {
    fn of(state: model::State) -> Self {
        match state {
            model::State::Done => Self::Done,
            model::State::Doing => Self::Doing,
            model::State::Ready => Self::Ready,
            model::State::Waiting => Self::Waiting,
            model::State::Stale => Self::Stale,
            model::State::Unproven => Self::Unproven,
            model::State::Held => Self::Held,
            model::State::Exhausted => Self::Exhausted,
            model::State::Killed => Self::Killed,
        }
    }
}
