//! Finding NVIDIA's libraries. Each is loaded on first use, so a program pays only for those it needs.

use std::path::{Path, PathBuf};

use libloading::os::unix::{Library as Loaded, RTLD_GLOBAL, RTLD_LAZY};
use once_cell::sync::OnceCell;

use crate::error::{Error, Result};

pub struct Library {
    name: &'static str,
    /// File names without `lib` and `.so.N`, in the order of loading; the last is the library itself.
    files: &'static [&'static str],
    is_present: unsafe fn() -> bool,
    loaded: OnceCell<()>,
}

pub static NVRTC: Library = Library::new("NVRTC", &["nvrtc-builtins", "nvrtc"], cudarc::nvrtc::sys::is_culib_present);
pub static CUBLAS: Library = Library::new("cuBLAS", &["cublasLt", "cublas"], cudarc::cublas::sys::is_culib_present);
pub static CUFFT: Library = Library::new("cuFFT", &["nvJitLink", "cufft"], cudarc::cufft::sys::is_culib_present);
pub static CUSOLVER: Library = Library::new(
    "cuSOLVER",
    &["nvJitLink", "cublasLt", "cublas", "cusparse", "cusolver"],
    cudarc::cusolver::sys::is_culib_present,
);

impl Library {
    const fn new(name: &'static str, files: &'static [&'static str], is_present: unsafe fn() -> bool) -> Library {
        Library { name, files, is_present, loaded: OnceCell::new() }
    }

    /// Must succeed before any call into the library: cudarc panics when it finds none.
    pub fn require(&self) -> Result<()> {
        self.loaded.get_or_try_init(|| self.load()).copied()
    }

    fn load(&self) -> Result<()> {
        // SAFETY: this only tries to load the library by its usual names.
        let present = || unsafe { (self.is_present)() };
        let chosen = std::env::var_os("RCUTORCH_CUDA_LIBS");
        let mut chosen = chosen.iter().flat_map(std::env::split_paths);
        let mut usual =
            dirs::data_dir().map(|data| data.join("rcutorch/cuda")).into_iter().chain(["/usr/local/cuda".into()]);
        if chosen.any(|folder| self.preload(&folder) && present())
            || present()
            || usual.any(|folder| self.preload(&folder) && present())
        {
            return Ok(());
        }
        Err(Error::device(format_args!(
            "{} was not found: run `rcutorch fetch-cuda`, or set RCUTORCH_CUDA_LIBS to a folder that holds it",
            self.name
        )))
    }

    /// Loads the files by their paths, after which the system's loader finds them by name.
    fn preload(&self, folder: &Path) -> bool {
        let load = |file: &&str| {
            let path = find(folder, &format!("lib{file}.so."), 3)?;
            // SAFETY: NVIDIA's libraries are safe to load, and stay loaded for good.
            unsafe { Loaded::open(Some(path.as_os_str()), RTLD_LAZY | RTLD_GLOBAL) }.ok().map(Loaded::into_raw)
        };
        self.files.iter().fold(false, |_, file| load(file).is_some())
    }
}

fn find(folder: &Path, prefix: &str, depth: usize) -> Option<PathBuf> {
    let entries: Vec<_> = folder.read_dir().ok()?.flatten().collect();
    let here = entries.iter().find(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let deeper = || entries.iter().find_map(|entry| find(&entry.path(), prefix, depth.checked_sub(1)?));
    here.map(std::fs::DirEntry::path).or_else(deeper)
}
