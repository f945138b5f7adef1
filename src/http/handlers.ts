import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Authenticator } from "../app/Authenticator.js"
import type { Dispatcher } from "../app/dispatcher/Dispatcher.js"
import { Harness } from "../harness/Service.js"
import type { RunStore } from "../store/RunStore.js"
import { type Api, Caller } from "./Api.js"
import { layerAuthentication, permitted } from "./access.js"
import { makeCallbackRoute } from "./callbacks.js"
import { agUi } from "./chat/agUi.js"
import { aiSdk } from "./chat/aiSdk.js"
import { makeChatRoutes } from "./chat/routes.js"
import { snapshotForUser, summaryForUser } from "./chat/userSnapshot.js"
import { makeCommands } from "./commands.js"
import { Forbidden } from "./errors.js"
import { makeEventStreams } from "./eventStream.js"
import { concealFaults } from "./faults.js"
import { addUsualHeaders } from "./headers.js"
import { makeHealthCheck } from "./health.js"
import { makeJournals } from "./Journals.js"
import { reach, staffOrUser } from "./reach.js"
import { fromParams } from "./search.js"
import type { Settings } from "./settings.js"
import { makeStreams } from "./sse.js"
import { makeTurns } from "./turns.js"

const runs = (api: typeof Api, settings: Settings) =>
  HttpApiBuilder.group(
    api,
    "runs",
    Effect.fnUntraced(function* (handlers) {
      const harness = yield* Harness
      const { toRead, toCommand } = makeTurns()
      const journals = yield* makeJournals(toRead)
      const streams = yield* makeStreams(settings)
      const streamEvents = yield* makeEventStreams(streams, journals)
      const commands = yield* makeCommands(settings, journals, toCommand)
      const chat = yield* makeChatRoutes({ settings, streams, journals, toCommand })

      return handlers
        .handle("me", () => Effect.map(Caller, ({ principal }) => principal))
        .handle("list", ({ urlParams }) =>
          Effect.gen(function* () {
            const { tenantId, user } = yield* staffOrUser("read")
            const request = { ...fromParams(urlParams), tenantId }
            if (!user) return yield* harness.list(request)
            if (request.rootId || (request.actorId ?? user.actorId) !== user.actorId) return { runs: [] }
            // A search would let them guess at labels that they are not shown.
            if (request.metadata)
              return yield* new Forbidden({ message: "A search by label takes the read permission" })
            const page = yield* harness.list({ ...request, actorId: user.actorId })
            return { ...page, runs: page.runs.map(summaryForUser) }
          }).pipe(concealFaults)
        )
        .handle("inbox", ({ urlParams }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) => concealFaults(harness.inbox({ ...urlParams, tenantId })))
        )
        .handle("usage", ({ urlParams }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) => concealFaults(harness.usage({ ...urlParams, tenantId })))
        )
        .handle("remove", ({ path, urlParams }) => concealFaults(commands.remove(path.runId, urlParams.includeOpen)))
        .handle("removeAll", ({ urlParams }) => concealFaults(commands.removeAll(fromParams(urlParams))))
        .handle("get", ({ path }) =>
          Effect.gen(function* () {
            const { key, user } = yield* reach(journals, path.runId, "read")
            const run = yield* journals.snapshot(key)
            return user ? snapshotForUser(user, run, yield* journals.events(key)) : run
          }).pipe(concealFaults)
        )
        .handle("audit", ({ path }) =>
          Effect.flatMap(permitted("read"), ({ tenantId }) =>
            concealFaults(toRead({ ...path, tenantId }, harness.audit({ ...path, tenantId })))
          )
        )
        .handle("events", ({ path, urlParams, headers }) =>
          Effect.flatMap(reach(journals, path.runId, "read"), ({ key, user }) => {
            // On a reconnect the URL still has the place where the client began.
            const after = headers["last-event-id"] ?? urlParams.after ?? -1
            const { follow = true, describe = false, deltas = false } = urlParams
            return streamEvents({ ...key, after, follow, describe, deltas, user })
          }).pipe(concealFaults)
        )
        .handleRaw("start", () => concealFaults(commands.start))
        .handleRaw("decide", ({ path }) => concealFaults(commands.decide(path.runId)))
        .handleRaw("answer", ({ path }) => concealFaults(commands.answer(path.runId)))
        .handleRaw("send", ({ path }) => concealFaults(commands.send(path.runId)))
        .handleRaw("settle", ({ path }) => concealFaults(commands.settle(path.runId)))
        .handleRaw("cancel", ({ path }) => concealFaults(commands.cancel(path.runId)))
        .handleRaw("retry", ({ path }) => concealFaults(commands.retry(path.runId)))
        .handleRaw("migrate", ({ path }) =>
          commands.migrate(path.runId).pipe(
            // Here a run with an owner is the caller's to hear of, and no fault of the server's.
            Effect.as(Effect.void),
            Effect.catchTags({ RunBusy: (busy) => Effect.succeed(Effect.fail(busy)), MigrationRequired: Effect.die }),
            concealFaults,
            Effect.flatten
          )
        )
        .handleRaw("chat", ({ path }) => concealFaults(chat.post(aiSdk, path.agent)))
        .handleRaw("agUi", ({ path }) => concealFaults(chat.post(agUi, path.agent)))
        .handle("chatStream", ({ path, urlParams }) =>
          concealFaults(chat.reconnect(path.agent, path.chatId, urlParams.wait))
        )
    })
  )

const server = (api: typeof Api, settings: Settings) =>
  HttpApiBuilder.group(
    api,
    "server",
    Effect.fnUntraced(function* (handlers) {
      const check = yield* makeHealthCheck
      const callback = yield* makeCallbackRoute(settings)
      return handlers
        .handle("health", () => Effect.as(Effect.zipRight(addUsualHeaders, check), { status: "ok" } as const))
        .handleRaw("callback", ({ path }) => callback(path.token))
    })
  )

export type Needs = Harness | Dispatcher | Authenticator | RunStore

/** What `HttpApiBuilder.api` asks for, of an API of this id that has our groups. */
export type Handlers<Id extends string> = HttpApiGroup.ApiGroup<Id, "runs"> | HttpApiGroup.ApiGroup<Id, "server">

export const layerGroups = (
  api: typeof Api,
  settings: Settings
): Layer.Layer<Handlers<"effect-harness">, never, Needs> =>
  Layer.provide(
    Layer.merge(runs(api, settings), server(api, settings)),
    layerAuthentication(settings.maxRequestsPerMinute)
  )
