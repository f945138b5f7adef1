import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Option from "effect/Option"
import type { JournalCorrupt } from "../../contract/errors.js"
import { completeUsage, messagesTokens } from "../../contract/estimate.js"
import { logFailure } from "../../contract/logFailure.js"
import type { ModelError, ProviderError } from "../../contract/ModelError.js"
import type { StoreError } from "../../contract/StoreError.js"
import { failed, violated } from "../../plan/endings.js"
import type { Action, Ending } from "../../plan/types.js"
import type { Host, Proceed, Results, Suspend } from "../../provider/Provider.js"
import { drain } from "../../provider/produced.js"
import type { Driver } from "./Driver.js"
import type { Inbox } from "./Inbox.js"
import { loadHistory, type Open, type Opening, openingOf, overheadOf } from "./opening.js"
import { isDelta, Protocol } from "./Protocol.js"
import type { Alarm, Timer } from "./Timer.js"

type Answer = Proceed | Results | Suspend

/** The provider's side of a run: opens its stream, checks and posts what it says, and gives it its answers. */
export class ProviderSession<R> {
  #fiber: Fiber.RuntimeFiber<unknown, unknown> | undefined
  /** Of the stream that is being listened to. */
  #protocol: Protocol | undefined
  /** By the sequence number of their proposal: an answer, or whoever waits for it. Either may come first. */
  #answers = new Map<number, Answer | ((answer: Effect.Effect<Answer>) => void)>()
  /** The size of the next prompt, as far as it is known. */
  #promptTokens = 0
  readonly #nestedSteps = new Set<number>()
  #linger: Alarm | undefined

  constructor(
    readonly driver: Driver<R>,
    readonly inbox: Inbox,
    readonly timer: Timer,
    readonly fork: <A, E>(work: Effect.Effect<A, E>) => Fiber.RuntimeFiber<A, E>
  ) {}

  permit({ of, step, maxOutputTokens }: Extract<Action, { readonly _tag: "Permit" }>): void {
    if (of.data.nested) this.#nestedSteps.add(step)
    this.#protocol?.newStep()
    this.#answer(of.sequence, { _tag: "Proceed", step, maxOutputTokens })
  }

  giveResults(sequence: number, results: Results["results"]): void {
    const content = results.flatMap((result) =>
      result.status === "granted" ? [] : ({ type: "tool-result", id: "", name: "", result } as const)
    )
    this.#promptTokens += messagesTokens([{ role: "tool", content }])
    this.#answer(sequence, { _tag: "Results", results })
  }

  suspend(sequence: number): void {
    this.inbox.suspended = true
    this.#answer(sequence, { _tag: "Suspend" })
  }

  /** One that will not stop is left behind, after as long as a write may take and a stream may linger. */
  stop(): void {
    const { writeGrace, lingerTimeout } = this.driver.journal.env.limits
    this.#protocol = undefined
    if (!this.inbox.providerOpen) return
    this.#fiber?.unsafeInterruptAsFork(FiberId.none)
    this.timer.set(writeGrace + lingerTimeout, this.#closed)
  }

  readonly #closed = (): void => {
    this.#protocol = undefined
    this.inbox.providerOpen = false
    this.inbox.ring()
  }

  #answer(sequence: number, answer: Answer): void {
    const waiting = this.#answers.get(sequence)
    this.inbox.providersTurnSince = this.driver.journal.now()
    if (typeof waiting === "function") {
      this.#answers.delete(sequence)
      waiting(Effect.succeed(answer))
    } else this.#answers.set(sequence, answer)
  }

  open(open: Open): void {
    const { journal } = this.driver
    const opening = openingOf(this.driver, open)
    const protocol = new Protocol(journal.key.runId, journal.env.limits)
    this.#protocol = protocol
    this.inbox.providersTurnSince = journal.now()
    this.inbox.providerOpen = true
    const fiber = this.fork(
      Effect.matchCauseEffect(Effect.map(loadHistory(this.driver), opening), {
        onFailure: (cause) => Effect.sync(() => this.#cannotOpen(cause)),
        onSuccess: (opened) =>
          open.to === "shorten" && opened.drafts.length === 0
            ? Effect.sync(() => this.#break(open.orElse))
            : this.#listen(opened, protocol)
      })
    )
    this.#fiber = fiber
    fiber.addObserver((exit) => {
      this.timer.cancel(this.#linger)
      if (this.#protocol) this.inbox.post(protocol.lastWord(exit))
      this.#closed()
    })
  }

  /** This is no fault of the provider's. A run whose history does not verify ends, so as not to hold its session. */
  #cannotOpen(cause: Cause.Cause<StoreError | JournalCorrupt>): void {
    if (this.#protocol === undefined) return
    this.#protocol = undefined
    const error = Option.getOrUndefined(Cause.failureOption(cause))
    if (error?._tag !== "JournalCorrupt") {
      this.inbox.breakdown ??= cause as Cause.Cause<StoreError>
      return
    }
    this.inbox.refusal = error
    this.#break(failed({ _tag: "JournalCorrupt", message: error.message }))
  }

  #listen(
    { input, checkpoint, drafts }: Opening,
    protocol: Protocol
  ): Effect.Effect<unknown, ModelError | ProviderError> {
    const { provider } = this.driver
    const answers = new Map()
    const take = <A extends Answer>(sequence: number): Effect.Effect<A> =>
      Effect.async((resume) => {
        const given = answers.get(sequence)
        if (answers.delete(sequence) && typeof given !== "function") resume(Effect.succeed(given))
        else answers.set(sequence, resume)
      })
    const host: Host = { modelPermit: take, toolResults: take }
    this.#answers = answers
    this.#promptTokens = overheadOf(input) + messagesTokens(input.transcript)
    if (drafts.length > 0) this.inbox.post({ kind: "provider.opened", drafts })
    const events = Effect.suspend(() =>
      drain(
        checkpoint ? provider.resume(checkpoint, input, host) : provider.stream(input, host),
        (element, mayLinger) => this.#protocol === protocol && this.#receive(protocol, element, mayLinger)
      )
    )
    return Effect.tapDefect(events, (cause) => logFailure("The provider failed", cause))
  }

  /** Deltas go straight to the listener, and cost no Effect. It says whether to go on listening. */
  #receive(protocol: Protocol, element: unknown, mayLinger: boolean): boolean {
    if (isDelta(element)) {
      const fault = protocol.delta(element)
      if (fault) return this.#break(fault)
      this.driver.onDelta?.(element)
      return true
    }
    const event = protocol.event(element)
    if (!("runId" in event)) return this.#break(event)
    if (event.kind === "model.completed" && !this.#nestedSteps.delete(event.data.step)) {
      const { usage } = completeUsage(event.data.usage, this.#promptTokens, event.data.output)
      this.#promptTokens = usage.inputTokens + usage.outputTokens
    }
    if (event.kind === "model.requested") this.inbox.post({ promptTokens: this.#promptTokens, ...event })
    else if (protocol.terminal === undefined) this.inbox.post(event)
    // A terminal event counts only once the stream has ended. `Provider.make` ends its own with it.
    else if (mayLinger) {
      const ending = violated("after_terminal", `The provider's stream stayed open after ${event.kind}`, event)
      this.#linger = this.timer.set(this.driver.journal.env.limits.lingerTimeout, () => this.#break(ending))
    }
    return true
  }

  #break(ending: Ending): false {
    this.#protocol = undefined
    this.inbox.post({ kind: "provider.broke", ending })
    return false
  }
}
