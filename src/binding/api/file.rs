//! The `File` classes, and what the Lua half of t7 needs of them.

use std::cell::RefCell;
use std::io::SeekFrom;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use super::prelude::*;
use crate::binding::call::{integers, sizes};
use crate::error::{Shape, bail, ensure};
use crate::formats::file::{Access, File, Flags};
use crate::formats::{check_headroom, provenance};
use crate::layout::Layout;

pub struct Handle(RefCell<File>);

impl Named for Handle {
    const CLASS: &'static str = "torch.File";
}

impl Handle {
    /// Runs `work`, and names the file in its error.
    fn with<T>(&self, work: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let mut file = self.0.borrow_mut();
        work(&mut file).map_err(|error| match &file.name {
            Some(name) => error.in_file(name),
            None => error,
        })
    }

    /// The same for a method that returns its receiver.
    fn chain<T>(&self, work: impl FnOnce(&mut File) -> Result<T>) -> Result<Value> {
        self.with(work).map(|_| Value::Argument(0))
    }

    fn set(&self, flag: fn(&mut Flags) -> &mut bool, value: bool) -> Result<Value> {
        *flag(&mut self.0.borrow_mut().flags) = value;
        Ok(Value::Argument(0))
    }

    fn flags(&self) -> Flags {
        self.0.borrow().flags
    }
}

type F = Object<Handle>;

functions! { |ctx, call|
    /// Reads and writes numbers as they are in memory.
    file binary { (f: F) -> "File" => f.set(|flags| &mut flags.binary, true) }
    /// Reads and writes numbers as text, as a new file does.
    file ascii { (f: F) -> "File" => f.set(|flags| &mut flags.binary, false) }
    /// In text, puts a space between numbers and a line break after each call's, as a new file does.
    file autoSpacing { (f: F) -> "File" => f.set(|flags| &mut flags.no_spacing, false) }
    /// In text, puts nothing between numbers.
    file noAutoSpacing { (f: F) -> "File" => f.set(|flags| &mut flags.no_spacing, true) }
    /// Makes a failed read, write or seek only set `hasError`.
    file quiet { (f: F) -> "File" => f.set(|flags| &mut flags.quiet, true) }
    /// Makes a failed read, write or seek raise an error, as a new file does.
    file pedantic { (f: F) -> "File" => f.set(|flags| &mut flags.quiet, false) }
    /// Resets `hasError`.
    file clearError { (f: F) -> "File" => f.set(|flags| &mut flags.has_error, false) }
    /// Binary numbers have their most significant byte first.
    file bigEndianEncoding { (f: F) -> "File" => f.set(|flags| &mut flags.big_endian, true) }
    /// Binary numbers have their least significant byte first.
    file littleEndianEncoding { (f: F) -> "File" => f.set(|flags| &mut flags.big_endian, false) }
    /// Binary numbers have this machine's byte order, as in a new file.
    file nativeEndianEncoding { (f: F) -> "File" => f.set(|flags| &mut flags.big_endian, cfg!(target_endian = "big")) }
    /// The bytes of a binary long: 4 or 8, or 0 for this machine's.
    file longSize {
        (f: F, size: i64 = 0) -> "File" => {
            ensure!(matches!(size, 0 | 4 | 8), "Invalid long size specified: {size}");
            f.set(|flags| &mut flags.short_longs, size == 4)
        },
    }

    /// Whether `binary` is in force.
    file isBinary { (f: F) -> "boolean" => Ok(f.flags().binary) }
    /// Whether `autoSpacing` is in force.
    file isAutoSpacing { (f: F) -> "boolean" => Ok(!f.flags().no_spacing) }
    /// Whether `quiet` is in force.
    file isQuiet { (f: F) -> "boolean" => Ok(f.flags().quiet) }
    /// Whether something has failed since `clearError`.
    file hasError { (f: F) -> "boolean" => Ok(f.flags().has_error) }
    /// Whether its mode has an `r`.
    file isReadable { (f: F) -> "boolean" => f.with(|file| Ok(file.access != Access::Write)) }
    /// Whether its mode has a `w`.
    file isWritable { (f: F) -> "boolean" => f.with(|file| Ok(file.access != Access::Read)) }
    /// Whether this machine has the least significant byte first.
    file isLittleEndianCPU { (ignored: Rest) -> "boolean" => Ok(cfg!(target_endian = "little")) }
    /// Whether this machine has the most significant byte first.
    file isBigEndianCPU { (ignored: Rest) -> "boolean" => Ok(cfg!(target_endian = "big")) }

    /// Goes to a byte, counting from 1.
    file seek {
        (f: F, position: i64) -> "File" => {
            ensure!(position > 0, "position has to be greater than 0, not {position}");
            f.chain(|file| file.seek(SeekFrom::Start(position as u64 - 1)))
        },
    }
    /// Goes past the last byte.
    file seekEnd { (f: F) -> "File" => f.chain(|file| file.seek(SeekFrom::End(0))) }
    /// The next byte's position, counting from 1.
    file position { (f: F) -> "integer" => f.with(|file| Ok(file.seek(SeekFrom::Current(0))? as usize + 1)) }
    /// Hands what has been written to the system.
    file synchronize { (f: F) -> "File" => f.chain(File::synchronize) }
    /// Hands each write to the system at once.
    file noBuffer { (f: F) -> "File" => f.chain(File::stop_buffering) }
    /// Closes the file, and waits for a pipe's command.
    file close { (f: F) -> "File" => f.chain(File::close) }
    /// A `MemoryFile`'s own CharStorage: its bytes and then a zero.
    file storage { (f: F) -> "Storage" => f.with(|file| file.storage(ctx)) }
    /// Reads the next line for `"*l"`, or all that is left for `"*a"`.
    file readString {
        (f: F, format: Bytes) -> "string" => match format {
            [b'*', b'l', ..] => f.with(|file| file.read_line(ctx)),
            [b'*', b'a', ..] => f.with(|file| file.read_rest(ctx)),
            _ => bail!("format must be '*a' or '*l'"),
        },
    }
    /// Writes the bytes of a string, and returns how many.
    file writeString { (f: F, text: Bytes) -> "integer" => f.with(|file| file.write_string(ctx, text)) }

    native DiskFile {
        (path: Path, mode: Text, quiet: bool) => {
            opened("torch.DiskFile", path, mode, quiet, File::disk(path, Access::from_mode(mode)?))
        },
    }
    native PipeFile {
        (command: Path, mode: Text, quiet: bool) => {
            ensure!(matches!(mode, "r" | "w"), "file mode should be 'r','w', not '{mode}'");
            opened("torch.PipeFile", command, mode, quiet, File::pipe(command, Access::from_mode(mode)?))
        },
    }
    native MemoryFile {
        (s: Option<AnyStorage>, mode: Text) => Ok(object("torch.MemoryFile", File::memory(ctx, s, Access::from_mode(mode)?)?)),
    }
    native save { (path: Path) => opened("torch.DiskFile", path, "w", false, File::replacing(path)) }
    native commit { (f: F) => f.with(File::commit) }
    native file_status {
        (f: F) => f.with(|file| {
            let name = file.name.as_ref().map(|name| name.as_os_str().as_bytes().to_vec());
            Ok(Value::Many(vec![file.is_open().into(), name.into()]))
        }),
    }

    native read {
        (f: F, class: Class) => f.with(|file| file.read_number(ctx, class.dtype)),
        (f: F, class: Class, count: usize) => {
            let storage = Storage::new(ctx, class, 0)?;
            f.with(|file| file.read_resizing(ctx, &storage, count)).map(|()| storage)
        },
        (f: F, class: Class, target: Any) => {
            let storage = storage_of(class, target, "nothing, number")?;
            f.with(|file| file.read_into(ctx, &storage))
        },
    }
    native write {
        (f: F, class: Class, value: Any) => match value.as_real() {
            Some(value) => f.with(|file| file.write_number(ctx, class.dtype, value)),
            None => storage_of(class, value, "number").and_then(|storage| f.with(|file| file.write_storage(ctx, &storage))),
        },
    }
    native peek { (f: F) => f.with(|file| Ok(file.peek(ctx)?.map(usize::from))) }
    native ends_inside_line { (f: F) => f.with(|file| file.ends_inside_line(ctx)) }
    native read_counted { (f: F) => f.with(|file| file.read_counted(ctx)) }
    native write_counted { (f: F, text: Bytes) => f.with(|file| file.write_counted(ctx, text)) }
    native read_storage {
        (f: F, s: Storage, count: usize) => check_headroom().and_then(|()| f.with(|file| file.read_resizing(ctx, s, count))),
    }
    native read_tensor {
        (x: Receiver, storage: Any, offset: Position, sizes: Any, strides: Any) => restore(ctx, x, storage, offset, [sizes, strides]),
    }

    native seal { (bytecode: Bytes) => Ok(provenance::seal(bytecode)) }
    native origin { (seal: Text) => Ok(provenance::origins().get(seal).cloned()) }
    native set_origin { (seal: Text, name: Bytes) => Ok(provenance::origins().insert(seal.into(), name.into())) }
}

fn object(class: &'static str, file: File) -> Value {
    Value::Object(class, Rc::new(Handle(RefCell::new(file))))
}

/// A quiet constructor gives nil for a file that cannot be opened.
fn opened(class: &'static str, name: &std::path::Path, mode: &str, quiet: bool, file: Result<File>) -> Result<Value> {
    match file {
        Ok(mut file) => {
            file.flags.quiet = quiet;
            Ok(object(class, file))
        }
        Err(_) if quiet => Ok(Value::Nil),
        Err(cause) => bail!("cannot open <{}> in mode {mode}: {cause}", name.display()),
    }
}

fn storage_of(class: Class, arg: Arg, alternatives: &str) -> Result<Storage> {
    match arg {
        Arg::Storage(userdata, own) if own.dtype == class.dtype => userdata.storage(),
        other => Err(other.unexpected(&format!("{alternatives}, or {}Storage", class.stem()))),
    }
}

/// Sets a tensor to what a file says of it. Unlike `set`, this never grows the storage: over one that has been
/// emptied, as programs do to their buffers, the tensor is empty.
fn restore(ctx: &Context, x: &mut Tensor, storage: Arg, offset: usize, geometry: [Arg; 2]) -> Result<()> {
    check_headroom()?;
    let [sizes, strides] = geometry.map(|numbers| match numbers.is_long_storage() {
        true => sizes(&integers(ctx, &[numbers])?),
        false => Err(numbers.unexpected("torch.LongStorage")),
    });
    let (sizes, strides) = (sizes?, strides?);
    ensure!(sizes.len() == strides.len(), "a tensor has {} sizes but {} strides", sizes.len(), strides.len());
    let layout = Layout::new(offset, &sizes, &strides)?;
    *x = match storage {
        Arg::Nil if layout.is_empty() => Tensor::empty(x.class()),
        Arg::Storage(userdata, class) if class == x.class() => {
            let storage = userdata.storage()?;
            let layout = if storage.len() == 0 { Layout::new(0, &[], &[])? } else { layout };
            let fits = layout.is_empty() || offset + layout.span() <= storage.len();
            ensure!(fits, "a tensor of size {} reaches past its storage of {}", Shape(&sizes), storage.len());
            Tensor::over(storage, layout)
        }
        other => return Err(other.unexpected(&x.class().storage_name())),
    };
    Ok(())
}
