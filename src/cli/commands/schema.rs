use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::{Exit, GlobalArgs, output};
use crate::judge::AnswerSchema;
use crate::workspace::Result;

/// Print the JSON Schema of what an executor returns at a stage
#[derive(Args)]
pub struct SchemaArgs {
    #[arg(value_parser = stages())]
    stage: AnswerSchema,
}

fn stages() -> impl TypedValueParser<Value = AnswerSchema> {
    PossibleValuesParser::new(AnswerSchema::ALL.iter().map(|shape| shape.as_str()))
        .try_map(|word| word.parse())
}

impl SchemaArgs {
    pub(super) fn run(self, _: &GlobalArgs) -> Result<Exit> {
        output::raw(format!("{:#}\n", self.stage.schema()).as_bytes());
        Ok(Exit::Fine)
    }
}
