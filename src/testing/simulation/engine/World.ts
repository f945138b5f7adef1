import type { Agent } from "../../../agent/Agent.js"
import type { Decision } from "../../../agent/Policy.js"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { Json } from "../../../contract/Json.js"
import type { RunRequest } from "../../../contract/RunRequest.js"
import type { Environment } from "../../../harness/Environment.js"
import type { Service as Provider } from "../../../provider/Provider.js"
import type { Take } from "../../../quotas/Quota.js"
import { type Boundary, type Fault, type FaultKind, kindOf, type Plan, type PlannedCall } from "../Plan.js"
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
  readonly env: Omit<Environment, "verified" | "quotaLines">
  readonly time: Time
  readonly wrapProvider: (provider: Provider) => Provider
}

/** What a boundary is about. An append is about each of its events. */
export type Mark = Pick<Fault, "under" | "call" | "step" | "event">

/** What a call's quota rule said that it takes, and of which of the store's counters. */
export interface Taking extends Take {
  readonly counter: string
}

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
  /** Of its first attempt. A person has let it exceed those that are `covered`. */
  takes: ReadonlyArray<Taking & { readonly covered: boolean }>
}

/** What the agent's own code last said of one input of one tool. */
export interface Said {
  /** The input, as canonical JSON. */
  readonly json?: string
  decision?: Decision | undefined
  takes?: ReadonlyArray<Taking>
}

/** A job that a waiting tool has started. */
export interface Started {
  readonly token: string
  /** A result that may fit. */
  readonly output: Json
}

const fields = ["call", "step", "event"] as const

/** A fault that names no place strikes in any run of the tree. */
const isAbout = (fault: Fault, mark: Mark): boolean => {
  const named = fields.filter((field) => fault[field] !== undefined)
  if (named.length === 0 && fault.under === undefined) return true
  return String(fault.under ?? []) === String(mark.under ?? []) && named.every((field) => fault[field] === mark[field])
}

export const untried = (tool: string, key?: string): Truth => ({
  tool,
  key,
  approved: true,
  starts: 0,
  returned: 0,
  rejected: 0,
  takes: []
})

/** What really happened, kept apart from the journal so that it can contradict it. */
export class World {
  readonly timeline: Timeline
  readonly boundaries: Array<Boundary> = []
  readonly struck: Array<Fault> = []
  readonly violations = new Set<string>()
  /** The latest run that has no parent. */
  link: Link
  /** Every run, by its id. */
  readonly links = new Map<string, Link>()
  /** By label, whichever runs they ran in. */
  readonly calls = new Map<string, Truth>()
  /** The script's calls as the model last played them, by label. */
  readonly played = new Map<string, PlannedCall>()
  /** By label, oldest first. */
  readonly jobs = new Map<string, Array<Started>>()
  /** The normal forms of each input that a person has edited. All are canonical JSON. */
  readonly edits = new Map<string, Set<string>>()
  /** What each counter stood at before these runs changed it. */
  readonly countersBefore = new Map<string, number>()
  /** What the subscriber has taken, in order. */
  readonly received: Array<AgentEvent> = []
  modelDownUntil = Number.NEGATIVE_INFINITY

  /** By label, the entries on which a person has said to try again, or that the write had no effect. */
  readonly retries = new Map<string, Set<string>>()
  readonly saidFailed = new Set<string>()

  /** Those that have yet to strike, with how many more moments each lets pass. */
  readonly #faults: Array<{ readonly fault: Fault; readonly kind: FaultKind; wait: number }>

  constructor(readonly setting: Setting) {
    const { tenantId, runId } = setting.request
    this.link = this.add(new Link({ tenantId, runId }, setting.plan.script))
    this.timeline = new Timeline(setting.time)
    this.#faults = (setting.plan.faults ?? []).map((fault) => ({ fault, kind: kindOf(fault), wait: fault.nth ?? 1 }))
  }

  add(link: Link): Link {
    if (!this.links.has(link.key.runId)) this.links.set(link.key.runId, link)
    return link
  }

  linkOf(runId: string): Link {
    const link = this.links.get(runId)
    if (link === undefined) throw new Error(`no call has led to the run ${runId}`)
    return link
  }

  /** Whoever has read a token can answer in its job's place. */
  checkNoTokenIn(text: string, place: string): void {
    for (const { token } of [...this.jobs.values()].flat())
      this.demand(!text.includes(token.slice(token.lastIndexOf(".") + 1)), `a callback's token is in ${place}`)
  }

  demand(holds: boolean, invariant: string): void {
    if (!holds) this.violations.add(invariant)
  }

  /** The fault that strikes at this boundary, if any. Of two, the second waits for the next moment that fits. */
  cross(boundary: Boundary, marks: ReadonlyArray<Mark>): Fault | undefined {
    this.boundaries.push(boundary)
    const [due] = this.#faults.filter(
      (entry) =>
        Reflect.get(entry.fault, entry.kind) === boundary &&
        marks.some((mark) => isAbout(entry.fault, mark)) &&
        --entry.wait <= 0
    )
    if (due === undefined) return undefined
    this.#faults.splice(this.#faults.indexOf(due), 1)
    this.struck.push(due.fault)
    return due.fault
  }
}
