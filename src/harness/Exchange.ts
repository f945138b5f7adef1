import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Stream from "effect/Stream"
import type { Draft } from "../contract/AgentEvent.js"
import type { ProviderEvent } from "../contract/ProviderEvent.js"
import { pendingOf } from "../lifecycle/pending.js"
import type { Events, Host, Proceed, Results, Suspend } from "../provider/Provider.js"
import { withPull } from "../provider/produced.js"
import { type Activation, commit, type Halt, overLimit, Stop } from "./Activation.js"
import { pendingIdFor } from "./calls.js"
import { recordReport } from "./execute.js"
import { admit, closeForgottenCalls, gate } from "./gate.js"
import { chargeFor, permitFor } from "./meter.js"
import { isDelta, Protocol, type Terminal, violated } from "./Protocol.js"

type EventOf<Kind> = Extract<ProviderEvent, { readonly kind: Kind }>

const suspend: Suspend = { _tag: "Suspend" }

/** Answers by the sequence number of their proposal. Either side may come first. */
class Answers<A> {
  readonly #given = new Map<number, Effect.Effect<A>>()
  readonly #waiting = new Map<number, (answer: Effect.Effect<A>) => void>()

  readonly take = (sequence: number): Effect.Effect<A> =>
    Effect.async((resume) => {
      this.#waiting.set(sequence, resume)
      this.#match(sequence)
    })

  give(sequence: number, answer: A): void {
    this.#given.set(sequence, Effect.succeed(answer))
    this.#match(sequence)
  }

  #match(sequence: number): void {
    const answer = this.#given.get(sequence)
    const resume = this.#waiting.get(sequence)
    if (answer === undefined || resume === undefined) return
    this.#given.delete(sequence)
    this.#waiting.delete(sequence)
    resume(answer)
  }
}

/** One provider stream, from its first event to its end: checks each event, records it, and answers proposals. */
export class Exchange<R> {
  /** Whether the provider has been told to suspend, or has deferred a call. */
  pausing = false
  #lingerTimer: Fiber.Fiber<unknown> | undefined
  readonly #protocol: Protocol
  readonly #permits = new Answers<Proceed | Suspend>()
  readonly #results = new Answers<Results | Suspend>()
  readonly host: Host = { modelPermit: this.#permits.take, toolResults: this.#results.take }

  constructor(readonly activation: Activation<R>) {
    this.#protocol = new Protocol(activation.journal.key.runId, activation.limits)
  }

  /** Gives the terminal event, once the stream has ended. After a failure the calling fiber must end. */
  consume(events: Events): Effect.Effect<Terminal, Halt | Stream.Stream.Error<Events>, R> {
    this.activation.waitingSince = this.activation.journal.now()
    const consumed = withPull(events, (pull) => {
      const next: Effect.Effect<Terminal, Halt | Stream.Stream.Error<Events>, R> = Effect.flatMap(pull, (elements) =>
        elements ? this.#receive(elements.values(), next) : this.#terminal()
      )
      return next
    })
    return Effect.tap(consumed, () => this.#lingerTimer && Fiber.interruptFork(this.#lingerTimer))
  }

  #terminal(): Effect.Effect<Terminal, Stop> {
    const { terminal } = this.#protocol
    if (terminal) return Effect.succeed(terminal)
    return Effect.fail(violated("missing_terminal", "The provider's stream ended with no terminal event"))
  }

  /** Deltas are handled in a plain loop, since an Effect for each would cost more than all the rest. */
  #receive<A, E>(elements: Iterator<unknown>, then: Effect.Effect<A, E, R>): Effect.Effect<A, E | Halt, R> {
    for (let next = elements.next(); !next.done; next = elements.next()) {
      if (!isDelta(next.value)) {
        const event = this.#protocol.event(next.value)
        if (event instanceof Stop) return Effect.fail(event)
        return Effect.flatMap(this.#handle(event), () => this.#receive(elements, then))
      }
      const stop = this.#protocol.delta(next.value)
      if (stop) return Effect.fail(stop)
      this.activation.onDelta?.(next.value)
    }
    return then
  }

  #handle(event: ProviderEvent): Effect.Effect<unknown, Halt, R> {
    const { journal } = this.activation
    const { extensions } = event
    switch (event.kind) {
      case "model.requested":
        return this.#answer(this.#permits, event, () => this.#permit(event))
      case "tools.proposed":
        return this.#answer(this.#results, event, () => this.#gate(event))
      case "model.completed":
      case "model.failed":
        return Effect.flatMap(chargeFor(journal, event), (draft) => {
          const nested = journal.state.steps.find(({ step }) => step === draft.data.step)?.nested
          if (draft.kind === "model.completed" && !nested) {
            this.activation.promptTokens = draft.data.usage.inputTokens + draft.data.usage.outputTokens
          }
          return this.#record(draft, event)
        })
      case "model.deferred": {
        this.pausing = true
        const pendingId = pendingIdFor(journal, "deferred", event.data.step)
        return this.#record({ kind: event.kind, data: { ...event.data, pendingId }, extensions }, event)
      }
      case "tool.reported":
        return this.#report(event)
      case "note":
        return this.#note(event)
      case "run.suspended":
      case "run.completed":
      case "run.failed":
        return this.#limitLinger(event)
    }
  }

  #record(draft: Draft, cause: ProviderEvent): Effect.Effect<void, Stop> {
    const stop = recordFromProvider(this.activation, draft, cause)
    return stop ? Effect.fail(stop) : Effect.void
  }

  #note(event: ProviderEvent): Effect.Effect<void, Stop> {
    const { extensions } = event
    return extensions?.length ? this.#record({ kind: "provider.noted", data: {}, extensions }, event) : Effect.void
  }

  #answer<A extends { readonly _tag: string }>(
    answers: Answers<A | Suspend>,
    { sequence }: ProviderEvent,
    decide: () => Effect.Effect<A | Suspend, Halt, R>
  ): Effect.Effect<void, Halt, R> {
    // Once one proposal has to wait, nothing else may start.
    if (this.pausing) return Effect.sync(() => answers.give(sequence, suspend))
    this.activation.waitingSince = undefined
    return Effect.map(decide(), (answer) => {
      this.pausing = answer._tag === "Suspend"
      this.activation.waitingSince = this.activation.journal.now()
      answers.give(sequence, answer)
    })
  }

  #permit(event: EventOf<"model.requested">): Effect.Effect<Proceed | Suspend, Halt> {
    const { journal } = this.activation
    if (pendingOf(journal.state).length > 0) return Effect.succeed(suspend)
    if (!event.data.nested) closeForgottenCalls(journal)
    this.#protocol.newStep()
    return Effect.flatMap(permitFor(this.activation, event.data), ({ kind, data }) => {
      const stop = recordFromProvider(this.activation, { kind, data, extensions: event.extensions }, event)
      const permit: Proceed = { _tag: "Proceed", step: data.step, maxOutputTokens: data.maxOutputTokens }
      return stop ? Effect.fail(stop) : Effect.as(commit(this.activation), permit)
    })
  }

  #gate(event: EventOf<"tools.proposed">): Effect.Effect<Results | Suspend, Halt, R> {
    const callIds: Array<string> = []
    for (const proposal of event.data.calls) {
      const admitted = admit(this.activation, proposal, event.data.nested)
      if (typeof admitted !== "string") return Effect.fail(violated(admitted.reason, admitted.message, event))
      callIds.push(admitted)
    }
    return Effect.zipRight(this.#note(event), gate(this.activation, callIds))
  }

  #report(event: EventOf<"tool.reported">): Effect.Effect<void, Halt> {
    const { journal } = this.activation
    const { id, result } = event.data
    const call = journal.state.calls.find(
      (open) => open.native && open.stage._tag === "Started" && open.providerCallId === id
    )
    if (call === undefined)
      return Effect.fail(violated("illegal_transition", `No native call ${id} was granted`, event))
    recordReport(journal, call, result)
    if (result.status === "uncertain" && call.effect !== "read") this.pausing = true
    return Effect.zipRight(this.#note(event), commit(this.activation))
  }

  #limitLinger(event: Terminal): Effect.Effect<unknown> {
    const { halted, limits } = this.activation
    const lingered = () => violated("after_terminal", `The provider's stream stayed open after ${event.kind}`, event)
    const timer = Effect.zipRight(Effect.sleep(limits.lingerTimeout), Deferred.failSync(halted, lingered))
    return Effect.tap(Effect.fork(timer), (fiber) => {
      this.#lingerTimer = fiber
    })
  }
}

/** Why an event that a provider caused is too large to record, if it is. */
export const oversized = <R>({ limits }: Activation<R>, body: string): Stop | undefined =>
  // A character takes at most three bytes, so most bodies need no counting.
  body.length * 3 > limits.maxEventBytes && Buffer.byteLength(body) > limits.maxEventBytes
    ? overLimit(limits, "maxEventBytes", "The provider sent an event that is too large")
    : undefined

/** Stages an event that a provider caused, or says why the run has to stop instead. */
const recordFromProvider = <R>(activation: Activation<R>, draft: Draft, cause: ProviderEvent): Stop | undefined => {
  const body = activation.journal.encode(draft)
  const tooLarge = oversized(activation, body)
  if (tooLarge) return tooLarge
  const violation = activation.journal.stageBody(body)
  return violation && violated(violation.reason, violation.message, cause)
}
