import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Principal } from "../app/Authenticator.js"
import type { StampedDelta } from "../app/deltas.js"
import type { TenantBusy } from "../app/errors.js"
import type { AgentEvent } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { InvalidRequest, type ReadError } from "../contract/errors.js"
import { isFinalStatus, type RunKey } from "../contract/Identity.js"
import { type Description, describeEvent } from "../display/events.js"
import { RunStore } from "../store/RunStore.js"
import type { Caller } from "./Api.js"
import { makeUserView } from "./chat/userView.js"
import { Feed, isDelta } from "./Feed.js"
import type { Journals } from "./Journals.js"
import { shared } from "./shared.js"
import { bytesOf, frame, type Streams } from "./sse.js"

type Reading = RunKey & { readonly after: number; readonly describe: boolean }

interface Request extends Reading {
  readonly follow: boolean
  readonly deltas: boolean
  /** Set for an end user, who is shown less. */
  readonly user: Principal | undefined
}

type Respond = (
  request: Request
) => Effect.Effect<
  HttpServerResponse.HttpServerResponse,
  ReadError | TenantBusy,
  Caller | HttpServerRequest | Scope.Scope
>

type Framed = Pick<AgentEvent, "sequence" | "kind"> & { readonly bytes: Uint8Array }

const LONGEST_DESCRIPTION = 300

export type DescribedEvent = AgentEvent & { readonly description: Description }

const described = (event: AgentEvent): DescribedEvent => {
  const description = describeEvent(event)
  return { ...event, description: { ...description, text: clip(description.text, LONGEST_DESCRIPTION) } }
}

const framed = ({ sequence, kind }: AgentEvent, shown: ReadonlyArray<AgentEvent>, describe: boolean): Framed => {
  const frames = shown.map((event) => frame("message", describe ? described(event) : event, event.sequence))
  return { sequence, kind, bytes: bytesOf(frames.join("")) }
}

const END = bytesOf(frame("end", {}))

/** Answers requests for a run's events. */
export const makeEventStreams = Effect.fnUntraced(function* (
  streams: Streams,
  journals: Journals
): Effect.fn.Return<Respond, never, RunStore | Scope.Scope> {
  const store = yield* RunStore

  const readFrames = yield* shared(({ after, describe, ...key }: Reading) =>
    Effect.map(journals.next(key, after), (events) => events.map((event) => framed(event, [event], describe)))
  )

  /** What an end user may see of an event depends on those before it, so these are read from the first. */
  const readerFor = ({ after: seen, describe, tenantId, runId }: Reading, user: Principal) => {
    const view = makeUserView(user)
    const unseen = (event: AgentEvent) => view(event).filter(({ sequence }) => sequence > seen)
    return (after: number) =>
      Effect.map(journals.next({ tenantId, runId }, after), (events) =>
        events.map((event) => framed(event, unseen(event), describe))
      )
  }

  return Effect.fnUntraced(function* (request) {
    const { tenantId, runId, after, describe, follow, user } = request
    const key = { tenantId, runId }
    yield* streams.holdPlace
    const feed = new Feed()
    if (request.deltas && follow) yield* feed.listen(store, key)
    const { length, status } = yield* journals.row(key)
    const last = length - 1
    if (after > last)
      return yield* new InvalidRequest({ message: `Run ${runId} has no event ${after}. Its last is ${last}` })
    // 204 is what tells an EventSource not to reconnect.
    if (after === last && isFinalStatus(status)) return HttpServerResponse.empty({ status: 204 })

    const read = user ? readerFor(request, user) : (after: number) => readFrames({ ...key, after, describe })
    const start = user ? -1 : after
    // What has been recorded is read now, so that a fault in it is the response's status.
    const recorded = start < last ? [yield* read(start)] : []
    const more = feed.follow(start, (position) => {
      const first = recorded.pop()
      return first || !follow ? Effect.succeed(first ?? []) : read(position)
    })

    const bytesFor = (item: Framed | StampedDelta): Array<Uint8Array> => {
      if (!isDelta(item)) return [item.bytes]
      return user && item.kind !== "text.delta" ? [] : [bytesOf(frame("delta", item))]
    }
    let hasEnded = false
    const next = Effect.map(more, (items) => {
      hasEnded = items.length === 0
      return hasEnded ? [END] : items.flatMap(bytesFor)
    })
    return yield* streams.respond({
      needs: user ? "chat" : "read",
      next: Effect.suspend(() => (hasEnded ? Effect.succeed(undefined) : next)),
      failureFrames: (failure) => frame("error", failure)
    })
  })
})
