import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServer from "@effect/platform/HttpServer"
import { RouteNotFound } from "@effect/platform/HttpServerError"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { Authenticator } from "../app/Authenticator.js"
import type { Dispatcher } from "../app/dispatcher/Dispatcher.js"
import { defining, demand } from "../contract/checks.js"
import type { Harness } from "../harness/Service.js"
import type { RunStore } from "../store/RunStore.js"
import { Api } from "./Api.js"
import { consoleRoutes } from "./consoleFiles.js"
import { layerApi, type Settings } from "./handlers.js"

export interface AppOptions {
  /** Default: 4 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** How many event streams one tenant may have open in this process. Default: 256. */
  readonly maxStreamsPerTenant?: number | undefined
  /** How often an event stream gets a comment, and has its credential checked again. Default: 15 seconds. */
  readonly heartbeat?: Duration.DurationInput | undefined
  /** Whether to serve the console. Default: true. */
  readonly console?: boolean | undefined
}

export type Needs = Harness | Dispatcher | Authenticator | RunStore

type Response = HttpServerResponse.HttpServerResponse

// The router's default of 100 would hide a run with a long id. The schema is what limits one.
const routerConfig = { maxParamLength: 4_096 }

const settingsOf = (options: AppOptions): Settings =>
  defining("Server", () => {
    const { maxBodyBytes = 4 * 1024 * 1024, maxStreamsPerTenant = 256, heartbeat = "15 seconds" } = options
    const settings = { maxBodyBytes, maxStreamsPerTenant, heartbeatMillis: Duration.toMillis(heartbeat) }
    for (const [name, value] of Object.entries(settings)) {
      demand(Number.isFinite(value) && value > 0, `${name} must be finite and above 0`)
    }
    return settings
  })

const errorResponse = (status: number, _tag: string, message: string): Response =>
  HttpServerResponse.unsafeJson({ _tag, message }, { status })

const answerFailure = (cause: Cause.Cause<unknown>): Effect.Effect<Response> => {
  if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
  if (Cause.squash(cause) instanceof RouteNotFound) {
    return Effect.succeed(errorResponse(404, "RouteNotFound", "There is no such route. /openapi.json lists them"))
  }
  const response = errorResponse(500, "InternalError", "The server failed. Its log says why")
  return Effect.as(Effect.logError("A request failed", cause), response)
}

const headersByStatus: Readonly<Record<number, Readonly<Record<string, string>>>> = {
  401: { "www-authenticate": "Bearer" },
  429: { "retry-after": "1" },
  503: { "retry-after": "5" }
}

const withHeaders = (response: Response): Response =>
  HttpServerResponse.setHeaders(response, {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    ...headersByStatus[response.status]
  })

/**
 * The API and the console as an `HttpApp`, to mount in a server of your own. Close its Scope before that server,
 * which ends the open event streams. Throws `InvalidDefinition` on an option that is not usable.
 */
export const makeApp = (
  options: AppOptions = {}
): Effect.Effect<HttpApp.Default<never, Scope.Scope>, never, Needs | Scope.Scope> => {
  const settings = settingsOf(options)
  return Effect.gen(function* () {
    // Built apart from any other Layer, so that the host's own HttpApi does not share this one's router.
    const context = yield* Layer.build(
      Layer.mergeAll(layerApi(settings), HttpApiBuilder.Router.Live, HttpApiBuilder.Middleware.layer)
    )
    const router = Context.get(context, HttpApiBuilder.Router)
    yield* router.get("/openapi.json", HttpServerResponse.unsafeJson(OpenApi.fromApi(Api)))
    if (options.console ?? true) yield* router.concat(yield* consoleRoutes)
    const app = yield* HttpApiBuilder.httpApp.pipe(HttpRouter.withRouterConfig(routerConfig), Effect.provide(context))
    const platform = yield* Layer.build(HttpServer.layerContext)
    return app.pipe(Effect.provide(platform), Effect.catchAllCause(answerFailure), Effect.map(withHeaders))
  })
}
