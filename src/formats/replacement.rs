//! Saving so that a failure leaves the old file whole: the new one is written beside it and renamed over it.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::Result;

/// Dropping this without `commit` removes the new file.
pub enum Replacement {
    Beside {
        draft: NamedTempFile,
        target: PathBuf,
        replaces_data: bool,
    },
    /// A device or a pipe, which cannot be replaced.
    Direct(File),
}

impl Replacement {
    pub fn begin(path: &Path) -> Result<Replacement> {
        // Opening it also refuses a file that may not be written, which a rename would not.
        let old = match OpenOptions::new().write(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() => return Ok(Replacement::Direct(file)),
            Ok(file) => Some(file.metadata()?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };
        // A link stays one. A loop of them has failed to open.
        let mut target = std::path::absolute(path)?;
        while let Ok(link) = fs::read_link(&target) {
            target = target.with_file_name(link);
        }
        let permissions = old.as_ref().map_or(Permissions::from_mode(0o666), fs::Metadata::permissions);
        let mut builder = tempfile::Builder::new();
        builder.prefix(".rcutorch-").suffix(".partial").permissions(permissions.clone());
        let draft = builder.tempfile_in(target.parent().unwrap_or(&target))?;
        if old.is_some() {
            // The umask is only for new files. A file system that has no permissions refuses, harmlessly.
            let _ = draft.as_file().set_permissions(permissions);
        }
        Ok(Replacement::Beside { draft, target, replaces_data: old.is_some_and(|old| old.len() > 0) })
    }

    pub fn file(&self) -> &File {
        match self {
            Replacement::Beside { draft, .. } => draft.as_file(),
            Replacement::Direct(file) => file,
        }
    }

    pub fn commit(self) -> Result<()> {
        if let Replacement::Beside { draft, target, replaces_data } = self {
            // Otherwise a power cut could lose both files.
            if replaces_data {
                draft.as_file().sync_data()?;
            }
            draft.persist(target).map_err(io::Error::from)?;
        }
        Ok(())
    }
}

/// Replaces the file with what `write` writes, if that succeeds.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let replacement = Replacement::begin(path)?;
    let mut writer = BufWriter::new(replacement.file());
    write(&mut writer)?;
    writer.flush()?;
    drop(writer);
    replacement.commit()
}
