import { isDeepStrictEqual } from "node:util"
import { Chunk, Effect, Either, Stream } from "effect"
import { type AgentEvent, Audit, Harness, Lifecycle, type RunUsage } from "effect-harness"
import { outcomeOf } from "../../src/lifecycle/outcome.js"
import { tagOf } from "./operator.js"
import { key, type World } from "./World.js"

const counters = (usage: RunUsage) => [
  usage.steps,
  usage.toolCalls,
  usage.totalTokens,
  usage.durationMillis,
  usage.unanswered.inputTokens
]

const checkUsageOnlyGrows = (world: World, journal: ReadonlyArray<AgentEvent>) => {
  let state: Lifecycle.State | undefined
  for (const event of journal) {
    const before = state ? counters(state.usage) : []
    state = Either.getOrThrow(Lifecycle.transition(state ?? Lifecycle.initial(key.runId), event))
    const after = counters(state.usage)
    world.demand(
      before.every((count, index) => count <= (after[index] ?? 0)),
      `usage fell at ${event.sequence}`
    )
  }
}

/** Compares the stored run with what the world saw. Some invariants are checked sooner, as each tool starts. */
export const checkInvariants = (world: World) =>
  Effect.gen(function* () {
    const journal = Chunk.toArray(yield* Stream.runCollect(Harness.events(key)))
    const { status, usage, calls, error } = yield* Audit.record(key)
    world.demand(
      ["succeeded", "cancelled", "limited"].includes(status),
      `the run is ${status} ${JSON.stringify(error)}`
    )

    for (const event of world.events) {
      world.demand(isDeepStrictEqual(event, journal[event.sequence]), `published event ${event.sequence} was lost`)
    }
    for (const pendingId of world.answered) {
      const kept = journal.some(
        ({ kind, data }) => (kind === "approval.decided" || kind === "effect.settled") && data.pendingId === pendingId
      )
      world.demand(kept, "an acknowledged answer was lost")
    }
    world.demand(!world.cancelled || status === "cancelled", "an acknowledged cancellation was lost")

    for (const outcome of world.outcomes) {
      const { head } = outcome
      world.demand(yield* Effect.isSuccess(Audit.verify({ ...key, head })), `the head ${head.sequence} was lost`)
      const prefix = journal.slice(0, head.sequence + 1)
      const replayed = outcomeOf(Either.getOrThrow(Lifecycle.fold(prefix)), prefix, head)
      world.demand(isDeepStrictEqual(outcome, replayed), `replay differs from the live outcome at ${head.sequence}`)
    }

    checkUsageOnlyGrows(world, journal)
    const { maxSteps = Number.POSITIVE_INFINITY, maxToolCalls = Number.POSITIVE_INFINITY } = world.scenario.budget
    world.demand(
      world.modelCalls <= usage.steps && usage.steps <= maxSteps,
      "model calls went uncharged or over budget"
    )
    const ran = world.scenario.turns.flat().filter(({ tag }) => world.starts.of(tag) > 0)
    world.demand(
      ran.length <= usage.toolCalls && usage.toolCalls <= maxToolCalls,
      "tool calls went uncharged or over budget"
    )

    for (const { tag, tool } of ran) {
      const call = calls.find(({ input }) => tagOf(input) === tag)
      world.demand(world.starts.of(tag) <= (call?.attempts.length ?? 0), `${tag} has a start that is not on record`)
      if (tool === "lookup" || world.effects.of(tag) === 0) continue
      const owned =
        call?.result?.status === "completed" || call?.result?.status === "uncertain" || call?.settlements.length
      world.demand(Boolean(owned), `${tag} took effect, and the record says ${JSON.stringify(call?.result)}`)
    }
    return journal
  })
