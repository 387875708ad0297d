//! Reads the workdir's contents for each declared path.

use super::TreeError;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;

use super::digest::DigestFields;
use super::listing::{Content, Listing};
use super::scheme::Scheme;
use super::walk::{EntryKind, FoundEntry, Walker};
use super::{DigestCache, Scope, external_link};
use crate::model::Pattern;
use crate::system::progress::OnSignal;

/// One scan of the workdir. Each file is read at most once, so seeing a change needs a new `Tree`.
pub struct Tree<'a> {
    pub(super) scope: &'a Scope,
    opened: Option<(&'a Path, Walker)>,
    contents: HashMap<OsString, Option<Content>>,
    /// The rules that listings follow, and the listings so far under each scheme.
    scheme: Scheme,
    listings: [HashMap<Pattern, Rc<Listing>>; 2],
    /// Digests from earlier commands. With `None`, every file is read from disk.
    digest_cache: Option<&'a mut DigestCache>,
}

impl<'a> Tree<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        let (contents, listings) = Default::default();
        Self {
            scope,
            opened: None,
            contents,
            scheme: Scheme::CURRENT,
            listings,
            digest_cache: None,
        }
    }

    pub fn with_cache(scope: &'a Scope, digest_cache: &'a mut DigestCache) -> Self {
        Self { digest_cache: Some(digest_cache), ..Self::new(scope) }
    }

    pub fn workdir(&self) -> Result<&'a Path, TreeError> {
        self.scope.workdir()
    }

    pub fn listing(&mut self, pattern: &Pattern) -> Result<Rc<Listing>, TreeError> {
        if let Some(listing) = self.listings[self.scheme as usize].get(pattern) {
            return Ok(Rc::clone(listing));
        }
        let (workdir, mut files) = (self.open()?.0, self.files(pattern, &[])?);
        for (name, content) in &mut files {
            let Content::Link(digest) = content else { continue };
            let is_named = name == Path::new(pattern.path());
            if let Some(far) = external_link::digest(
                self.scope,
                workdir,
                &workdir.join(name),
                is_named,
                self.scheme,
            ) {
                *digest = DigestFields::new("link").add(*digest).add(far).finish();
            }
        }
        let listing = Rc::new(Listing::new(files));
        self.listings[self.scheme as usize].insert(pattern.clone(), Rc::clone(&listing));
        Ok(listing)
    }

    /// Calls `read` on this tree as `scheme` sees it.
    pub(super) fn in_scheme<T>(&mut self, scheme: Scheme, read: impl FnOnce(&mut Self) -> T) -> T {
        let usual = std::mem::replace(&mut self.scheme, scheme);
        let value = read(self);
        self.scheme = usual;
        value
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
    ) -> Result<Vec<(PathBuf, Content)>, TreeError> {
        let (workdir, found) = (self.open()?.0, self.find(pattern, except, true)?);
        let mut files = Vec::with_capacity(found.len());
        for found in found {
            files.extend(self.content(&found)?.map(|it| (below(workdir, &found.path).into(), it)));
        }
        Ok(files)
    }

    fn content(&mut self, found: &FoundEntry) -> Result<Option<Content>, TreeError> {
        if let Some(content) = self.contents.get(found.path.as_os_str()) {
            return Ok(*content);
        }
        let mut digest_cache = match (found.kind, &mut self.digest_cache) {
            (EntryKind::File { identity, executable }, Some(digest_cache)) => {
                match digest_cache.recall(&identity) {
                    Some(digest) => return Ok(Some(Content::File { digest, executable })),
                    None => Some((digest_cache, identity)),
                }
            }
            _ => None,
        };
        let content = Content::read(found, OnSignal::Fail)?;
        if let (Some((digest_cache, identity)), Some(Content::File { digest, .. })) =
            (&mut digest_cache, content)
        {
            digest_cache.learn(*identity, digest);
        }
        self.contents.insert(found.path.clone().into(), content);
        Ok(content)
    }

    /// The paths of the files that `pattern` covers. No file is read.
    pub fn paths(&mut self, pattern: &Pattern) -> Result<Vec<PathBuf>, TreeError> {
        Ok(self.find(pattern, &[], true)?.into_iter().map(|found| found.path).collect())
    }

    /// Like [`Self::paths`], but each path starts at the workdir.
    pub fn names(&mut self, pattern: &Pattern) -> Result<Vec<PathBuf>, TreeError> {
        let workdir = self.open()?.0;
        Ok(self.paths(pattern)?.iter().map(|path| below(workdir, path).into()).collect())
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
                let workdir = self.scope.workdir()?;
                Ok(unopened.insert((workdir, Walker::new(workdir, self.scope.original()?))))
            }
        }
    }

    fn find(
        &mut self,
        pattern: &Pattern,
        except: &[Pattern],
        skip_ignored: bool,
    ) -> Result<Vec<FoundEntry>, TreeError> {
        let (scope, scheme) = (self.scope, self.scheme);
        let (workdir, walker) = self.open()?;
        let base = workdir.join(pattern.base());
        if scope.is_bookkeeping(&base) {
            return Ok(Vec::new());
        }
        let covers = |pattern: &Pattern, path: &Path| {
            pattern.covers(&below(workdir, path).to_string_lossy())
        };
        let is_wanted =
            |path: &Path| !scope.names(path) && !except.iter().any(|it| covers(it, path));
        let is_glob = pattern.is_glob();

        let (mut found, mut base) = (Vec::new(), FoundEntry::at(base)?);
        match base.take_if(|base| matches!(base.kind, EntryKind::Link)) {
            Some(link) if is_glob && link.path.is_dir() => {
                base = Some(FoundEntry { kind: EntryKind::Folder, ..link })
            }
            // A gate reads through a symlink that its node names, so the proof follows it too.
            // `external_link` handles targets outside the workdir.
            Some(link) => {
                let target = link.path.canonicalize().ok().filter(|it| it.starts_with(*workdir));
                base = target.filter(|_| !is_glob).map(FoundEntry::at).transpose()?.flatten();
                found.push(link);
            }
            None => {}
        }
        match base {
            Some(FoundEntry { path, kind: EntryKind::Folder }) => {
                let enter = |folder: &Path| {
                    is_wanted(folder)
                        && (!is_glob
                            || pattern.reaches_into(&below(workdir, folder).to_string_lossy()))
                };
                found.extend(walker.files(&path, scheme, skip_ignored, enter)?);
            }
            file => found.extend(file),
        }
        found.retain(|it| is_wanted(&it.path) && (!is_glob || covers(pattern, &it.path)));
        Ok(found)
    }
}

/// `path` without its `workdir` prefix. Like `strip_prefix`, but does not parse components.
fn below<'p>(workdir: &Path, path: &'p Path) -> &'p OsStr {
    let rest = path.as_os_str().as_bytes().get(workdir.as_os_str().len()..).unwrap_or_default();
    OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest))
}
