//! The formats that `topo import` reads.

words! {
    pub enum ImportFormat ("format") {
        TaskMaster = "taskmaster" | "task-master",
        Beads = "beads",
        SpecKit = "speckit" | "spec-kit",
        Ralph = "ralph",
        Kiro = "kiro" | "cc-sdd",
        OpenSpec = "openspec",
        Superpowers = "superpowers",
        Gsd = "gsd",
        Backlog = "backlog" | "backlog.md",
        Checklist = "checklist" | "markdown",
        Topo = "topo" | "json",
    }
}

impl ImportFormat {
    /// Whether a task's id is only its position, which changes when a task is inserted above it.
    pub(super) fn numbers_by_position(self) -> bool {
        matches!(self, Self::SpecKit | Self::Kiro | Self::OpenSpec | Self::Superpowers | Self::Gsd)
    }
}
