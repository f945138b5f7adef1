import { randomUUID } from "node:crypto"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Authenticator } from "../app/Authenticator.js"
import { Dispatcher } from "../app/dispatcher/Dispatcher.js"
import { clip } from "../contract/describe.js"
import type { RunSummary } from "../contract/RunView.js"
import { Harness, type Service } from "../harness/Service.js"
import { RunStore } from "../store/RunStore.js"
import { type Api, Caller } from "./Api.js"
import { layerAuthentication, permitted } from "./access.js"
import { CancelBody, DecideBody, type InboxItem, SettleBody, StartBody } from "./bodies.js"
import { Forbidden, ServiceUnavailable } from "./errors.js"
import { makeEventStreams } from "./eventStream.js"
import { concealFaults } from "./faults.js"
import { addUsualHeaders } from "./headers.js"
import { readBody } from "./readBody.js"
import type { Settings } from "./settings.js"
import { makeTurns } from "./turns.js"

const TASK_PREVIEW_LENGTH = 500

/** One run that cannot be read must not empty everyone's inbox. One that was answered meanwhile is left out. */
const inboxItemsOf = (harness: Service, summary: RunSummary) =>
  harness.inspect({ tenantId: summary.tenantId, runId: summary.runId }).pipe(
    Effect.map(
      (run): Array<InboxItem> =>
        run.pending.length === 0 ? [] : [{ ...run, task: clip(run.request.task, TASK_PREVIEW_LENGTH) }]
    ),
    Effect.catchTags({
      RunNotFound: () => Effect.succeed([]),
      JournalCorrupt: ({ message }) => Effect.succeed([{ ...summary, task: "", pending: [], corrupt: message }])
    })
  )

const runs = (api: typeof Api, settings: Settings) =>
  HttpApiBuilder.group(
    api,
    "runs",
    Effect.fnUntraced(function* (handlers) {
      const harness = yield* Harness
      const dispatcher = yield* Dispatcher
      const inTurn = makeTurns()
      const streamEvents = yield* makeEventStreams(settings, inTurn)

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
          Effect.gen(function* () {
            const { tenantId } = yield* permitted("read")
            const page = yield* harness.inbox({ ...urlParams, tenantId })
            const items = yield* Effect.forEach(page.runs, (run) => inboxItemsOf(harness, run), { concurrency: 4 })
            return { ...page, runs: items.flat() }
          }).pipe(concealFaults)
        )
        .handle("get", ({ path }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) =>
            concealFaults(inTurn(tenantId, harness.inspect({ ...path, tenantId })))
          )
        )
        .handle("audit", ({ path }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) =>
            concealFaults(inTurn(tenantId, harness.audit({ ...path, tenantId })))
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
            yield* harness.decide({ ...(yield* readBody(DecideBody, settings)), runId, tenantId, actorId, roles })
            yield* dispatcher.wake({ tenantId, runId })
          }).pipe(concealFaults)
        )
        .handleRaw("settle", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const { tenantId, actorId, roles } = yield* permitted("approve")
            yield* harness.settle({ ...(yield* readBody(SettleBody, settings)), runId, tenantId, actorId, roles })
            yield* dispatcher.wake({ tenantId, runId })
          }).pipe(concealFaults)
        )
        .handleRaw("cancel", ({ path: { runId } }) =>
          Effect.gen(function* () {
            const { tenantId, actorId, permissions } = yield* permitted("start", "approve")
            const { reason } = yield* readBody(CancelBody, settings)
            if (!permissions.includes("approve") && (yield* harness.inspect({ tenantId, runId })).actorId !== actorId) {
              return yield* new Forbidden({ message: "Cancelling someone else's run takes the approve permission" })
            }
            const { status } = yield* harness.cancel({ tenantId, runId, actorId, reason })
            return { status }
          }).pipe(concealFaults)
        )
    })
  )

const server = (api: typeof Api) =>
  HttpApiBuilder.group(api, "server", (handlers) =>
    handlers.handle("health", () =>
      Effect.flatMap(Effect.zipRight(addUsualHeaders, RunStore), (store) =>
        store.load({ tenantId: "health", runId: "health" })
      ).pipe(
        concealFaults,
        Effect.timeoutFail({
          duration: "5 seconds",
          onTimeout: () => new ServiceUnavailable({ message: "The store is not answering. Try again later" })
        }),
        Effect.as({ status: "ok" } as const)
      )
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
