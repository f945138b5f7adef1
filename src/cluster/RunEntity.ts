import { createHash } from "node:crypto"
import * as ClusterSchema from "@effect/cluster/ClusterSchema"
import * as Entity from "@effect/cluster/Entity"
import type { Sharding } from "@effect/cluster/Sharding"
import * as Rpc from "@effect/rpc/Rpc"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { Service } from "../app/dispatcher/Dispatcher.js"
import { DispatcherUnavailable, NotInApp, ProviderUnavailable, TenantBusy } from "../app/errors.js"
import * as Errors from "../contract/errors.js"
import { RunKey } from "../contract/Identity.js"
import { RunRequest } from "../contract/RunRequest.js"
import { StoreError } from "../contract/StoreError.js"

// Runners of two releases read each other's messages during a rolling restart, so these shapes may only grow.
const Start = Rpc.make("Start", {
  payload: {
    agent: Schema.String,
    provider: Schema.optional(Schema.String),
    request: RunRequest,
    /** When the caller stops waiting for the answer, in epoch milliseconds. */
    expiresAt: Schema.Number
  },
  error: Schema.Union(
    Errors.AgentMismatch,
    Errors.InvalidRequest,
    Errors.JournalCorrupt,
    Errors.MissingCapabilities,
    Errors.OwnershipLost,
    Errors.PriceUnknown,
    Errors.RunBusy,
    Errors.RunConflict,
    Errors.SessionBusy,
    StoreError,
    DispatcherUnavailable,
    NotInApp,
    ProviderUnavailable,
    TenantBusy
  )
})

const Wake = Rpc.make("Wake", { payload: RunKey.fields })

/** One for each run. A caller that gives up sends nothing more, since its start expires by itself. */
export const RunEntity: Entity.Entity<"Run", typeof Start | typeof Wake> = Entity.make("Run", [Start, Wake])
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
    {
      Start: Effect.fnUntraced(function* ({ payload: { expiresAt, ...start } }) {
        // By now the caller may have been refused on another try, or have deleted the run.
        if ((yield* Clock.currentTimeMillis) >= expiresAt) {
          return yield* new DispatcherUnavailable({ message: "The start reached its runner too late. Try again" })
        }
        yield* executor.start(start)
      }),
      Wake: ({ payload }) => executor.wake(payload)
    },
    // A defect goes to the caller. The engine's default is to deliver the message again, for ever.
    { disableFatalDefects: true, maxIdleTime: "5 seconds" }
  )
