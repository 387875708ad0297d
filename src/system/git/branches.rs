//! Reads and moves branches.

use super::{Repository, Result};

const REFLOG_MESSAGE: &str = "topo branch";

impl Repository {
    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        let is_valid = self.git(&["check-ref-format", &format!("refs/heads/{name}")]).answer()?;
        Ok(is_valid.is_some() && !name.starts_with('-') && !matches!(name, "HEAD" | "@"))
    }

    /// Fails unless the branch is at `from`. `None` stands for a branch that does not exist.
    pub fn move_branch(&self, name: &str, from: Option<&str>, to: &str) -> Result<()> {
        let update = self.git(&["update-ref", "--create-reflog", "-m", REFLOG_MESSAGE]);
        update.args([&format!("refs/heads/{name}"), to, from.unwrap_or_default()]).run()?;
        // A `.keep` file that stays only stops git from repacking a few objects.
        let _ = self.release_commits(name);
        Ok(())
    }

    /// Whether the branch's reflog shows that [`Self::move_branch`] has written it.
    pub fn is_own_branch(&self, name: &str) -> Result<bool> {
        let log = self.git(&["log", "--walk-reflogs", "--no-show-signature", "--format=%gs"]);
        Ok(log
            .args([&format!("refs/heads/{name}"), "--"])
            .line()?
            .lines()
            .any(|line| line == REFLOG_MESSAGE))
    }

    /// The messages of the commits that `tip` has and `base` lacks.
    pub fn messages(&self, tip: &str, base: Option<&str>) -> Result<String> {
        let log = self.git(&["log", "--no-show-signature", "--format=%B", tip]);
        log.args(base.map(|base| format!("^{base}"))).args(["--"]).line()
    }

    /// Whether any of the repository's work trees has the branch checked out, or is rebasing it.
    pub fn is_checked_out(&self, name: &str) -> Result<bool> {
        let name = format!("refs/heads/{name}");
        let listed = self.git(&["worktree", "list", "--porcelain"]).line()?;
        let rebasing =
            ["rebase-merge", "rebase-apply"].map(|it| self.dir.join(it).join("head-name"));
        Ok(listed.lines().any(|line| line.strip_prefix("branch ") == Some(&name))
            || rebasing
                .iter()
                .any(|file| std::fs::read_to_string(file).is_ok_and(|it| it.trim() == name)))
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.git(&["merge-base", "--is-ancestor", commit, of]).answer()?.is_some())
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git(&["merge-base", one, other]).answer()
    }

    /// Puts `HEAD` and the index on the branch at `commit`, and changes no file. This is only for a
    /// checkout's own git directory, so it removes the locks that a killed git has left there.
    pub fn reset_to(&self, name: &str, commit: &str) -> Result<()> {
        let name = format!("refs/heads/{name}");
        for locked in ["index", "HEAD", "ORIG_HEAD", &name] {
            crate::system::paths::remove_all(&self.dir.join(format!("{locked}.lock")))?;
        }
        self.git(&["symbolic-ref", "HEAD", &name]).run()?;
        self.git(&["reset", "--quiet", "--mixed", commit, "--"]).run()
    }
}
