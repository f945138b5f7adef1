import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { clip, describeParseError } from "../contract/describe.js"
import { isJson, type Json } from "../contract/Json.js"
import type { Delta } from "../contract/Message.js"
import { ProviderEvent } from "../contract/ProviderEvent.js"
import type { LifecycleViolation } from "../contract/RunFailure.js"
import { failed, overLimit, type Stop } from "./Activation.js"
import type { ResolvedLimits } from "./settings.js"

export type Terminal = Extract<ProviderEvent, { readonly kind: "run.suspended" | "run.completed" | "run.failed" }>

const MAX_KEPT_EVENT_LENGTH = 64 * 1024
// So that a flood of empty deltas reaches the limit too.
const DELTA_OVERHEAD = 16

/** An offending event may be anything at all, and has to be stored. */
const keepable = (event: unknown): Json => {
  try {
    const text = JSON.stringify(event) ?? String(event)
    const copy: unknown = text.length <= MAX_KEPT_EVENT_LENGTH ? JSON.parse(text) : undefined
    return isJson(copy) ? copy : clip(text, MAX_KEPT_EVENT_LENGTH)
  } catch {
    return "[an event that cannot be written as JSON]"
  }
}

export const violated = (reason: LifecycleViolation["reason"], message: string, event?: unknown): Stop =>
  failed({
    _tag: "LifecycleViolation",
    reason,
    message: clip(message),
    event: event === undefined ? event : keepable(event)
  })

export const isDelta = (element: unknown): element is Delta =>
  Predicate.isRecord(element) &&
  (element.kind === "text.delta" || element.kind === "reasoning.delta") &&
  typeof element.text === "string"

const decode = Schema.decodeUnknownEither(ProviderEvent)

/** Checks the form, order and volume of one provider stream. What an event means is the state machine's to check. */
export class Protocol {
  terminal: Terminal | undefined
  #next = 0
  #eventsInStep = 0
  #deltaSizeInStep = 0

  constructor(
    readonly runId: string,
    readonly limits: ResolvedLimits
  ) {}

  delta(delta: Delta): Stop | undefined {
    if (this.terminal) return violated("after_terminal", `A delta came after ${this.terminal.kind}`, delta)
    this.#deltaSizeInStep += delta.text.length + DELTA_OVERHEAD
    if (this.#deltaSizeInStep <= this.limits.maxEventBytes) return undefined
    return overLimit(this.limits, "maxEventBytes", "The provider streamed too much text in one step")
  }

  event(element: unknown): ProviderEvent | Stop {
    if (this.terminal) return violated("after_terminal", `An event came after ${this.terminal.kind}`, element)
    const decoded = decode(element)
    if (Either.isLeft(decoded)) {
      return violated("malformed_event", `Not a provider event: ${describeParseError(decoded.left)}`, element)
    }
    const event = decoded.right
    if (event.runId !== this.runId) return violated("wrong_run", `An event is not for run ${this.runId}`, element)
    if (event.sequence !== this.#next) {
      return violated("wrong_sequence", `Event ${event.sequence} came where ${this.#next} was due`, element)
    }
    this.#next++
    if (event.kind === "run.suspended" || event.kind === "run.completed" || event.kind === "run.failed") {
      this.terminal = event
    }
    return this.#flooded(event) ?? event
  }

  #flooded(event: ProviderEvent): Stop | undefined {
    const { limits } = this
    const calls = event.kind === "tools.proposed" ? event.data.calls.length : 0
    if (calls > limits.maxCallsPerStep)
      return overLimit(limits, "maxCallsPerStep", `The model made ${calls} calls at once`)
    this.#eventsInStep += 1 + calls
    if (this.#eventsInStep <= limits.maxEventsPerStep) return undefined
    return overLimit(limits, "maxEventsPerStep", "The provider sent too many events between two model calls")
  }

  /** A model call was permitted. Budgets bound those, so the flood counts can start again. */
  newStep(): void {
    this.#eventsInStep = 0
    this.#deltaSizeInStep = 0
  }
}
