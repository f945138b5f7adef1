import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { Delta, Message, OutputPart } from "../contract/Message.js"
import type { ModelCall } from "../contract/ModelAdapter.js"
import type { DeferredOutcome, ModelCandidate } from "../contract/ModelCandidate.js"
import { ModelError, type ModelErrorReason } from "../contract/ModelError.js"
import { modelProvider } from "../model/layerModel.js"
import * as Model from "../model/Model.js"
import { type Events, type Host, type Input, Provider } from "../provider/Provider.js"
import { type Fault, forged, withFault } from "./faults.js"
import { type Played, play, type Script } from "./Script.js"

export interface Options extends Model.Options {
  /** Breaks the event contract in this way. */
  readonly fault?: Fault | undefined
}

const passing: ReadonlyArray<ModelErrorReason> = [
  "rate_limit",
  "overloaded",
  "server",
  "network",
  "timeout",
  "truncated"
]

const outputOf = ({ reasoning, text, refusal, calls }: Played): ReadonlyArray<OutputPart> => [
  ...(reasoning === undefined ? [] : [{ type: "reasoning", text: reasoning } as const]),
  ...(text.length === 0 ? [] : [{ type: "text", text: text.join("") } as const]),
  ...(refusal === undefined ? [] : [{ type: "refusal", text: refusal } as const]),
  ...calls.map(
    ({ id, name, input, rawInput, hosted }): OutputPart => ({
      type: "tool-call",
      id,
      name,
      ...(rawInput === undefined ? { input } : { input: null, rawInput }),
      ...(hosted ? { native: { effect: "write" } } : {})
    })
  )
]

const streamOf = (turn: Played): Stream.Stream<Delta | ModelCandidate | DeferredOutcome, ModelError> => {
  const { error, reasoning, finishReason, usage } = turn
  if (error !== undefined) return Stream.fail(new ModelError({ ...error, retryable: passing.includes(error.reason) }))
  if (turn.deferred !== undefined) return Stream.make({ type: "deferred", reference: turn.deferred } as const)
  const deltas = turn.text.map((text): Delta => ({ kind: "text.delta", text }))
  if (reasoning !== undefined) deltas.unshift({ kind: "reasoning.delta", text: reasoning })
  if (turn.hang) return Stream.concat(Stream.fromIterable(deltas.slice(0, turn.cutAfter)), Stream.never)
  return Stream.fromIterable([...deltas, { output: outputOf(turn), finishReason, usage }].slice(0, turn.cutAfter))
}

/** The script as a model, to put under `Model.retry` or `Model.fallback`. */
export const model = (script: Script, options: Model.Options = {}): Model.Model => {
  // A retry asks about the very same message object.
  const attempts = new WeakMap<Message | ModelCall, number>()
  const answer = (call: ModelCall) => {
    const { prompt, outputSchema } = call
    const asked = prompt.at(-1) ?? call
    const attempt = attempts.get(asked) ?? 0
    attempts.set(asked, attempt + 1)
    const tools = call.tools.map((tool) => tool.name)
    const question = { prompt, tools, outputSchema, maxOutputTokens: call.model?.controls?.maxOutputTokens }
    return Stream.unwrap(Effect.map(play(script, question, attempt), streamOf))
  }
  return Model.configure(Model.fromStream(answer, { provider: "fake", adapterVersion: "1" }), options)
}

/** A provider that follows a script, through the real tool loop. */
export const layer = (script: Script, options: Options = {}): Layer.Layer<Provider> =>
  Layer.effect(
    Provider,
    Effect.map(modelProvider(model(script, options)), (provider) =>
      options.fault === undefined ? provider : withFault(provider, options.fault)
    )
  )

/**
 * A provider that emits exactly these events, valid or not, and waits for the answer to each proposal. An event with
 * no `runId` or `sequence` gets the right one.
 */
export const layerEvents = (
  events: ReadonlyArray<object> | ((input: Input) => ReadonlyArray<object>),
  options: Model.Options = {}
): Layer.Layer<Provider> => {
  const stream = (input: Input, host: Host): Events => {
    const drafts = typeof events === "function" ? events(input) : events
    const numbered = drafts.map((draft, sequence) => forged({ runId: input.request.runId, sequence, ...draft }))
    return Stream.flatMap(Stream.fromIterable(numbered), (event): Events => {
      const wait = { "model.requested": host.modelPermit, "tools.proposed": host.toolResults }
      if (event.kind !== "model.requested" && event.kind !== "tools.proposed") return Stream.make(event)
      const answer = Effect.suspend((): Effect.Effect<unknown> => wait[event.kind](event.sequence))
      return Stream.concat(Stream.make(event), Stream.execute(answer))
    })
  }
  return Layer.effect(
    Provider,
    Effect.map(modelProvider(model([], options)), ({ manifest }) => ({
      manifest,
      stream,
      resume: (_, input, host) => stream(input, host)
    }))
  )
}
