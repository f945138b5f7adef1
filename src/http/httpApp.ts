import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpMiddleware from "@effect/platform/HttpMiddleware"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServer from "@effect/platform/HttpServer"
import { RouteNotFound } from "@effect/platform/HttpServerError"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { logRedacted } from "../app/logRedacted.js"
import { Harness } from "../harness/Service.js"
import { Api } from "./Api.js"
import { hideCallbackToken } from "./callbacks.js"
import { consoleRoutes } from "./consoleFiles.js"
import { layerGroups, type Needs } from "./handlers.js"
import { withUsualHeaders } from "./headers.js"
import { type AppOptions, LONGEST_PARAMETER, settingsOf } from "./settings.js"

type Response = HttpServerResponse.HttpServerResponse

const errorResponse = (status: number, _tag: string, message: string): Response =>
  HttpServerResponse.unsafeJson({ _tag, message }, { status })

const answerFailure = (cause: Cause.Cause<unknown>): Effect.Effect<Response> => {
  if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
  if (Cause.squash(cause) instanceof RouteNotFound) {
    return Effect.succeed(errorResponse(404, "RouteNotFound", "There is no such route. /openapi.json lists them"))
  }
  const response = errorResponse(500, "InternalError", "The server failed. Its log says why")
  return Effect.as(logRedacted(Effect.logError, "A request failed", cause), response)
}

// Given a list of one, the middleware would name that origin to every other.
const allowing = (origins: ReadonlyArray<string>) =>
  HttpMiddleware.cors({
    allowedOrigins: (origin) => origins.includes(origin),
    exposedHeaders: ["retry-after"],
    maxAge: 600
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
      Layer.mergeAll(
        Layer.provide(HttpApiBuilder.api(Api), layerGroups(Api, settings)),
        HttpApiBuilder.Router.Live,
        HttpApiBuilder.Middleware.layer
      )
    )
    const router = Context.get(context, HttpApiBuilder.Router)
    // Relative to the document, so it is right under any prefix and behind any proxy.
    const document = { ...OpenApi.fromApi(Api), servers: [{ url: "." }] }
    yield* router.get("/openapi.json", HttpServerResponse.unsafeJson(document))
    if (options.console ?? true) yield* router.concat(yield* consoleRoutes)
    const app = yield* HttpApiBuilder.httpApp.pipe(
      HttpRouter.withRouterConfig({ maxParamLength: LONGEST_PARAMETER }),
      Effect.provide(context)
    )
    const platform = yield* Layer.build(HttpServer.layerContext)
    return Effect.zipRight(hideCallbackToken, app).pipe(
      Effect.catchAllCause(answerFailure),
      Effect.provide(Context.add(platform, Harness, yield* Harness)),
      Effect.map(withUsualHeaders),
      settings.allowedOrigins.length > 0 ? allowing(settings.allowedOrigins) : identity
    )
  })
}
