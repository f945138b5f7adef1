import type * as Duration from "effect/Duration"
import * as Predicate from "effect/Predicate"
import type * as Redacted from "effect/Redacted"
import type { Capability } from "../contract/Capability.js"
import { modelCapabilities } from "../contract/Capability.js"
import type { ModelCall, ModelContext, ModelProfile } from "../contract/ModelAdapter.js"
import type { DeferredOutcome, ModelCandidate } from "../contract/ModelCandidate.js"
import { AnswerSize } from "./AnswerSize.js"
import { handovers } from "./callLimits.js"
import { classifyFailure, requestIdOf } from "./errors.js"
import { Reply } from "./Reply.js"
import { isResponse, receive } from "./receive.js"
import { hostedToolsIn, withoutConfiguredCap } from "./settings.js"
import { DEFAULT_IDLE_MILLIS, idleMillisOf } from "./silence.js"
import { runsMcpUnasked } from "./traces.js"
import { unopenedThinking, withThinkingApart } from "./unopenedThinking.js"
import * as WireExtensions from "./WireExtensions.js"
import type { TransportIds, WireFormat } from "./WireFormat.js"
import { wellFormed } from "./wellFormed.js"

/**
 * Sends one request. It gives back parsed JSON, an SDK's stream of events, or a fetch `Response` of any status.
 * Messages inside `body` are shared between steps: copy one before changing it.
 */
export interface Send<Body> {
  (
    body: Body,
    call: ModelCall,
    context: { readonly signal: AbortSignal }
  ): PromiseLike<unknown> | AsyncIterable<unknown> | Response
  /** The keys that it sends, to be removed from error messages. */
  readonly secrets?: ReadonlyArray<Redacted.Redacted> | undefined
  /** Set if it adds an MCP server or a conversation to the request, so that a broken call is not made again. */
  readonly leavesTraces?: boolean | undefined
}

export interface WireOptions<Body> {
  readonly send: Send<Body>
  /** Whose server this is. It joins the provider's name, so that native state never reaches another vendor. */
  readonly vendor?: string | undefined
  /** The cap to send when a call names none. */
  readonly defaultMaxOutputTokens?: number | undefined
  /** Hosted tools, in the provider's own shape. They are sent after the agent's. */
  readonly nativeTools?: ReadonlyArray<object> | undefined
  /** "prompt" puts the output schema in the instructions, for a server that cannot enforce one. */
  readonly structuredOutput?: "native" | "prompt" | undefined
  /** Set to false for a model that reads only text. The images and PDFs in a tool's result are then named, not sent. */
  readonly resultAttachments?: boolean | undefined
  /** How long a response may fall silent once it has begun. Five minutes by default. */
  readonly streamIdleTimeout?: Duration.DurationInput | undefined
  /** Keeps every event of a stream in `WireExtensions.streamEvents`, which makes the journal many times larger. */
  readonly keepStreamEvents?: boolean | undefined
  /** Removed from error messages, on top of whatever looks like a key. */
  readonly secrets?: ReadonlyArray<Redacted.Redacted> | undefined
}

/** A `ModelAdapter` that speaks one wire format. */
export interface WireAdapter {
  (call: ModelCall, context: ModelContext): Promise<ModelCandidate | DeferredOutcome>
  readonly profile: ModelProfile
}

interface Translator<Body> {
  readonly provider: string
  /** Beyond those that every format has. */
  readonly capabilities: ReadonlyArray<Capability>
  readonly minOutputTokens?: number
  /** Whether the server adds each request's input to a conversation. */
  readonly joinsConversation?: boolean
  readonly reasoning: { readonly schema: string; readonly version: number }
  /** Replaces the option of that name in the profile. */
  readonly defaultMaxOutputTokens?: ModelProfile["defaultMaxOutputTokens"]
  readonly request: (call: ModelCall) => Body
  readonly format: WireFormat<Body>
}

const commonCapabilities: ReadonlyArray<Capability> = [...modelCapabilities, "prompt_caching"]

export const requireInteger = (name: string, value: number | undefined, least: number): void => {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least)) return
  const wanted = least === 1 ? "a positive integer" : `an integer of at least ${least}`
  throw new RangeError(`${name} must be ${wanted}, but is ${value}`)
}

const profileOf = <Body>(translator: Translator<Body>, options: WireOptions<Body>): ModelProfile => {
  const { response, streamEvents, error, hosted, citations, echo } = WireExtensions
  const { nativeTools = [], vendor, send } = options
  const written = [response, streamEvents, error, hosted, citations, echo, translator.reasoning]
  return {
    provider: vendor ? `${translator.provider}:${vendor}` : translator.provider,
    adapterVersion: "1",
    capabilities: [...commonCapabilities, ...translator.capabilities],
    extensions: Object.fromEntries(written.map(({ schema, version }) => [schema, version])),
    defaultMaxOutputTokens: translator.defaultMaxOutputTokens ?? options.defaultMaxOutputTokens,
    minOutputTokens: translator.minOutputTokens,
    vendor,
    hostedTools: hostedToolsIn(nativeTools),
    leavesTraces: translator.joinsConversation || send.leavesTraces || runsMcpUnasked(nativeTools, vendor)
  }
}

const transportIds = (sent: unknown): TransportIds => {
  if (isResponse(sent)) {
    const { headers } = sent
    return {
      requestId: requestIdOf(headers),
      traceId: headers.get("x-trace-id") ?? headers.get("traceparent") ?? undefined
    }
  }
  // Both SDKs put this on the objects that they parse.
  const requestId = Predicate.hasProperty(sent, "_request_id") ? sent._request_id : undefined
  return typeof requestId === "string" ? { requestId } : {}
}

export const makeAdapter = <Body>(translator: Translator<Body>, options: WireOptions<Body>): WireAdapter => {
  const { format } = translator
  const { send, keepStreamEvents = false } = options
  if (typeof send !== "function") throw new TypeError("An adapter needs a send function")
  const secrets = [...(options.secrets ?? []), ...(send.secrets ?? [])]
  requireInteger("defaultMaxOutputTokens", options.defaultMaxOutputTokens, 1)
  const idleMillis = idleMillisOf(options.streamIdleTimeout ?? DEFAULT_IDLE_MILLIS)

  const adapter = async (call: ModelCall, { signal, onDeltas }: ModelContext) => {
    const thinking = unopenedThinking(options.vendor, call.model?.id)
    const handover = handovers.get(signal)
    const size = new AnswerSize(handover?.maxEventBytes)
    const reply = new Reply(format, onDeltas, size, keepStreamEvents, thinking === "expected")
    let sent: unknown
    try {
      signal.throwIfAborted()
      const request = translator.request(call)
      sent = await send(request, call.model ? { ...call, model: wellFormed(withoutConfiguredCap(call.model)) } : call, {
        signal
      })
      handover?.endWatch()
      await receive(sent, reply, signal, handover?.idleMillis ?? idleMillis)
      const read = format.read(reply.body(), transportIds(sent), request)
      const answer = thinking && "output" in read ? { ...read, output: withThinkingApart(read.output) } : read
      if (!reply.events?.length) return answer
      return { ...answer, extensions: [...(answer.extensions ?? []), WireExtensions.streamEvents.make(reply.events)] }
    } catch (thrown) {
      // An aborted SDK stream just ends, which would otherwise look like truncation.
      signal.throwIfAborted()
      throw classifyFailure(thrown, {
        secrets,
        headers: isResponse(sent) ? sent.headers : undefined,
        requestId: transportIds(sent).requestId,
        usage: format.usage(reply.partialBody())
      })
    }
  }
  return Object.assign(adapter, { profile: profileOf(translator, options) })
}
