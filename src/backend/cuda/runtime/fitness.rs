//! Whether a copy of one of NVIDIA's libraries suits this machine's driver and cards.

use std::ffi::c_int;

use super::driver::{self, OLDEST_ARCHITECTURE, Release};
use super::shared_object::SharedObject;

/// Major, minor and patch.
pub type Version = [c_int; 3];

const CUDA_12_8: Release = Release(12, 8);
const CUDA_13: Release = Release(13, 0);

/// Blackwell, which came with CUDA 12.8.
const FIRST_OF_12_8: u32 = 100;

/// What a copy that can be used says of itself.
#[derive(Clone)]
pub struct Traits {
    pub version: Version,
    /// The CUDA that it was made for, or an earlier one that is no different here.
    pub release: Release,
    /// Why it is taken only if there is no better copy.
    pub shortcoming: Option<String>,
    /// Those that it compiles for, if it is a compiler.
    pub architectures: Vec<u32>,
}

impl Traits {
    fn short_of(self, shortcoming: Option<String>) -> Traits {
        Traits { shortcoming: self.shortcoming.or(shortcoming), ..self }
    }
}

/// The traits, or why the copy cannot be used.
pub type Verdict = Result<Traits, String>;

/// The release whose libraries `rcutorch fetch-cuda` takes.
pub fn release_to_fetch() -> Release {
    if check_release(CUDA_13).is_ok() { CUDA_13 } else { Release(12, 9) }
}

/// The architectures to serve. A card that is too old, such as one for the screen, counts only if there is no other.
fn cards() -> Vec<u32> {
    let all = (0..driver::card_count().unwrap_or(0)).filter_map(|ordinal| driver::architecture(ordinal).ok());
    let (supported, older): (Vec<_>, _) = all.partition(|&card| card >= OLDEST_ARCHITECTURE);
    if supported.is_empty() { older } else { supported }
}

/// A driver runs the machine code of any release of its own major version, or of an earlier one.
fn check_release(release: Release) -> Result<(), String> {
    let too_old = cards().into_iter().find(|&card| card < OLDEST_ARCHITECTURE);
    match (driver::release(), too_old) {
        _ if release < Release::OLDEST => Err(format!("is older than CUDA {}", Release::OLDEST)),
        (Some(driver), _) if release.0 > driver.0 => {
            Err(format!("is for CUDA {}, but the driver is for CUDA {driver}", release.0))
        }
        (_, Some(card)) if release >= CUDA_13 => Err(format!("is too new for sm_{card}")),
        _ => Ok(()),
    }
}

fn of_release(version: Version, release: Release) -> Verdict {
    check_release(release)?;
    let too_new = cards().into_iter().find(|&card| card >= FIRST_OF_12_8 && release < CUDA_12_8);
    let shortcoming = too_new.map(|card| format!("is older than sm_{card}"));
    Ok(Traits { version, release, shortcoming, architectures: Vec::new() })
}

/// # Safety
/// As `SharedObject::function`.
unsafe fn function<F: Copy>(library: &SharedObject, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    unsafe { library.function(name) }.ok_or_else(|| format!("lacks {name}"))
}

/// Through a function such as `cublasGetProperty`, whose properties 0 to 2 are the parts of the version.
fn version(library: &SharedObject, get_property: &str) -> Result<Version, String> {
    let mut version = Version::default();
    // SAFETY: these functions all have this type, and need no handle.
    unsafe {
        let get: unsafe extern "C" fn(c_int, &mut c_int) -> c_int = function(library, get_property)?;
        (0..).zip(&mut version).for_each(|(property, part)| _ = get(property, part));
    }
    Ok(version)
}

pub fn nvrtc(library: &SharedObject) -> Verdict {
    let (mut major, mut minor, mut count) = (0, 0, 0);
    // SAFETY: the types are those of nvrtc.h, and the list is as long as NVRTC says.
    let architectures = unsafe {
        type Lister = unsafe extern "C" fn(*mut u32) -> c_int;
        let get: unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int = function(library, "nvrtcVersion")?;
        get(&mut major, &mut minor);
        check_release(Release(major, minor))?;
        function::<Lister>(library, "nvrtcGetNumSupportedArchs")?(&mut count);
        let mut architectures = vec![0; count as usize];
        function::<Lister>(library, "nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
        architectures
    };
    let release = Release(major, minor);
    let shortcoming = match (cards().into_iter().find(|card| !architectures.contains(card)), driver::release()) {
        (None, _) => None,
        (Some(card), _) if architectures.iter().all(|&known| known > card) => {
            return Err(format!("is too new for sm_{card}"));
        }
        (Some(card), Some(driver)) if release > driver => {
            return Err(format!("does not know sm_{card}, and a driver for CUDA {driver} cannot read its PTX"));
        }
        (Some(card), _) => Some(format!("does not know sm_{card}, so kernels go through PTX")),
    };
    Ok(Traits { version: [major, minor, 0], release, shortcoming, architectures })
}

/// `firsts` are the library's own versions in CUDA 12.0, 12.8 and 13.0. Its major version rises with CUDA's.
fn maths(library: &SharedObject, get_property: &str, firsts: [Version; 3]) -> Verdict {
    let version = version(library, get_property)?;
    let release = match firsts.partition_point(|first| *first <= version) {
        0 => Release(11, 0),
        1 => Release::OLDEST,
        2 => CUDA_12_8,
        _ => Release(CUDA_13.0 + version[0] - firsts[2][0], 0),
    };
    of_release(version, release)
}

pub fn cublas(library: &SharedObject) -> Verdict {
    let traits = maths(library, "cublasGetProperty", [[12, 0, 0], [12, 8, 0], [13, 0, 0]])?;
    // cuSOLVER calls whichever cuBLAS is loaded, and must not be newer than that.
    let is_old = traits.version < [12, 6, 3];
    Ok(traits.short_of(is_old.then(|| "is older than any cuSOLVER that has eig".into())))
}

pub fn cufft(library: &SharedObject) -> Verdict {
    maths(library, "cufftGetProperty", [[11, 0, 0], [11, 3, 3], [12, 0, 0]])
}

pub fn cusolver(library: &SharedObject) -> Verdict {
    let traits = maths(library, "cusolverGetProperty", [[11, 4, 2], [11, 7, 2], [12, 0, 0]])?;
    // SAFETY: the function is only looked for.
    let lacks_eig = unsafe { function::<unsafe extern "C" fn()>(library, "cusolverDnXgeev") }.err();
    Ok(traits.short_of(lacks_eig.map(|_| "has no eig".into())))
}

pub fn cudnn(library: &SharedObject) -> Verdict {
    let version = version(library, "cudnnGetProperty")?;
    if version[0] != 9 {
        return Err(format!("is cuDNN {}, not 9", version[0]));
    }
    // SAFETY: the type is that of cudnn_graph.h.
    let built_for = unsafe { function::<unsafe extern "C" fn() -> usize>(library, "cudnnGetCudartVersion")?() };
    of_release(version, Release::from_number(built_for as c_int))
}

/// NCCL does not say which CUDA it was built for. Blackwell came with 2.25.
pub fn nccl(library: &SharedObject) -> Verdict {
    let mut code = 0;
    // SAFETY: the type is that of nccl.h.
    unsafe { function::<unsafe extern "C" fn(&mut c_int) -> c_int>(library, "ncclGetVersion")?(&mut code) };
    let version = [code / 10000, code / 100 % 100, code % 100];
    if version < [2, 18, 0] {
        return Err("is older than NCCL 2.18".into());
    }
    of_release(version, if version < [2, 25, 0] { Release::OLDEST } else { CUDA_12_8 })
}
