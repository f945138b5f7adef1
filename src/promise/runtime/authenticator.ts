import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Redacted from "effect/Redacted"
import { AuthenticatorUnavailable, type Service, Unauthenticated } from "../../app/Authenticator.js"
import { logFailure } from "../../contract/logFailure.js"
import type { HandlerOptions } from "../Harness.js"

type Authenticate = HandlerOptions["authenticate"]

/** A browser sends its cookies with a form that any site posts. What is no browser sends neither of these headers. */
const isForged = ({ method, headers, url }: Request, allowedOrigins: ReadonlyArray<string>): boolean => {
  const [origin, site] = [headers.get("origin"), headers.get("sec-fetch-site")]
  if (method === "GET" || method === "HEAD" || allowedOrigins.includes(origin ?? "")) return false
  if (site !== null) return site !== "same-origin"
  return origin !== null && !(URL.canParse(origin) && new URL(origin).host === new URL(url).host)
}

/** `bound` has `authenticate` for each request, in that request's own async context. */
export const authenticatorOf = (
  { length }: Authenticate,
  bound: WeakMap<Request, Authenticate>,
  allowedOrigins: ReadonlyArray<string>
): Service => {
  const refuse = (message: string) => Effect.fail(new Unauthenticated({ message }))
  return {
    authenticate: () => Effect.dieMessage("The handler authenticates whole requests"),
    authenticateRequest: (token, source) => {
      const request = source as Request
      // A function that takes only the token might find "" equal to a key that is not set.
      if (!token && length === 1) return refuse("Send a token as `Authorization: Bearer …`")
      if (!token && isForged(request, allowedOrigins)) return refuse("A page of another origin needs a bearer token")
      const ask = async () => bound.get(request)?.(token ? Redacted.value(token) : "", request)
      return Effect.tryPromise({ try: ask, catch: identity }).pipe(
        Effect.tapError((error) => logFailure("authenticate threw", Cause.fail(error))),
        Effect.mapError(() => new AuthenticatorUnavailable({ message: "The credential could not be checked" })),
        Effect.flatMap((principal) => (principal ? Effect.succeed(principal) : refuse("The credential is not valid")))
      )
    }
  }
}
