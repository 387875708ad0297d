//! The release: its workflow is linted, and the script that packs it is run.

use crate::support::{Project, Ran, TOPO, tool};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

fn pack(project: &Project, tag: &str, binary: &str) -> Ran {
    // The script asks cargo about the dependencies, so it needs the real environment.
    let mut command = std::process::Command::new(format!("{SOURCE}/.ci/pack"));
    command.current_dir(&project.root).env("GIT_CONFIG_GLOBAL", "/dev/null");
    command.args([tag, "here", binary, "the dist"]).output().unwrap().into()
}

#[test]
fn the_archive_has_its_sum_and_unpacks_into_a_prefix() {
    let project = Project::empty();
    let archive = format!("topo-{TAG}-here.tar.gz");
    assert_eq!(pack(&project, TAG, TOPO).ok().stdout, format!("the dist/{archive}\n"));
    let script = format!(
        "cd 'the dist'; sha256sum -c {archive}.sha256 || shasum -a 256 -c {archive}.sha256
        tar -xzf {archive} -C .. --strip-components 1; ../bin/topo --version"
    );
    project.sh(&script).ok().prints(concat!("topo ", env!("CARGO_PKG_VERSION")));
    for (file, text) in [
        ("man/man1/topo-hook-install.1", ".TH topo-hook-install"),
        ("bash-completion/completions/topo", "complete -F"),
        ("zsh/site-functions/_topo", "#compdef topo"),
        ("fish/vendor_completions.d/topo.fish", "complete -c topo"),
        ("doc/topo/LICENSE", "MIT"),
        ("doc/topo/THIRD-PARTY", "Mozilla Public License"),
        ("doc/topo/references/proof.md", "# Proof"),
    ] {
        assert!(project.read(&format!("share/{file}")).contains(text), "{file}");
    }
}

#[test]
fn nothing_is_packed_under_another_version_or_if_the_demo_fails() {
    let project = Project::empty();
    project
        .write("broken", &format!("#!/bin/sh\n[ \"$1\" != demo ] || exit 3\nexec '{TOPO}' \"$@\""));
    pack(&project, &format!("{TAG}1"), "broken").exits(1).notes("but the binary is topo ");
    pack(&project, TAG, "broken").exits(3);
    assert!(!project.path("the dist").exists());
}

#[test]
#[ignore = "needs actionlint; tests/run installs it"]
fn the_workflow_passes_actionlint() {
    let (project, workflow) = (Project::empty(), format!("{SOURCE}/.github/workflows/release.yml"));
    Ran::from(project.command(&tool("actionlint")).arg(workflow).output().unwrap()).ok();
}
