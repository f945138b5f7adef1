import { createHash } from "node:crypto"
import * as ClusterSchema from "@effect/cluster/ClusterSchema"
import * as Entity from "@effect/cluster/Entity"
import type { Sharding } from "@effect/cluster/Sharding"
import * as Rpc from "@effect/rpc/Rpc"
import type * as Layer from "effect/Layer"
import type { Service } from "../app/dispatcher/Dispatcher.js"
import { RunKey } from "../contract/Identity.js"

// Runners of two releases read each other's messages during a rolling restart, so this shape may only grow.
const Wake = Rpc.make("Wake", { payload: RunKey.fields })

/** One for each run. */
export const RunEntity: Entity.Entity<"Run", typeof Wake> = Entity.make("Run", [Wake])
  .annotateRpcs(ClusterSchema.Persisted, true)
  .annotateRpcs(ClusterSchema.Uninterruptible, "client")

/** A digest, since the two ids together can be longer than the engine's column. */
export const entityIdOf = ({ tenantId, runId }: RunKey): string =>
  createHash("sha256").update(`${tenantId}\n${runId}`).digest("base64url")

/**
 * The entities hand their runs to this runner's executor. The engine interrupts an entity whenever its shard moves, so
 * a run that lived in one would lose its model call, or the result of its write, each time a runner joined.
 */
export const layerEntities = (executor: Service): Layer.Layer<never, never, Sharding> =>
  RunEntity.toLayer(
    { Wake: ({ payload }) => executor.wake(payload) },
    // After a defect, the engine's default is to deliver the message again, for ever.
    { disableFatalDefects: true, maxIdleTime: "5 seconds" }
  )
