import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import type { JsonObject } from "../../contract/Json.js"
import type { Delta } from "../../contract/Message.js"
import type { ModelError } from "../../contract/ModelError.js"
import { anthropicAdapter } from "../../model/adapters.js"
import { type Reply as Candidate, readAnswer } from "../../model/readAnswer.js"
import { classifyFailure, modelError } from "../../wire/errors.js"
import * as WireExtensions from "../../wire/WireExtensions.js"
import { DEFAULT_BASE_URL, type Options } from "./options.js"
import { errorReply, type ProxyRequest, type Reply } from "./proxy.js"

const forwarded = /^(?:accept|content-type|user-agent|x-app|anthropic-.*|x-claude-.*|x-stainless-.*)$/
const returned = /^(?:content-type|request-id|anthropic-.*)$/

const post = (options: Options, request: ProxyRequest, body: JsonObject, signal: AbortSignal): Promise<Response> => {
  const headers = new Headers()
  for (const [name, value] of Object.entries(request.headers)) {
    if (typeof value === "string" && forwarded.test(name)) headers.set(name, value)
  }
  headers.set("x-api-key", Redacted.value(options.apiKey))
  for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value)
  const url = (options.baseUrl ?? DEFAULT_BASE_URL).replace(/\/+$/, "") + request.path + request.search
  // A redirect would take the key to another host.
  return fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal, redirect: "manual" })
}

const headersOf = (response: Response): Reply["headers"] =>
  Object.fromEntries(Array.from(response.headers).filter(([name]) => returned.test(name)))

export interface Answer {
  readonly candidate: Candidate
  /** The same response as the server sent it. */
  readonly reply: Reply
}

/** Makes one model call and reads it to the end. */
export const callModel = (
  options: Options,
  request: ProxyRequest,
  call: {
    readonly body: JsonObject
    readonly step: number
    readonly onDeltas: ((deltas: ReadonlyArray<Delta>) => void) | undefined
  }
): Effect.Effect<Answer, ModelError> =>
  Effect.gen(function* () {
    const secrets = [options.apiKey]
    const chunks: Array<Uint8Array> = []
    let headers: Reply["headers"] = {}
    // The SDK has written the request, so the translator only reads.
    const read = anthropicAdapter({
      secrets,
      countCompaction: true,
      send: async (_body, _call, { signal }) => {
        const response = await post(options, request, call.body, signal)
        headers = headersOf(response)
        const keep = new TransformStream<Uint8Array, Uint8Array>({
          transform: (chunk, controller) => {
            chunks.push(chunk)
            controller.enqueue(chunk)
          }
        })
        return new Response(response.body?.pipeThrough(keep), response)
      }
    })
    const answer = yield* Effect.tryPromise({
      try: (signal) => read({ prompt: [], tools: [] }, { signal, onDeltas: call.onDeltas }),
      catch: (thrown) => classifyFailure(thrown, { secrets })
    })
    const candidate = yield* readAnswer(answer, call.step)
    if (candidate.type === "deferred") return yield* modelError("invalid_response", "The server gave no response")
    return { candidate, reply: { status: 200, headers, body: Buffer.concat(chunks) } }
  })

/** A failure as the SDK needs it to choose between a retry, compaction and its fallback model. */
export const failureReply = (error: ModelError): Reply => {
  const { message, reason, retryable, retryAfterMillis, status = reason === "overloaded" ? 529 : 502 } = error
  const type = Option.getOrUndefined(WireExtensions.error.read(error))?.type ?? "api_error"
  return errorReply(status < 400 ? 502 : status, type, message, {
    "x-should-retry": String(retryable),
    ...(retryAfterMillis !== undefined && { "retry-after": String(Math.ceil(retryAfterMillis / 1_000)) })
  })
}

/** Counting tokens is free, so it needs no permit. */
export const countTokens = (options: Options, request: ProxyRequest): Effect.Effect<Reply> =>
  Effect.tryPromise(async (signal): Promise<Reply> => {
    const response = await post(options, request, request.body, signal)
    return { status: response.status, headers: headersOf(response), body: await response.text() }
  }).pipe(Effect.orElseSucceed(() => errorReply(502, "api_error", "The tokens could not be counted")))
