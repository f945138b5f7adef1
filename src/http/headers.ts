import * as HttpApp from "@effect/platform/HttpApp"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"

type Headers = Readonly<Record<string, string>>
type Response = HttpServerResponse.HttpServerResponse

export const usualHeaders: Headers = { "cache-control": "no-store", "x-content-type-options": "nosniff" }

const byStatus: Readonly<Record<number, Headers>> = {
  401: { "www-authenticate": "Bearer" },
  429: { "retry-after": "1" },
  503: { "retry-after": "5" }
}

export const withUsualHeaders = (response: Response): Response =>
  HttpServerResponse.setHeaders(response, { ...usualHeaders, ...byStatus[response.status] })

const beforeResponding = (change: (response: Response) => Response): Effect.Effect<void> =>
  HttpApp.appendPreResponseHandler((_, response) => Effect.succeed(change(response)))

/** In a host's API, an error becomes a response only after our handlers have ended. */
export const addUsualHeaders: Effect.Effect<void> = beforeResponding(withUsualHeaders)

export const addRetryAfter = (seconds: number): Effect.Effect<void> =>
  beforeResponding(HttpServerResponse.setHeader("retry-after", String(seconds)))
