import { Effect } from "effect"
import type { AgentEvent, RunOutcome, RunStore } from "effect-harness"
import type { Scenario } from "./scenario.js"

export const faultKinds = ["crash", "freeze", "append_fails", "append_commits_and_fails"] as const
export type FaultKind = (typeof faultKinds)[number]

/** A moment at which a process touches the outside world. */
export type Boundary = "before_append" | "after_append" | "before_effect" | "after_effect" | "model_call"

export const fits = (fault: FaultKind, boundary: Boundary): boolean =>
  fault === "append_fails"
    ? boundary === "before_append"
    : fault !== "append_commits_and_fails" || boundary === "after_append"

export const key = { tenantId: "acme", runId: "r1" }

export class Tally {
  readonly #counts = new Map<string, number>()
  add(tag: string): number {
    this.#counts.set(tag, this.of(tag) + 1)
    return this.of(tag)
  }
  of(tag: string): number {
    return this.#counts.get(tag) ?? 0
  }
}

/** What really happened, kept apart from the journal so that it can contradict it. */
export class World {
  readonly boundaries: Array<Boundary> = []
  readonly violations: Array<string> = []
  readonly starts = new Tally()
  readonly effects = new Tally()
  readonly keys = new Map<string, string>()
  modelCalls = 0

  // What people did. An answer counts as given once it is sent, since a failed append may still have committed.
  readonly asked = new Map<string, number>()
  readonly approved = new Map<string, number>()
  readonly retries = new Tally()
  // What the harness acknowledged.
  readonly rejected = new Map<string, number>()
  readonly answered = new Set<string>()
  readonly events: Array<AgentEvent> = []
  readonly outcomes: Array<RunOutcome<unknown>> = []
  cancelled = false

  readonly timeToCancel = Effect.unsafeMakeLatch(false)

  constructor(
    readonly scenario: Scenario,
    readonly faults: ReadonlyMap<number, FaultKind>,
    readonly store: RunStore.Service
  ) {}

  #tick = 0

  /** Orders things that happen within one millisecond. */
  now(): number {
    return ++this.#tick
  }

  /** Notes when something was first said about a call. */
  say(said: Map<string, number>, tag: string): void {
    if (!said.has(tag)) said.set(tag, this.now())
  }

  demand(holds: boolean, invariant: string): void {
    if (!holds) this.violations.push(invariant)
  }

  /** The fault that strikes at this boundary, if any. */
  cross(boundary: Boundary): FaultKind | undefined {
    const index = this.boundaries.push(boundary) - 1
    if (index === this.scenario.cancelAt) this.timeToCancel.unsafeOpen()
    const fault = this.faults.get(index)
    return fault && fits(fault, boundary) ? fault : undefined
  }
}
