import { isDeepStrictEqual } from "node:util"
import * as Either from "effect/Either"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { AuditedCall, AuditRecord } from "../../../contract/AuditRecord.js"
import { isFinalStatus } from "../../../contract/Identity.js"
import type { EffectClass } from "../../../contract/Tool.js"
import type { RunUsage } from "../../../contract/Usage.js"
import { outcomeOf } from "../../../lifecycle/outcome.js"
import { initial, type State } from "../../../lifecycle/State.js"
import { transition } from "../../../lifecycle/transition.js"
import type { Entry } from "../../../store/RunStore.js"
import type { Link } from "./Link.js"
import type { Truth, World } from "./World.js"

/** A run as the store has it at the end. */
export interface Stored {
  readonly link: Link
  readonly entries: ReadonlyArray<Entry>
  readonly events: ReadonlyArray<AgentEvent>
  readonly record: AuditRecord
}

const nameOf = (number: number, tool: string): string => `call ${number} (${tool})`

/** What must hold as a tool starts. A start that is committed stands, whatever is said while its process is frozen. */
export const checkStart = (
  world: World,
  link: Link,
  { number, effect, key }: { readonly number: number; readonly effect: EffectClass; readonly key: string | undefined },
  truth: Truth,
  committed: number
): void => {
  const name = nameOf(number, truth.tool)
  let isAsked = false
  let isApproved = false
  let isRefused = false
  const about = (one: Link): Array<AgentEvent> =>
    one.journal
      .slice(0, one === link ? committed : undefined)
      .filter((event) => event.kind === "run.started" || one.callIn(event) === number)
  for (const { kind, data } of [...link.earlier, link].flatMap(about)) {
    if (kind === "policy.decided") isRefused ||= data.verdict === "deny"
    // An approval binds one run.
    if (kind === "approval.requested" || kind === "approval.voided" || kind === "run.started") isApproved = false
    isAsked ||= kind === "approval.requested" || (kind === "policy.decided" && data.verdict === "ask")
    if (kind !== "approval.decided") continue
    isApproved = world.approvals.has(data.pendingId)
    isRefused ||= data.verdict === "reject"
  }
  truth.approved &&= isApproved
  const retries = world.retries.get(number)?.size ?? 0
  world.demand(effect !== "write" || truth.starts <= 1 + retries, `${name} started twice`)
  world.demand(!isRefused, `${name} ran although it was denied or rejected`)
  world.demand(isApproved || !isAsked, `${name} ran unapproved`)
  // A read that was cut off starts anew in a successor.
  world.demand(effect === "read" || truth.key === key, `${name} changed its key`)
  for (const other of world.calls.values())
    world.demand(other === truth || key === undefined || other.key !== key, `${name} has the key of another call`)
}

const counters = (usage: RunUsage): Array<number> => [
  usage.steps,
  usage.toolCalls,
  usage.totalTokens,
  usage.durationMillis,
  usage.unanswered.inputTokens
]

/** The state after each event. */
const statesOf = (world: World, events: ReadonlyArray<AgentEvent>): Array<State> => {
  const states: Array<State> = []
  for (const event of events) {
    const before = states.at(-1)
    const after = Either.getOrThrow(transition(before ?? initial(event.runId), event))
    const grown = counters(after.usage)
    const fell = before && counters(before.usage).some((count, index) => count > (grown[index] ?? 0))
    world.demand(!fell, `usage fell at event ${event.sequence}`)
    states.push(after)
  }
  return states
}

const checkNothingLost = (world: World, { link, events, record: { status } }: Stored): void => {
  for (const event of link.published)
    world.demand(isDeepStrictEqual(event, events[event.sequence]), `published event ${event.sequence} was lost`)
  const answered = new Set<string>()
  const deferred = new Map<number, string>()
  for (const { kind, data } of events) {
    if (kind === "approval.decided" || kind === "effect.settled") answered.add(data.pendingId)
    if (kind === "model.deferred") deferred.set(data.step, data.pendingId)
    if (kind === "model.completed") answered.add(deferred.get(data.step) ?? "")
  }
  for (const pendingId of link.answered) world.demand(answered.has(pendingId), "an acknowledged answer was lost")
  world.demand(!link.cancelled || status === "cancelled", "an acknowledged cancellation was lost")
}

const checkUsage = (world: World, { link, record: { usage, budget } }: Stored): void => {
  const { maxSteps = Number.POSITIVE_INFINITY, maxToolCalls = Number.POSITIVE_INFINITY } = budget
  const { steps, toolCalls, durationMillis } = usage
  // A call is charged once, to the run that first started it.
  const chargedBefore = new Set(
    link.earlier.flatMap((one) => one.journal.map((event) => event.kind === "tool.started" && one.callIn(event)))
  )
  const started = [...link.started].filter((number) => !chargedBefore.has(number)).length
  world.demand(link.modelCalls <= steps && steps <= maxSteps, "model calls went uncharged or over budget")
  world.demand(started <= toolCalls && toolCalls <= maxToolCalls, "tool calls went uncharged or over budget")
  world.demand(durationMillis <= link.ownedMillis, "time for which the run lay abandoned was charged")
}

const checkProposals = (world: World, chain: ReadonlyArray<Stored>): void => {
  const proposals = chain
    .flatMap(({ events }) => events)
    .flatMap(({ kind, data }) =>
      kind === "model.completed" ? data.output.filter(({ type }) => type === "tool-call") : []
    )
  const calls = chain.reduce((sum, { link, record }) => sum + record.calls.length - link.carried.size, 0)
  world.demand(calls <= proposals.length, "one proposal became two calls")
}

/** One call, with its attempts and settlements in every run that held it. */
const checkCall = (world: World, number: number, call: AuditedCall, wasUncertain: boolean): void => {
  const { result, settlements } = call
  const name = nameOf(number, call.tool)
  const { starts = 0, returned = 0, rejected = 0 } = world.calls.get(number) ?? {}
  world.demand(starts <= call.attempts.length, `${name} has a start that is not on record`)
  const isFaultless = world.struck.every((fault) => "cancel" in fault || "outage" in fault)
  // The harness cannot know whether a provider used a grant.
  if (isFaultless && wasUncertain && !call.native)
    world.demand(starts > 0 && call.effect !== "read", `${name} was uncertain, although no write ran and nothing broke`)
  // A person may be wrong.
  if (call.effect === "read" || settlements.some(({ actorId, resolution }) => actorId && resolution !== "retry")) return
  const status = result?.status ?? "open"
  const isOwned = status === "completed" || status === "uncertain"
  world.demand(returned === 0 || isOwned, `${name} took effect, and the record says that it is ${status}`)
  const source = settlements.at(-1)?.resolution === "done" ? "its reconcile" : "the record"
  world.demand(status !== "completed" || starts > rejected, `${name} never took effect, and ${source} says it is done`)
}

const checkRun = (world: World, stored: Stored): void => {
  const { link, entries, events, record } = stored
  const { status, error } = record
  world.demand(isFinalStatus(status), "the run never ended")
  const isBlamed = error?._tag === "LifecycleViolation" || error?._tag === "ProviderError"
  world.demand(!isBlamed, `a sound provider was blamed: ${error?.message}`)
  checkNothingLost(world, stored)
  checkUsage(world, stored)

  const states = statesOf(world, events)
  for (const outcome of link.outcomes) {
    const { head } = outcome
    const state = states[head.sequence]
    world.demand(entries[head.sequence]?.hash === head.hash, `the head ${head.sequence} was lost`)
    const replayed = state && outcomeOf(state, events.slice(0, head.sequence + 1), head)
    // The live output has been decoded.
    const live = replayed?.status === "succeeded" ? { ...outcome, output: replayed.output } : outcome
    world.demand(isDeepStrictEqual(live, replayed), `replay differs from the live outcome at ${head.sequence}`)
  }
}

/** Compares a stored run and its successors with what the world saw. */
export const checkEnd = (world: World, chain: ReadonlyArray<Stored>): void => {
  const calls = new Map<number, AuditedCall>()
  const doubted = new Set<number | undefined>()
  for (const stored of chain) {
    const { link, events, record } = stored
    checkRun(world, stored)
    for (const event of events) if (event.kind === "tool.uncertain") doubted.add(link.callIn(event))
    for (const call of record.calls) {
      const number = link.numberOf(call.callId)
      const { attempts = [], settlements = [] } = calls.get(number) ?? {}
      calls.set(number, {
        ...call,
        attempts: [...attempts, ...call.attempts],
        settlements: [...settlements, ...call.settlements]
      })
    }
  }
  checkProposals(world, chain)
  for (const [number, call] of calls) checkCall(world, number, call, doubted.has(number))
}
