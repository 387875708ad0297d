//! What the first release left on disk when it was killed carries on under this one.
//!
//! `tests/data/format-1-crashed` was written by that release, and must never be regenerated. Its
//! README says how it was made.

use super::{assert_transcript, program};
use crate::job::HONEST;
use crate::support::{Project, data};

fn unpack(name: &str) -> Project {
    let project = Project::empty();
    let archive = data(&format!("format-1-crashed/{name}.tar.gz"));
    project.sh(&format!("tar --no-same-owner -xzf '{}'", archive.display())).ok();
    // No lease can be taken for more than a year, and this one has to be live.
    project.replace("topology/.topo/leases.json", "\"2027-", "\"2999-");
    program(&project, "work", HONEST);
    project
}

const CARRY_ON: &str = "
    topo status
    cat b.txt
    topo release --agent nobody
    cat b.txt
    topo run --exec work --nodes b
    topo land c --from topology/.topo/checkouts/c/work/shop --agent me
    topo workflow close c --agent me
    topo seal --jobs 1
    topo branch work
    git diff --stat main work
";

#[test]
fn a_landing_killed_before_its_receipt_is_undone() {
    assert_transcript("killed_before_the_receipt", &unpack("before-receipt"), CARRY_ON);
}

#[test]
fn a_landing_killed_after_its_receipt_is_kept() {
    assert_transcript("killed_after_the_receipt", &unpack("after-receipt"), CARRY_ON);
}
