import { expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, Fiber, Logger, Schema, TestClock } from "effect"
import { Agent, Harness, Policy, Provider, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  calling,
  inMemory,
  journal,
  key,
  kinds,
  lookup,
  makeDesk,
  makeHold,
  paused,
  refund,
  request,
  through
} from "./desk.js"

const ops = { ...key, actorId: "ops" }
/** As a SQL store between two polls: the owner hears of others only when its own append conflicts. */
const deaf = through(() => ({ watch: () => Effect.void }))
const manifest = {
  manifestVersion: 1,
  provider: "own",
  adapterVersion: "1",
  capabilities: ["tools"],
  extensions: {}
} as const
const cancelling = () => Harness.cancel(ops) as Effect.Effect<unknown, unknown>

it.effect("a write behind a cancellation is neither started, charged nor put in doubt", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const outcome = yield* deaf(Harness.run(desk.agent({ afterPaying: cancelling }), request))
    expect(outcome).toMatchObject({ status: "cancelled", uncertain: [], usage: { toolCalls: 1 } })
    expect(desk.order).toEqual(["refund 1"])
    expect((yield* kinds()).slice(-3)).toEqual(["cancel.requested", "tool.completed", "run.cancelled"])
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)

it.effect.each([{ maxSteps: 1 }, { maxToolCalls: 1 }])("an acknowledged cancellation outranks the limit %j", (budget) =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ afterPaying: cancelling, budget })
    expect(yield* deaf(Harness.run(agent, request))).toMatchObject({ status: "cancelled" })
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)

it.effect("a read that has finished is on record, although the one beside it hangs until a cancellation", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ effect: "read", afterPaying: () => Effect.never })
    const run = yield* Effect.fork(Harness.run(agent, request))
    yield* TestClock.adjust(1_000)
    yield* Harness.cancel(ops)
    expect((yield* run).evidence.map(({ tool, kind }) => tool ?? kind)).toEqual(["lookup", "run.cancelled"])
  }).pipe(Effect.provide(calling(refund(1), lookup())), inMemory())
)

it.effect("instructions and tools that changed during a pause are recorded, and only those", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    yield* approve(pause.pendingId)
    const second = paused(yield* Harness.resume(desk.agent({ description: "Pay back" }), pause.resume))
    yield* approve(second.pendingId)
    yield* Harness.resume({ ...desk.agent({ description: "Pay back" }), instructions: "Be brief." }, second.resume)
    const definitions = (yield* journal()).flatMap(({ kind, data }) =>
      kind === "run.resumed" ? [data.definition] : []
    )
    expect(definitions).toEqual([
      { tools: [expect.anything(), expect.objectContaining({ description: "Pay back" })] },
      { instructions: "Be brief." }
    ])
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("settling an abandoned run does not charge the time for which it lay there", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ afterPaying: () => Effect.never })
    const run = yield* Effect.fork(Harness.run(agent, request))
    yield* TestClock.adjust(0)
    yield* Fiber.interruptFork(run)
    yield* TestClock.adjust("1 hour")
    const { pending } = yield* Harness.inspect(key)
    yield* Harness.settle({ ...ops, pendingId: pending[0]?.id ?? "", resolution: "done" })
    expect(yield* Harness.recover(agent, ops)).toMatchObject({ status: "succeeded", usage: { durationMillis: 5_000 } })
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect.each([2, 3, 4, 5])(
  "a store that dies in append %i reaches the caller, and the run can be recovered at once",
  (fatal) =>
    Effect.gen(function* () {
      let appends = 0
      const dying = through((store) => ({
        append: (append) => (++appends === fatal ? Effect.die("the pool is exhausted") : store.append(append))
      }))
      const agent = makeDesk().agent()
      expect(yield* Effect.exit(dying(Harness.run(agent, request)))).toEqual(Exit.die("the pool is exhausted"))
      expect(yield* Harness.recover(agent, ops)).toMatchObject({ status: "succeeded" })
    }).pipe(Effect.provide(calling(lookup())), inMemory())
)

it.effect("a caller that is interrupted while it claims a run gives the lease back, and starts nothing", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    yield* approve(pause.pendingId)
    const hold = yield* makeHold
    const slow = through((store) => ({ append: (append) => Effect.zipRight(hold.here(), store.append(append)) }))
    const caller = yield* Effect.fork(slow(Harness.resume(desk.agent(), pause.resume)))
    yield* hold.reached
    yield* Fiber.interruptFork(caller)
    yield* Effect.zipRight(hold.release, Fiber.await(caller))
    expect(desk.paid).toEqual([])
    expect(yield* Harness.recover(desk.agent(), ops)).toMatchObject({ output: "completed" })
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect.each([0, 1, 4])("a run of %i steps with one call each takes two appends for each, and three more", (steps) =>
  Effect.gen(function* () {
    for (const [runId, call] of [
      ["reads", lookup()],
      ["writes", refund(1)]
    ] as const) {
      let appends = 0
      const counting = through((store) => ({ append: (append) => Effect.tap(store.append(append), () => appends++) }))
      const provider = FakeProvider.layer([...Array(steps).fill({ calls: [call] }), "Done"])
      yield* Effect.provide(counting(Harness.run(makeDesk().agent(), { ...request, runId })), provider)
      expect(appends).toBe(2 * steps + 3)
    }
  }).pipe(inMemory())
)

it.effect("a tool, a rule and a reconcile each have a Scope that closes when they end", () =>
  Effect.gen(function* () {
    const order: Array<string> = []
    const holding = (name: string) =>
      Effect.acquireRelease(
        Effect.sync(() => order.push(name)),
        () => Effect.sync(() => order.push("/"))
      )
    const pay = Tool.make("pay", {
      description: "",
      input: Schema.Struct({}),
      effect: "write",
      run: () => Effect.zipRight(holding("run"), Effect.fail("502")),
      reconcile: () => Effect.as(holding("reconcile"), "done" as const)
    })
    const agent = Agent.make("desk", {
      instructions: "",
      tools: [pay],
      policy: { pay: () => Effect.as(holding("rule"), Policy.allow) }
    })
    yield* Effect.scoped(Harness.run(agent, request))
    expect(order.join("")).toBe("rule/run/reconcile/")
  }).pipe(Effect.provide(calling({ name: "pay", input: {} })), inMemory())
)

it.effect("a failed tool, rule or provider logs its whole Cause once, with its tenant, run and call", () =>
  Effect.gen(function* () {
    const logged: Array<unknown> = []
    const logger = Logger.make(({ cause, annotations }) =>
      logged.push([String(Cause.squash(cause)), Object.fromEntries(annotations)])
    )
    const run = (runId: string, agent: Agent.Agent, provider = calling(refund(1))) =>
      Effect.provide(Harness.run(agent, { ...request, runId }), [
        provider,
        Logger.replace(Logger.defaultLogger, logger)
      ])
    yield* run("a", makeDesk().agent({ afterPaying: () => Effect.fail("at db://u:pw@host") }))
    yield* run("b", makeDesk().agent({ rule: () => Effect.die("no rule") }))
    yield* run("c", makeDesk().agent(), Provider.layer({ manifest, run: () => Effect.die("no provider") }))
    expect(logged).toEqual([
      ["at db://u:pw@host", { tenantId: "acme", runId: "a", callId: "c1" }],
      ["no rule", { tenantId: "acme", runId: "b", callId: "c1" }],
      ["no provider", { tenantId: "acme", runId: "c" }]
    ])
  }).pipe(inMemory())
)

it.effect("a refused try during a slow rule neither loses the paid response nor has a denied call judged anew", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    let asked = 0
    const rule: Policy.Rule<{ cents: number }> = ({ input: { cents } }) => {
      if (cents === 7) return asked++ ? Policy.allow : Policy.deny("frozen")
      return cents > 7 ? Policy.ask("large") : Effect.as(Effect.sleep(5_000), Policy.allow)
    }
    const provider = Provider.layer({
      manifest,
      run: (_, link) =>
        Effect.gen(function* () {
          for (const cents of [25_000, 7, 1]) {
            const answer = yield* link.proposeTools([{ id: `${cents}`, ...refund(cents) }])
            if (answer._tag === "Suspend") return { status: "suspended" }
          }
          return { status: "completed", output: "" }
        })
    })
    const pause = paused(yield* Effect.provide(Harness.run(desk.agent({ rule }), request), provider))
    yield* approve(pause.pendingId)
    const run = yield* Effect.fork(Effect.provide(Harness.resume(desk.agent({ rule }), pause.resume), provider))
    for (let turn = 0; turn < 50; turn++) yield* Effect.yieldNow()
    yield* Effect.flip(approve(pause.pendingId, { actorId: "lee" }))
    yield* TestClock.adjust(1_000)
    expect((yield* kinds()).at(-1)).toBe("tool.proposed")
    yield* TestClock.adjust(5_000)
    expect([(yield* run).status, desk.order]).toEqual(["succeeded", ["refund 25000", "refund 1"]])
  }).pipe(inMemory())
)

it.effect("an interruption stops a batch of writes that each end at once", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const hold = yield* makeHold
    let appends = 0
    const slow = through((store) => ({
      append: (append) => Effect.zipRight(++appends === 3 ? hold.here() : Effect.void, store.append(append))
    }))
    const caller = yield* Effect.fork(slow(Harness.run(desk.agent(), request)))
    yield* hold.reached
    yield* Fiber.interruptFork(caller)
    yield* Effect.zipRight(hold.release, Fiber.await(caller))
    expect([desk.order, (yield* kinds()).at(-1)]).toEqual([["refund 1"], "tool.completed"])
  }).pipe(Effect.provide(calling(refund(1), refund(2), refund(3))), inMemory())
)

it.effect("a store whose watch dies leaves the run to be recovered", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    expect(
      yield* Effect.exit(through(() => ({ watch: () => Effect.die("gone") }))(Harness.run(agent, request)))
    ).toEqual(Exit.die("gone"))
    yield* TestClock.adjust("1 minute")
    expect(yield* Harness.recover(agent, ops)).toMatchObject({ status: "succeeded" })
  }).pipe(Effect.provide(calling(lookup())), inMemory())
)

it.effect("recovering a run that was asked to cancel still asks reconcile about its write", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ afterPaying: () => Effect.never, reconciles: true })
    yield* Effect.fork(deaf(Harness.run(agent, request)))
    yield* TestClock.adjust(1_000)
    yield* Harness.cancel(ops)
    expect(yield* Harness.recover(agent, { ...ops, force: true })).toMatchObject({ status: "cancelled", uncertain: [] })
    yield* TestClock.adjust("1 minute")
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("a schema that interrupts itself fails its call, and not the caller", () =>
  Effect.gen(function* () {
    const input = Schema.Struct({ m: Schema.Unknown.pipe(Schema.filterEffect(() => Effect.interrupt)) })
    const look = Tool.make("look", { description: "", input, effect: "read", run: () => Effect.void })
    expect(yield* Harness.run(Agent.make("desk", { instructions: "", tools: [look] }), request)).toMatchObject({
      output: "failed"
    })
  }).pipe(Effect.provide(calling({ name: "look", input: { m: 1 } })), inMemory())
)
