import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { RunKey } from "../../contract/Identity.js"
import * as Harness from "../../harness/index.js"
import type { Recording } from "./Recording.js"

type Read<A> = Effect.Effect<A, Harness.ReadError, Harness.Harness>

/** One stored run, verified. */
export const load = ({ tenantId, runId }: RunKey): Read<Recording> =>
  Effect.map(Stream.runCollect(Harness.events({ tenantId, runId })), Chunk.toReadonlyArray)

/** A run, and then the runs of its subagents at every depth. */
export const withChildren = (key: RunKey): Read<Array<Recording>> =>
  Effect.flatMap(load(key), (run) => {
    const children = run.flatMap(({ kind, data }) => (kind === "child.started" ? { ...key, runId: data.runId } : []))
    return Effect.map(Effect.forEach(children, withChildren), (below) => [run, ...below.flat()])
  })
