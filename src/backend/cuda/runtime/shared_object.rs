//! Shared objects: finding their files, opening them, and making cudarc call the one that was opened.

use std::cell::Cell;
use std::ffi::{OsStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

/// Unloaded when dropped, so that a rejected library does not pass for a better one of the same name.
pub struct SharedObject(Library);

impl SharedObject {
    /// A bare name is left to the system's loader. The error is in its words.
    pub fn open(path: &Path) -> Result<SharedObject, String> {
        // A function that an older dependency lacks is then an error here, and not the end of the process later.
        SharedObject::open_with(path, RTLD_NOW | RTLD_LOCAL)
    }

    /// Whether the process has one of this name, which then serves all that ask for the name.
    pub fn is_loaded(name: &OsStr) -> bool {
        SharedObject::open_with(name.as_ref(), RTLD_LAZY | libc::RTLD_NOLOAD).is_ok()
    }

    fn open_with(path: &Path, flags: c_int) -> Result<SharedObject, String> {
        // SAFETY: only NVIDIA's libraries are opened, and they are safe to load and to unload.
        let opened = unsafe { Library::open(Some(path.as_os_str()), flags) };
        opened.map(SharedObject).map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
    }

    /// # Safety
    /// `F` must be the type of the function, and must not be called once this is dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller's promise.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }

    /// Keeps it loaded for good, as the library behind one module of cudarc, whose `culib` is given.
    ///
    /// cudarc takes no path: `culib` opens the first of its own list of names that the system finds, once. So the
    /// linker sends this module's calls of `dlopen` to `__wrap_dlopen`, which answers that one call with our handle.
    pub fn hand_over(self, culib: Culib) {
        NEXT_HANDLE.set(Some(self.0.into_raw()));
        // SAFETY: it loads nothing, and only keeps the handle.
        unsafe { culib() };
        assert!(NEXT_HANDLE.take().is_none(), "a library was called before it was required");
    }
}

pub type Culib = unsafe fn() -> &'static libloading::Library;

thread_local!(static NEXT_HANDLE: Cell<Option<*mut c_void>> = const { Cell::new(None) });

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_dlopen(name: *const c_char, flags: c_int) -> *mut c_void {
    unsafe extern "C" {
        fn __real_dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    }
    // SAFETY: the arguments are those of a call of `dlopen`.
    NEXT_HANDLE.take().unwrap_or_else(|| unsafe { __real_dlopen(name, flags) })
}

/// The libraries in a folder and up to `depth` levels below it: the shallower first, and then the later names.
pub fn files_under(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort_by(|one, other| other.cmp(one));
    let (mut files, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|path| stem(path).is_some());
    // A toolkit's stubs are only there to link against.
    for inner in others.iter().filter(|path| depth > 0 && !path.ends_with("stubs")) {
        files.extend(files_under(inner, depth - 1));
    }
    files
}

/// `cublas` for `libcublas.so` and `libcublas.so.13`.
pub fn stem(path: &Path) -> Option<&str> {
    Some(path.file_name()?.to_str()?.strip_prefix("lib")?.split_once(".so")?.0)
}
