import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Context, Effect, Layer } from "effect"
import { afterAll } from "vitest"
import { RunStore } from "../../src/store/RunStore.js"

/** Names new files in a folder that is deleted after the test file. */
export const temporaryFiles = () => {
  const folder = mkdtempSync(join(tmpdir(), "effect-harness-store-"))
  afterAll(() => rmSync(folder, { recursive: true, force: true }))
  let files = 0
  return () => join(folder, `${++files}.db`)
}

export const open = <E>(layer: Layer.Layer<RunStore, E>) => Effect.map(Layer.build(layer), Context.get(RunStore))

export const failureToOpen = <E>(layer: Layer.Layer<RunStore, E>) => Effect.flip(Effect.scoped(open(layer)))
