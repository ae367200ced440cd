//! Files that appear whole or not at all.

use crate::error::InFile;
use crate::{FileFault, Result};
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A hidden file beside its destination, which takes the destination's name on [`commit`](Self::commit) and is deleted
/// if it is dropped before that.
#[derive(Debug)]
pub struct Output {
    temporary: NamedTempFile,
    /// As the caller named it.
    path: PathBuf,
    /// With symbolic links followed.
    destination: PathBuf,
    overwrite: bool,
}

fn prefix() -> String {
    format!(".quatrefoil-{}-", std::process::id())
}

/// With symbolic links followed.
fn destination(path: &Path) -> std::io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

impl Output {
    /// Deletes this process's hidden files beside `path`. It is for a signal handler that then ends the process.
    pub fn discard_beside(path: impl AsRef<Path>) {
        let folder = destination(path.as_ref()).and_then(|path| fs::read_dir(path.parent().unwrap_or(Path::new("/"))));
        let ours = folder
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix()));
        ours.for_each(|entry| _ = fs::remove_file(entry.path()));
    }

    /// Writes a whole file.
    pub fn write(path: impl AsRef<Path>, overwrite: bool, bytes: &[u8]) -> Result<()> {
        let output = Self::create(path, overwrite)?;
        output.file().write_all(bytes).in_file(&output.path)?;
        output.commit()
    }

    /// Fails if the folder cannot be written, or if the file exists and may not be replaced.
    pub fn create(path: impl AsRef<Path>, overwrite: bool) -> Result<Self> {
        let path = path.as_ref();
        let destination = destination(path).in_file(path)?;
        let existing = fs::metadata(&destination).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(FileFault::Unsupported("it exists and is not a regular file".into())).in_file(path);
        }
        if existing.is_some() && !overwrite {
            return Err(FileFault::Exists).in_file(path);
        }
        let permissions = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
        let (folder, prefix) = (destination.parent().unwrap_or(Path::new("/")), prefix());
        let temporary =
            tempfile::Builder::new().prefix(&prefix).suffix(".partial").permissions(permissions).tempfile_in(folder);
        // Without the name of the hidden file, which means nothing to the user.
        let temporary = temporary.map_err(|error| std::io::Error::from(error.kind())).in_file(path)?;
        Ok(Self { temporary, path: path.to_owned(), destination, overwrite })
    }

    /// The hidden file.
    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub(crate) fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Flushes the file to the disk and renames it.
    pub fn commit(self) -> Result<()> {
        self.file().sync_data().in_file(&self.path)?;
        let renamed = match self.overwrite {
            true => self.temporary.persist(&self.destination),
            false => self.temporary.persist_noclobber(&self.destination),
        };
        let fault = |error: std::io::Error| {
            if error.kind() == ErrorKind::AlreadyExists { FileFault::Exists } else { error.into() }
        };
        renamed.map(drop).map_err(|failure| fault(failure.error)).in_file(&self.path)
    }
}
