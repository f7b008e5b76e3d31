//! The error type of every layer. The binding turns it into a Lua string.

use std::fmt;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that results stay small on the paths that succeed.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<ErrorKind>);

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("{0}")]
    Invalid(String),
    #[error("{problem}: {} and {}", Shape(left), Shape(right))]
    Shapes { problem: &'static str, left: Vec<usize>, right: Vec<usize> },
    /// The binding answers this one by collecting garbage and repeating the call.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// Sound data in a file, of a kind that we cannot hold.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Device(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: Error },
    #[error(transparent)]
    Io(std::io::Error),
}

impl Error {
    #[cold]
    pub fn invalid(message: impl fmt::Display) -> Error {
        ErrorKind::Invalid(message.to_string()).into()
    }

    #[cold]
    pub fn shapes(problem: &'static str, left: &[usize], right: &[usize]) -> Error {
        ErrorKind::Shapes { problem, left: left.to_vec(), right: right.to_vec() }.into()
    }

    /// What a kernel reported of its data, raised by a later call.
    pub fn earlier(op: &str, problem: String) -> Error {
        Error::invalid(format_args!("an earlier {op} failed on the device: {problem}"))
    }

    #[cold]
    pub fn device(message: impl fmt::Display) -> Error {
        ErrorKind::Device(message.to_string()).into()
    }

    #[cold]
    pub fn unsupported(message: impl fmt::Display) -> Error {
        ErrorKind::Unsupported(message.to_string()).into()
    }

    pub fn is_unsupported(&self) -> bool {
        matches!(*self.0, ErrorKind::Unsupported(_))
    }

    /// Names the file that this error is about.
    #[cold]
    pub fn in_file(self, path: &Path) -> Error {
        ErrorKind::File { path: path.to_owned(), cause: self }.into()
    }

    pub fn is_out_of_memory(&self) -> bool {
        match &*self.0 {
            ErrorKind::File { cause, .. } => cause.is_out_of_memory(),
            kind => matches!(kind, ErrorKind::OutOfMemory(_)),
        }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Error {
        Error(Box::new(kind))
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Error {
        ErrorKind::Io(cause).into()
    }
}

/// Shows sizes as `[2 x 3]`.
pub struct Shape<'a, T>(pub &'a [T]);

impl<T: ToString> fmt::Display for Shape<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.0.iter().map(T::to_string).collect::<Vec<_>>().join(" x "))
    }
}

/// Returns an error with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::error::Error::invalid(format_args!($($message)+)))
    };
}

/// Returns an error with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::error::bail!($($message)+),
        }
    };
}

pub(crate) use {bail, ensure};
