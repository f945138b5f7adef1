import { createHash } from "node:crypto"
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text as readText } from "node:stream/consumers"
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { JsonObject } from "../contract/Json.js"
import { type Played, play, type RawRequest, type Script } from "./Script.js"
import { chatCompletions } from "./server/chatCompletions.js"
import { messages } from "./server/messages.js"
import { makeResponses } from "./server/responses.js"
import { type Answer, jsonObjectIn, Refusal, stringAt, type Wire } from "./server/wire.js"

export interface RecordedRequest extends RawRequest {
  /** Why the server refused it, if it did. */
  readonly refusal: string | undefined
  /** Whether the client went away before the response had ended. */
  readonly aborted: boolean
}

export interface LoopbackServer {
  /** `http://127.0.0.1:<port>`, the base URL of an Anthropic client. OpenAI clients add `/v1`. */
  readonly url: string
  /** The model calls so far, in order. */
  readonly requests: ReadonlyArray<RecordedRequest>
  /** Waits until a turn hangs. */
  readonly awaitHang: Effect.Effect<void>
  /** Waits until a client aborts a request. */
  readonly awaitAbort: Effect.Effect<void>
}

const sendJson = (response: ServerResponse, { status, body }: { status: number; body: JsonObject }): void => {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
}

const sendError = (response: ServerResponse, wire: Wire, error: NonNullable<Played["error"]>): void => {
  if (error.retryAfterMillis !== undefined) {
    response.setHeader("retry-after-ms", error.retryAfterMillis)
    response.setHeader("retry-after", Math.ceil(error.retryAfterMillis / 1000))
  }
  if (error.reason === "network") response.destroy()
  else sendJson(response, wire.error(error.reason, error.message))
}

const frame = (event: Answer["events"][number]): string => {
  if (typeof event === "string") return `data: ${event}\n\n`
  return `${event.type === undefined ? "" : `event: ${event.type}\n`}data: ${JSON.stringify(event)}\n\n`
}

const sendAnswer = (response: ServerResponse, answer: Answer, turn: Played, streamed: boolean): void => {
  if (turn.hang && (!streamed || turn.cutAfter === undefined)) return
  if (streamed) {
    response.writeHead(200, { "content-type": "text/event-stream" })
    for (const event of answer.events.slice(0, turn.cutAfter)) response.write(frame(event))
    if (turn.hang) response.flushHeaders()
    else response.end()
  } else {
    const json = JSON.stringify(answer.body)
    response.writeHead(200, { "content-type": "application/json" })
    response.end(turn.cutAfter === undefined ? json : json.slice(0, json.length / 2))
  }
}

const listen = (server: Server): Effect.Effect<string, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<string>((resume) => {
      server.once("error", (error) => resume(Effect.die(error)))
      server.listen(0, "127.0.0.1", () => {
        resume(Effect.succeed(`http://127.0.0.1:${(server.address() as AddressInfo).port}`))
      })
    }),
    () =>
      Effect.async<void>((resume) => {
        server.close(() => resume(Effect.void))
        server.closeAllConnections()
      })
  )

/**
 * A server on 127.0.0.1 that speaks Chat Completions, Responses and Messages, streamed or not, and follows a script.
 * It answers 400 where the real APIs do. It takes any key, and closes with the scope.
 */
export const make = (script: Script): Effect.Effect<LoopbackServer, never, Scope.Scope> =>
  Effect.gen(function* () {
    const responses = makeResponses()
    const wires = new Map<string, Wire>([
      ["/v1/chat/completions", chatCompletions],
      ["/v1/responses", responses],
      ["/v1/messages", messages]
    ])
    const requests: Array<{ -readonly [Key in keyof RecordedRequest]: RecordedRequest[Key] }> = []
    const attempts = new Map<string, number>()
    const hung = yield* Deferred.make<void>()
    const aborted = yield* Deferred.make<void>()

    const answerCall = Effect.fnUntraced(function* (
      wire: Wire,
      path: string,
      incoming: IncomingMessage,
      response: ServerResponse
    ) {
      const text = yield* Effect.promise(() => readText(incoming))
      const request: (typeof requests)[number] = {
        path,
        headers: incoming.headers,
        body: {},
        refusal: undefined,
        aborted: false
      }
      requests.push(request)
      const digest = createHash("sha256").update(text).digest("hex").slice(0, 16)
      const attempt = attempts.get(digest) ?? 0
      attempts.set(digest, attempt + 1)
      const tag = `${digest}${attempt}`
      response.setHeader("x-request-id", `req_${tag}`).setHeader("request-id", `req_${tag}`)
      let failing = false
      response.once("close", () => {
        request.aborted = !response.writableEnded && !failing
        if (request.aborted) Deferred.unsafeDone(aborted, Effect.void)
      })

      const respond = Effect.gen(function* () {
        request.body = jsonObjectIn(text, "the body")
        stringAt(request.body.model, "model")
        const { answer, ...question } = wire.read(request.body, request.headers)
        const turn = yield* play(script, { ...question, request }, attempt)
        failing = turn.error !== undefined
        if (turn.error !== undefined) return sendError(response, wire, turn.error)
        sendAnswer(response, answer(turn, tag), turn, request.body.stream === true && turn.deferred === undefined)
        if (turn.hang) yield* Deferred.succeed(hung, undefined)
      })
      // A script that throws, as a failed assertion in it does, shows up as the call's error.
      yield* Effect.catchAllDefect(respond, (defect) =>
        Effect.sync(() => {
          request.refusal = defect instanceof Refusal ? defect.message : `The script threw: ${defect}`
          sendJson(
            response,
            wire.error("invalid_request", request.refusal, defect instanceof Refusal ? defect.param : undefined)
          )
        })
      )
    })

    const handle = (incoming: IncomingMessage, response: ServerResponse): Effect.Effect<void> => {
      const [path = ""] = (incoming.url ?? "").split("?")
      const wire = incoming.method === "POST" ? wires.get(path) : undefined
      if (wire !== undefined) return answerCall(wire, path, incoming, response)
      const found = incoming.method === "GET" ? responses.retrieve(path.replace("/v1/responses/", "")) : undefined
      const missing = { error: { type: "not_found_error", message: `Nothing answers ${incoming.method} ${path}` } }
      return Effect.sync(() => sendJson(response, { status: found ? 200 : 404, body: found ?? missing }))
    }

    const runFork = yield* FiberSet.makeRuntime<never>()
    const server = createServer((incoming, response) => {
      runFork(
        Effect.catchAllCause(handle(incoming, response), (cause) =>
          Effect.sync(() => response.destroy(new Error(Cause.pretty(cause))))
        )
      )
    })
    const url = yield* listen(server)
    return { url, requests, awaitHang: Deferred.await(hung), awaitAbort: Deferred.await(aborted) }
  })
