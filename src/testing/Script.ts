import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Json, JsonObject } from "../contract/Json.js"
import type { FinishReason, Message } from "../contract/Message.js"
import type { ModelErrorReason } from "../contract/ModelError.js"
import type { ToolResult } from "../contract/Tool.js"
import type { ReportedUsage } from "../contract/Usage.js"

export interface ScriptedCall {
  readonly name: string
  readonly input?: Json | undefined
  /** `call_<turn>_<index>` by default. */
  readonly id?: string | undefined
  /** Broken arguments, sent in place of `input`. */
  readonly rawInput?: string | undefined
  /** The provider runs the tool itself and asks for permission. Of the wire formats, only Responses can say this. */
  readonly hosted?: boolean | undefined
}

export interface ScriptedError {
  readonly reason: ModelErrorReason
  readonly message?: string | undefined
  readonly retryAfterMillis?: number | undefined
}

/** What the model does when it is called once. */
export interface Turn {
  readonly reasoning?: string | undefined
  /** A list arrives as that many deltas. */
  readonly text?: string | ReadonlyArray<string> | undefined
  /** Structured output, sent as JSON text. */
  readonly output?: Json | undefined
  readonly refusal?: string | undefined
  readonly calls?: ReadonlyArray<ScriptedCall> | undefined
  readonly finishReason?: FinishReason | undefined
  /** 10 tokens in and 5 out by default. `null` reports nothing. */
  readonly usage?: ReportedUsage | null | undefined
  readonly error?: ModelErrorReason | ScriptedError | undefined
  /** Waits on the Clock before answering. */
  readonly delay?: Duration.DurationInput | undefined
  /** Never finishes. With `cutAfter`, the stream stalls at that point. */
  readonly hang?: boolean | undefined
  /** The stream ends after this many events. */
  readonly cutAfter?: number | undefined
  /** The answer comes later. The fake gives this value as the reference; a Responses server answers `queued`. */
  readonly deferred?: Json | undefined
  /** Content blocks or output items that a Messages or Responses server sends first, as they are. */
  readonly native?: ReadonlyArray<JsonObject> | undefined
}

export interface RawRequest {
  readonly path: string
  readonly headers: Readonly<Record<string, string | ReadonlyArray<string> | undefined>>
  readonly body: JsonObject
}

/** What the model was asked. */
export interface Question {
  /** A server rebuilds this from the wire, where every result is text. */
  readonly prompt: ReadonlyArray<Message>
  /** The names of the tools on offer. */
  readonly tools: ReadonlyArray<string>
  readonly outputSchema?: JsonObject | undefined
  readonly maxOutputTokens?: number | undefined
  /** Present on a loopback server. */
  readonly request?: RawRequest | undefined
}

export interface ScriptContext extends Question {
  /** The number of assistant messages in the prompt, earlier runs of the session included. */
  readonly turn: number
  /** How often this same question came before, as it does in a retry. */
  readonly attempt: number
  /** The results of the last turn's calls. */
  readonly results: ReadonlyArray<ToolResult>
}

type Responder = (context: ScriptContext) => Turn | string

/** Turns in order, or a function that picks one. The prompt alone decides, so a script survives a restart. */
export type Script = ReadonlyArray<Turn | string | Responder> | Responder

/** A turn with its shorthands spelt out. */
export interface Played extends Turn {
  readonly text: ReadonlyArray<string>
  readonly calls: ReadonlyArray<ScriptedCall & { readonly id: string; readonly input: Json }>
  readonly finishReason: FinishReason
  readonly usage: ReportedUsage | undefined
  readonly error: (ScriptedError & { readonly message: string }) | undefined
}

const defaultUsage: ReportedUsage = { inputTokens: 10, outputTokens: 5 }

const spellOut = (turn: Turn, index: number): Played => {
  const { calls = [], output, refusal, usage = defaultUsage } = turn
  const error = typeof turn.error === "string" ? { reason: turn.error } : turn.error
  const natural = calls.length > 0 ? "tool-calls" : "stop"
  return {
    ...turn,
    text: output === undefined ? [turn.text ?? []].flat() : [JSON.stringify(output)],
    calls: calls.map(({ id, input = {}, ...call }, n) => ({ ...call, id: id ?? `call_${index}_${n}`, input })),
    finishReason: turn.finishReason ?? (refusal === undefined ? natural : "refusal"),
    usage: usage ?? undefined,
    error: error && { ...error, message: error.message ?? `Scripted failure: ${error.reason}` }
  }
}

export const entryOf = (script: Script, context: ScriptContext): Turn => {
  const entry = typeof script === "function" ? script : script[context.turn]
  const chosen = typeof entry === "function" ? entry(context) : entry
  if (typeof chosen === "string") return { text: chosen }
  return chosen ?? { error: { reason: "invalid_request", message: `The script has no turn ${context.turn}` } }
}

/** Picks the turn that answers a question, and waits out its delay. */
export const play = (script: Script, question: Question, attempt: number): Effect.Effect<Played> =>
  Effect.suspend(() => {
    const { prompt } = question
    const turn = prompt.reduce((count, message) => (message.role === "assistant" ? count + 1 : count), 0)
    const latest = prompt.findLast((message) => message.role === "assistant" || message.role === "tool")
    const results = latest?.role === "tool" ? latest.content.map((part) => part.result) : []
    const played = spellOut(entryOf(script, { ...question, turn, attempt, results }), turn)
    return played.delay === undefined ? Effect.succeed(played) : Effect.as(Effect.sleep(played.delay), played)
  })
