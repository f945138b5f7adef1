import { type ChildProcess, spawn } from "node:child_process"
import { mkdtempSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "esbuild"
import { afterAll, afterEach, beforeAll } from "vitest"

/**
 * Bundles a script once for the test file, since loading modules is most of a process's start-up. Gives a function that
 * starts it, with a message channel, until the test ends. `maxFileKiB` is how a disk fills for that process.
 */
export const processesOf = (script: URL) => {
  const home = mkdtempSync(join(tmpdir(), "effect-harness-worker-"))
  const children = new Set<ChildProcess>()

  beforeAll(async () => {
    symlinkSync(fileURLToPath(new URL("../../node_modules", import.meta.url)), join(home, "node_modules"))
    await build({
      entryPoints: { worker: fileURLToPath(script) },
      outdir: home,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      minifyWhitespace: true,
      format: "esm",
      platform: "node",
      external: ["@photostructure/sqlite"],
      banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
      logLevel: "error"
    })
  })
  afterEach(() => {
    for (const child of children) child.kill("SIGKILL")
  })
  afterAll(() => rmSync(home, { recursive: true, force: true }))

  return (maxFileKiB?: number) => {
    const limit = maxFileKiB === undefined ? "" : `ulimit -f ${maxFileKiB * 2} && `
    const child = spawn("/bin/sh", ["-c", `${limit}exec "$0" "$1"`, process.execPath, join(home, "worker.mjs")], {
      env: { HOME: home },
      stdio: ["ignore", "inherit", "inherit", "ipc"]
    })
    children.add(child)
    return child.once("exit", () => children.delete(child))
  }
}
