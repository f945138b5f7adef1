import {
  Client,
  type JSONRPCMessage,
  type RequestOptions,
  StreamableHTTPClientTransport
} from "@modelcontextprotocol/client"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { describeError } from "../../contract/describe.js"
import { MAX_TIMER_MILLIS } from "../../contract/timers.js"
import { describeFailure } from "./failures.js"
import { type Server, transportTo } from "./Server.js"

/** Effect keeps the time, so the SDK's own limit of a minute is put out of reach. */
const NO_TIMEOUT = MAX_TIMER_MILLIS
const KEPT_STDERR_LENGTH = 600
// The SDK closes a child's input, and sends SIGTERM and then SIGKILL two seconds apart.
const CLOSE_TIMEOUT = "5 seconds"

/** Where a page's tools are found. Left in `tools`, one odd entry would make the SDK refuse the page. */
export const UNCHECKED_TOOLS = "effect-harness/tools"

/** A client after its handshake, with its session or its child process. */
export interface Link {
  readonly client: Client
  readonly close: Effect.Effect<void>
}

/** One request of the SDK's, which is cancelled when the Effect is interrupted. */
export const sending = <A>(request: (options: RequestOptions) => Promise<A>): Effect.Effect<A, unknown> =>
  Effect.tryPromise({ try: (signal) => request({ signal, timeout: NO_TIMEOUT }), catch: identity })

export const answeredWithin = (
  duration: Duration.DurationInput
): (<A, E>(request: Effect.Effect<A, E>) => Effect.Effect<A, E | string>) =>
  Effect.timeoutFail({ duration, onTimeout: () => `no answer within ${Duration.format(duration)}` })

const setToolsAside = (message: JSONRPCMessage): void => {
  if (!("result" in message) || !Array.isArray(message.result.tools)) return
  Object.assign(message.result, { tools: [], [UNCHECKED_TOOLS]: message.result.tools })
}

const within = (effect: Effect.Effect<unknown, unknown>): Effect.Effect<void> =>
  Effect.ignore(Effect.timeout(Effect.interruptible(effect), CLOSE_TIMEOUT))

/** Where output was cut, its first word may be the end of a secret, which redaction would not know. */
const wholeWords = (stderr: string): string =>
  stderr.length < KEPT_STDERR_LENGTH ? stderr : stderr.replace(/^\S+/, "")

export const openLink = (server: Server, timeout: Duration.DurationInput): Effect.Effect<Link, string> =>
  Effect.gen(function* () {
    let stderr = ""
    const transport = yield* Effect.try({
      try: () =>
        transportTo(server, (text) => {
          stderr = (stderr + text).slice(-KEPT_STDERR_LENGTH)
        }),
      catch: describeError
    })
    // The client calls a handler that it finds here before its own.
    transport.onmessage = setToolsAside
    const overHttp = transport instanceof StreamableHTTPClientTransport ? transport : undefined
    // An older child may ignore the question about revisions, and must be left time for its own handshake.
    const probe = overHttp ? {} : { timeoutMs: Math.min(Duration.toMillis(timeout) / 3, NO_TIMEOUT) }
    const client = new Client({ name: "effect-harness", version: "1" }, { versionNegotiation: { mode: "auto", probe } })
    const closed = yield* Deferred.make<void>()
    client.onclose = () => Deferred.unsafeDone(closed, Effect.void)

    let connecting: Promise<void> | undefined
    const hangUp = Effect.gen(function* () {
      // Until a revision is agreed the client has no transport, and the child that was asked ends with `connecting`.
      yield* Effect.promise(() => Promise.allSettled([transport.close(), connecting]))
      if (client.transport !== undefined) yield* Deferred.await(closed)
    })
    const endSession = overHttp ? within(Effect.tryPromise(() => overHttp.terminateSession())) : Effect.void
    const close = Effect.andThen(endSession, within(hangUp))

    const connect = (): Promise<void> => {
      connecting = client.connect(transport, { timeout: NO_TIMEOUT })
      return connecting
    }
    yield* Effect.tryPromise({ try: connect, catch: describeFailure }).pipe(
      answeredWithin(timeout),
      Effect.onError(() => close),
      Effect.mapError((fault) => (stderr.trim() === "" ? fault : `${fault}. It wrote: ${wholeWords(stderr)}`))
    )
    return { client, close }
  })
