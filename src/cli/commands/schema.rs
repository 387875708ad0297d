use clap::{Args, ValueEnum};

use crate::cli::{Exit, Global, output};
use crate::run::judgement::Shape;
use crate::workspace::Result;

/// Print the JSON Schema of what an executor returns at a stage
#[derive(Args)]
pub struct Schema {
    #[arg(value_enum)]
    stage: Name,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    Plan,
    Gates,
    Map,
    Score,
    Panel,
    Review,
    Repair,
}

impl Schema {
    pub(super) fn run(self, _: &Global) -> Result<Exit> {
        let shape = match self.stage {
            Name::Plan => Shape::Plan,
            Name::Gates => Shape::Gates,
            Name::Map => Shape::Map,
            Name::Score => Shape::Score,
            Name::Panel => Shape::Panel,
            Name::Review => Shape::Review,
            Name::Repair => Shape::Repair,
        };
        output::raw(format!("{:#}\n", shape.schema()).as_bytes());
        Ok(Exit::Fine)
    }
}
