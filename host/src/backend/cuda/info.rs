//! What this machine's CUDA installation offers.

use super::driver::{self, failure};
use super::{cache, fft::Cufft};
use crate::Result;
use cust::CudaApiVersion;
use std::path::PathBuf;

/// The state of the CUDA installation.
#[derive(Debug)]
#[non_exhaustive]
pub struct CudaInfo {
    /// The newest CUDA version that the driver supports, as major and minor.
    pub driver: (i32, i32),
    /// The name of each GPU.
    pub gpus: Vec<String>,
}

impl CudaInfo {
    /// Asks the driver.
    pub fn query() -> Result<Self> {
        let name = |ordinal| cust::device::Device::get_device(ordinal as u32)?.name();
        let gpus = (0..driver::initialise()?).map(name).collect::<Result<_, _>>().map_err(failure)?;
        let version = CudaApiVersion::get().map_err(failure)?;
        Ok(Self { driver: (version.major(), version.minor()), gpus })
    }

    /// Loads cuFFT, which gauge fixing and the propagator need, and gives its version number.
    pub fn cufft_version() -> Result<i32> {
        Ok(Cufft::get()?.version)
    }

    /// Where tuned launch shapes are kept: `QUATREFOIL_CACHE`, or else the user's cache folder.
    pub fn cache_folder() -> Option<PathBuf> {
        cache::folder()
    }
}
