//! The hash that ties the checked-in PTX to its sources. Shared by the build script and `cargo xtask build-ptx`.

use sha2::{Digest, Sha256};
use std::{fs, io, path::Path};

/// Where the hash is kept, relative to the kernel crate.
pub const HASH_FILE: &str = "ptx/sources.sha256";

/// Hashes every source file that the device build reads.
pub fn source_hash(kernel_crate: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    add_folder(&kernel_crate.join("src"), &mut hash)?;
    Ok(format!("{:x}", hash.finalize()))
}

fn add_folder(folder: &Path, hash: &mut Sha256) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() && !path.ends_with("host") {
            add_folder(&path, hash)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            // By line, so that a checkout with CRLF endings gives the same hash.
            fs::read_to_string(&path)?.lines().for_each(|line| hash.update(format!("{line}\n")));
        }
    }
    Ok(())
}
