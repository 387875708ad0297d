use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, output, output_schema};
use crate::judge::AnswerSchema;
use crate::model::text;
use crate::workspace::{Error, Result};

/// Print the JSON Schema of a command's output, or of a judge's answer
#[derive(Args)]
pub struct SchemaArgs {
    /// A command such as `status`, or a stage such as `review` [default: list them]
    name: Vec<String>,
    /// Mean the command, where a stage has the same name
    #[arg(long, requires = "name")]
    output: bool,
}

pub(super) fn run(args: SchemaArgs, global: &GlobalArgs) -> Result<Exit> {
    let (name, commands) = (args.name.join(" "), output_schema::commands());
    if args.name.is_empty() {
        let names = json!({ "commands": commands, "stages": AnswerSchema::ALL });
        global.print_with(names, || {
            output::say(format!("commands: {}", commands.join(", ")));
            output::say(format!("stages: {}", text::join(AnswerSchema::ALL, ", ")));
        });
        return Ok(Exit::Fine);
    }
    let stage = AnswerSchema::from_word(&name).filter(|_| !args.output);
    let schema = stage.map(AnswerSchema::schema).or_else(|| output_schema::of(&name));
    let schema = schema.ok_or_else(|| {
        Error::usage(format!("there is no schema named \"{name}\""), "`topo schema` lists them")
    })?;
    output::raw(format!("{schema:#}\n").as_bytes());
    Ok(Exit::Fine)
}
