import { randomUUID, timingSafeEqual } from "node:crypto"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import * as Mailbox from "effect/Mailbox"
import type * as Scope from "effect/Scope"
import type { JsonObject } from "../../contract/Json.js"
import { ProviderError } from "../../contract/ModelError.js"
import { asObject, parseJson } from "../../wire/fields.js"

export interface Reply {
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body: string | Uint8Array
}

/** A request from the SDK's child, which waits for its reply. */
export interface ProxyRequest {
  readonly path: "/v1/messages" | "/v1/messages/count_tokens"
  readonly search: string
  readonly headers: IncomingMessage["headers"]
  readonly body: JsonObject
  readonly abandoned: () => boolean
  readonly reply: (reply: Reply) => void
}

interface Proxy {
  readonly url: string
  /** Made for this child alone, so that no other process on the machine can spend through the port. */
  readonly key: string
  readonly requests: Mailbox.ReadonlyMailbox<ProxyRequest>
}

/** An error in the Messages API's form. The SDK does not retry it unless `headers` say so. */
export const errorReply = (status: number, type: string, message: string, headers: Reply["headers"] = {}): Reply => ({
  status,
  headers: { "content-type": "application/json", "x-should-retry": "false", ...headers },
  body: JSON.stringify({ type: "error", error: { type, message } })
})

const matches = (given: unknown, key: string): boolean =>
  typeof given === "string" &&
  Buffer.byteLength(given) === key.length &&
  timingSafeEqual(Buffer.from(given), Buffer.from(key))

/** The SDK has no hook before a model call, so each is sent here, to a port on 127.0.0.1 that closes with the scope. */
export const makeProxy: Effect.Effect<Proxy, ProviderError, Scope.Scope> = Effect.gen(function* () {
  const key = randomUUID()
  const requests = yield* Mailbox.make<ProxyRequest>()

  const receive = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const reply = ({ status, headers, body }: Reply): void => void response.writeHead(status, headers).end(body)
    const { headers, method, url = "" } = incoming
    if (!matches(headers["x-api-key"], key)) return reply(errorReply(401, "authentication_error", "Wrong key"))
    const { pathname: path, search } = new URL(url, "http://127.0.0.1")
    if (method !== "POST" || (path !== "/v1/messages" && path !== "/v1/messages/count_tokens")) {
      return reply(errorReply(404, "not_found_error", "Only the Messages API is served here"))
    }
    const body = asObject(parseJson(await text(incoming)))
    if (body === undefined) return reply(errorReply(400, "invalid_request_error", "The body is not a JSON object"))
    requests.unsafeOffer({ path, search, headers, body, reply, abandoned: () => response.destroyed })
  }

  const server = createServer((incoming, response) => void receive(incoming, response).catch(() => response.destroy()))
  // The child keeps its connection while its tools run. Closing it as idle could race with its next request.
  server.keepAliveTimeout = 0
  yield* Effect.acquireRelease(
    Effect.async<void, ProviderError>((resume) => {
      server.once("error", ({ message }) => resume(new ProviderError({ message: `Cannot open a port: ${message}` })))
      server.listen(0, "127.0.0.1", () => resume(Effect.void))
    }),
    () =>
      Effect.async<void>((resume) => {
        server.close(() => resume(Effect.void))
        server.closeAllConnections()
      })
  )
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, key, requests }
})
