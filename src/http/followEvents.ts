import { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import * as HttpClient from "@effect/platform/HttpClient"
import { type HttpClientError, ResponseError } from "@effect/platform/HttpClientError"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import type { ParseError } from "effect/ParseResult"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { createParser, type EventSourceMessage } from "eventsource-parser"
import { Unauthenticated } from "../app/Authenticator.js"
import { TenantBusy } from "../app/errors.js"
import { AgentEvent } from "../contract/AgentEvent.js"
import type { EventsRequest } from "../contract/Commands.js"
import { InvalidRequest, JournalCorrupt, RunNotFound } from "../contract/errors.js"
import { Forbidden, RateLimited, ServiceUnavailable } from "./errors.js"

const Refusal = Schema.Union(
  Unauthenticated,
  Forbidden,
  RateLimited,
  InvalidRequest,
  HttpApiDecodeError,
  RunNotFound,
  JournalCorrupt,
  TenantBusy,
  ServiceUnavailable
)

type Failure = typeof Refusal.Type | HttpClientError | ParseError
type Response = HttpClientResponse.HttpClientResponse

const decodeEvent = Schema.decode(Schema.parseJson(AgentEvent))
const decodeRefusal = Schema.decode(Schema.parseJson(Refusal))

/** About a minute of tries in all. It starts afresh whenever the server is heard from. */
const reconnecting = Schedule.exponential("100 millis").pipe(
  Schedule.union(Schedule.spaced("5 seconds")),
  Schedule.intersect(Schedule.recurs(16))
)

const isPassing = (failure: Failure): boolean =>
  failure._tag === "ResponseError"
    ? failure.reason !== "StatusCode" || failure.response.status >= 500
    : ["RequestError", "ServiceUnavailable", "RateLimited"].includes(failure._tag)

/** The messages of each read. A read that held only a heartbeat gives an empty list. */
const readsOf = (response: Response): Stream.Stream<ReadonlyArray<EventSourceMessage>, Failure> => {
  const { request, status } = response
  if (status === 204) return Stream.make([{ event: "end", data: "" }])
  if (status !== 200) {
    return HttpClientResponse.schemaBodyJson(Refusal)(response).pipe(
      Effect.orElseSucceed(() => new ResponseError({ request, response, reason: "StatusCode" })),
      Effect.flatMap(Effect.fail)
    )
  }
  const parsed: Array<EventSourceMessage> = []
  const parser = createParser({ onEvent: (message) => parsed.push(message) })
  const description = "The event stream was cut off"
  return response.stream.pipe(
    Stream.decodeText(),
    Stream.map((text) => {
      parser.feed(text)
      return parsed.splice(0)
    }),
    Stream.concat(Stream.fail(new ResponseError({ request, response, reason: "Decode", description })))
  )
}

/** The derived client waits for the end of a response, so this one route is read here. */
export const followEvents = (
  client: HttpClient.HttpClient,
  request: Omit<EventsRequest, "tenantId">
): Stream.Stream<AgentEvent, Failure> =>
  Stream.suspend(() => {
    const { runId, follow = true } = request
    let after = request.after ?? -1
    const connect = Effect.suspend(() =>
      HttpClient.withScope(client).get(`/v1/runs/${encodeURIComponent(runId)}/events`, {
        urlParams: { follow },
        headers: { accept: "text/event-stream", "last-event-id": String(after) }
      })
    )
    const take = Effect.fnUntraced(function* (messages: ReadonlyArray<EventSourceMessage>) {
      const events = yield* Effect.forEach(
        messages.filter(({ id }) => id !== undefined),
        ({ data }) => decodeEvent(data)
      )
      after = events.at(-1)?.sequence ?? after
      return { events, ended: messages.some(({ event }) => event === "end") }
    })
    const failOnError = (messages: ReadonlyArray<EventSourceMessage>) => {
      const error = messages.find(({ event }) => event === "error")
      const read = Stream.fromEffect(take(messages))
      return error ? Stream.concat(read, Effect.flatMap(decodeRefusal(error.data), Effect.fail)) : read
    }
    return Stream.unwrapScoped(Effect.map(connect, readsOf)).pipe(
      Stream.flatMap(failOnError),
      Stream.retry(Schedule.whileInput(reconnecting, isPassing)),
      Stream.takeUntil(({ ended }) => ended),
      Stream.mapConcat(({ events }) => events)
    )
  })
