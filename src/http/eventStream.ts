import * as Sse from "@effect/experimental/Sse"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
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
import { Harness } from "../harness/Service.js"
import { Caller } from "./Api.js"
import { demandPermission } from "./access.js"
import { concealFaults } from "./faults.js"

export interface StreamSettings {
  readonly maxStreamsPerTenant: number
  readonly heartbeatMillis: number
}

type Respond = (
  request: RunKey & { readonly after: number; readonly follow: boolean; readonly describe: boolean }
) => Effect.Effect<
  HttpServerResponse.HttpServerResponse,
  ReadError | TenantBusy,
  Caller | HttpServerRequest | Scope.Scope
>

const frame = (event: string, data: object, id?: number): string =>
  Sse.encoder.write({ _tag: "Event", event, id: id?.toString(), data: JSON.stringify(data) })

const LONGEST_DESCRIPTION = 300

export type DescribedEvent = AgentEvent & { readonly description: Description }

const described = (event: AgentEvent): DescribedEvent => {
  const description = describeEvent(event)
  return { ...event, description: { ...description, text: clip(description.text, LONGEST_DESCRIPTION) } }
}

const COMMENT = ":\n\n"

// Proxies such as nginx hold a response back unless they are told not to.
const headers = { "content-type": "text/event-stream", "x-accel-buffering": "no" }

/** Answers requests for a run's events. Open streams end when the Scope closes, and their clients reconnect. */
export const makeEventStreams = Effect.fnUntraced(function* (
  settings: StreamSettings
): Effect.fn.Return<Respond, never, Harness | Scope.Scope> {
  const harness = yield* Harness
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

  return Effect.fnUntraced(function* ({ after, follow, describe, ...key }) {
    const { again } = yield* Caller
    yield* holdPlace(key.tenantId)
    const { head, status } = yield* harness.inspect(key)
    if (after > head.sequence) {
      return yield* new InvalidRequest({
        message: `Run ${key.runId} has no event ${after}. Its last is ${head.sequence}`
      })
    }
    // 204 is what tells an EventSource not to reconnect.
    if (after === head.sequence && isFinalStatus(status)) return HttpServerResponse.empty({ status: 204 })
    // A web handler leaves the Scope to the body, so one that is never read would keep its place for ever.
    if ((yield* HttpServerRequest).method === "HEAD") return HttpServerResponse.empty({ status: 200, headers })

    const events = harness.events({ ...key, after, follow }).pipe(
      Stream.map((event) => frame("message", describe ? described(event) : event, event.sequence)),
      Stream.concat(Stream.make(frame("end", {})))
    )
    // A run can wait for days, and a credential that has lapsed must not go on reading it.
    const heartbeats = again.pipe(
      Effect.flatMap((principal) => demandPermission(principal, "read")),
      Effect.filterOrFail(
        ({ tenantId }) => tenantId === key.tenantId,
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
      (frames) => Stream.concat(Stream.make(COMMENT), frames),
      Stream.encodeText
    )
    return HttpServerResponse.stream(body, { headers, contentType: headers["content-type"] })
  })
})
