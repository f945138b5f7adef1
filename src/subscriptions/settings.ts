import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { AgentEvent, type EventKind, type EventOf } from "../contract/AgentEvent.js"
import { demand, millisOf } from "../contract/checks.js"
import { Id } from "../contract/Identity.js"

export interface Delivery<Kind extends EventKind = EventKind> {
  /** The hash of the event's entry. It is the same in every attempt, so a receiver can drop repeats by it. */
  readonly id: string
  readonly tenantId: string
  readonly event: EventOf<Kind>
  /** From 1. */
  readonly attempt: number
}

export interface Settings<Kind extends EventKind = EventKind> {
  /** What the store queues under. Processes that give the same name share the deliveries. */
  readonly name: string
  /** Every kind when absent. */
  readonly kinds?: ReadonlyArray<Kind> | undefined
  /** For one attempt. Default: 15 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
  /** Before an event becomes a dead letter. Default: 100, which with the default waits take about a day. */
  readonly maxAttempts?: number | undefined
  /** The wait after a first failure. It doubles with each further one. Default: 1 second. */
  readonly backoff?: Duration.DurationInput | undefined
  /** Default: 15 minutes. */
  readonly maxBackoff?: Duration.DurationInput | undefined
  /** How many runs' events this process delivers at once. Default: 16. */
  readonly concurrency?: number | undefined
  /** How often to look for new events. Default: 250 milliseconds. */
  readonly pollInterval?: Duration.DurationInput | undefined
}

export interface Options<Kind extends EventKind = EventKind, R = never> extends Settings<Kind> {
  /** The event counts as delivered once this succeeds. Each call has its own `Scope`. */
  readonly handle: (delivery: Delivery<Kind>) => Effect.Effect<unknown, unknown, R>
}

const defaultCounts = { maxAttempts: 100, concurrency: 16 }
const defaultDurations = { timeout: 15_000, backoff: 1_000, maxBackoff: 900_000, pollInterval: 250 }
const LONGEST_DURATION = 7 * 24 * 3_600_000

/** Durations are in milliseconds. */
export interface Resolved extends Readonly<typeof defaultCounts & typeof defaultDurations> {
  readonly name: string
  readonly kinds: ReadonlyArray<string> | null
}

const isKind = (kind: unknown): boolean => AgentEvent.members.some(({ fields }) => fields.kind.literals[0] === kind)

/** Throws on a setting that is unknown or out of range. */
export const resolve = ({ name, kinds, ...numbers }: Settings): Resolved => {
  demand(Schema.is(Id)(name), "a name has 1 to 256 characters, and no control character")
  demand(kinds === undefined || (Array.isArray(kinds) && kinds.length > 0), "list some kinds, or leave out `kinds`")
  for (const kind of kinds ?? []) demand(isKind(kind), `there is no event of the kind ${kind}`)
  const resolved = { ...defaultCounts, ...defaultDurations }
  for (const [setting, value] of Object.entries(numbers)) {
    demand(Object.hasOwn(resolved, setting), `there is no setting named ${setting}`)
    if (value === undefined) continue
    const isCount = Object.hasOwn(defaultCounts, setting)
    const amount = isCount ? Number(value) : Math.ceil(millisOf(setting, value))
    if (isCount) demand(Number.isSafeInteger(value) && amount > 0, `${setting} must be a whole number above 0`)
    else demand(amount > 0 && amount <= LONGEST_DURATION, `${setting} must be above 0, and 7 days at most`)
    Object.assign(resolved, { [setting]: amount })
  }
  return { ...resolved, name, kinds: kinds ?? null }
}
