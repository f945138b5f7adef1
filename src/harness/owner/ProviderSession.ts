import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Option from "effect/Option"
import type { Gauge } from "../../compaction/Gauge.js"
import { SummaryCall, type Written } from "../../compaction/SummaryCall.js"
import type { JournalCorrupt } from "../../contract/errors.js"
import { completeUsage, messagesTokens } from "../../contract/estimate.js"
import { logFailure } from "../../contract/logFailure.js"
import type { ModelError, ProviderError } from "../../contract/ModelError.js"
import type { ProviderEvent } from "../../contract/ProviderEvent.js"
import type { StoreError } from "../../contract/StoreError.js"
import { failed, violated } from "../../plan/endings.js"
import type { Action, Ending } from "../../plan/types.js"
import type { Host, Input, Proceed, Results, Suspend } from "../../provider/Provider.js"
import { drain } from "../../provider/produced.js"
import type { Driver } from "./Driver.js"
import type { Inbox } from "./Inbox.js"
import { loadPast, type Open, type Opening, openingOf, overheadOf } from "./opening.js"
import { isDelta, Protocol } from "./Protocol.js"
import { type Compactor, prepare } from "./prepare.js"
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
  /** Where the agent has a `context`. */
  #gauge: Gauge | undefined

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
    this.#gauge?.add({ role: "tool", content })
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
    const compactor: Compactor = {
      density: this.#gauge?.density,
      summarise: (input) => this.#summarise(input),
      record: (drafts) => this.#record(drafts)
    }
    const fiber = this.fork(
      Effect.matchCauseEffect(
        Effect.flatMap(loadPast(this.driver), (past) => prepare(this.driver, past, opening, compactor)),
        {
          onFailure: (cause) => Effect.sync(() => this.#cannotOpen(cause)),
          onSuccess: (opened) => {
            if ("kind" in opened) return Effect.sync(() => this.#break(opened))
            if (open.to === "shorten" && opened.drafts.length === 0) return Effect.sync(() => this.#break(open.orElse))
            return this.#listen(opened, protocol)
          }
        }
      )
    )
    this.#fiber = fiber
    fiber.addObserver((exit) => {
      this.timer.cancel(this.#linger)
      if (this.#protocol) this.inbox.post(protocol.lastWord(exit))
      this.#closed()
    })
  }

  #record(drafts: Opening["drafts"]): void {
    if (drafts.length > 0) this.inbox.post({ kind: "provider.opened", drafts })
  }

  /** A stream of its own, before the run's. Where that leaves the run unable to go on, the fiber ends here. */
  #summarise(input: Input): Written {
    const { key, env } = this.driver.journal
    const waiting = this.#protocol
    if (waiting === undefined) return Effect.interrupt
    const protocol = new Protocol(key.runId, env.limits)
    const call = new SummaryCall()
    const listen = this.#listen(
      { input, overhead: overheadOf(input), checkpoint: undefined, drafts: [] },
      protocol,
      call
    )
    return Effect.flatMap(Effect.exit(listen), (exit) => {
      this.timer.cancel(this.#linger)
      if (this.#protocol !== protocol) return Effect.interrupt
      const last = protocol.lastWord(exit)
      const result = call.result(last, key.runId)
      const isPausing = last.kind === "run.suspended" && this.inbox.suspended
      this.#protocol = isPausing ? undefined : waiting
      if (isPausing) this.inbox.post({ ...last, data: {} })
      else if (call.open > 0 && Either.isLeft(result)) this.#break(result.left)
      return this.#protocol ? Effect.succeed(result) : Effect.interrupt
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
    { input, overhead, checkpoint, drafts, gauge }: Opening,
    protocol: Protocol,
    summary?: SummaryCall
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
    this.#protocol &&= protocol
    this.#answers = answers
    this.#gauge = gauge
    this.#promptTokens = overhead + messagesTokens(input.transcript)
    this.#record(drafts)
    const events = Effect.suspend(() =>
      drain(
        checkpoint ? provider.resume(checkpoint, input, host) : provider.stream(input, host),
        (element, mayLinger) => this.#protocol === protocol && this.#receive(protocol, element, mayLinger, summary)
      )
    )
    return Effect.tapDefect(events, (cause) => logFailure("The provider failed", cause))
  }

  /** Deltas go straight to the listener, and cost no Effect. It says whether to go on listening. */
  #receive(protocol: Protocol, element: unknown, mayLinger: boolean, summary: SummaryCall | undefined): boolean {
    if (isDelta(element)) {
      const fault = protocol.delta(element)
      if (fault) return this.#break(fault)
      if (summary === undefined) this.driver.onDelta?.(element)
      return true
    }
    const event = protocol.event(element)
    if (!("runId" in event)) return this.#break(event)
    if (protocol.terminal === undefined) {
      const heard = summary ? summary.translate(event) : event
      if (heard) this.#post(heard)
      else if (event.kind === "tools.proposed") this.#answer(event.sequence, { _tag: "Suspend" })
    }
    // A terminal event counts only once the stream has ended. `Provider.make` ends its own with it.
    else if (mayLinger) {
      const ending = violated("after_terminal", `The provider's stream stayed open after ${event.kind}`, event)
      this.#linger = this.timer.set(this.driver.journal.env.limits.lingerTimeout, () => this.#break(ending))
    }
    return true
  }

  #post(event: ProviderEvent): void {
    if (event.kind === "model.completed" && !this.#nestedSteps.delete(event.data.step)) {
      const { usage, estimated } = completeUsage(event.data.usage, this.#promptTokens, event.data.output)
      this.#promptTokens = usage.inputTokens + usage.outputTokens
      if (!estimated) this.#gauge?.count(usage.inputTokens)
      this.#gauge?.add({ role: "assistant", content: event.data.output })
    } else if (event.kind === "tool.reported") {
      this.#gauge?.add({ role: "tool", content: [{ type: "tool-result", name: "", ...event.data }] })
    }
    if (event.kind !== "model.requested") this.inbox.post(event)
    else this.inbox.post({ promptTokens: this.#promptTokens, overfull: this.#gauge?.isOverfull, ...event })
  }

  #break(ending: Ending): false {
    this.#protocol = undefined
    this.inbox.post({ kind: "provider.broke", ending })
    return false
  }
}
