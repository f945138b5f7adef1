import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { McpError as ProtocolError } from "@modelcontextprotocol/sdk/types.js"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { describeError } from "../../contract/describe.js"
import { redact, withoutSecrets } from "../../wire/redact.js"
import { McpError } from "./McpError.js"
import { labelOf, type Server, secretsOf, transportTo } from "./Server.js"

/** Effect keeps the time, so the SDK's own limit of a minute is put out of reach. */
export const NO_TIMEOUT = 2 ** 31 - 1

const KEPT_STDERR_LENGTH = 600
// The SDK closes a child's input, and sends SIGTERM and then SIGKILL two seconds apart.
const CLOSE_TIMEOUT = "5 seconds"

export interface Connection {
  /** A client that is connected now. A server that has gone is started, or reached, again. */
  readonly client: Effect.Effect<Client, McpError>
  /** What went wrong, naming the server and holding no secret. */
  readonly describe: (error: unknown) => string
  readonly withoutSecrets: (text: string) => string
}

interface Attempt {
  readonly client: Client
  readonly isAlive: Effect.Effect<boolean>
  readonly close: Effect.Effect<void>
}

const within = (effect: Effect.Effect<unknown, unknown>): Effect.Effect<void> =>
  Effect.ignore(Effect.timeout(Effect.interruptible(effect), CLOSE_TIMEOUT))

/** HTTP has no connection to lose, so the server is asked. Closing the client fails the calls that wait on it. */
const watchOverHttp = (client: Client): (() => Promise<void>) => {
  let checking: Promise<void> | undefined
  const check = (): Promise<void> => {
    checking ??= client
      .ping()
      // An error in the protocol's own terms is an answer, or the timeout of a server that is only busy.
      .then(undefined, (error) => (error instanceof ProtocolError ? undefined : client.close()))
      .then(() => {
        checking = undefined
      })
    return checking
  }
  client.onerror = () => void check()
  return check
}

/** Where output was cut, its first word may be the end of a secret, which redaction would not know. */
const wholeWords = (stderr: string): string =>
  stderr.length < KEPT_STDERR_LENGTH ? stderr : stderr.replace(/^\S+/, "")

const open = (server: Server, timeout: Duration.DurationInput): Effect.Effect<Attempt, string> =>
  Effect.gen(function* () {
    let stderr = ""
    const transport = yield* Effect.try({
      try: () =>
        transportTo(server, (text) => {
          stderr = (stderr + text).slice(-KEPT_STDERR_LENGTH)
        }),
      catch: describeError
    })
    const client = new Client({ name: "effect-harness", version: "1" })
    const closed = yield* Deferred.make<void>()
    client.onclose = () => Deferred.unsafeDone(closed, Effect.void)
    const overHttp = transport instanceof StreamableHTTPClientTransport ? transport : undefined
    const close = Effect.gen(function* () {
      client.onerror = undefined
      if (overHttp) yield* within(Effect.tryPromise(() => overHttp.terminateSession()))
      yield* within(
        Effect.andThen(
          Effect.tryPromise(() => client.close()),
          Deferred.await(closed)
        )
      )
    })

    yield* Effect.tryPromise({ try: () => client.connect(transport, { timeout: NO_TIMEOUT }), catch: causesOf }).pipe(
      Effect.timeoutFail({ duration: timeout, onTimeout: () => `no answer within ${Duration.format(timeout)}` }),
      Effect.onError(() => close),
      Effect.mapError((fault) => (stderr.trim() === "" ? fault : `${fault}. It wrote: ${wholeWords(stderr)}`))
    )
    const check = overHttp ? Effect.promise(watchOverHttp(client)) : Effect.void
    return { client, close, isAlive: Effect.andThen(check, Effect.negate(Deferred.isDone(closed))) }
  })

// `fetch` says only "fetch failed", and keeps the reason in the cause.
const causesOf = (error: unknown): string =>
  error instanceof Error && error.cause !== undefined
    ? `${describeError(error)} (${describeError(error.cause)})`
    : describeError(error)

/** Connects when first used, and closes with the scope. */
export const makeConnection = (
  server: Server,
  timeout: Duration.DurationInput
): Effect.Effect<Connection, never, Scope.Scope> =>
  Effect.gen(function* () {
    const lock = yield* Effect.makeSemaphore(1)
    let current: Attempt | undefined
    let released = false
    const describe = (error: unknown): string =>
      `MCP server ${labelOf(server)}: ${redact(causesOf(error), secretsOf(server))}`

    const reconnect = lock.withPermits(1)(
      Effect.uninterruptibleMask((restore) =>
        Effect.gen(function* () {
          if (released) return yield* Effect.fail("its scope has closed")
          // Another call may have reconnected meanwhile.
          if (current?.client.transport === undefined) current = yield* restore(open(server, timeout))
          return current.client
        })
      )
    )
    const client = Effect.gen(function* () {
      const attempt = current
      return attempt && (yield* attempt.isAlive) ? attempt.client : yield* reconnect
    }).pipe(Effect.mapError((fault) => new McpError({ reason: "connection", message: describe(fault) })))

    yield* Effect.addFinalizer(() => {
      released = true
      return lock.withPermits(1)(Effect.suspend(() => current?.close ?? Effect.void))
    })
    return { client, describe, withoutSecrets: (text) => withoutSecrets(text, secretsOf(server)) }
  })
