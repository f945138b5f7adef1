import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { Delta } from "../../../contract/Message.js"
import type { Pending, RunOutcome } from "../../../contract/RunOutcome.js"
import { emptyJournal, type Journal, openJournal } from "../../../harness/journal/Journal.js"
import { VerifiedRuns } from "../../../harness/journal/VerifiedRuns.js"
import { pendingOf } from "../../../lifecycle/pending.js"
import { isFinal } from "../../../lifecycle/State.js"
import { successorIdOf } from "../../../plan/successor.js"
import { Provider } from "../../../provider/Provider.js"
import { Lines } from "../../../quotas/Lines.js"
import { callsOf, type FixedScript, type Retry, type Round } from "../Plan.js"
import { agentIn } from "./agentIn.js"
import type { Fleet } from "./Fleet.js"
import { Link } from "./Link.js"
import { providerIn } from "./model.js"
import { People } from "./People.js"
import { Receiver } from "./Receiver.js"
import type { Subject, World } from "./World.js"

/** A run as someone sees it who suffers no faults. */
interface Sight {
  readonly hasEnded: boolean
  readonly canBeRetried: boolean
  readonly pending: ReadonlyArray<Pending>
  /** While it is paused. */
  readonly checkpointId: string | undefined
  /** While it is running. */
  readonly leaseUntil: number | undefined
}

const sightOf = ({ state, outcome, row }: Journal): Sight => ({
  hasEnded: isFinal(state),
  canBeRetried: outcome?.status === "failed" || outcome?.status === "limited",
  pending: pendingOf(state),
  checkpointId: outcome?.status === "waiting_for_approval" ? outcome.checkpointId : undefined,
  leaseUntil: outcome ? undefined : (row.dueAt ?? 0)
})

/** Starts a process that starts, retries, resumes or recovers the run, as it stood when someone last looked. */
const takeUp = (
  fleet: Fleet,
  agent: Subject,
  seen: Sight | undefined,
  { stream, force, budget }: Round & Retry
): void => {
  const { world } = fleet
  const { request, time, env } = world.setting
  const { link } = world
  const by = { tenantId: request.tenantId, actorId: "operator" }
  const born = time.now
  const { fiber } = fleet.start((harness, process) => {
    const own = agentIn(process, agent)
    const keep = (outcome: Effect.Effect<RunOutcome<unknown>, unknown, Provider>) =>
      Effect.map(outcome, (given) => process.alive && link.outcomes.push(given))
    const follow = (events: Stream.Stream<AgentEvent | Delta, unknown, Provider>) =>
      Stream.runForEach(events, (event) =>
        Effect.sync(() => process.alive && "sequence" in event && link.published.push(event))
      )
    const act = (): Effect.Effect<unknown, unknown, Provider> => {
      if (seen === undefined && link.previous) {
        const again = { ...by, runId: link.previous.key.runId, budget }
        return stream ? follow(harness.retryStream(own, again)) : keep(harness.retry(own, again))
      }
      if (seen === undefined) return stream ? follow(harness.stream(own, request)) : keep(harness.run(own, request))
      if (seen.checkpointId === undefined) return keep(harness.recover(own, { ...by, runId: link.key.runId, force }))
      const pause = { ...by, checkpointId: seen.checkpointId }
      return stream ? follow(harness.resumeStream(own, pause)) : keep(harness.resume(own, pause))
    }
    return Effect.provideService(act(), Provider, providerIn(process, agent))
  })
  fiber?.addObserver((exit) => {
    link.ownedMillis += time.now - born + (exit._tag === "Failure" ? env.limits.lease : 0)
  })
}

const sizeOf = (script: FixedScript): number =>
  callsOf(script).reduce((size, call) => size + 1 + sizeOf(call.script ?? []), script.length)

/** Plays the people and the schedulers around a run and its successors. It gives every journal once all have ended. */
export const operate = (world: World): Effect.Effect<Map<Link, Journal>, unknown> =>
  Effect.gen(function* () {
    const { plan, request, agents, time, env } = world.setting
    const { script, rounds = [], faults = [], answers = [], retries = [] } = plan
    const people = new People(world, yield* Effect.runtime())
    const { fleet } = people
    const receiver = plan.subscriber && new Receiver(fleet, plan.subscriber)
    if (receiver) yield* receiver.subscribe
    yield* Effect.addFinalizer(() => fleet.stop)
    const mostRounds = 20 + 4 * (sizeOf(script) + [rounds, faults, answers, agents, retries].flat().length)
    const reader = { ...env, verified: new VerifiedRuns(), quotaLines: new Lines() }
    const journals = new Map<Link, Journal>()
    let index = 0

    for (let retry: Retry = {}; ; ) {
      const { link } = world
      const journal = yield* emptyJournal(reader, link.key)
      journals.set(link, journal)
      const look = Effect.flatMap(
        Effect.suspend(() => env.store.load(link.key, journal.committedLength)),
        (stored) => {
          const broken = stored && journal.absorb(stored)
          return broken ? Effect.fail(broken) : Effect.succeed(stored && sightOf(journal))
        }
      )
      let seen = yield* look
      if (seen)
        return yield* Effect.fail(`the store already has a run ${request.runId}: give the plan's request another`)
      for (; index < mostRounds && !fleet.broken && !seen?.hasEnded; index++) {
        const round: Round & Retry = { ...rounds[index], ...(seen ? {} : retry) }
        const { pending = [], leaseUntil } = seen ?? {}
        const isRunning = leaseUntil !== undefined
        if (isRunning && !round.force) yield* Effect.sleep(Math.max(0, leaseUntil - time.now))
        if (round.after) yield* Effect.sleep(round.after)
        if (round.cancel) yield* people.cancelRun().away.await
        const toAnswer = isRunning ? (round.outOfTurn ? pending : []) : pending.slice(round.outOfTurn ? 1 : 0)
        for (const entry of toAnswer) yield* people.answer(entry, false)

        const agent = agents[Math.min(index, agents.length - 1)] ?? agents[0]
        for (let racers = round.processes ?? 1; racers > 0; racers--) takeUp(fleet, agent, seen, round)
        receiver?.wake()
        yield* round.lasts === undefined ? fleet.quiet : Effect.timeoutOption(fleet.quiet, round.lasts)
        seen = yield* look
      }

      const next = seen?.canBeRetried ? retries[journals.size - 1] : undefined
      // A run can be retried only once its subagents' writes are settled.
      const below = next ? (seen?.pending.filter(({ child }) => child) ?? []) : []
      for (const entry of below) yield* people.answer(entry, true)
      if (below.length > 0) seen = yield* Effect.zipRight(fleet.gone, look)
      if (next === undefined || seen?.pending.some(({ child }) => child)) {
        yield* fleet.gone
        if (seen?.hasEnded) for (const entry of seen.pending) yield* people.answer(entry, true)
        yield* fleet.gone
        if (receiver) yield* Effect.zipRight(receiver.drain, fleet.gone)
        for (const child of world.links.values())
          if (child.parent && child.journal.length > 0) journals.set(child, yield* openJournal(reader, child.key))
        return journals
      }
      retry = next
      world.link = world.add(new Link({ ...link.key, runId: successorIdOf(journal.identity) }, script, link))
    }
  }).pipe(Effect.scoped)
