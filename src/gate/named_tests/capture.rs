//! Asks test runners for their tests' names, through variables, and collects what they report.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempPath;

use super::junit_files::XmlFiles;
use super::project::read_start;
use super::{Captured, TestFindings};
use crate::checkout::GateStart;
use crate::model::text;
use crate::policy::programs;
use crate::runners::{GateText, OutputReader, TestReport};
use crate::system::Launcher;

const MAX_SCRIPT_BYTES: u64 = 256 << 10;
const MAX_REPORT_BYTES: u64 = 64 << 20;
const PYTEST_SETTINGS: [&str; 6] =
    ["pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"];
/// Build tools, and the folders in which they write reports unasked.
const REPORT_FOLDERS: [(&str, &str); 3] =
    [("mvn", "surefire-reports"), ("mvn", "failsafe-reports"), ("gradle", "test-results")];

pub struct Capture<'a> {
    script: &'a str,
    start: &'a GateStart,
    gate: GateText,
    /// Where pytest is to write its names. It is outside the project, and is removed with this.
    pytest_file: Option<TempPath>,
    xml_before: XmlFiles,
    output: OutputReader,
}

impl<'a> Capture<'a> {
    /// `None` for a gate that is certain to run no tests.
    pub fn begin(script: &'a str, start: &'a GateStart) -> io::Result<Option<Self>> {
        if GateText::is_trivial(script) {
            return Ok(None);
        }
        let read = |name: &str| read_start(&start.on_disk.join(name), MAX_SCRIPT_BYTES);
        let scripts = programs::files_run_by(script).into_iter().map(|name| read(&name));
        let gate =
            GateText::new(script, &text::join(scripts.filter(|it| !it.contains('\0')), "\n"));
        // Only one file can be asked for, and the project may need the one that it names.
        let options = start.launcher.variable("PYTEST_ADDOPTS").unwrap_or_default();
        let settings = text::join(PYTEST_SETTINGS.map(read), "\n") + &options.to_string_lossy();
        let has_own =
            ["junitxml", "junit-xml"].iter().any(|it| gate.mentions(it) || settings.contains(it));
        // The file is not created, so that a kill leaves nothing behind.
        let folder =
            start.launcher.variable("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from);
        let name = || {
            tempfile::Builder::new()
                .prefix("topo-")
                .suffix(".xml")
                .rand_bytes(20)
                .make_in(folder, |_| Ok(()))
        };
        let pytest_file = (!has_own).then(name).transpose()?.map(|file| file.into_temp_path());
        let (xml_before, output) = (XmlFiles::in_tree_of(start), OutputReader::default());
        Ok(Some(Self { script, start, gate, pytest_file, xml_before, output }))
    }

    pub fn set_variables(&self, command: &mut Command) {
        let launcher = &self.start.launcher;
        if let Some(file) = &self.pytest_file {
            let flag = format!("--junitxml={}", text::shell_word(&file.to_string_lossy()));
            command.env("PYTEST_ADDOPTS", with_flag(launcher.variable("PYTEST_ADDOPTS"), &flag));
        }
        let go_flags = launcher.variable("GOFLAGS").or_else(|| saved_go_flags(launcher));
        // Plain -v would also make `go build` list its packages.
        command.env("GOFLAGS", with_flag(go_flags, "-test.v=true"));
        // A test that exits early is then seen to have no result of its own.
        command.env("NEXTEST_SUCCESS_OUTPUT", "immediate");
    }

    pub fn push(&mut self, output: &[u8]) {
        self.output.push(output);
    }

    /// If pytest has refused topo's flag, prepares for a run without it, and returns true.
    pub fn must_run_again(&mut self, tail: &str) -> bool {
        let is_refused = tail.contains("unrecognized arguments: --junitxml")
            && self.pytest_file.take().is_some();
        if is_refused {
            self.output = OutputReader::default();
        }
        is_refused
    }

    /// `tail` without the line in which pytest names topo's file.
    pub fn without_own_lines(&self, tail: String) -> String {
        match self.pytest_file.as_ref().map(|file| file.to_string_lossy()) {
            Some(file) if tail.contains(&*file) => {
                text::join(tail.lines().filter(|line| !line.contains(&*file)), "\n")
            }
            _ => tail,
        }
    }

    /// `had_company` says that another gate ran in the same tree meanwhile.
    pub fn finish(mut self, had_company: bool) -> TestFindings {
        let mut report = std::mem::take(&mut self.output).finish();
        if self.gate.hides_output() {
            report = TestReport::without_output("the gate hides its output");
        }
        report.asked_pytest = self.pytest_file.is_some();
        // Otherwise the file is from a pytest that some test has started.
        if let Some(file) = self
            .pytest_file
            .as_ref()
            .filter(|_| report.has_pytest() || self.gate.mentions("pytest"))
        {
            report.add_pytest_file(&read_start(file, MAX_REPORT_BYTES));
        }
        if report.has_pytest() && !report.asked_pytest {
            let own = self.reports_written(had_company).ok().filter(|files| files.len() == 1);
            own.iter()
                .flatten()
                .for_each(|file| report.add_pytest_file(&read_start(file, MAX_REPORT_BYTES)));
        } else if report.is_empty() {
            match self.reports_written(had_company) {
                Ok(files) => report
                    .add_junit_files(files.iter().map(|file| read_start(file, MAX_REPORT_BYTES))),
                Err(why) => report.junit_doubt = Some(why),
            }
        }
        let captured = Captured {
            script: self.script.into(),
            gate: self.gate,
            report,
            last_judged: Default::default(),
        };
        TestFindings { unjudged: Some(Arc::new(captured)), ..TestFindings::default() }
    }

    fn reports_written(&self, had_company: bool) -> Result<Vec<PathBuf>, &'static str> {
        let now = self.xml_before.is_whole().then(|| XmlFiles::in_tree_of(self.start));
        let written = now.and_then(|now| now.written_since(&self.xml_before));
        let (files, sizes): (Vec<_>, Vec<_>) =
            written.ok_or("the project is too large to search for its report")?.into_iter().unzip();
        let is_own = |file: &PathBuf| {
            let is_in = |folder: &str| file.iter().any(|part| part == folder);
            self.gate.mentions(&file.file_name().unwrap_or_default().to_string_lossy())
                || REPORT_FOLDERS
                    .iter()
                    .any(|(tool, folder)| self.gate.mentions(tool) && is_in(folder))
        };
        match () {
            () if had_company && !files.iter().all(is_own) => {
                Err("another gate may have written its report")
            }
            () if sizes.iter().sum::<u64>() > MAX_REPORT_BYTES => {
                Err("its reports are too large to read")
            }
            () => Ok(files),
        }
    }
}

fn with_flag(flags: Option<OsString>, flag: &str) -> OsString {
    let mut all = flags
        .filter(|it| !it.is_empty())
        .map(|mut it| {
            it.push(" ");
            it
        })
        .unwrap_or_default();
    all.push(flag);
    all
}

/// What `go env -w GOFLAGS=...` has stored, which the variable would otherwise hide.
fn saved_go_flags(launcher: &Launcher) -> Option<OsString> {
    let variable = |name| launcher.variable(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let in_home = |folder: &str| Some(variable("HOME")?.join(folder));
    let settings = || match cfg!(target_os = "macos") {
        true => in_home("Library/Application Support"),
        false => variable("XDG_CONFIG_HOME").or_else(|| in_home(".config")),
    };
    let file = variable("GOENV").or_else(|| Some(settings()?.join(Path::new("go/env"))))?;
    read_start(&file, MAX_SCRIPT_BYTES)
        .lines()
        .find_map(|line| Some(line.strip_prefix("GOFLAGS=")?.into()))
}
