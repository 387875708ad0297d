use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::{Exit, Global, output};
use crate::run::judgement::Shape;
use crate::workspace::Result;

/// Print the JSON Schema of what an executor returns at a stage
#[derive(Args)]
pub struct Schema {
    #[arg(value_parser = stages())]
    stage: Shape,
}

fn stages() -> impl TypedValueParser<Value = Shape> {
    PossibleValuesParser::new(Shape::ALL.iter().map(|shape| shape.as_str()))
        .try_map(|word| word.parse())
}

impl Schema {
    pub(super) fn run(self, _: &Global) -> Result<Exit> {
        output::raw(format!("{:#}\n", self.stage.schema()).as_bytes());
        Ok(Exit::Fine)
    }
}
