import * as Sse from "@effect/experimental/Sse"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Mailbox from "effect/Mailbox"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type Permission, Unauthenticated } from "../app/Authenticator.js"
import { TenantBusy } from "../app/errors.js"
import { Caller } from "./Api.js"
import { demandPermission } from "./access.js"
import { concealFaults } from "./faults.js"
import type { Settings } from "./settings.js"

export const frame = (event: string, data: object, id?: number): string =>
  Sse.encoder.write({ _tag: "Event", event, id: id?.toString(), data: JSON.stringify(data) })

const encoder = new TextEncoder()

/** What a slow client has yet to take is kept as bytes, which are not on the heap. */
export const bytesOf = (frames: string): Uint8Array => encoder.encode(frames)

const COMMENT = bytesOf(":\n\n")

type Failure = { readonly _tag: string; readonly message: string }

interface Source {
  /** What the credential must still allow at each heartbeat. */
  readonly needs: Permission
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** Waits for the next frames, and gives nothing after the last. It is asked only as fast as the client reads. */
  readonly next: Effect.Effect<ReadonlyArray<Uint8Array> | undefined, Failure>
  readonly failureFrames: (failure: Failure) => string
  /** For a client that would take a stream which just stops for a whole one. */
  readonly shutdownFrames?: string
}

export interface Streams {
  /** Counts a stream against the caller's limits until the request's Scope closes. */
  readonly holdPlace: Effect.Effect<void, TenantBusy, Caller | Scope.Scope>
  readonly respond: (
    source: Source
  ) => Effect.Effect<HttpServerResponse.HttpServerResponse, never, Caller | HttpServerRequest>
}

const makePlaces = (limit: number, whose: string) => {
  const open = new Map<string, number>()
  const count = (name: string, change: number): void => {
    const streams = (open.get(name) ?? 0) + change
    if (streams === 0) open.delete(name)
    else open.set(name, streams)
  }
  return (name: string): Effect.Effect<void, TenantBusy, Scope.Scope> => {
    const take = Effect.suspend(() =>
      (open.get(name) ?? 0) < limit
        ? Effect.sync(() => count(name, 1))
        : new TenantBusy({ limit, message: `This ${whose} already has ${limit} event streams open` })
    )
    return Effect.acquireRelease(take, () => Effect.sync(() => count(name, -1)))
  }
}

/** Responses of server-sent events. Those that are open end when the Scope closes, and their clients reconnect. */
export const makeStreams = Effect.fnUntraced(function* (
  settings: Settings
): Effect.fn.Return<Streams, never, Scope.Scope> {
  const closing = yield* Effect.acquireRelease(Deferred.make<void>(), (closing) => Deferred.succeed(closing, undefined))
  const ofTenant = makePlaces(settings.maxStreamsPerTenant, "tenant")
  const ofActor = makePlaces(settings.maxStreamsPerActor, "actor")

  const holdPlace = Effect.flatMap(Caller, ({ principal: { tenantId, actorId } }) =>
    Effect.zipRight(ofTenant(tenantId), ofActor(`${tenantId}\n${actorId}`))
  )

  const respond: Streams["respond"] = Effect.fnUntraced(function* (source) {
    const { principal: first, again } = yield* Caller
    // Proxies such as nginx hold a response back unless they are told not to.
    const headers = { "content-type": "text/event-stream", "x-accel-buffering": "no", ...source.headers }
    // A web handler leaves the Scope to the body, so one that is never read would keep its place for ever.
    if ((yield* HttpServerRequest).method === "HEAD") return HttpServerResponse.empty({ status: 200, headers })

    const outgoing = yield* Mailbox.make<Uint8Array>(1)
    const sendNext = Effect.flatMap(source.next, (batch) =>
      Effect.as(
        Effect.forEach(batch?.filter(({ length }) => length > 0) ?? [], (bytes) => outgoing.offer(bytes)),
        batch !== undefined
      )
    )
    const frames = Effect.repeat(sendNext, { while: (hasMore) => hasMore })
    // A run can wait for days, and a credential that has lapsed must not go on reading it.
    const heartbeats = again.pipe(
      Effect.flatMap((principal) => demandPermission(principal, source.needs)),
      Effect.filterOrFail(
        ({ tenantId, actorId }) => tenantId === first.tenantId && actorId === first.actorId,
        () => new Unauthenticated({ message: "The credential is now another tenant's or actor's" })
      ),
      Effect.map(() => outgoing.unsafeOffer(COMMENT)),
      Effect.delay(settings.heartbeatMillis),
      Effect.forever
    )
    const send = Effect.raceFirst(frames, heartbeats).pipe(
      concealFaults,
      Effect.catchAll((failure) => outgoing.offer(bytesOf(source.failureFrames(failure)))),
      Effect.raceFirst(Effect.zipRight(closing, outgoing.offer(bytesOf(source.shutdownFrames ?? ":\n\n")))),
      Mailbox.into(outgoing),
      Effect.interruptible
    )
    // The headers wait for the first chunk.
    outgoing.unsafeOffer(COMMENT)
    const body = Stream.unwrapScoped(Effect.as(Effect.forkScoped(send), Mailbox.toStream(outgoing)))
    return HttpServerResponse.stream(body, { headers, contentType: headers["content-type"] })
  })

  return { holdPlace, respond }
})
