use clap::Args;
use serde_json::json;

use crate::cli::{Exit, GlobalArgs, browser, output};
use crate::serve::PageServer;
use crate::workspace::Result;

/// Show the page live, with gate logs, at a loopback address; it changes nothing
#[derive(Args)]
#[command(after_help = "It prints the page's address, and runs until it is interrupted.")]
pub struct ServeArgs {
    /// The port; 0 takes any that is free [default: 7411, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open the page in a browser
    #[arg(long)]
    open: bool,
}

pub(super) fn run(args: ServeArgs, global: &GlobalArgs) -> Result<Exit> {
    let server = PageServer::bind(global.workspace()?, args.port)?;
    let url = server.url();
    global.print(json!({ "url": url }), &url);
    if let Some(Err(error)) = args.open.then(|| browser::open(url.as_ref())) {
        output::warn(error.message);
    }
    server.run().map(|()| Exit::Fine)
}
