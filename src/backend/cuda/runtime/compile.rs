//! Compiling kernels with NVRTC, and keeping the results on disk.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::io::Write;
use std::path::{Path, PathBuf};

use cudarc::nvrtc::sys as nvrtc;
use sha2::{Digest, Sha256};

use super::loader::NVRTC;
use crate::error::{Error, Result};

#[derive(rust_embed::Embed)]
#[folder = "kernels/"]
struct KernelFiles;

const DIGEST_BYTES: usize = 32;

/// What NVRTC makes, and for which architecture.
#[derive(Clone, Copy)]
enum Target {
    Cubin(u32),
    /// For a card that is newer than NVRTC. The driver compiles it further.
    Ptx(u32),
}

impl Target {
    fn of(card: u32) -> Result<Target> {
        match NVRTC.require()?.architectures.iter().copied().filter(|&known| known <= card).max() {
            Some(known) if known == card => Ok(Target::Cubin(known)),
            Some(known) => Ok(Target::Ptx(known)),
            None => Err(Error::device(format_args!("this NVRTC cannot compile for a card as old as sm_{card}"))),
        }
    }
}

/// A whole translation unit.
pub struct Source {
    text: String,
    /// The files of `kernels/` that it includes, by name.
    includes: BTreeMap<String, String>,
    /// Whether a product and a sum may become one fused multiply-add.
    contract: bool,
}

impl Source {
    pub fn new(text: String, contract: bool) -> Source {
        let mut includes = BTreeMap::new();
        add_includes(&text, &mut includes);
        Source { text, includes, contract }
    }

    fn options(&self, target: Target) -> [String; 3] {
        let target = match target {
            Target::Cubin(architecture) => format!("sm_{architecture}"),
            Target::Ptx(architecture) => format!("compute_{architecture}"),
        };
        ["--std=c++17".into(), format!("--gpu-architecture={target}"), format!("--fmad={}", self.contract)]
    }

    /// Names everything that the compiled code depends on.
    pub fn key(&self, architecture: u32) -> Result<String> {
        let options = self.options(Target::of(architecture)?);
        let mut digest = Sha256::new_with_prefix(format!("{:?} {options:?}", NVRTC.require()?.version));
        self.includes.values().chain([&self.text]).for_each(|text| digest.update(text));
        Ok(format!("{:x}", digest.finalize()))
    }

    pub fn compile(&self, architecture: u32) -> Result<Vec<u8>> {
        let target = Target::of(architecture)?;
        let text = CString::new(&*self.text).map_err(|_| Error::invalid("kernel source holds a zero byte"))?;
        let (names, bodies) = (CStrings::new(self.includes.keys()), CStrings::new(self.includes.values()));
        let options = CStrings::new(&self.options(target));
        let mut program = Program(std::ptr::null_mut());
        // SAFETY: the strings outlive the calls, each count is its array's, and each buffer has the size asked for.
        unsafe {
            let (name, count) = (c"kernel.cu".as_ptr(), names.count());
            check(nvrtc::nvrtcCreateProgram(
                &mut program.0,
                text.as_ptr(),
                name,
                count,
                bodies.first(),
                names.first(),
            ))?;
            let mut size = 0;
            if nvrtc::nvrtcCompileProgram(program.0, options.count(), options.first()).result().is_err() {
                check(nvrtc::nvrtcGetProgramLogSize(program.0, &mut size))?;
                let mut log = vec![0u8; size];
                check(nvrtc::nvrtcGetProgramLog(program.0, log.as_mut_ptr().cast()))?;
                let log = String::from_utf8_lossy(&log);
                return Err(Error::device(format_args!("NVRTC: {}", log.trim_end_matches(['\0', '\n']))));
            }
            let (measure, get): (unsafe fn(_, _) -> _, unsafe fn(_, _) -> _) = match target {
                Target::Cubin(_) => (nvrtc::nvrtcGetCUBINSize, nvrtc::nvrtcGetCUBIN),
                Target::Ptx(_) => (nvrtc::nvrtcGetPTXSize, nvrtc::nvrtcGetPTX),
            };
            check(measure(program.0, &raw mut size))?;
            let mut image = vec![0u8; size];
            check(get(program.0, image.as_mut_ptr().cast()))?;
            Ok(image)
        }
    }
}

fn add_includes(text: &str, includes: &mut BTreeMap<String, String>) {
    for name in text.lines().filter_map(|line| line.trim().strip_prefix("#include \"")?.split('"').next()) {
        if let Some(file) = KernelFiles::get(name).filter(|_| !includes.contains_key(name)) {
            let body = String::from_utf8_lossy(&file.data).into_owned();
            includes.insert(name.to_owned(), body.clone());
            add_includes(&body, includes);
        }
    }
}

fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("RCUTORCH_CACHE").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("rcutorch")))
}

/// The folder of the cache, once a file has been made in it.
pub fn probe_cache() -> Result<PathBuf> {
    let folder = cache_folder().ok_or_else(|| Error::invalid("there is no home folder"))?;
    let probe = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    probe.map_err(|cause| Error::from(cause).in_file(&folder))?;
    Ok(folder)
}

/// The compiled code, from the cache if it is there and whole.
pub fn cached_image(source: &Source, architecture: u32, key: &str) -> Result<Vec<u8>> {
    let folder = cache_folder();
    if let Some(image) = folder.as_ref().and_then(|folder| read_cached(folder, key)) {
        return Ok(image);
    }
    let image = source.compile(architecture)?;
    // A cache that cannot be written only costs time.
    let _ = folder.map(|folder| write_cached(&folder, key, &image));
    Ok(image)
}

/// A cache file is the image and then this, since the driver can crash on a damaged image.
fn seal(key: &str, image: &[u8]) -> [u8; DIGEST_BYTES] {
    Sha256::new_with_prefix(key).chain_update(image).finalize().into()
}

fn read_cached(folder: &Path, key: &str) -> Option<Vec<u8>> {
    let mut image = std::fs::read(folder.join(key).with_extension("cubin")).ok()?;
    let digest = image.split_off(image.len().checked_sub(DIGEST_BYTES)?);
    (digest == seal(key, &image)).then_some(image)
}

fn write_cached(folder: &Path, key: &str, image: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[image, &seal(key, image)].concat())?;
    file.persist(folder.join(key).with_extension("cubin"))?;
    Ok(())
}

fn check(status: nvrtc::nvrtcResult) -> Result<()> {
    status.result().map_err(|_| Error::device(format_args!("NVRTC failed: {status:?}")))
}

struct Program(nvrtc::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours, or null, which is refused harmlessly.
        unsafe { nvrtc::nvrtcDestroyProgram(&mut self.0) };
    }
}

/// An array of C strings, made from our own text, which has no zero bytes.
struct CStrings {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a String>) -> CStrings {
        let strings: Vec<_> = texts.into_iter().map(|text| CString::new(&**text).unwrap_or_default()).collect();
        CStrings { pointers: strings.iter().map(|string| string.as_ptr()).collect(), _strings: strings }
    }

    fn count(&self) -> i32 {
        self.pointers.len() as i32
    }

    fn first(&self) -> *const *const c_char {
        if self.pointers.is_empty() { std::ptr::null() } else { self.pointers.as_ptr() }
    }
}
