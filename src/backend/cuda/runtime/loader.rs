//! Finding NVIDIA's libraries. Each is loaded on first use, so a program pays only for those it needs.

use std::path::{Path, PathBuf};

use libloading::os::unix::{Library as Loaded, RTLD_GLOBAL, RTLD_LAZY};
use once_cell::sync::OnceCell;

use crate::error::{Error, Result};

/// How far below a folder a library may lie: a fetched one is in `compiler/nvidia/cu13/lib`.
const SEARCH_DEPTH: usize = 4;

pub struct Library {
    pub name: &'static str,
    /// File names without `lib` and `.so.N`, in the order of loading; the last is the library itself.
    files: &'static [&'static str],
    is_present: unsafe fn() -> bool,
    /// Writes the major and the minor version. The library must be loaded.
    ask_version: unsafe fn(&mut i32, &mut i32),
    loaded: OnceCell<()>,
}

pub static NVRTC: Library = Library {
    name: "NVRTC",
    files: &["nvrtc-builtins", "nvrtc"],
    is_present: cudarc::nvrtc::sys::is_culib_present,
    // SAFETY: the caller's promise.
    ask_version: |major, minor| _ = unsafe { cudarc::nvrtc::sys::nvrtcVersion(major, minor) },
    loaded: OnceCell::new(),
};

/// The maths libraries tell their versions alike, each through types of its own.
macro_rules! maths_library {
    ($name:literal, $module:ident::$get_property:ident, $files:expr) => {
        Library {
            name: $name,
            files: &$files,
            is_present: cudarc::$module::sys::is_culib_present,
            // SAFETY: the caller's promise.
            ask_version: |major, minor| unsafe {
                use cudarc::$module::sys::{libraryPropertyType, $get_property};
                $get_property(libraryPropertyType::MAJOR_VERSION, major);
                $get_property(libraryPropertyType::MINOR_VERSION, minor);
            },
            loaded: OnceCell::new(),
        }
    };
}

pub static CUBLAS: Library = maths_library!("cuBLAS", cublas::cublasGetProperty, ["cublasLt", "cublas"]);
pub static CUFFT: Library = maths_library!("cuFFT", cufft::cufftGetProperty, ["nvJitLink", "cufft"]);
pub static CUSOLVER: Library = maths_library!(
    "cuSOLVER",
    cusolver::cusolverGetProperty,
    ["nvJitLink", "cublasLt", "cublas", "cusparse", "cusolver"]
);
pub static ALL: [&Library; 4] = [&NVRTC, &CUBLAS, &CUFFT, &CUSOLVER];

/// Where `rcutorch fetch-cuda` puts the libraries.
pub fn fetched_folder() -> Option<PathBuf> {
    Some(dirs::data_dir()?.join("rcutorch/cuda"))
}

impl Library {
    /// Must succeed before any call into the library: cudarc panics when it finds none.
    pub fn require(&self) -> Result<()> {
        self.loaded.get_or_try_init(|| self.load()).copied()
    }

    /// The major and the minor version.
    pub fn version(&self) -> Result<(i32, i32)> {
        self.require()?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the library is loaded.
        unsafe { (self.ask_version)(&mut major, &mut minor) };
        Ok((major, minor))
    }

    fn load(&self) -> Result<()> {
        // SAFETY: this only tries to load the library by its usual names.
        let present = || unsafe { (self.is_present)() };
        let found_in = |folder: PathBuf| self.preload(&folder) && present();
        let chosen = std::env::var_os("RCUTORCH_CUDA_LIBS");
        if chosen.iter().flat_map(std::env::split_paths).any(found_in)
            || present()
            || fetched_folder().into_iter().chain(["/usr/local/cuda".into()]).any(found_in)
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
        let paths: Vec<_> =
            self.files.iter().map(|file| find(folder, &format!("lib{file}.so."), SEARCH_DEPTH)).collect();
        // Without the library itself, what it depends on would only clash with a copy that is found later.
        let [dependencies @ .., Some(library)] = &paths[..] else { return false };
        let load = |path: &PathBuf| {
            // SAFETY: NVIDIA's libraries are safe to load, and stay loaded for good.
            unsafe { Loaded::open(Some(path.as_os_str()), RTLD_LAZY | RTLD_GLOBAL) }.map(Loaded::into_raw).is_ok()
        };
        // One that fails may be elsewhere on the system, or not needed by this version.
        dependencies.iter().flatten().for_each(|path| _ = load(path));
        load(library)
    }
}

fn find(folder: &Path, prefix: &str, depth: usize) -> Option<PathBuf> {
    let entries: Vec<_> = folder.read_dir().ok()?.flatten().collect();
    let here = entries.iter().find(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let deeper = || entries.iter().find_map(|entry| find(&entry.path(), prefix, depth.checked_sub(1)?));
    here.map(std::fs::DirEntry::path).or_else(deeper)
}
