import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Context, Effect, Layer } from "effect"
import { afterAll } from "vitest"
import { RunStore } from "../../src/store/RunStore.js"
import { processesOf } from "./processes.js"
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

/** Bundles worker.ts for the test file, and gives a function that starts it. */
export const storeWorkers = () => {
  const spawn = processesOf(new URL("worker.ts", import.meta.url))
  return Effect.fnUntraced(function* (maxFileKiB?: number) {
    const child = spawn(maxFileKiB)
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
}
