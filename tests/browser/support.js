// A real browser and the real binary, for the tests and the page's benchmark.

import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export const TOPO = process.env.TOPO ?? join(import.meta.dirname, "../../target/debug/topo");

const scratch = mkdtempSync(join(tmpdir(), "topo-page-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export const newFolder = () => mkdtempSync(join(scratch, "project-"));

/** Runs topo in `cwd`, and returns its stdout. */
export function topo(cwd, args, { input, status = 0 } = {}) {
  const ran = spawnSync(TOPO, args, {
    cwd,
    input,
    encoding: "utf8",
    maxBuffer: 1 << 28,
    env: { PATH: process.env.PATH },
  });
  if (ran.status !== status) throw new Error(`topo ${args.join(" ")} exited ${ran.status}\n${ran.error ?? ran.stderr}`);
  return ran.stdout;
}

export function launch() {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const candidates = [...onPath, "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"];
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("no Chromium found: run tests/setup, or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}
