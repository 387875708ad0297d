//! What the workdir holds: the contents behind each declared path.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::beyond;
use super::digest::{Digest, Fields};
use super::walk::{self, Walker};
use crate::model::{Parts, Pattern, Topology};
use crate::system::paths;

/// A folder or glob with more files than this is recorded as one part, to keep receipts short.
pub const MOST_PARTS: usize = 200;
pub const ABSENT: &str = "absent";

/// What `topo` and its workers write in the workspace, and so is no part of the work.
const BOOKKEEPING: [&str; 5] = [".topo", "GOAL.md", "FINDINGS.md", "REVIEW.md", "maps"];

#[derive(Debug)]
pub enum TreeError {
    NoWorkdir,
    MissingWorkdir(PathBuf),
    Unreadable(PathBuf, io::Error),
}

/// Which files proof looks at: those in the workdir, less the workspace's bookkeeping.
pub struct Scope {
    workdir: Option<PathBuf>,
    left_out: HashSet<PathBuf>,
}

impl Scope {
    /// `file` is the topology's own path, free of links. A workdir that is unknown or missing is
    /// an error only when something needs it.
    pub fn new(workdir: Option<PathBuf>, file: &Path, topology: &Topology) -> Self {
        let workspace = file.parent().unwrap_or(file);
        let specs = topology
            .nodes
            .iter()
            .filter_map(|node| node.spec.as_deref())
            .map(|spec| paths::tidy(&workspace.join(spec)));
        let mut left_out: HashSet<_> =
            BOOKKEEPING.iter().map(|name| workspace.join(name)).collect();
        // A spec is one file. Leaving out a folder on its word would blind every key.
        left_out.extend(
            specs
                .filter(|spec| spec.extension().is_some() || !spec.is_dir())
                .chain([file.to_owned()]),
        );
        Self { workdir: workdir.map(|workdir| workdir.canonicalize().unwrap_or(workdir)), left_out }
    }

    /// Whether `pattern` names nothing but bookkeeping, which no key will see.
    pub fn leaves_out(&self, pattern: &Pattern) -> bool {
        self.workdir
            .as_deref()
            .is_some_and(|workdir| self.is_bookkeeping(&workdir.join(pattern.base())))
    }

    /// The same for a file, by its absolute path.
    pub fn is_bookkeeping(&self, path: &Path) -> bool {
        let mut steps = path.ancestors().take_while(|step| Some(*step) != self.workdir.as_deref());
        steps.any(|step| self.left_out.contains(step))
    }

    pub fn workdir(&self) -> Result<&Path, TreeError> {
        let workdir = self.workdir.as_deref().ok_or(TreeError::NoWorkdir)?;
        if workdir.is_dir() {
            Ok(workdir)
        } else {
            Err(TreeError::MissingWorkdir(workdir.to_owned()))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    File {
        digest: Digest,
        executable: bool,
    },
    /// The digest is of the link's target, as a path. In a pattern's listing it also holds what
    /// the link leads to, if that is outside the workdir.
    Link(Digest),
    /// A pipe, socket or device. It is never opened.
    Special,
}

impl Content {
    fn describe(&self, hex: impl Fn(&Digest) -> String) -> String {
        match self {
            Self::File { digest, executable: false } => hex(digest),
            Self::File { digest, executable: true } => hex(digest) + "+x",
            Self::Link(digest) => hex(digest) + "+link",
            Self::Special => "special".into(),
        }
    }
}

/// The files that one pattern covers, by their paths from the workdir.
pub struct Listing {
    pub files: BTreeMap<PathBuf, Content>,
    pub digest: Digest,
}

impl Listing {
    pub fn new(files: BTreeMap<PathBuf, Content>) -> Self {
        let add = |fields: Fields, (path, content): (&PathBuf, &Content)| {
            fields.add(path.as_os_str().as_bytes()).add(content.describe(Digest::to_string))
        };
        Self { digest: files.iter().fold(Fields::new("listing"), add).finish(), files }
    }

    pub fn parts(&self, pattern: &Pattern) -> Parts {
        match self.files.len() {
            0 => Parts::from([(pattern.to_string(), ABSENT.to_owned())]),
            1..=MOST_PARTS => self.every_part(),
            _ => Parts::from([(pattern.to_string(), self.digest.short())]),
        }
    }

    pub fn every_part(&self) -> Parts {
        let mut parts = Parts::new();
        for (path, content) in &self.files {
            let part = parts.entry(path.to_string_lossy().into_owned()).or_default();
            let described = content.describe(Digest::short);
            // Names that are not UTF-8 may read alike. Their one part then stands for them all.
            *part = if path.to_str().is_some() && part.is_empty() {
                described
            } else {
                let name = path.as_os_str().as_bytes();
                Fields::new("part").add(&*part).add(name).add(described).finish().short()
            };
        }
        parts
    }
}

/// One look at the workdir. Each file is read once at most, and always by its contents: sizes and
/// times are never trusted. To see a change, take a new look.
pub struct Tree<'a> {
    scope: &'a Scope,
    opened: Option<(&'a Path, Walker)>,
    contents: HashMap<PathBuf, Option<Content>>,
    listings: HashMap<Pattern, Rc<Listing>>,
}

impl<'a> Tree<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self { scope, opened: None, contents: HashMap::new(), listings: HashMap::new() }
    }

    pub fn listing(&mut self, pattern: &Pattern) -> Result<Rc<Listing>, TreeError> {
        if let Some(listing) = self.listings.get(pattern) {
            return Ok(Rc::clone(listing));
        }
        let (workdir, mut files) = (self.open()?.0, self.files(pattern, &[])?);
        for (name, content) in &mut files {
            let Content::Link(digest) = content else { continue };
            let is_named = name == Path::new(pattern.path());
            if let Some(far) = beyond::digest(self.scope, workdir, &workdir.join(name), is_named) {
                *digest = Fields::new("link").add(*digest).add(far).finish();
            }
        }
        let listing = Rc::new(Listing::new(files));
        self.listings.insert(pattern.clone(), Rc::clone(&listing));
        Ok(listing)
    }

    /// The files that `pattern` covers and none of `except` does.
    pub fn listing_without(
        &mut self,
        pattern: &Pattern,
        except: &[Pattern],
    ) -> Result<Listing, TreeError> {
        self.files(pattern, except).map(Listing::new)
    }

    fn files(
        &mut self,
        pattern: &Pattern,
        except: &[Pattern],
    ) -> Result<BTreeMap<PathBuf, Content>, TreeError> {
        let workdir = self.open()?.0;
        let mut files = BTreeMap::new();
        for path in self.find(pattern, except, true)? {
            let content = match self.contents.get(&path) {
                Some(content) => *content,
                None => *self.contents.entry(path.clone()).or_insert(read(&path)?),
            };
            files.extend(content.map(|content| (paths::relative(workdir, &path), content)));
        }
        Ok(files)
    }

    /// Where the files that `pattern` covers are, or would be. None of them is read.
    pub fn paths(&mut self, pattern: &Pattern) -> Result<Vec<PathBuf>, TreeError> {
        self.find(pattern, &[], true)
    }

    /// Whether anything at all is at `pattern`, ignored or not.
    pub fn exists(&mut self, pattern: &Pattern) -> Result<bool, TreeError> {
        match pattern.is_glob() {
            true => Ok(!self.find(pattern, &[], false)?.is_empty()),
            false => Ok(self.open()?.0.join(pattern.path()).exists()),
        }
    }

    fn open(&mut self) -> Result<&mut (&'a Path, Walker), TreeError> {
        match &mut self.opened {
            Some(opened) => Ok(opened),
            unopened => {
                self.scope.workdir().map(|workdir| unopened.insert((workdir, Walker::new(workdir))))
            }
        }
    }

    fn find(
        &mut self,
        pattern: &Pattern,
        except: &[Pattern],
        skip_ignored: bool,
    ) -> Result<Vec<PathBuf>, TreeError> {
        if self.scope.leaves_out(pattern) {
            return Ok(Vec::new());
        }
        let left_out = &self.scope.left_out;
        let (workdir, walker) = self.open()?;
        let name = |path: &Path| {
            path.strip_prefix(*workdir).unwrap_or(path).to_string_lossy().into_owned()
        };
        let is_wanted = |path: &Path| {
            !left_out.contains(path) && !except.iter().any(|except| except.covers(&name(path)))
        };

        let mut base = workdir.join(pattern.base());
        let mut found = Vec::new();
        if !pattern.is_glob() && base.is_symlink() {
            // The gate reads through a link that its node names, so the proof does too.
            // Past the edge of the workdir, `beyond` takes over.
            let target = base.canonicalize().ok().filter(|target| target.starts_with(*workdir));
            found.push(base);
            let Some(target) = target else { return Ok(found) };
            base = target;
        }
        if base.is_dir() {
            let enter = |folder: &Path| {
                is_wanted(folder) && (!pattern.is_glob() || pattern.reaches_into(&name(folder)))
            };
            found.extend(walker.files(&base, skip_ignored, enter)?);
        } else {
            found.push(base);
        }
        found.retain(|path| is_wanted(path) && (!pattern.is_glob() || pattern.covers(&name(path))));
        Ok(found)
    }
}

/// Text that differs whenever what is at `path` does, or `None` if nothing is there.
pub fn describe_file(path: &Path) -> Result<Option<String>, TreeError> {
    Ok(read(path)?.map(|content| content.describe(Digest::to_string)))
}

pub(super) fn read(path: &Path) -> Result<Option<Content>, TreeError> {
    let content = fs::symlink_metadata(path).and_then(|metadata| {
        Ok(if metadata.is_file() {
            Content::File {
                digest: Digest::of_reader(File::open(path)?)?,
                executable: metadata.permissions().mode() & 0o100 != 0,
            }
        } else if metadata.is_symlink() {
            Content::Link(Digest::of_reader(fs::read_link(path)?.as_os_str().as_bytes())?)
        } else {
            Content::Special
        })
    });
    match content {
        Err(error) if walk::is_absence(&error) => Ok(None),
        content => content.map(Some).map_err(|error| TreeError::Unreadable(path.to_owned(), error)),
    }
}
