import type { Agent } from "../../../agent/Agent.js"
import type { RunRequest } from "../../../contract/RunRequest.js"
import type { Environment } from "../../../harness/Environment.js"
import type { Service as Provider } from "../../../provider/Provider.js"
import type { Boundary, Fault, Plan, PlannedTurn } from "../Plan.js"
import { Link } from "./Link.js"
import type { Time } from "./Time.js"
import { Timeline } from "./Timeline.js"

/** An agent whose services are in the context. */
export type Subject = Agent<unknown>

export interface Setting {
  readonly plan: Plan
  readonly request: RunRequest
  /** In the order in which they take the run up. The last one stays. */
  readonly agents: readonly [Subject, ...Array<Subject>]
  readonly env: Omit<Environment, "verified">
  readonly time: Time
  readonly wrapProvider: (provider: Provider) => Provider
}

/** What a boundary is about. An append is about each of its events. */
export type Mark = Pick<Fault, "call" | "step" | "event">

/** What became of one call, whatever the journal says. */
export interface Truth {
  readonly tool: string
  readonly key: string | undefined
  /** Whether every attempt had a person's approval. */
  approved: boolean
  starts: number
  /** Attempts that returned, and attempts that said they had changed nothing. The rest may have done anything. */
  returned: number
  rejected: number
}

const isAbout = (fault: Fault, mark: Mark): boolean =>
  (["call", "step", "event"] as const).every((field) => fault[field] === undefined || fault[field] === mark[field])

/** What really happened, kept apart from the journal so that it can contradict it. */
export class World {
  readonly timeline: Timeline
  readonly boundaries: Array<Boundary> = []
  readonly struck: Array<Fault> = []
  readonly violations = new Set<string>()
  /** The latest run. */
  link: Link
  /** By number, whichever runs they ran in. */
  readonly calls = new Map<number, Truth>()
  /** The script's turns as the model last played them. */
  readonly played = new Map<number, PlannedTurn>()
  modelDownUntil = Number.NEGATIVE_INFINITY

  // An answer counts as given once it is sent, since an append that failed may still have committed.
  readonly approvals = new Set<string>()
  readonly retries = new Map<number, Set<string>>()

  /** Those that have yet to strike, with how many more moments each lets pass. */
  readonly #faults: Array<{ readonly fault: Fault; wait: number }>

  constructor(readonly setting: Setting) {
    this.link = new Link({ tenantId: setting.request.tenantId, runId: setting.request.runId })
    this.timeline = new Timeline(setting.time)
    this.#faults = (setting.plan.faults ?? []).map((fault) => ({ fault, wait: fault.nth ?? 1 }))
  }

  demand(holds: boolean, invariant: string): void {
    if (!holds) this.violations.add(invariant)
  }

  /** The fault that strikes at this boundary, if any. Of two, the second waits for the next moment that fits. */
  cross(boundary: Boundary, marks: ReadonlyArray<Mark>): Fault | undefined {
    this.boundaries.push(boundary)
    const [due] = this.#faults.filter(
      (entry) =>
        Object.values(entry.fault).includes(boundary) &&
        marks.some((mark) => isAbout(entry.fault, mark)) &&
        --entry.wait <= 0
    )
    if (due === undefined) return undefined
    this.#faults.splice(this.#faults.indexOf(due), 1)
    this.struck.push(due.fault)
    return due.fault
  }
}
