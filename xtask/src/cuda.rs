//! Finding the GPU and the toolkit that the `cuda` feature needs.

use std::path::{Path, PathBuf};
use xshell::Shell;

pub const TOOLKIT_ADVICE: &str = "no CUDA toolkit was found: install one, or conda-forge's `cuda-driver-dev` and \
                                  `cuda-cudart-dev`, and set CUDA_HOME to its folder";

/// Points the build of `cust` at a toolkit. Returns whether there is one.
pub fn use_toolkit(shell: &Shell) -> bool {
    let named = ["CUDA_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(|name| shell.var_os(name));
    let mut folders =
        named.into_iter().flatten().map(PathBuf::from).chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let has_stub = |folder: &PathBuf| {
        ["lib64", "targets/x86_64-linux/lib"]
            .iter()
            .any(|libraries| folder.join(libraries).join("stubs/libcuda.so").exists())
    };
    folders.find(has_stub).inspect(|folder| shell.set_var("CUDA_LIBRARY_PATH", folder)).is_some()
}

/// Cargo's arguments for a build that uses this machine's GPU, if it has one.
pub fn features_for_this_machine(shell: &Shell) -> Vec<&'static str> {
    if !["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists()) {
        return vec![];
    }
    if !use_toolkit(shell) {
        eprintln!("This machine has an NVIDIA GPU, but {TOOLKIT_ADVICE}. Going on with the CPU.");
        return vec![];
    }
    vec!["--features", "quatrefoil/cuda"]
}
