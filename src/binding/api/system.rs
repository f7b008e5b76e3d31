//! Clocks, threads and folders: what `torch.Timer` and the stand-ins for `paths` and `sys` need of the system.

use std::ffi::{CStr, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant, SystemTime};

use once_cell::sync::Lazy;

use super::prelude::*;
use crate::backend::host::threads;
use crate::error::{Error, ensure};

functions! { |ctx, call|
    /// The time of day, in seconds since 1970.
    torch tic { () -> "number" => time_of_day() }
    /// The seconds that have passed since `start`, a result of `tic`.
    torch toc { (start: f64) -> "number" => Ok(time_of_day()? - start) }
    /// The number of cores that the process may use.
    torch getnumcores { () -> "integer" => Ok(threads::cores()) }
    /// The number of threads that large host ops of this Lua state use.
    torch getnumthreads { () -> "integer" => Ok(ctx.threads.get()) }
    /// Sets the number of threads that large host ops of this Lua state use. Their results do not depend on it.
    torch setnumthreads {
        (count: usize) => {
            ensure!((1..=threads::MAX_THREADS).contains(&count), "{count} is not from 1 to {}", threads::MAX_THREADS);
            ctx.threads.set(count);
            Ok(())
        },
    }

    native track_host_memory {
        (enabled: bool) => {
            ctx.ledger.set_tracking(false, enabled);
            Ok(())
        },
    }
    native clocks { () => Ok(clocks()) }
    native sleep { (seconds: f64) => Duration::try_from_secs_f64(seconds).map(std::thread::sleep).map_err(Error::invalid) }
    native uname { () => Ok(uname()) }
    native current_folder { () => Ok(std::env::current_dir()?.into_os_string().into_vec()) }
    native executable { () => Ok(std::env::current_exe()?.into_os_string().into_vec()) }
    native is_file { (path: Path) => Ok(path.metadata().is_ok_and(|about| !about.is_dir())) }
    native is_regular_file { (path: Path) => Ok(path.is_file()) }
    native is_folder { (path: Path) => Ok(path.is_dir()) }
    native is_same_file { (left: Path, right: Path) => Ok(identity(left).is_some_and(|own| identity(right) == Some(own))) }
    // Nobody can guess it, and so nobody can put a link there first.
    native temporary_name {
        () => {
            let name = format!("lua_{:016x}", getrandom::u64().map_err(Error::invalid)?);
            Ok(std::env::temp_dir().join(name).into_os_string().into_vec())
        },
    }
    native list_folder { (path: Path) => Ok(list_folder(path).ok()) }
    native make_folder { (path: Path) => Ok(std::fs::create_dir_all(path)?) }
    // Links are removed, never followed.
    native remove_folder_tree { (path: Path) => Ok(std::fs::remove_dir_all(path)?) }
}

fn time_of_day() -> Result<f64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed().map_err(Error::invalid)?.as_secs_f64())
}

/// Seconds of real, user and system time. The first never jumps, as the time of day may.
fn clocks() -> Value {
    static START: Lazy<Instant> = Lazy::new(Instant::now);
    // SAFETY: the struct is plain numbers, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Value::Many(
        [START.elapsed().as_secs_f64(), seconds(usage.ru_utime), seconds(usage.ru_stime)].map(Value::from).into(),
    )
}

fn uname() -> Value {
    // SAFETY: the struct is plain characters, and the call leaves each field a string with its zero byte.
    unsafe {
        let mut names = std::mem::zeroed();
        libc::uname(&mut names);
        let text = |field: &[c_char]| CStr::from_ptr(field.as_ptr()).to_bytes().to_vec().into();
        Value::Many(vec![text(&names.sysname), text(&names.nodename), text(&names.machine)])
    }
}

fn identity(path: &std::path::Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|about| (about.dev(), about.ino()))
}

fn list_folder(folder: &std::path::Path) -> Result<Value> {
    let mut names = folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(Value::list([".".into(), "..".into()].into_iter().chain(names).map(OsString::into_vec)))
}
