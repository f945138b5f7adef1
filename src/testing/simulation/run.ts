import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as Random from "effect/Random"
import type { Agent } from "../../agent/Agent.js"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { AuditRecord } from "../../contract/AuditRecord.js"
import { defining, requestParser } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import type { InvalidRequest } from "../../contract/errors.js"
import type { RunOutcome } from "../../contract/RunOutcome.js"
import { Chain } from "../../harness/journal/chain.js"
import { redactorsOf } from "../../harness/layer.js"
import { makePriceList } from "../../harness/prices.js"
import { type Limits, resolveLimits } from "../../harness/settings.js"
import { auditRecordOf } from "../../lifecycle/auditRecord.js"
import type { Service as Provider } from "../../provider/Provider.js"
import { checkedModelCosts } from "../../quotas/modelCosts.js"
import type { ModelCost } from "../../quotas/Quota.js"
import { layerMemory } from "../../store/memory.js"
import { RunStore, type Service as Store } from "../../store/RunStore.js"
import type { Redactor } from "../../trust/redaction.js"
import { around } from "./engine/around.js"
import { MODEL } from "./engine/model.js"
import { operate } from "./engine/operate.js"
import { Time } from "./engine/Time.js"
import { type Setting, type Subject, World } from "./engine/World.js"
import { Failure } from "./Failure.js"
import { checkEnd } from "./invariants/end.js"
import type { Stored } from "./invariants/Stored.js"
import { type Boundary, type Fault, Plan } from "./Plan.js"
import { seeded } from "./random.js"

export interface RunOptions<R = never> {
  readonly limits?: Limits | undefined
  /** Caps on model cost, as for `Harness.layerWith`. The model costs $1 for a million tokens. */
  readonly quotas?: ReadonlyArray<ModelCost> | undefined
  readonly redact?: ReadonlyArray<Redactor> | undefined
  /** Later versions of the agent. Each round takes the next, and the last one stays. */
  readonly deployments?: ReadonlyArray<Agent<unknown, R>> | undefined
  /** A new one in memory by default. Runs that share one can share a session. */
  readonly store?: Store | undefined
  /** Stands between the harness and the scripted provider. */
  readonly wrapProvider?: ((provider: Provider) => Provider) | undefined
  /** Real time after which a Promise that has not settled is taken to hang. Two seconds by default. */
  readonly patience?: Duration.DurationInput | undefined
}

/** A run that has ended, and has kept the harness's own invariants. After a retry, its first three fields are the last successor's. */
export interface Run<Output = unknown> {
  readonly outcome: RunOutcome<Output>
  readonly record: AuditRecord
  readonly events: ReadonlyArray<AgentEvent>
  /** Of the run and each of its successors, oldest first. */
  readonly records: ReadonlyArray<AuditRecord>
  /** Of the subagents' runs, at any depth. */
  readonly children: ReadonlyArray<AuditRecord>
  /** Whether the call with this key ran, and had a person's approval each time that it did. */
  readonly approved: (idempotencyKey: string) => boolean
  /** Those of the plan's faults that struck. */
  readonly faults: ReadonlyArray<Fault>
  /** Every boundary that a process reached, in order. */
  readonly boundaries: ReadonlyArray<Boundary>
  readonly timeline: string
}

/** How each plan last went. A property test prints it, and shrinks on it. */
export const lastPlayed: WeakMap<Plan, Pick<World, "timeline" | "played">> = new WeakMap()

const parsePlan = requestParser(Plan)
const defaultRequest = { tenantId: "acme", actorId: "sam", runId: "simulated", task: "Do as the plan says." }
// The one model has a price, so the bundled list, which takes real time to load, is never needed.
const prices = { ...makePriceList({ [MODEL]: { input: 1, output: 1 } }), load: Effect.void }

/** A `TestClock` gives the time at which a run starts. A live clock does not, or no plan would replay. */
const startTime = Effect.clockWith((clock) => ("adjust" in clock ? clock.currentTimeMillis : Effect.succeed(0)))

const patientWith = (store: Store, time: Time): Store => ({
  ...around(store, (request) => time.allow(request)),
  listen: (key, onText) => time.allow(store.listen(key, onText)),
  watch: (key, onChange) => time.allow(store.watch(key, onChange))
})

const settingOf = Effect.fnUntraced(function* <R>(agent: Agent<unknown, R>, plan: Plan, options: RunOptions<R>) {
  const { patience = 2_000, deployments = [], wrapProvider = (provider: Provider) => provider } = options
  const time = new Time(yield* startTime, Duration.toMillis(patience), plan.seed ? seeded(plan.seed) : undefined)
  const store = options.store ? patientWith(options.store, time) : yield* Effect.provide(RunStore, layerMemory)
  const [limits, quotas, redact] = defining(
    "Simulation",
    () => [resolveLimits(options.limits), checkedModelCosts(options.quotas), redactorsOf(options)] as const
  )
  const given = Object.entries(plan.request ?? {}).filter(([, value]) => value !== undefined)
  const setting: Setting = {
    plan,
    request: { ...defaultRequest, ...Object.fromEntries(given) },
    // The caller's context has what they need, as the type of `run` demands.
    agents: [agent as Subject, ...(deployments as ReadonlyArray<Subject>)],
    env: { limits, chain: new Chain({}), prices, store, quotas, redact },
    time,
    wrapProvider
  }
  return setting
})

const play = Effect.fnUntraced(function* (world: World) {
  const { env, time, request } = world.setting
  const neverEnds = Effect.zipRight(time.stuck.await, Effect.fail("the run never ended"))
  const runs: Array<Stored> = []
  for (const [link, journal] of yield* Effect.raceFirst(operate(world), neverEnds)) {
    yield* journal.refresh()
    const { events, state, head, outcome } = journal
    const entries = (yield* env.store.load(link.key))?.entries ?? []
    runs.push({ link, entries, events, outcome, record: auditRecordOf(state, events, head) })
  }
  const counters = [...world.countersBefore.keys()]
  const levels = yield* env.store.counters({ tenantId: request.tenantId, counters, now: time.now })
  checkEnd(world, runs, new Map(Arr.zip(counters, levels)))
  const [chain, children] = Arr.partition(runs, ({ link }) => link.parent !== undefined)
  const { events, record, outcome } = yield* Arr.last(chain)
  return {
    events,
    record,
    records: chain.map((one) => one.record),
    children: children.map((one) => one.record),
    outcome: yield* Effect.fromNullable(outcome)
  }
})

/** Runs an agent under a plan, with the caller's services, a store of its own, and time that takes no time. */
export const run = <Output, R>(
  agent: Agent<Output, R>,
  plan: Plan,
  options: RunOptions<R> = {}
): Effect.Effect<Run<Output>, Failure | InvalidRequest, R> =>
  Effect.gen(function* () {
    // The copy leaves out the method through which FastCheck prints a plan.
    yield* parsePlan({ ...plan })
    const world = new World(yield* settingOf(agent, plan, options))
    const logger = Logger.make(({ message }) => {
      const text = [message].flat().map(describeError).join(" ")
      world.checkNoTokenIn(text, "the log")
      world.timeline.note("LOG", text)
    })
    const exit = yield* world.setting.time
      .govern(play(world))
      .pipe(
        Effect.withRandom(Random.make(plan.seed ?? 0)),
        Effect.locally(FiberRef.currentLoggers, HashSet.make(logger)),
        Effect.exit
      )
    const { timeline, played, struck: faults, boundaries } = world
    lastPlayed.set(plan, { timeline, played })
    if (Exit.isFailure(exit) || world.violations.size > 0) {
      const cause = Exit.isFailure(exit) ? Cause.squash(exit.cause) : undefined
      return yield* new Failure({
        reason: [...world.violations].join("; ") || describeError(cause),
        plan,
        timeline: String(timeline)
      })
    }
    const { outcome, ...stored } = exit.value
    const approved = (idempotencyKey: string): boolean =>
      [...world.calls.values()].some(({ key, approved }) => approved && key === idempotencyKey)
    const typed: RunOutcome<Output> =
      outcome.status === "succeeded"
        ? { ...outcome, output: yield* Effect.orDie(agent.output.decode(outcome.output)) }
        : outcome
    return {
      outcome: typed,
      ...stored,
      approved,
      faults,
      boundaries,
      get timeline() {
        return String(timeline)
      }
    }
  })
