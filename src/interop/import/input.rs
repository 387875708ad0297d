//! The file or folder that is imported. Every read goes through here, so that a link in a plan's
//! folder cannot bring in a file from elsewhere on the machine.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::ImportError;
use super::markdown::{self, Outline};
use crate::document;
use crate::model;
use crate::system::paths;

#[derive(Default)]
pub struct PlanInput {
    /// The absolute path of the file or folder. `None` for stdin.
    path: Option<PathBuf>,
    /// The file's text. Blank for a folder.
    pub text: String,
    /// The absolute path of the project. `None` if the plan is read for no project.
    project: Option<PathBuf>,
    /// The folders that may be read.
    allowed: Vec<PathBuf>,
    pub is_folder: bool,
    /// Which task list of a Task Master file to read.
    pub tag: Option<String>,
    outline: OnceCell<Result<Outline, ImportError>>,
}

impl PlanInput {
    /// Refuses a text that is too large to be a plan. JSON may be a tracker's whole history, or an export.
    pub fn check_size(text: &str) -> Result<(), ImportError> {
        let is_json = text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '[']);
        match is_json || text.len() <= 32 << 20 {
            true => Ok(()),
            false => Err(ImportError::new(
                "it is over the limit of 32 MiB for a plan that is not JSON",
                "check that this is the right file",
            )),
        }
    }

    pub fn of_text(text: &str, project: Option<&Path>) -> Self {
        let project = project.and_then(|project| project.canonicalize().ok());
        let allowed = Vec::from_iter(project.clone());
        Self { text: unwrapped(text), project, allowed, ..Self::default() }
    }

    /// The file that the user named, whose `text` has been read. Its own folder may be read too.
    pub fn of_file(path: &Path, text: &str, project: &Path) -> Self {
        let mut input = Self::of_text(text, Some(project));
        input.path = path.canonicalize().ok();
        input.allowed.extend(input.folder().map(Path::to_owned));
        input
    }

    pub fn of_folder(path: &Path, project: &Path) -> Self {
        let mut input = Self { is_folder: true, ..Self::of_text("", Some(project)) };
        input.path = path.canonicalize().ok();
        input.allowed.extend(input.path.clone());
        input
    }

    /// A plan that was found at `path`. It may read no more than this input may.
    pub fn found(&self, path: &Path) -> Result<Self, ImportError> {
        let is_folder = self.resolve(path)?.is_dir();
        Ok(Self {
            path: Some(path.to_owned()),
            text: if is_folder { String::new() } else { self.read(path)? },
            project: self.project.clone(),
            allowed: self.allowed.clone(),
            is_folder,
            tag: self.tag.clone(),
            outline: OnceCell::new(),
        })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }

    /// The folder that was given, or the one that holds the file.
    pub fn folder(&self) -> Option<&Path> {
        if self.is_folder { self.path() } else { self.path()?.parent() }
    }

    pub fn outline(&self) -> Result<&Outline, ImportError> {
        self.outline.get_or_init(|| markdown::outline(&self.text)).as_ref().map_err(Clone::clone)
    }

    /// Whether the path, from the top of the project, goes through a folder called `name`.
    pub fn is_under(&self, name: &str) -> bool {
        let in_project = |path| self.in_project(path).unwrap_or(path);
        self.folder().is_some_and(|path| in_project(path).iter().any(|part| part == name))
    }

    /// `path` from the top of the project, if it is in the project.
    pub fn in_project<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(self.project()?).ok()
    }

    /// `path` as a worker has to name it.
    pub fn shown(&self, path: &Path) -> String {
        self.in_project(path).unwrap_or(path).display().to_string()
    }

    /// Whether `path` exists and may be read.
    pub fn has(&self, path: &Path) -> bool {
        self.resolve(path).is_ok()
    }

    pub fn read(&self, path: &Path) -> Result<String, ImportError> {
        let text = document::read_file(&self.resolve(path)?).and_then(document::decode_text);
        let text = text.map_err(|error| unreadable(path, &error))?;
        Self::check_size(&text).map_err(|error| error.in_file(path))?;
        Ok(unwrapped(&text))
    }

    /// The entries of `folder` by name, without hidden ones. Empty if there is no such folder.
    pub fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, ImportError> {
        if !folder.is_dir() {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for entry in fs::read_dir(self.resolve(folder)?).map_err(|it| unreadable(folder, &it))? {
            let name = entry.map_err(|error| unreadable(folder, &error))?.file_name();
            found.extend((!name.as_encoded_bytes().starts_with(b".")).then(|| folder.join(name)));
        }
        found.sort();
        Ok(found)
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf, ImportError> {
        let real = path.canonicalize().map_err(|error| unreadable(path, &error))?;
        if self.allowed.iter().any(|folder| real.starts_with(folder)) {
            return Ok(real);
        }
        let problem = format!("it leads to {}, outside the project", paths::friendly(&real));
        Err(ImportError::new(problem, "copy it into the project").in_file(path))
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn unreadable(path: &Path, error: &std::io::Error) -> ImportError {
    ImportError::new(error.to_string(), "check that it can be read").in_file(path)
}

/// Normalises line endings, and removes a code fence around the text, as in a paste from a chat.
/// Line numbers are preserved.
fn unwrapped(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    match model::markdown::unfenced(&text) {
        Some(body) => {
            let above = text[..text.len() - text.trim_start().len()].matches('\n').count();
            "\n".repeat(above + 1) + body
        }
        None => text,
    }
}
