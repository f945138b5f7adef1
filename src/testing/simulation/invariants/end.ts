import { isDeepStrictEqual } from "node:util"
import * as Either from "effect/Either"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { AuditedCall } from "../../../contract/AuditRecord.js"
import { isFinalStatus } from "../../../contract/Identity.js"
import type { RunUsage } from "../../../contract/Usage.js"
import { outcomeOf } from "../../../lifecycle/outcome.js"
import { initial, type State } from "../../../lifecycle/State.js"
import { transition } from "../../../lifecycle/transition.js"
import type { Level } from "../../../store/RunStore.js"
import type { World } from "../engine/World.js"
import { checkDeliveries } from "./deliveries.js"
import { checkMessages } from "./messages.js"
import { checkQuotas } from "./quotas.js"
import { nameOf, type Stored } from "./Stored.js"
import { checkTree } from "./tree.js"
import { checkWaits } from "./waits.js"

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
    if (kind === "effect.settled") answered.add(data.pendingId)
    // Asking for another attempt is a vote for it.
    if (kind === "effect.settled" && data.resolution === "retry") answered.add(`${data.callId} by ${data.actorId}`)
    if (kind === "approval.decided" || kind === "approval.voted" || kind === "approval.edited")
      answered.add(data.pendingId).add(`${data.callId} by ${data.actorId}`)
    if (kind === "model.deferred") deferred.set(data.step, data.pendingId)
    if (kind === "model.completed") answered.add(deferred.get(data.step) ?? "")
  }
  for (const pendingId of link.answered)
    world.demand(answered.has(pendingId), `the acknowledged answer ${pendingId} was lost`)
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
  world.demand(durationMillis <= link.root.ownedMillis, "time for which the run lay abandoned was charged")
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
const checkCall = (world: World, label: string, call: AuditedCall, wasUncertain: boolean): void => {
  // A subagent's calls are checked in its own run.
  if (call.child) return
  const { result, settlements } = call
  const name = nameOf(label, call.tool)
  const { starts = 0, returned = 0, rejected = 0 } = world.calls.get(label) ?? {}
  world.demand(starts <= call.attempts.length, `${name} has a start that is not on record`)
  const isFaultless = world.struck.every((fault) => "cancel" in fault || "outage" in fault || "message" in fault)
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
  world.demand(
    isFinalStatus(status),
    link.parent && link.root.hasEnded ? "a subagent is open under a run that has ended" : "the run never ended"
  )
  const isBlamed = error?._tag === "LifecycleViolation" || error?._tag === "ProviderError"
  world.demand(!isBlamed, `a sound provider was blamed: ${error?.message}`)
  checkNothingLost(world, stored)
  checkUsage(world, stored)
  checkMessages(world, stored)
  checkWaits(world, stored)
  checkDeliveries(world, stored)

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

/** Compares the stored runs and the store's counters with what the world saw. */
export const checkEnd = (world: World, runs: ReadonlyArray<Stored>, levels: ReadonlyMap<string, Level>): void => {
  const calls = new Map<string, AuditedCall>()
  const doubted = new Set<string>()
  for (const stored of runs) {
    const { link, events, record } = stored
    checkRun(world, stored)
    if (link.parent === undefined) checkTree(world, stored, runs)
    for (const { kind, data } of events) if (kind === "tool.uncertain") doubted.add(link.labelOf(data.callId))
    for (const call of record.calls) {
      const label = link.labelOf(call.callId)
      const { attempts = [], settlements = [], child } = calls.get(label) ?? {}
      calls.set(label, {
        ...call,
        child: call.child ?? child,
        attempts: [...attempts, ...call.attempts],
        settlements: [...settlements, ...call.settlements]
      })
    }
  }
  checkProposals(world, runs)
  checkQuotas(world, runs, calls, levels)
  for (const [label, call] of calls) checkCall(world, label, call, doubted.has(label))
}
