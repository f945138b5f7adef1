import * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Needs } from "../../http/handlers.js"
import { makeApp } from "../../http/httpApp.js"
import type { AppOptions } from "../../http/settings.js"

export const makeWebHandler = (
  options: AppOptions,
  basePath: string
): Effect.Effect<(request: Request) => Promise<Response>, never, Needs | Scope.Scope> =>
  Effect.map(makeApp(options), (app) =>
    HttpApp.toWebHandler(basePath === "" ? app : HttpRouter.mountApp(HttpRouter.empty, `/${basePath}`, app))
  )
