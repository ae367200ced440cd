//! `quatrefoil convert`.

use crate::context::Context;
use crate::files::{Inputs, for_each_whole_file};
use crate::outputs::{Destination, Storage, report_narrowing};
use anyhow::Result;
use clap::Args;
use serde_json::json;
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    inputs: Inputs,
    /// The output file, or a folder for several
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    let files = options.inputs.files();
    let destination = Destination::new(&options.output, &files, "")?;
    for_each_whole_file(context, &files, |file| {
        let output = destination.of(file);
        context.prepare_output(&output, context.options.force)?;
        let done =
            quatrefoil::io::convert(file, &output, &options.inputs.read_options(), &options.storage.options(context))?;
        report_narrowing(context, &output, &done.from.encoding, &done.to)?;
        let json = json!({
            "file": file.to_string_lossy(),
            "output": output.to_string_lossy(),
            "format": done.to.format.name(),
            "precision": done.to.precision.to_string(),
            "rows": done.to.rows,
            "narrowed": done.to.is_narrower_than(&done.from.encoding),
        });
        context.report(json, || format!("{} -> {} ({})", file.display(), output.display(), done.to))
    })
}
