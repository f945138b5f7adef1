import type { AgentEvent } from "../contract/AgentEvent.js"
import type { State, Step } from "../lifecycle/State.js"
import type { Counter, Taken } from "./contract.js"
import { idOf, nanoUsd } from "./counters.js"

/** A change to a counter, in the store's terms. `hold` is all that the run has reserved on it afterwards. */
export interface Count {
  readonly counter: string
  readonly amount: number
  readonly hold?: number | undefined
  /** Absent for a change that cannot be refused, and null for one that a person has let exceed the quota. */
  readonly max?: number | null | undefined
}

/** Only a call's first attempt takes. */
export const takesOfCall = (events: ReadonlyArray<AgentEvent>, callId: string): ReadonlyArray<Taken> | undefined =>
  events.flatMap(({ kind, data }) =>
    (kind === "tool.started" || kind === "tool.inherited") && data.callId === callId && data.takes ? [data.takes] : []
  )[0]

const reservedBy = ({ estimate }: Step): number => nanoUsd(estimate.maxCostUsd ?? 0)

/** A hold lapses with its owner's lease. A deferred call goes on with no owner, so it counts as spent until it ends. */
const prepaidBy = (step: Step): number => (step.deferred ? reservedBy(step) : 0)

export const holdOf = ({ steps }: State, counter: string): number =>
  steps
    .filter(({ quotas, deferred }) => !deferred && quotas?.some((each) => idOf(each) === counter))
    .reduce((sum, step) => sum + reservedBy(step), 0)

const givenBack = (takes: ReadonlyArray<Taken> = []): Array<Count> =>
  takes.map((taken) => ({ counter: idOf(taken), amount: -taken.amount }))

/** A call that is never answered is charged for its prompt, as in a budget. */
const costOf = (step: Step, before: State, after: State, { kind, data }: AgentEvent): number => {
  if ((kind !== "model.completed" && kind !== "model.failed") || data.step !== step.step)
    return step.estimate.costUsd ?? 0
  return data.costUsd ?? after.usage.unanswered.costUsd - before.usage.unanswered.costUsd
}

const modelCounts = (before: State, after: State, event: AgentEvent): Array<Count> => {
  const held = (counter: Counter): Pick<Count, "counter" | "hold"> => ({
    counter: idOf(counter),
    hold: holdOf(after, idOf(counter))
  })
  if (event.kind === "model.started")
    return (event.data.quotas ?? []).map((counter) => ({ ...held(counter), amount: 0, max: counter.max }))
  return before.steps.flatMap((step) => {
    if (step.quotas === undefined || after.steps.includes(step)) return []
    const open = after.steps.find((each) => each.step === step.step)
    const spent = open ? prepaidBy(open) : nanoUsd(costOf(step, before, after, event))
    return step.quotas.map((counter) => ({ ...held(counter), amount: spent - prepaidBy(step) }))
  })
}

/** What an event does to quotas. It follows from the journal alone, so whoever appends the event counts the same. */
export const countsOf = (
  before: State,
  after: State,
  event: AgentEvent,
  earlier: ReadonlyArray<AgentEvent>
): Array<Count> => {
  const { kind, data } = event
  switch (kind) {
    case "tool.started":
      return (data.takes ?? [])
        .filter(({ amount }) => amount > 0)
        .map((taken) => ({ counter: idOf(taken), amount: taken.amount, max: taken.exceeds ? null : taken.max }))
    case "tool.completed": {
      if (data.result.status !== "failed" && data.result.status !== "denied") return []
      // A settlement has given it back already.
      return givenBack(
        before.calls.find(({ callId, stage }) => callId === data.callId && stage._tag !== "Settled")?.takes
      )
    }
    case "effect.settled":
      return data.resolution === "failed" ? givenBack(takesOfCall(earlier, data.callId)) : []
    default:
      return before.steps === after.steps ? [] : modelCounts(before, after, event)
  }
}

/** One for each counter, in the order in which the store locks them. The last change that had a limit sets it. */
export const summed = (counts: ReadonlyArray<Count>): Array<Count & { readonly max?: number | undefined }> => {
  const sums = new Map<string, Count>()
  for (const count of counts) {
    const sum = sums.get(count.counter)
    const { counter, amount, hold = sum?.hold, max = sum?.max } = count
    sums.set(counter, { counter, amount: amount + (sum?.amount ?? 0), hold, max })
  }
  return Array.from(sums.values(), (sum) => ({ ...sum, max: sum.max ?? undefined })).sort((a, b) =>
    a.counter < b.counter ? -1 : 1
  )
}
