import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { App, Dispatcher, Harness, RunStore } from "effect-harness"
import { expect } from "vitest"
import { makeWorld } from "./world.js"

export const requestOf = (runId, task, tenantId = "acme") => ({ tenantId, actorId: "sam", runId, task })

/** One store, and dispatchers over it that a test starts and stops as it would servers. */
const makeSite = Effect.fnUntraced(function* () {
  const world = makeWorld()
  const harness = yield* Harness.Harness
  const boot = Effect.fnUntraced(function* (options = {}, app = world.app) {
    const scope = yield* Effect.acquireRelease(Scope.make(), (scope) =>
      Effect.zipRight(world.release, Scope.close(scope, Exit.void))
    )
    const context = yield* Layer.buildWithScope(Layer.provide(Dispatcher.layer(options), App.layer(app)), scope)
    const dispatcher = yield* Effect.provide(Dispatcher.Dispatcher, context)
    const start = (...request) => dispatcher.start({ agent: "clerk", request: requestOf(...request) })
    return { ...dispatcher, dispatcher, start, stop: Scope.close(scope, Exit.void) }
  })
  /** Brings a run to its pause with no dispatcher, as another process would. */
  const pause = (request) => Effect.provide(harness.run(world.agent, request), world.app.providers.fake)
  const approve = Effect.fnUntraced(function* (runId, tenantId = "acme") {
    const [{ id }] = (yield* harness.inspect({ tenantId, runId })).pending
    yield* harness.decide({ tenantId, runId, actorId: "kim", pendingId: id, verdict: "approve" })
  })
  const reaches = (runId, kind, tenantId = "acme") =>
    harness.events({ tenantId, runId, follow: true }).pipe(
      Stream.takeUntil((event) => event.kind === kind),
      Stream.map((event) => event.kind),
      Stream.runCollect,
      Effect.tap((kinds) => expect([...kinds].at(-1)).toBe(kind))
    )
  return { ...world, boot, pause, approve, reaches }
})

export const scenario = (name, body, store = RunStore.layerMemory) =>
  it.scoped(name, () => {
    const logged: Array<string> = []
    const logger = Logger.map(Logger.logfmtLogger, (line) => logged.push(line))
    return Effect.flatMap(makeSite(), (site) => Effect.gen(() => body({ ...site, logged }))).pipe(
      Effect.scoped,
      Effect.provide([Layer.provideMerge(Harness.layer, store), Logger.replace(Logger.defaultLogger, logger)])
    )
  })
