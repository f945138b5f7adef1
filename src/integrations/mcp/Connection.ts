import { type Client, SdkHttpError } from "@modelcontextprotocol/client"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import { redact, withoutSecrets } from "../../wire/redact.js"
import { describeFailure, needsHandshake, showsLife } from "./failures.js"
import { answeredWithin, type Link, openLink, sending } from "./Link.js"
import { McpError } from "./McpError.js"
import { labelOf, type Server, secretsOf } from "./Server.js"

export interface Connection {
  /**
   * Sends with a connected client, and once more with a new one if the server has forgotten the handshake. A server that
   * has gone is started, or reached, again. An `McpError` of its own means that no request was taken.
   */
  readonly use: <A>(send: (client: Client) => Effect.Effect<A, unknown>) => Effect.Effect<A, unknown>
  /** What went wrong, naming the server and holding no secret. */
  readonly describe: (error: unknown) => string
  readonly withoutSecrets: (text: string) => string
}

interface Shared extends Link {
  users: number
  /** After a request came to grief, the next asks first, so that an outage does not leave every write uncertain. */
  isInDoubt: boolean
}

/** Nothing can be wrong with a ping but its session or revision, however the server words it. */
const isBadRequest = (error: unknown): boolean =>
  error instanceof SdkHttpError && error.status < 500 && !showsLife(error)

/** Connects when first used, and closes with the scope. */
export const makeConnection = (
  server: Server,
  timeout: Duration.DurationInput
): Effect.Effect<Connection, never, Scope.Scope> =>
  Effect.gen(function* () {
    const lock = yield* Effect.makeSemaphore(1)
    // Links that have been replaced stay open until their requests have ended.
    const open = new Set<Shared>()
    let current: Shared | undefined
    let released = false
    const describe = (error: unknown): string =>
      `MCP server ${labelOf(server)}: ${redact(describeFailure(error), secretsOf(server))}`
    const unsent = (error: unknown): McpError => new McpError({ reason: "connection", message: describe(error) })

    const leave = (link: Shared): Effect.Effect<unknown> =>
      --link.users === 0 && link !== current
        ? Effect.forkDaemon(Effect.andThen(link.close, () => open.delete(link)))
        : Effect.void

    const borrow = lock.withPermits(1)(
      Effect.uninterruptibleMask((restore) =>
        Effect.gen(function* () {
          if (released) return yield* unsent("its scope has closed")
          if (current?.client.transport === undefined) {
            if (current) open.delete(current)
            const opened = yield* Effect.mapError(restore(openLink(server, timeout)), unsent)
            current = { ...opened, users: 0, isInDoubt: false }
            open.add(current)
          }
          const link = current
          link.users++
          yield* Effect.addFinalizer(() => leave(link))
          return link
        })
      )
    )

    const confirm = ({ client }: Link): Effect.Effect<unknown, unknown> =>
      sending<unknown>((options) =>
        client.getProtocolEra() === "modern" ? client.discover(options) : client.ping(options)
      ).pipe(
        // An error in the protocol's own terms is an answer, such as that of a server which has no ping.
        Effect.catchIf(
          (error) => !(error instanceof SdkHttpError) && showsLife(error),
          () => Effect.void
        ),
        answeredWithin(timeout)
      )

    const use = <A>(send: (client: Client) => Effect.Effect<A, unknown>, isRepeat = false): Effect.Effect<A, unknown> =>
      Effect.gen(function* () {
        const link = yield* borrow
        const hadSession = link.client.transport?.sessionId !== undefined
        const onNewLink = (error: unknown): Effect.Effect<A, unknown> => {
          if (current === link) current = undefined
          return isRepeat ? unsent(error) : use(send, true)
        }
        if (link.isInDoubt) {
          const confirmed = yield* Effect.either(confirm(link))
          if (Either.isLeft(confirmed))
            return yield* (isBadRequest(confirmed.left) ? onNewLink : unsent)(confirmed.left)
          link.isInDoubt = false
        }
        return yield* Effect.catchAll(send(link.client), (error) => {
          if (needsHandshake(error, hadSession)) return onNewLink(error)
          if (server._tag === "Http" && !showsLife(error)) link.isInDoubt = true
          return Effect.fail(error)
        })
      }).pipe(Effect.scoped)

    yield* Effect.addFinalizer(() => {
      released = true
      const closeAll = Effect.suspend(() => Effect.forEach(open, ({ close }) => close, { concurrency: "unbounded" }))
      return lock.withPermits(1)(closeAll)
    })
    return { use, describe, withoutSecrets: (text) => withoutSecrets(text, secretsOf(server)) }
  })
