//! The commands that use an executor and need no scheduler: `plan`, `repair` and `loop`.

mod gates;
mod plan;
mod repair;
mod repeat;

pub use gates::propose_gates;
pub use plan::plan;
pub use repair::repair_by_executor;
pub use repeat::{LoopOptions, LoopRound, repeat};
