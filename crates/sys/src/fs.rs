//! Resolving paths, and writing files so that a crash or a second writer loses nothing.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

const MAX_LINKS: u32 = 40;
const MAX_PATH_BYTES: usize = 4_096;

/// Where the absolute `path` really leads. Every link is followed, also a dangling one, and the
/// parts that do not exist yet are kept.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(io::Error::other(format!("a path may have at most {MAX_PATH_BYTES} bytes")));
    }
    canonical(path).or_else(|_| resolve_by_parts(path, &mut 0))
}

/// On Windows a long path must begin as a short one does, or it would not count as inside its folder.
fn canonical(path: &Path) -> io::Result<PathBuf> {
    let real = dunce::canonicalize(path)?;
    let plain = real
        .to_str()
        .and_then(|text| text.strip_prefix(r"\\?\"))
        .filter(|text| text.get(1..2) == Some(":"));
    Ok(plain.map(PathBuf::from).unwrap_or(real))
}

fn resolve_by_parts(path: &Path, links: &mut u32) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        let next = resolved.join(component);
        resolved = match fs::read_link(&next) {
            Ok(_) if *links >= MAX_LINKS => {
                return Err(io::Error::other("too many symbolic links"));
            }
            Ok(target) => {
                *links += 1;
                resolve_by_parts(&resolved.join(target), links)?
            }
            // Windows has several names for one folder, in other letter case or cut to eight letters.
            Err(_) if cfg!(windows) && next.has_root() => canonical(&next).unwrap_or(next),
            Err(_) => next,
        };
    }
    Ok(resolved)
}

/// Turns "no such file" into `None`.
pub fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Replaces or creates one of the user's files. `path` is resolved already.
///
/// Mode, owner and hard links stay as they were. The write is atomic unless that would lose them.
pub fn write_preserving(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Some(old) = if_exists(fs::metadata(path))? else {
        fs::create_dir_all(parent(path))?;
        return File::create_new(path)?.write_all(bytes);
    };
    if old.permissions().readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    match tempfile::NamedTempFile::new_in(parent(path)) {
        Ok(mut draft) if can_stand_in(&draft.as_file().metadata()?, &old) => {
            draft.write_all(bytes)?;
            draft.as_file().set_permissions(old.permissions())?;
            draft.persist(path)?;
            Ok(())
        }
        _ => {
            // Not truncated first, so that a full disk cannot leave an empty file.
            let mut file = OpenOptions::new().write(true).open(path)?;
            file.write_all(bytes)?;
            file.set_len(bytes.len() as u64)
        }
    }
}

/// Atomically replaces one of our own files, readable by its owner alone. A link is kept.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = resolve(path)?;
    fs::create_dir_all(parent(&path))?;
    let mut draft = tempfile::NamedTempFile::new_in(parent(&path))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    let (_, draft) = draft.keep()?;
    despite_readers(|| fs::rename(&draft, &path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// On Windows, a file cannot be replaced or removed while a virus scanner or an indexer has it open.
fn despite_readers(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let is_in_use = |error: &io::Error| {
        error.kind() == io::ErrorKind::PermissionDenied
            || error.raw_os_error() == Some(SHARING_VIOLATION)
    };
    for _ in 0..20 {
        match change() {
            Err(error) if cfg!(windows) && is_in_use(&error) => {
                std::thread::sleep(Duration::from_millis(50))
            }
            done => return done,
        }
    }
    change()
}

/// Opens one of our own files for appending. A new one is readable by its owner alone.
pub fn append_private(path: &Path) -> io::Result<File> {
    fs::create_dir_all(parent(path))?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// When a file was last written or moved. Unlike its time of modification, no program can set this.
pub fn changed_at(file: &fs::Metadata) -> SystemTime {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let since_epoch = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH + since_epoch
    }
    #[cfg(not(unix))]
    file.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Copies a file or a link with its mode and time, over whatever file is at `to`.
pub fn copy_faithfully(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(from)?;
    fs::create_dir_all(parent(to))?;
    let draft = to.with_added_extension("codeauto-draft");
    if_exists(fs::remove_file(&draft))?;
    if metadata.is_symlink() {
        link(&fs::read_link(from)?, &draft)?;
    } else {
        let mut copy = File::create_new(&draft)?;
        copy.set_permissions(metadata.permissions())?;
        io::copy(&mut File::open(from)?, &mut copy)?;
        copy.set_modified(metadata.modified()?)?;
    }
    fs::rename(draft, to)
}

/// Makes `path` a symbolic link to `target`.
pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, path);
    #[cfg(windows)]
    return if parent(path).join(target).is_dir() {
        std::os::windows::fs::symlink_dir(target, path)
    } else {
        std::os::windows::fs::symlink_file(target, path)
    };
}

/// Removes whatever is at `path`, if anything is. It follows no link.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let Some(metadata) = if_exists(fs::symlink_metadata(path))? else { return Ok(()) };
    // Git's objects are read-only, which on Windows can forbid their removal.
    #[cfg(windows)]
    if metadata.is_file() && metadata.permissions().readonly() {
        let mut permissions = metadata.permissions();
        #[allow(clippy::permissions_set_readonly_false)]
        permissions.set_readonly(false);
        fs::set_permissions(path, permissions)?;
    }
    if !metadata.is_dir() {
        return despite_readers(|| fs::remove_file(path));
    }
    // Go and some tests leave folders that even their owner cannot write.
    #[cfg(unix)]
    if metadata.permissions().readonly() {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    }
    for entry in fs::read_dir(path)? {
        remove_all(&entry?.path())?;
    }
    despite_readers(|| fs::remove_dir(path))
}

/// Whether the disk that has `path` has less free than 128 MiB, and less than a twentieth of its size.
/// False where the system does not say.
#[cfg_attr(not(unix), allow(unused_variables))]
pub fn is_nearly_full(path: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::statvfs(path).is_ok_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) < 128 << 20
            && disk.f_bavail < disk.f_blocks / 20
    });
    #[cfg(not(unix))]
    false
}

/// Makes a folder of our own, which only its owner can look into.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// False where the system has no such permission.
pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return fs::metadata(path)
        .is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0);
    #[cfg(not(unix))]
    return {
        let _ = path;
        false
    };
}

/// Gives or takes the permission to execute, where the system has one.
pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = fs::metadata(path)?.permissions().mode();
        let mode = if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
    }
    #[cfg(not(unix))]
    let _ = (path, executable);
    Ok(())
}

/// The sole right, among processes, to write a file. It ends on drop, and with the process.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock on `path`.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = Self::open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// Takes the lock on `path`, or returns `None` if somebody holds it.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The lock is on a neighbour, because the file itself may be replaced or read meanwhile.
    fn open(path: &Path) -> io::Result<File> {
        append_private(&path.with_added_extension("lock"))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is just starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(unix)]
pub fn is_hard_linked(file: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(file) > 1
}

/// Hard links cannot be counted here.
#[cfg(not(unix))]
pub fn is_hard_linked(_file: &Metadata) -> bool {
    false
}

#[cfg(unix)]
fn can_stand_in(draft: &Metadata, old: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    old.nlink() == 1 && (draft.uid(), draft.gid()) == (old.uid(), old.gid())
}

/// Hard links cannot be counted here, so files are always written in place.
#[cfg(not(unix))]
fn can_stand_in(_: &Metadata, _: &Metadata) -> bool {
    false
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_even_where_nothing_exists_yet() {
        let dir = tempfile::tempdir().unwrap();
        let root = resolve(dir.path()).unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("deep")).unwrap();
        symlink("a/missing", root.join("dangling")).unwrap();
        symlink("circle", root.join("circle")).unwrap();

        assert!(resolve(&root.join("a/".repeat(2_048))).is_err());
        assert_eq!(resolve(&root.join("deep/../new")).unwrap(), root.join("a/new"));
        assert_eq!(resolve(&root.join("none/../deep/x")).unwrap(), root.join("a/b/x"));
        assert_eq!(resolve(&root.join("dangling")).unwrap(), root.join("a/missing"));
        assert!(resolve(&root.join("circle")).is_err());
    }
}
