import * as HttpMiddleware from "@effect/platform/HttpMiddleware"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { Dispatcher } from "../app/dispatcher/Dispatcher.js"
import { inOrder } from "../contract/inOrder.js"
import { Harness } from "../harness/Service.js"
import { CallbackBody } from "./bodies.js"
import { CallbackNotFound } from "./errors.js"
import { concealFaults } from "./faults.js"
import { addUsualHeaders } from "./headers.js"
import { readBody } from "./readBody.js"
import type { Settings } from "./settings.js"

/** Anyone may call, and each call reads a journal. */
const CALLBACKS_AT_ONCE = 4

const TOKEN_IN_URL = /(\/v1\/callbacks\/).*/is

/** Whatever else a tracer is told, it is never told of such a request. */
export const untracedCallbacks = <A, E, R>(serve: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.locallyWith(
    serve,
    HttpMiddleware.currentTracerDisabledWhen,
    (isDisabled) => (request: HttpServerRequest) => TOKEN_IN_URL.test(request.url) || isDisabled(request)
  )

/** A host's server has put the URL in the request's span by now, and its logger would print it. */
export const hideCallbackToken: Effect.Effect<void, never, HttpServerRequest> = Effect.flatMap(
  HttpServerRequest,
  ({ url, originalUrl }) => {
    if (!TOKEN_IN_URL.test(url)) return Effect.void
    const shown = originalUrl.replace(TOKEN_IN_URL, "$1REDACTED")
    return Effect.zipRight(
      Effect.annotateCurrentSpan({ "url.full": shown, "url.path": shown }),
      FiberRef.set(HttpMiddleware.loggerDisabled, true)
    )
  }
)

const notFound = () => new CallbackNotFound({ message: "No call waits for this token" })

export const makeCallbackRoute = Effect.fnUntraced(function* (settings: Settings) {
  const [harness, dispatcher] = [yield* Harness, yield* Dispatcher]
  const inTurn = inOrder(CALLBACKS_AT_ONCE)
  return (token: string) =>
    Effect.gen(function* () {
      yield* hideCallbackToken
      yield* addUsualHeaders
      const { output } = yield* readBody(CallbackBody, settings)
      yield* dispatcher.wake(yield* inTurn(harness.answer({ token, output })))
    }).pipe(
      Effect.catchTags({ RunNotFound: notFound, PendingNotFound: notFound, JournalCorrupt: notFound }),
      concealFaults
    )
})
