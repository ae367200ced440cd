//! cuFFT, loaded on first use so that only gauge fixing needs the library.

use super::driver::Queue;
use crate::backend::fft::{Direction, FftShape, Plan};
use crate::{Error, Precision, Result};
use cust::sys::CUstream;
use libloading::Library;
use std::ffi::OsString;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

type Handle = i32;
type Execute = unsafe extern "C" fn(Handle, *mut u8, *mut u8, i32) -> i32;
type MakePlan =
    unsafe extern "C" fn(Handle, i32, *mut i64, *mut i64, i64, i64, *mut i64, i64, i64, i32, i64, *mut usize) -> i32;

const COMPLEX_F32: i32 = 0x29;
const COMPLEX_F64: i32 = 0x69;

pub struct Cufft {
    pub version: i32,
    create: unsafe extern "C" fn(*mut Handle) -> i32,
    set_auto_allocation: unsafe extern "C" fn(Handle, i32) -> i32,
    make_plan: MakePlan,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> i32,
    set_work_area: unsafe extern "C" fn(Handle, *mut u8) -> i32,
    execute_f32: Execute,
    execute_f64: Execute,
    destroy: unsafe extern "C" fn(Handle) -> i32,
    _library: Library,
}

impl Cufft {
    pub fn get() -> Result<&'static Self> {
        static CUFFT: OnceLock<Result<Cufft, String>> = OnceLock::new();
        let load = || {
            let usual = ["libcufft.so.12", "libcufft.so.11", "libcufft.so"].map(OsString::from).to_vec();
            let names = std::env::var_os("QUATREFOIL_CUFFT").map_or(usual, |name| vec![name]);
            // SAFETY: the signatures are those of cufft.h.
            let mut attempts = names.iter().map(|name| unsafe { Self::load(name) }.map_err(|error| error.to_string()));
            let first = attempts.next().unwrap_or(Err(String::new()));
            first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))
        };
        CUFFT.get_or_init(load).as_ref().map_err(|error| Error::MissingCufft(error.clone()))
    }

    unsafe fn load(name: &OsString) -> Result<Self, libloading::Error> {
        unsafe {
            let (library, mut version) = (Library::new(name)?, 0);
            library.get::<unsafe extern "C" fn(*mut i32) -> i32>(b"cufftGetVersion")?(&mut version);
            Ok(Self {
                version,
                create: *library.get(b"cufftCreate")?,
                set_auto_allocation: *library.get(b"cufftSetAutoAllocation")?,
                make_plan: *library.get(b"cufftMakePlanMany64")?,
                set_stream: *library.get(b"cufftSetStream")?,
                set_work_area: *library.get(b"cufftSetWorkArea")?,
                execute_f32: *library.get(b"cufftExecC2C")?,
                execute_f64: *library.get(b"cufftExecZ2Z")?,
                destroy: *library.get(b"cufftDestroy")?,
                _library: library,
            })
        }
    }
}

fn check(status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        2 => Err(Error::Cuda("cuFFT is out of memory".into())),
        _ => Err(Error::Cuda(format!("cuFFT gave error {status}"))),
    }
}

pub struct CufftPlan {
    cufft: &'static Cufft,
    handle: Handle,
    execute: Execute,
    workspace_bytes: usize,
    queue: Arc<Queue>,
}

impl CufftPlan {
    pub fn new(queue: Arc<Queue>, shape: FftShape, precision: Precision) -> Result<Self> {
        let (cufft, _current, mut handle) = (Cufft::get()?, queue.enter()?, 0);
        let (mut lengths, stride, distance, batch) = match shape {
            FftShape::Blocks { extents: [x, y, z], count } => (vec![z as i64, y as i64, x as i64], 1, x * y * z, count),
            FftShape::Columns { rows, columns } => (vec![rows as i64], columns as i64, 1, columns),
        };
        let (rank, n, distance) = (lengths.len() as i32, lengths.as_mut_ptr(), distance as i64);
        let embedding = if stride == 1 { null_mut() } else { n };
        let (kind, execute) = precision.pick((COMPLEX_F32, cufft.execute_f32), (COMPLEX_F64, cufft.execute_f64));
        // SAFETY: the pointers are valid for the calls, and the context is current.
        unsafe {
            check((cufft.create)(&mut handle))?;
            let mut plan = Self { cufft, handle, execute, workspace_bytes: 0, queue };
            check((cufft.set_auto_allocation)(handle, 0))?;
            let bytes = &mut plan.workspace_bytes;
            check((cufft.make_plan)(
                handle,
                rank,
                n,
                embedding,
                stride,
                distance,
                embedding,
                stride,
                distance,
                kind,
                batch as i64,
                bytes,
            ))?;
            check((cufft.set_stream)(handle, plan.queue.stream()))?;
            Ok(plan)
        }
    }
}

impl Plan for CufftPlan {
    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    unsafe fn run(
        &self,
        data: *mut u8,
        workspace: *mut u8,
        direction: Direction,
        _: &(dyn Fn(usize) -> bool + Sync),
    ) -> Result<()> {
        let _current = self.queue.enter()?;
        unsafe {
            check((self.cufft.set_work_area)(self.handle, workspace))?;
            check((self.execute)(self.handle, data, data, if direction == Direction::Forward { -1 } else { 1 }))
        }
    }
}

impl Drop for CufftPlan {
    fn drop(&mut self) {
        let _current = self.queue.enter();
        // SAFETY: the handle is not used again, and the work that uses it is waited for.
        unsafe {
            cust::sys::cuStreamSynchronize(self.queue.stream());
            (self.cufft.destroy)(self.handle);
        }
    }
}
