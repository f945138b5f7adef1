import * as Cause from "effect/Cause"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { describeParseError, describeToolError } from "../../contract/describe.js"
import type { Delta } from "../../contract/Message.js"
import type { ModelError, ProviderError } from "../../contract/ModelError.js"
import { ProviderEvent } from "../../contract/ProviderEvent.js"
import { eventTooLarge, failed, overLimit, violated } from "../../plan/endings.js"
import type { Ending, Fact, Said } from "../../plan/types.js"
import { failureEvent } from "../../provider/make.js"
import type { ResolvedLimits } from "../settings.js"

type Terminal = Said<"run.suspended" | "run.completed" | "run.failed">

// So that a flood of empty deltas reaches the limit too.
const DELTA_OVERHEAD = 16

const broke = (ending: Ending): Fact => ({ kind: "provider.broke", ending })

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

  delta(delta: Delta): Ending | undefined {
    if (this.terminal) return violated("after_terminal", `A delta came after ${this.terminal.kind}`, delta)
    this.#deltaSizeInStep += delta.text.length + DELTA_OVERHEAD
    if (this.#deltaSizeInStep <= this.limits.maxEventBytes) return undefined
    return overLimit(this.limits, "maxEventBytes", "The provider streamed too much text in one step")
  }

  event(element: unknown): ProviderEvent | Ending {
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

  #flooded(event: ProviderEvent): Ending | undefined {
    const { limits } = this
    const calls = event.kind === "tools.proposed" ? event.data.calls.length : 0
    if (calls > limits.maxCallsPerStep)
      return overLimit(limits, "maxCallsPerStep", `The model made ${calls} calls at once`)
    this.#eventsInStep += 1 + calls
    if (this.#eventsInStep <= limits.maxEventsPerStep) return undefined
    return overLimit(limits, "maxEventsPerStep", "The provider sent too many events between two model calls")
  }

  /** How the stream ended. Whatever a provider throws, fails with or does to its own fiber leads to an outcome. */
  lastWord(exit: Exit.Exit<unknown, ModelError | ProviderError>): Fact {
    const last = Exit.isSuccess(exit) ? this.terminal : this.#failure(exit.cause)
    if (last === undefined)
      return broke(violated("missing_terminal", "The provider's stream ended with no terminal event"))
    if (!("runId" in last)) return broke(last)
    const isTooLarge = Buffer.byteLength(JSON.stringify(last)) > this.limits.maxEventBytes
    return isTooLarge ? broke(eventTooLarge(this.limits)) : last
  }

  #failure(cause: Cause.Cause<ModelError | ProviderError>): Terminal | Ending {
    const error = Option.getOrUndefined(Cause.failureOption(cause))
    if (error?._tag !== "ModelError" && error?._tag !== "ProviderError") {
      const message = Cause.isInterruptedOnly(cause)
        ? "The provider interrupted itself"
        : describeToolError(Cause.squash(cause))
      return failed({ _tag: "ProviderError", message })
    }
    const event = Either.getOrUndefined(decode({ runId: this.runId, sequence: this.#next, ...failureEvent(error) }))
    if (event?.kind === "run.failed") return event
    return failed({ _tag: "ProviderError", message: "The provider failed with an error that is not well formed" })
  }

  /** A model call was permitted. Budgets bound those, so the flood counts can start again. */
  newStep(): void {
    this.#eventsInStep = 0
    this.#deltaSizeInStep = 0
  }
}
