//! Inspects and replaces files in the user's tree, atomically and never through a link.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::model::text;
use crate::proof;
use crate::system::file_stat::FileStat;
use crate::system::{file_time, paths};
use crate::workspace::error::Result;

/// Describes the file or link at `path`, for comparing later. `None` if there is neither.
pub fn state(top: &Path, path: &Path) -> Result<Option<String>> {
    match paths::is_plain_file(top, path) {
        true => Ok(proof::describe_file(&top.join(path))?),
        false => Ok(None),
    }
}

/// The parent folders of `path`, deepest first.
pub fn folders_of(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}

/// Whether anything would block a new file at `path`, once the `removed` paths are gone.
pub fn is_obstructed(top: &Path, path: &Path, removed: &HashSet<&Path>) -> bool {
    obstructions(top, path).any(|file| !removed.contains(&*file))
}

/// The files that block a new one at `path`: a file where one of its folders must go, or else
/// whatever is at `path` or under it.
pub fn obstructions(top: &Path, path: &Path) -> impl Iterator<Item = PathBuf> {
    let is_folder = |path: &Path| top.join(path).symlink_metadata().is_ok_and(|it| it.is_dir());
    let folders: Vec<_> = folders_of(path).collect();
    let start = folders.into_iter().rev().find(|step| !is_folder(step)).unwrap_or(path);
    let entries = WalkDir::new(top.join(start)).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.filter_map(move |file| Some(file.path().strip_prefix(top).ok()?.to_owned()))
}

/// Like [`copy_unsynced`], but also syncs a file to disk.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    copy_unsynced(from, to)?.map_or(Ok(()), |file| file.sync_all())
}

/// Copies a file with its permissions, and returns the copy. A link is copied as a link.
pub fn copy_unsynced(from: &Path, to: &Path) -> io::Result<Option<File>> {
    to.parent().map(fs::create_dir_all).transpose()?;
    paths::remove_all(to)?;
    if from.is_symlink() {
        return symlink(fs::read_link(from)?, to).map(|()| None);
    }
    let (mut from, mut to) = (File::open(from)?, File::create_new(to)?);
    to.set_permissions(from.metadata()?.permissions())?;
    io::copy(&mut from, &mut to).map(|_| Some(to))
}

/// Gives `new` the permissions of `old`, but keeps whether `new` is executable.
pub fn inherit_permissions(new: &Path, old: &Path) -> io::Result<()> {
    let mode = |path: &Path| {
        let file = path.symlink_metadata().ok().filter(fs::Metadata::is_file);
        file.map(|file| file.permissions().mode())
    };
    let (Some(new_mode), Some(old_mode)) = (mode(new), mode(old)) else { return Ok(()) };
    let mode = match (new_mode & 0o100 != 0, old_mode & 0o100 != 0) {
        (true, false) => old_mode | (old_mode & 0o444) >> 2,
        (false, true) => old_mode & !0o111,
        _ => old_mode,
    };
    fs::set_permissions(new, fs::Permissions::from_mode(mode))
}

/// Moves `from` to `to`, replacing a file or a tree of empty folders. It gets the present time, so
/// that builds see it as newer than what they made before.
pub fn put(from: &Path, to: &Path) -> io::Result<()> {
    let earlier = FileStat::at(to).map_or(SystemTime::UNIX_EPOCH, |stat| stat.modified);
    let now = file_time::now_after(to, earlier);
    file_time::set_modified(from, now)?;
    to.parent().map(fs::create_dir_all).transpose()?;
    if to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let mut deepest_first = WalkDir::new(to).contents_first(true).into_iter();
        deepest_first.try_for_each(|folder| fs::remove_dir(folder?.path()))?;
    }
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let beside = to.with_file_name(".topo-landing");
            copy(from, &beside)?;
            file_time::set_modified(&beside, now).and_then(|()| fs::rename(beside, to))
        }
        moved => moved,
    }
}

pub fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let name = |path: &PathBuf| text::clip(&text::one_line(&path.to_string_lossy()), 200);
    text::some(paths.into_iter().map(name))
}
