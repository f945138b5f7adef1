import * as Sse from "@effect/experimental/Sse"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Chunk from "effect/Chunk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { Unauthenticated } from "../app/Authenticator.js"
import { TenantBusy } from "../app/errors.js"
import type { AgentEvent } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { InvalidRequest, type ReadError } from "../contract/errors.js"
import { isFinalStatus, type RunKey } from "../contract/Identity.js"
import { type Description, describeEvent } from "../display/events.js"
import { runNotFound } from "../harness/journal/Journal.js"
import { Harness } from "../harness/Service.js"
import { RunStore } from "../store/RunStore.js"
import { Caller } from "./Api.js"
import { demandPermission } from "./access.js"
import { concealFaults } from "./faults.js"
import type { Settings } from "./settings.js"
import { shared } from "./shared.js"
import type { InTurn } from "./turns.js"

type Request = RunKey & { readonly after: number; readonly follow: boolean; readonly describe: boolean }

type Respond = (
  request: Request
) => Effect.Effect<
  HttpServerResponse.HttpServerResponse,
  ReadError | TenantBusy,
  Caller | HttpServerRequest | Scope.Scope
>

const encoder = new TextEncoder()

/** As bytes, so that what a slow client has yet to take is not on the heap. */
const frame = (event: string, data: object, id?: number): Uint8Array =>
  encoder.encode(Sse.encoder.write({ _tag: "Event", event, id: id?.toString(), data: JSON.stringify(data) }))

const LONGEST_DESCRIPTION = 300
/** A load from here gives the index row alone. */
const PAST_THE_END = 2 ** 31 - 1

export type DescribedEvent = AgentEvent & { readonly description: Description }

const described = (event: AgentEvent): DescribedEvent => {
  const description = describeEvent(event)
  return { ...event, description: { ...description, text: clip(description.text, LONGEST_DESCRIPTION) } }
}

const COMMENT = encoder.encode(":\n\n")

// Proxies such as nginx hold a response back unless they are told not to.
const headers = { "content-type": "text/event-stream", "x-accel-buffering": "no" }

/** Answers requests for a run's events. Open streams end when the Scope closes, and their clients reconnect. */
export const makeEventStreams = Effect.fnUntraced(function* (
  settings: Settings,
  inTurn: InTurn
): Effect.fn.Return<Respond, never, Harness | RunStore | Scope.Scope> {
  const store = yield* RunStore
  const harness = yield* Harness

  const endOf = (key: RunKey): Effect.Effect<{ readonly last: number; readonly hasEnded: boolean }, ReadError> =>
    Effect.flatMap(store.load(key, PAST_THE_END), (stored) =>
      stored
        ? Effect.succeed({ last: stored.row.length - 1, hasEnded: isFinalStatus(stored.row.status) })
        : runNotFound(key)
    )

  // A Stream holds the chunk that it gave last, so each read has its own, and an idle client keeps no events.
  const readFrames = yield* shared(({ after, describe, ...key }: Omit<Request, "follow">) => {
    const read = Stream.chunks(harness.events({ ...key, after, follow: true })).pipe(
      Stream.filter(Chunk.isNonEmpty),
      Stream.runHead,
      Effect.map((events) =>
        Array.from(Option.getOrElse(events, Chunk.empty<AgentEvent>), (event) =>
          frame("message", describe ? described(event) : event, event.sequence)
        )
      )
    )
    // A read that may wait for days must not hold a turn.
    return Effect.flatMap(endOf(key), ({ last }) => (after < last ? inTurn(key, read) : read))
  })

  const closing = yield* Effect.acquireRelease(Deferred.make<void>(), (closing) => Deferred.succeed(closing, undefined))
  const open = new Map<string, number>()

  const count = (tenantId: string, change: number): void => {
    const streams = (open.get(tenantId) ?? 0) + change
    if (streams === 0) open.delete(tenantId)
    else open.set(tenantId, streams)
  }

  const holdPlace = (tenantId: string) => {
    const limit = settings.maxStreamsPerTenant
    const take = Effect.suspend(() =>
      (open.get(tenantId) ?? 0) < limit
        ? Effect.sync(() => count(tenantId, 1))
        : new TenantBusy({ limit, message: `This tenant already has ${limit} event streams open` })
    )
    return Effect.acquireRelease(take, () => Effect.sync(() => count(tenantId, -1)))
  }

  /** Reads what has been recorded up to `last` now, and the rest as it comes. */
  const openFrames = Effect.fnUntraced(function* ({ after, follow, describe, tenantId, runId }: Request, last: number) {
    let unsent: Array<Uint8Array> = []
    const read = Effect.suspend(() => readFrames({ tenantId, runId, after, describe })).pipe(
      Effect.andThen((frames) => {
        after += frames.length
        unsent = frames.toReversed()
      })
    )
    if (after < last) yield* read
    const next = Effect.gen(function* () {
      if (unsent.length === 0 && (follow || after < last)) yield* Effect.mapError(read, Option.some)
      return unsent.pop() ?? (yield* Effect.fail(Option.none()))
    })
    return Stream.repeatEffectOption(next)
  })

  return Effect.fnUntraced(function* (request) {
    const { tenantId, runId, after } = request
    const { again } = yield* Caller
    yield* holdPlace(tenantId)
    const { last, hasEnded } = yield* endOf({ tenantId, runId })
    if (after > last)
      return yield* new InvalidRequest({ message: `Run ${runId} has no event ${after}. Its last is ${last}` })
    // 204 is what tells an EventSource not to reconnect.
    if (after === last && hasEnded) return HttpServerResponse.empty({ status: 204 })
    // A web handler leaves the Scope to the body, so one that is never read would keep its place for ever.
    if ((yield* HttpServerRequest).method === "HEAD") return HttpServerResponse.empty({ status: 200, headers })

    const events = Stream.concat(yield* openFrames(request, last), Stream.make(frame("end", {})))
    // A run can wait for days, and a credential that has lapsed must not go on reading it.
    const heartbeats = again.pipe(
      Effect.flatMap((principal) => demandPermission(principal, "read")),
      Effect.filterOrFail(
        (principal) => principal.tenantId === tenantId,
        () => new Unauthenticated({ message: "The credential is now another tenant's" })
      ),
      Effect.as(COMMENT),
      Effect.delay(settings.heartbeatMillis),
      (beat) => Stream.repeatEffectWithSchedule(beat, Schedule.forever)
    )
    const body = Stream.merge(events, heartbeats, { haltStrategy: "left" }).pipe(
      Stream.catchAll((error) =>
        Effect.map(Effect.flip(concealFaults(Effect.fail(error))), (shown) => frame("error", shown))
      ),
      Stream.interruptWhenDeferred(closing),
      // The headers wait for the first chunk.
      (frames) => Stream.concat(Stream.make(COMMENT), frames)
    )
    return HttpServerResponse.stream(body, { headers, contentType: headers["content-type"] })
  })
})
