import { randomUUID } from "node:crypto"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Authenticator } from "../app/Authenticator.js"
import { Dispatcher } from "../app/dispatcher/Dispatcher.js"
import { Harness } from "../harness/Service.js"
import type { RunStore } from "../store/RunStore.js"
import { type Api, Caller } from "./Api.js"
import { layerAuthentication, permitted } from "./access.js"
import { CancelBody, DecideBody, MigrateBody, RetryBody, SettleBody, StartBody } from "./bodies.js"
import { Forbidden } from "./errors.js"
import { makeEventStreams } from "./eventStream.js"
import { concealFaults } from "./faults.js"
import { addUsualHeaders } from "./headers.js"
import { makeHealthCheck } from "./health.js"
import { readBody } from "./readBody.js"
import type { Settings } from "./settings.js"
import { makeTurns } from "./turns.js"

const runs = (api: typeof Api, settings: Settings) =>
  HttpApiBuilder.group(
    api,
    "runs",
    Effect.fnUntraced(function* (handlers) {
      const harness = yield* Harness
      const dispatcher = yield* Dispatcher
      const { toRead, toCommand } = makeTurns()
      const streamEvents = yield* makeEventStreams(settings, toRead)

      /** The caller, if they may approve or this is their own run. */
      const inChargeOf = Effect.fnUntraced(function* (runId: string, doing: string) {
        const { tenantId, actorId, permissions } = yield* permitted("start", "approve")
        const key = { tenantId, runId }
        if (!permissions.includes("approve") && (yield* toRead(key, harness.inspect(key))).actorId !== actorId) {
          return yield* new Forbidden({ message: `${doing} someone else's run takes the approve permission` })
        }
        return { ...key, actorId }
      })

      return handlers
        .handle("me", () => Effect.map(Caller, ({ principal }) => principal))
        .handleRaw("start", () =>
          Effect.gen(function* () {
            const { tenantId, actorId, roles } = yield* permitted("start")
            const { agent, provider, runId = randomUUID(), ...rest } = yield* readBody(StartBody, settings)
            yield* dispatcher.start({ agent, provider, request: { ...rest, runId, tenantId, actorId, roles } })
            return { runId }
          }).pipe(concealFaults)
        )
        .handle("list", ({ urlParams }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) => concealFaults(harness.list({ ...urlParams, tenantId })))
        )
        .handle("inbox", ({ urlParams }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) => concealFaults(harness.inbox({ ...urlParams, tenantId })))
        )
        .handle("get", ({ path }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) =>
            concealFaults(toRead({ ...path, tenantId }, harness.inspect({ ...path, tenantId })))
          )
        )
        .handle("audit", ({ path }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) =>
            concealFaults(toRead({ ...path, tenantId }, harness.audit({ ...path, tenantId })))
          )
        )
        .handle("events", ({ path, urlParams, headers }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) => {
            // On a reconnect the URL still has the place where the client began.
            const after = headers["last-event-id"] ?? urlParams.after ?? -1
            const { follow = true, describe = false } = urlParams
            return concealFaults(streamEvents({ ...path, tenantId, after, follow, describe }))
          })
        )
        .handleRaw("decide", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const { tenantId, actorId, roles } = yield* permitted("approve")
            const request = { ...(yield* readBody(DecideBody, settings)), runId, tenantId, actorId, roles }
            yield* toCommand(request, harness.decide(request))
            yield* dispatcher.wake({ tenantId, runId })
          }).pipe(concealFaults)
        )
        .handleRaw("settle", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const { tenantId, actorId, roles } = yield* permitted("approve")
            const request = { ...(yield* readBody(SettleBody, settings)), runId, tenantId, actorId, roles }
            yield* toCommand(request, harness.settle(request))
            yield* dispatcher.wake({ tenantId, runId })
          }).pipe(concealFaults)
        )
        .handleRaw("cancel", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const by = yield* inChargeOf(runId, "Cancelling")
            const { status } = yield* toCommand(
              by,
              harness.cancel({ ...(yield* readBody(CancelBody, settings)), ...by })
            )
            return { status }
          }).pipe(concealFaults)
        )
        .handleRaw("retry", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const by = yield* inChargeOf(runId, "Retrying")
            return yield* toCommand(by, dispatcher.retry({ ...(yield* readBody(RetryBody, settings)), ...by }))
          }).pipe(concealFaults)
        )
        .handleRaw("migrate", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const by = yield* inChargeOf(runId, "Migrating")
            yield* toCommand(by, dispatcher.migrate({ ...(yield* readBody(MigrateBody, settings)), ...by }))
          }).pipe(
            // Here a run with an owner is the caller's to hear of, and no fault of the server's.
            Effect.as(Effect.void),
            Effect.catchTags({ RunBusy: (busy) => Effect.succeed(Effect.fail(busy)), MigrationRequired: Effect.die }),
            concealFaults,
            Effect.flatten
          )
        )
    })
  )

const server = (api: typeof Api) =>
  HttpApiBuilder.group(api, "server", (handlers) =>
    Effect.map(makeHealthCheck, (check) =>
      handlers.handle("health", () => Effect.as(Effect.zipRight(addUsualHeaders, check), { status: "ok" } as const))
    )
  )

export type Needs = Harness | Dispatcher | Authenticator | RunStore

/** What `HttpApiBuilder.api` asks for, of an API of this id that has our groups. */
export type Handlers<Id extends string> = HttpApiGroup.ApiGroup<Id, "runs"> | HttpApiGroup.ApiGroup<Id, "server">

export const layerGroups = (
  api: typeof Api,
  settings: Settings
): Layer.Layer<Handlers<"effect-harness">, never, Needs> =>
  Layer.provide(Layer.merge(runs(api, settings), server(api)), layerAuthentication(settings.maxRequestsPerMinute))
