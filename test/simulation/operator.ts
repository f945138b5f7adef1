import { Effect, Fiber, Stream } from "effect"
import { type AgentEvent, type Delta, Harness, type Pending, type RunOutcome } from "effect-harness"
import { EXPIRY } from "./agent.js"
import { LEASE } from "./Process.js"
import type { Random } from "./random.js"
import { type Needs, type Spawned, spawner } from "./spawn.js"
import { key, type World } from "./World.js"

const MAX_ROUNDS = 80
const request = { ...key, actorId: "sam", task: "Simulate" }
const ops = { ...key, actorId: "ops" }

export const tagOf = (input: unknown): string => (input as { tag: string }).tag

/** Plays the people and the schedulers around one run, until it has ended. Each action is a new process. */
export const operate = (world: World, random: Random) =>
  Effect.gen(function* () {
    let deployments = 0
    const { cancelAt } = world.scenario
    const spawnAt = spawner(world)
    const spawn = () => spawnAt(deployments)
    const owners: Array<Fiber.Fiber<unknown>> = []

    const forOutcome = <E extends { _tag: string }>(
      process: Spawned,
      operation: Effect.Effect<RunOutcome<unknown>, E, Needs>
    ) => Effect.map(process.run(operation), (outcome) => outcome && world.outcomes.push(outcome))

    const forEvents = <E extends { _tag: string }>(
      process: Spawned,
      events: Stream.Stream<AgentEvent | Delta, E, Needs>
    ) =>
      process.run(
        Stream.runForEach(events, (event) =>
          Effect.sync(() => process.alive() && "sequence" in event && world.events.push(event))
        )
      )

    const start = (process: Spawned) =>
      random.chance(0.5)
        ? forOutcome(process, Harness.run(process.agent, request))
        : forEvents(process, Harness.stream(process.agent, request))

    const resume = (checkpointId: string) => (process: Spawned) =>
      random.chance(0.5)
        ? forOutcome(process, Harness.resume(process.agent, { ...ops, checkpointId }))
        : forEvents(process, Harness.resumeStream(process.agent, { ...ops, checkpointId }))

    const recover = (force: boolean) => (process: Spawned) =>
      forOutcome(process, Harness.recover(process.agent, { ...ops, force }))

    /** Often two processes race. Nobody waits long for them, so a frozen one is still there when the next starts. */
    const activate = (action: (process: Spawned) => Effect.Effect<unknown>) =>
      Effect.gen(function* () {
        const racers = yield* Effect.forEach(random.chance(0.3) ? [1, 2] : [1], () => Effect.fork(action(spawn())))
        owners.push(...racers)
        deployments++
        yield* Effect.ignore(Effect.timeout(Fiber.awaitAll(racers), random.pick([1_000, 20_000, 20_000])))
      })

    const answer = (entry: Pending) =>
      Effect.gen(function* () {
        if (entry.kind === "deferred_model") return
        const tag = tagOf(entry.input)
        const by = { ...ops, pendingId: entry.id }
        if (entry.kind === "uncertain_effect") {
          const resolution = random.pick(["done", "failed", "retry"])
          if (resolution === "retry") world.retries.add(tag)
          if (yield* spawn().run(Effect.as(Harness.settle({ ...by, resolution }), true))) world.answered.add(entry.id)
          return
        }
        if (entry.terms.expiresAt && random.chance(0.3)) return yield* Effect.sleep(EXPIRY)
        const verdict = random.chance(0.75) ? "approve" : "reject"
        if (verdict === "approve") world.say(world.approved, tag)
        if (!(yield* spawn().run(Effect.as(Harness.decide({ ...by, verdict }), true)))) return
        world.answered.add(entry.id)
        if (verdict === "reject") world.say(world.rejected, tag)
      })

    if (cancelAt !== undefined) {
      const cancel = Effect.suspend(() => spawn().run(Harness.cancel(ops)))
      yield* Effect.fork(
        Effect.map(Effect.zipRight(world.timeToCancel.await, cancel), (result) => {
          world.cancelled = result?.status === "cancelled" || result?.status === "cancelling"
        })
      )
    }

    for (let round = 0; round < MAX_ROUNDS; round++) {
      const snapshot = yield* spawn().run(Harness.inspect(key))
      const outcome = snapshot?.outcome
      if (snapshot === undefined) yield* activate(start)
      else if (outcome === undefined) {
        const force = random.chance(0.3)
        if (!force) yield* Effect.sleep(LEASE)
        yield* activate(recover(force))
      } else if (outcome.status === "waiting_for_approval") {
        for (const entry of outcome.pending) if (entry.kind === "approval") world.say(world.asked, tagOf(entry.input))
        yield* Effect.forEach(
          outcome.pending.filter(() => random.chance(0.85)),
          answer
        )
        yield* activate(resume(outcome.checkpointId))
      } else break
    }
    yield* Fiber.joinAll(owners)
  })
