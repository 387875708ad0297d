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
    PossibleValuesParser::new(AnswerSchema::ALL.iter().map(|schema| schema.as_str()))
        .try_map(|word| word.parse())
}

pub(super) fn run(args: SchemaArgs, _: &GlobalArgs) -> Result<Exit> {
    output::raw(format!("{:#}\n", args.stage.schema()).as_bytes());
    Ok(Exit::Fine)
}
