import type * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { defining, demand } from "../contract/checks.js"
import { Api } from "./Api.js"
import { consoleRoutes } from "./consoleFiles.js"
import { type Handlers, layerGroups, type Needs } from "./handlers.js"
import { type AppOptions, LONGEST_PARAMETER, settingsOf } from "./settings.js"

const endpointsOf = (api: typeof Api, group: string): string => Object.keys(api.groups[group]?.endpoints ?? {}).join()

/** The host's copy of our groups has its prefix and its middleware. The id of an API exists only as a type. */
const withOurRoutes = (hostApi: HttpApi.HttpApi.Any): typeof Api => {
  const api = hostApi as typeof Api
  for (const group of Object.keys(Api.groups)) {
    const remedy = `Add Api with addHttpApi, and name no group of your own "${group}"`
    demand(endpointsOf(api, group) === endpointsOf(Api, group), `the API lacks the harness's routes. ${remedy}`)
  }
  return api
}

const layerConsole = (api: typeof Api): Layer.Layer<never> => {
  const prefix = api.groups.server?.endpoints.health?.path.slice(1, -"/health".length)
  return HttpApiBuilder.Router.use((router) =>
    Effect.flatMap(consoleRoutes, (routes) =>
      router.concat(prefix ? HttpRouter.prefixAll(routes, `/${prefix}`) : routes)
    )
  )
}

const layerLongIds = Layer.fiberRefLocallyScopedWith(HttpRouter.currentRouterConfig, (config) => ({
  ...config,
  maxParamLength: Math.max(config.maxParamLength ?? 0, LONGEST_PARAMETER)
}))

/**
 * The handlers for a host's `HttpApi` that has taken in `Api` with `addHttpApi`. Throws `InvalidDefinition` on one
 * that has not, and on an option that is not usable.
 */
export const layerHandlers = <Id extends string, Groups extends HttpApiGroup.HttpApiGroup.Any, E, R>(
  hostApi: HttpApi.HttpApi<Id, Groups, E, R>,
  options: AppOptions = {}
): Layer.Layer<Handlers<Id>, never, Needs | R> => {
  const api = defining("Server", () => {
    demand(!options.allowedOrigins?.length, "in your own HttpApi, allow origins with HttpApiBuilder.middlewareCors")
    return withOurRoutes(hostApi)
  })
  const groups = layerGroups(api, settingsOf(options)) as Layer.Layer<Handlers<string>, never, Needs>
  return Layer.mergeAll(groups, layerLongIds, options.console ? layerConsole(api) : Layer.empty)
}
