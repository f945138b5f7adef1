import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { JournalCorrupt } from "../../contract/errors.js"
import type { ToolResult } from "../../contract/Tool.js"
import type { GuardVerdict } from "../../guards/contract.js"
import type { State } from "../../lifecycle/State.js"
import type { Acceptance, Attempt, Ending, Fact, FactOf, Known } from "../../plan/types.js"
import type { Finding } from "../../teams/contract.js"
import type { OwnerError } from "./Driver.js"

const endsStep = ({ kind }: Fact): boolean =>
  kind === "model.completed" || kind === "model.failed" || kind === "model.deferred"

/** Where the provider, the tools, the timer and the store leave word for the owner. The planner reads it as `Known`. */
export class Inbox implements Known {
  readonly attempts = new Map<string, Attempt>()
  readonly reconciled = new Map<string, ToolResult | null>()
  readonly accepted = new Map<number, Acceptance>()
  readonly guarded = new Map<string, GuardVerdict | "seen">()
  readonly children = new Map<string, { readonly found: Finding; readonly driven: boolean }>()
  readonly unmatched: Set<string>
  working = 0
  providerOpen = false
  providersTurnSince = 0
  suspended = false
  reopening = false
  openedAtHandoff = 0
  stop: Known["stop"]
  workStopped = false
  saveDue = false
  /** A fault of the store or the harness. It stops all writing, and reaches the caller. */
  breakdown: Cause.Cause<OwnerError> | undefined
  /** Reaches the caller once the run has ended over it. */
  refusal: JournalCorrupt | undefined

  /** Those before `#taken` have been dealt with, and are kept until that is durable. */
  readonly #facts: Array<Fact> = [{ kind: "run.claimed" }]
  #taken = 0
  readonly #postponed: Array<Fact> = []
  #heardLength = 0
  #hasChanged = false
  #wake: ((done: Effect.Effect<void>) => void) | undefined

  constructor(state: State) {
    this.unmatched = new Set(state.calls.map(({ callId }) => callId))
  }

  get fact(): Fact | undefined {
    return this.#facts[this.#taken]
  }

  /** Waits until something has been left here since `look`. It needs no finalizer, which is most of what a Latch costs. */
  readonly changed: Effect.Effect<void> = Effect.async((resume) => {
    if (this.#hasChanged) resume(Effect.void)
    else this.#wake = resume
  })

  /** Waits until no job and no provider is left. */
  readonly stillness: Effect.Effect<void> = Effect.suspend(() => {
    this.look()
    return this.working === 0 && !this.providerOpen ? Effect.void : Effect.zipRight(this.changed, this.stillness)
  })

  look(): void {
    this.#hasChanged = false
  }

  /** Follows every change that does not come from the loop itself. */
  ring(): void {
    const wake = this.#wake
    this.#hasChanged = true
    this.#wake = undefined
    wake?.(Effect.void)
  }

  post(fact: Fact): void {
    this.#facts.push(fact)
    if (endsStep(fact)) this.#facts.push(...this.#postponed.splice(0))
    this.ring()
  }

  stopWith(stop: Ending | "interrupted"): void {
    this.stop ??= stop
    this.ring()
  }

  /** A length of 0 says that the run is gone. */
  readonly hearOfLength = (length: number): void => {
    this.#heardLength = Math.max(this.#heardLength, length || Number.POSITIVE_INFINITY)
    this.ring()
  }

  hasNewsAfter(length: number): boolean {
    const heard = this.#heardLength
    this.#heardLength = 0
    return heard > length
  }

  takeFact(): Fact | undefined {
    return this.#facts[this.#taken++]
  }

  /** Nothing that a provider says counts after its first fault. */
  rejectFact(ending: Ending): void {
    this.#facts.length = this.#taken
    this.#facts.push({ kind: "provider.broke", ending })
  }

  match(batch: FactOf<"tools.proposed">, callIds: ReadonlyArray<string>): void {
    batch.callIds = new Set(callIds)
    for (const callId of callIds) this.unmatched.delete(callId)
  }

  postponeFact(): void {
    const request = this.#facts.splice(this.#taken, 1)
    const end = this.#facts.findIndex((fact, index) => index >= this.#taken && endsStep(fact))
    if (end === -1) this.#postponed.push(...request)
    else this.#facts.splice(end + 1, 0, ...request)
  }

  restoreFacts(): void {
    this.#taken = 0
  }

  /** After a quota has refused an append. What rested on a counter's level has to be asked again. */
  forgetLevels({ calls }: State): void {
    for (const fact of this.#facts) if (fact.kind === "model.requested") fact.levels = undefined
    for (const [callId, { decisions, end }] of this.attempts) {
      const isUnspent = decisions >= (calls.find((call) => call.callId === callId)?.decisions ?? 0)
      if (isUnspent && end === undefined) this.attempts.delete(callId)
    }
  }

  /** Forgets what the journal now holds. */
  saved({ calls }: State): void {
    this.#facts.splice(0, this.#taken)
    this.#taken = 0
    this.saveDue = false
    for (const callId of this.attempts.keys()) {
      if (!calls.some((call) => call.callId === callId && call.stage._tag !== "Finished")) this.attempts.delete(callId)
    }
  }
}
