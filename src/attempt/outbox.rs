//! The folder in which a worker leaves its notes and its question.
//!
//! A worker cannot write the graph, and a sandbox may let it write little else. Each attempt has its
//! own folder, so what is found there is always that node's. The worker may have put anything in
//! it, so all of it is checked again when it is read.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::agent::OUTBOX;
use crate::document;
use crate::model::{Id, Question, text};
use crate::system::git::Index;
use crate::system::{atomic, paths};
use crate::workspace::{CHECKOUTS, Error, GitWorkdir, IoContext, Result};

pub const OUTBOX_FOLDER: &str = "outbox";
pub(super) const MAX_NOTES: usize = 20;
pub(super) const MAX_TEXT_CHARS: usize = 4_000;
const MAX_PATHS: usize = 100;

const NODE: &str = "node";
const QUESTION: &str = "question.json";
/// The checkout's index as it was before the work.
const INDEX: &str = "index";

pub struct Outbox {
    pub folder: PathBuf,
    pub node: Id,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Messages {
    pub notes: Vec<String>,
    pub question: Option<Question>,
}

impl Outbox {
    /// Makes an empty outbox. `index` has the files that the work starts from, if it has a checkout.
    pub fn create(folder: PathBuf, node: &Id, index: Option<&Index>) -> Result<Self> {
        paths::remove_all(&folder)
            .and_then(|()| atomic::create(&folder.join(NODE), node.as_str().as_bytes()))
            .and_then(|_| index.map_or(Ok(()), |index| index.copy_to(&folder.join(INDEX))))
            .writing(&folder)?;
        Ok(Self { folder, node: node.clone() })
    }

    pub fn open(folder: PathBuf) -> Option<Self> {
        let node = document::read_text(&folder.join(NODE)).ok()?.parse().ok()?;
        Some(Self { folder, node })
    }

    /// The outbox of the attempt that this process is part of: a run's, or that of the workflow
    /// checkout that it was started in.
    pub fn of_this_process() -> Option<Self> {
        if let Some(folder) = env::var_os(OUTBOX).filter(|folder| !folder.is_empty()) {
            return Self::open(folder.into());
        }
        let is_checkout_home = |home: &&Path| {
            home.parent().is_some_and(|all| {
                all.to_string_lossy().ends_with(CHECKOUTS)
                    && all.parent().is_some_and(|it| it.ends_with(".topo"))
            })
        };
        Self::open(env::current_dir().ok()?.ancestors().find(is_checkout_home)?.join(OUTBOX_FOLDER))
    }

    pub fn add_note(&self, note: &str) -> Result<()> {
        for file in self.note_files() {
            let is_there = || document::read_text(&file).is_ok_and(|found| found == note);
            if atomic::create(&file, note.as_bytes()).writing(&file)? || is_there() {
                return Ok(());
            }
        }
        Err(too_many_notes())
    }

    /// Fails if the worker has a question already.
    pub fn ask(&self, question: &Question) -> Result<()> {
        let file = self.folder.join(QUESTION);
        match atomic::create(&file, &serde_json::to_vec(question).writing(&file)?).writing(&file)? {
            true => Ok(()),
            false => Err(Error::refused(
                "this attempt has asked a question already",
                "stop now; you can ask again once it is answered",
            )),
        }
    }

    pub fn read(&self) -> Messages {
        let clean = |text: &str| text::clip(text::printable(text).trim(), MAX_TEXT_CHARS);
        // A link could lead to a file that the sandbox hides from the worker.
        let is_own = |file: &PathBuf| !self.folder.is_symlink() && !file.is_symlink();
        let notes =
            self.note_files().filter(is_own).filter_map(|file| document::read_text(&file).ok());
        let notes = notes.map(|note| clean(&note)).filter(|note| !note.is_empty()).collect();
        let question = Some(self.folder.join(QUESTION))
            .filter(is_own)
            .and_then(|it| document::read_file(&it).ok());
        let question = question.and_then(|bytes| serde_json::from_slice::<Question>(&bytes).ok());
        // Only what is asked is taken, so a worker cannot supply an answer too.
        let question = question.map(|Question { text, mut files, test, .. }| {
            files.truncate(if test.is_some() { 0 } else { MAX_PATHS });
            Question { text: clean(&text), files, test, ..Question::default() }
        });
        Messages { notes, question }
    }

    /// A private copy of the index from before the work, if the work has a checkout.
    pub fn index_before(&self, git: &GitWorkdir, scratch: &Path) -> Result<Option<Index>> {
        let file = Some(self.folder.join(INDEX)).filter(|file| fs::exists(file).unwrap_or(false));
        let copy = |file: PathBuf| Index::copy_of(&git.repository, &file, &scratch.join(INDEX));
        Ok(file.map(copy).transpose()?)
    }

    fn note_files(&self) -> impl Iterator<Item = PathBuf> {
        (1..=MAX_NOTES).map(|nth| self.folder.join(format!("note-{nth}")))
    }
}

pub(super) fn too_many_notes() -> Error {
    Error::refused(
        format!("a node may leave {MAX_NOTES} notes, and this one has"),
        "leave it at those",
    )
}
