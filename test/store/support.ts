import { spawn } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Context, Effect, Layer } from "effect"
import { afterAll } from "vitest"
import { RunStore } from "../../src/store/RunStore.js"
import type { Job } from "./worker.js"

/** Names new files in a folder that is deleted after the test file. */
export const temporaryFiles = () => {
  const folder = mkdtempSync(join(tmpdir(), "effect-harness-store-"))
  afterAll(() => rmSync(folder, { recursive: true, force: true }))
  let files = 0
  return () => join(folder, `${++files}.db`)
}

export const open = <E, R>(layer: Layer.Layer<RunStore, E, R>) => Effect.map(Layer.build(layer), Context.get(RunStore))

export const failureToOpen = <E>(layer: Layer.Layer<RunStore, E>) => Effect.flip(Effect.scoped(open(layer)))

/** Starts worker.ts. `maxFileBlocks` caps the size of the files it writes, which is how a disk fills for it. */
export const startWorker = (maxFileBlocks: number | "unlimited" = "unlimited") =>
  Effect.gen(function* () {
    const home = mkdtempSync(join(tmpdir(), "effect-harness-home-"))
    const worker = fileURLToPath(new URL("worker.ts", import.meta.url))
    const command = `ulimit -f ${maxFileBlocks} && exec "$0" --import tsx "$1"`
    const child = spawn("/bin/sh", ["-c", command, process.execPath, worker], {
      env: { HOME: home },
      stdio: ["ignore", "inherit", "inherit", "ipc"]
    })
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        child.kill("SIGKILL")
        rmSync(home, { recursive: true })
      })
    )
    const answer = (job?: Job) =>
      Effect.async<unknown>((resume) => {
        const onExit = () => resume(Effect.dieMessage("the worker exited"))
        child.once("exit", onExit).once("message", ({ result }: { result: unknown }) => {
          child.off("exit", onExit)
          resume(Effect.succeed(result))
        })
        if (job !== undefined) child.send(job)
      })
    yield* answer()
    return { pid: child.pid, run: (job: Job) => answer(job) }
  })
