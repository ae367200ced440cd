//! Refuses to embed PTX that was built from other sources.

mod source_hash;

use source_hash::{HASH_FILE, source_hash};
use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    if env::var_os("CARGO_FEATURE_PTX").is_some() {
        println!("cargo::rerun-if-changed={HASH_FILE}");
        let hash = source_hash(Path::new("."))?;
        if fs::read_to_string(HASH_FILE)?.trim() != hash {
            println!("cargo::error=the PTX is older than the kernel sources: run `cargo xtask build-ptx`");
        }
        println!("cargo::rustc-env=PTX_HASH={hash}");
    }
    Ok(())
}
