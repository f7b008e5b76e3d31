//! Choosing among the copies of NVIDIA's libraries. Each is loaded on first use, so a program pays only for its own.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use once_cell::sync::OnceCell;

use super::fitness::{self, Verdict};
pub use super::fitness::{Traits, release_to_fetch};
use super::shared_object::{Culib, SharedObject, files_under, stem};
use crate::error::{Error, Result};

/// How far below a folder a library may lie: a fetched one is in `compiler/nvidia/cu13/lib`.
const SEARCH_DEPTH: usize = 4;

pub struct Library {
    pub name: &'static str,
    /// Its file's name without `lib` and `.so`.
    stem: &'static str,
    /// What may follow `.so`, the best first.
    suffixes: &'static [&'static str],
    /// Libraries that it uses and that we choose too. They are loaded first, so that it finds our choice.
    uses: &'static [&'static Library],
    /// The stems of all that it loads by name, each after those that it needs in turn.
    companions: &'static [&'static str],
    judge: fn(&SharedObject) -> Verdict,
    culib: Culib,
    chosen: OnceCell<Choice>,
}

pub static NVRTC: Library = Library {
    name: "NVRTC",
    stem: "nvrtc",
    suffixes: &[".13", ".12", ""],
    uses: &[],
    companions: &["nvrtc-builtins"],
    judge: fitness::nvrtc,
    culib: cudarc::nvrtc::sys::culib,
    chosen: OnceCell::new(),
};

pub static CUBLAS: Library = Library {
    name: "cuBLAS",
    stem: "cublas",
    suffixes: &[".13", ".12", ""],
    uses: &[],
    companions: &["cublasLt"],
    judge: fitness::cublas,
    culib: cudarc::cublas::sys::culib,
    chosen: OnceCell::new(),
};

pub static CUFFT: Library = Library {
    name: "cuFFT",
    stem: "cufft",
    suffixes: &[".12", ".11", ""],
    uses: &[],
    companions: &["nvJitLink"],
    judge: fitness::cufft,
    culib: cudarc::cufft::sys::culib,
    chosen: OnceCell::new(),
};

pub static CUSOLVER: Library = Library {
    name: "cuSOLVER",
    stem: "cusolver",
    suffixes: &[".12", ".11", ""],
    uses: &[&CUBLAS],
    companions: &["nvJitLink", "cublasLt", "cublas", "cusparse"],
    judge: fitness::cusolver,
    culib: cudarc::cusolver::sys::culib,
    chosen: OnceCell::new(),
};

pub static CUDNN: Library = Library {
    name: "cuDNN",
    stem: "cudnn",
    suffixes: &[".9"],
    uses: &[&NVRTC, &CUBLAS],
    companions: &[
        "cublasLt",
        "nvrtc-builtins",
        "nvrtc",
        "cudnn_graph",
        "cudnn_ops",
        "cudnn_cnn",
        "cudnn_adv",
        "cudnn_heuristic",
        "cudnn_engines_precompiled",
        "cudnn_engines_runtime_compiled",
    ],
    judge: fitness::cudnn,
    culib: cudarc::cudnn::sys::culib,
    chosen: OnceCell::new(),
};

pub static NCCL: Library = Library {
    name: "NCCL",
    stem: "nccl",
    suffixes: &[".2"],
    uses: &[],
    companions: &[],
    judge: fitness::nccl,
    culib: nccl_culib,
    chosen: OnceCell::new(),
};

/// Keeps NCCL's handle as cudarc keeps the others.
unsafe fn nccl_culib() -> &'static libloading::Library {
    static HANDLE: OnceCell<libloading::Library> = OnceCell::new();
    // SAFETY: `hand_over` makes the first call, and answers it with the copy that was chosen.
    HANDLE.get_or_init(|| unsafe { libloading::Library::new("libnccl.so.2") }.expect("it is loaded"))
}

pub static ALL: [&Library; 6] = [&NVRTC, &CUBLAS, &CUFFT, &CUSOLVER, &CUDNN, &NCCL];

/// Where `rcutorch fetch-cuda` puts the libraries.
pub fn fetched_folder() -> Option<PathBuf> {
    Some(dirs::data_dir()?.join("rcutorch/cuda"))
}

/// One copy of a library, with the files to load before it.
#[derive(Clone)]
pub struct Choice {
    /// A bare name, if the system's loader finds it.
    pub path: PathBuf,
    companions: Vec<PathBuf>,
    pub traits: Traits,
}

/// What a search found, and why each other copy that it came upon was passed over.
#[derive(Default)]
pub struct Survey {
    pub choice: Option<Choice>,
    pub skipped: Vec<String>,
}

impl Library {
    /// Loads the best copy. It must succeed before any call into the library through cudarc.
    pub fn require(&self) -> Result<&Traits> {
        Ok(&self.chosen.get().map_or_else(|| self.load_best(), Ok)?.traits)
    }

    /// As `require`, for finding its functions by name.
    pub fn handle(&self) -> Result<&'static libloading::Library> {
        // SAFETY: it has been handed over, so this loads nothing.
        self.require().map(|_| unsafe { (self.culib)() })
    }

    #[cold]
    fn load_best(&self) -> Result<&Choice> {
        let Survey { choice, skipped } = self.survey();
        let advice = "run `rcutorch fetch-cuda`, or set RCUTORCH_CUDA_LIBS to a folder that holds it";
        let skipped: String = skipped.iter().map(|reason| format!("; {reason}")).collect();
        let choice = choice.ok_or_else(|| Error::device(format!("{} was not found: {advice}{skipped}", self.name)))?;
        let _alone = SEARCH.lock().unwrap_or_else(PoisonError::into_inner);
        self.chosen.get_or_try_init(|| {
            open(&choice.path, &choice.companions).map_err(Error::device)?.keep(self.culib);
            Ok(choice)
        })
    }

    /// Loads the first copy without a shortcoming. Any other choice stays open, since a better copy may be fetched.
    pub fn survey(&self) -> Survey {
        self.uses.iter().for_each(|library| _ = library.survey());
        let _alone = SEARCH.lock().unwrap_or_else(PoisonError::into_inner);
        let mut survey = Survey { choice: self.chosen.get().cloned(), skipped: Vec::new() };
        if survey.choice.is_some() {
            return survey;
        }
        for (path, companions) in self.candidates() {
            let judged = open(&path, &companions).and_then(|opened| match (self.judge)(&opened.library) {
                Ok(traits) => Ok((opened, traits)),
                Err(reason) => Err(format!("{} {reason}", path.display())),
            });
            match judged {
                Ok((opened, traits)) if traits.shortcoming.is_none() => {
                    opened.keep(self.culib);
                    survey.choice = Some(self.chosen.get_or_init(|| Choice { path, companions, traits }).clone());
                    break;
                }
                Ok((_, traits)) => {
                    if survey.choice.as_ref().is_none_or(|best| traits.version > best.traits.version) {
                        survey.choice = Some(Choice { path, companions, traits });
                    }
                }
                // Most of the bare names are those of no file.
                Err(reason) if reason.starts_with(&format!("{}: cannot open", path.display())) => {}
                Err(reason) => survey.skipped.push(reason),
            }
        }
        survey
    }

    /// Every copy with its companions, in the order of docs/install.md.
    fn candidates(&self) -> impl Iterator<Item = (PathBuf, Vec<PathBuf>)> {
        let folders = |name| std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
        let under = |folders: Vec<PathBuf>, depth| folders.into_iter().flat_map(move |top| self.copies(&top, depth));
        let by_name = self.suffixes.iter().map(|suffix| (format!("lib{}.so{suffix}", self.stem).into(), Vec::new()));
        let mut seen = std::collections::HashSet::new();
        under(folders("RCUTORCH_CUDA_LIBS"), SEARCH_DEPTH)
            .chain(by_name)
            // The system's loader shows only the first file of each name.
            .chain(under(folders("LD_LIBRARY_PATH"), 0))
            .chain(under(fetched_folder().into_iter().chain(["/usr/local/cuda".into()]).collect(), SEARCH_DEPTH))
            .filter(move |(path, _)| !is_path(path) || path.canonicalize().is_ok_and(|file| seen.insert(file)))
    }

    fn copies(&self, folder: &Path, depth: usize) -> Vec<(PathBuf, Vec<PathBuf>)> {
        let files = files_under(folder, depth);
        let named = |wanted| files.iter().filter(move |file| stem(file) == Some(wanted));
        // A folder may hold several releases, so a companion beside the copy rules out those elsewhere.
        let companions_of = |copy: &PathBuf| {
            let nearest = |&wanted| {
                let (beside, elsewhere): (Vec<_>, _) = named(wanted).partition(|file| file.parent() == copy.parent());
                if beside.is_empty() { elsewhere } else { beside }
            };
            self.companions.iter().flat_map(nearest).cloned().collect()
        };
        named(self.stem).map(|copy| (copy.clone(), companions_of(copy))).collect()
    }
}

/// While one thread tries a copy out, another must not be given it by name.
static SEARCH: Mutex<()> = Mutex::new(());

fn is_path(name: &Path) -> bool {
    name.components().count() > 1
}

struct Opened {
    library: SharedObject,
    companions: Vec<SharedObject>,
}

impl Opened {
    fn keep(self, culib: Culib) {
        self.companions.leak();
        self.library.hand_over(culib);
    }
}

/// Once a companion is loaded by its path, the system's loader finds it by name.
fn open(path: &Path, companions: &[PathBuf]) -> Result<Opened, String> {
    let lacking = companions.iter().filter(|file| !file.file_name().is_some_and(SharedObject::is_loaded));
    // One that fails may be elsewhere on the system, or not needed by this version.
    let companions = lacking.filter_map(|file| SharedObject::open(file).ok()).collect();
    Ok(Opened { library: SharedObject::open(path)?, companions })
}
