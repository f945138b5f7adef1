import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Schema, TestClock } from "effect"
import { Agent, App, Audit, Dispatcher, Harness, Policy, Provider, RunStore, StoreError, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  elapsing,
  inMemory,
  key,
  kinds,
  makeHold,
  paused,
  request,
  sam,
  through,
  withStatus
} from "../harness/desk.js"
import { childKeys, delegate, makeTeam, report, teamScript } from "./team.js"

const delegating = (...tasks: Array<string>) => Effect.provide(FakeProvider.layer(teamScript(...tasks)))
const restarted = through(() => ({}))
const inbox = Effect.map(Harness.inbox(sam), ({ runs }) => runs)

it.effect("a child acts for the root's requester, and its usage is its parent's too", () =>
  Effect.gen(function* () {
    const { desk, paid } = makeTeam()
    const outcome = yield* Harness.run(desk, { ...request, roles: ["agent"], sessionId: "s" })
    expect(outcome).toMatchObject({
      output: 'completed:"500 completed"',
      usage: { steps: 4, toolCalls: 2, totalTokens: 60 }
    })
    expect(paid).toMatchObject([{ ...sam, roles: ["agent"], sessionId: undefined }])
    const [child = key] = yield* childKeys
    expect(yield* Audit.record(child)).toMatchObject({
      agent: "payer",
      task: "pay 500",
      parent: { runId: "r1", callId: "c1" }
    })
    expect((yield* Audit.record(key)).calls[0]?.child?.writes).toMatchObject([{ tool: "pay", summary: "Pay 500" }])
    expect((yield* Harness.list(sam)).runs).toMatchObject([{ runId: "r1" }])
    expect(yield* Audit.removeRun(key)).toBe(1)
    expect(yield* Effect.flip(Harness.inspect(child))).toMatchObject({ _tag: "RunNotFound" })
  }).pipe(delegating("pay 500"), inMemory())
)

it.effect("a child's approval shows once, is answered on the parent, and survives a restart", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    expect(pause.pending).toMatchObject([{ kind: "approval", summary: "Pay 25000", child: { agent: "payer" } }])
    expect(yield* inbox).toMatchObject([{ runId: "r1", pending: [{ id: pause.pendingId }] }])
    expect(yield* Effect.flip(approve(pause.pendingId, sam))).toMatchObject({ reason: "self_approval" })
    expect(paused(yield* Harness.resume(desk, pause.resume)).pending).toEqual(pause.pending)
    for (const _ of [1, 2]) yield* restarted(approve(pause.pendingId))
    expect([yield* inbox, cents()]).toEqual([[], []])
    const outcome = yield* restarted(Harness.resume(desk, pause.resume))
    expect(outcome).toMatchObject({ output: 'completed:"25000 completed"', usage: { steps: 4 } })
    expect(cents()).toEqual([25_000])
  }).pipe(delegating("pay 25000"), inMemory())
)

it.effect("a decision that reached only the child is found when the parent is resumed", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    const down = new StoreError({ operation: "append", message: "down" })
    const rootIsDown = through((store) => ({
      append: (append) => (append.row.runId === "r1" ? down : store.append(append))
    }))
    yield* Effect.flip(rootIsDown(approve(pause.pendingId)))
    expect(yield* inbox).toHaveLength(1)
    withStatus("succeeded", yield* Harness.resume(desk, pause.resume))
    expect(cents()).toEqual([25_000])
  }).pipe(delegating("pay 25000"), inMemory())
)

it.effect("a child can be answered by its own id, but goes on only through its root", () =>
  Effect.gen(function* () {
    const { desk, payer } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    const [child = key] = yield* childKeys
    yield* approve(pause.pendingId, child)
    expect(yield* inbox).toEqual([])
    const { outcome } = yield* Harness.inspect(child)
    const refused = yield* Effect.flip(Harness.resume(payer, paused(outcome as never).resume))
    expect(refused).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining("r1") })
    withStatus("succeeded", yield* Harness.resume(desk, pause.resume))
  }).pipe(delegating("pay 25000"), inMemory())
)

it.effect("a child's approval expires, and its parent goes on", () =>
  Effect.gen(function* () {
    const { desk } = makeTeam({ ask: { expiresIn: "1 hour" } })
    const pause = paused(yield* Harness.run(desk, request))
    yield* TestClock.adjust("1 hour")
    expect(yield* Harness.resume(desk, pause.resume)).toMatchObject({ output: 'completed:"25000 denied"' })
  }).pipe(delegating("pay 25000"), inMemory())
)

it.effect("three children proposed together run together", () =>
  Effect.gen(function* () {
    const all = yield* Deferred.make<void>()
    const { desk, cents } = makeTeam({
      afterPaying: () => (cents().length === 3 ? Deferred.succeed(all, undefined) : Deferred.await(all))
    })
    expect(yield* Harness.run(desk, request)).toMatchObject({
      output: 'completed:"1 completed" completed:"2 completed" completed:"3 completed"'
    })
  }).pipe(delegating("pay 1", "pay 2", "pay 3"), inMemory())
)

it.effect("siblings share what the parent has left, and the tree stays within it", () =>
  Effect.gen(function* () {
    const { desk } = makeTeam({ budget: { maxTotalTokens: 1_000, maxSteps: 21 } })
    const endless = FakeProvider.layer((context) =>
      context.tools.includes("pay")
        ? { calls: [{ name: "pay", input: { cents: 1 } }], usage: { inputTokens: 100, outputTokens: 1 } }
        : context.results.length > 0
          ? report(context)
          : { calls: [delegate("a"), delegate("b")] }
    )
    const { usage } = yield* Effect.provide(Harness.run(desk, request), endless)
    expect(usage.totalTokens).toBeLessThanOrEqual(1_000)
    expect((yield* Audit.record(key)).calls.map(({ child }) => child)).toMatchObject([
      { status: "limited", budget: { maxTotalTokens: 492, maxSteps: 10 } },
      { status: "limited", budget: { maxTotalTokens: 493, maxSteps: 10 } }
    ])
  }).pipe(inMemory())
)

it.effect("cancelling a parent cancels a child that waits, and its approval can no longer pay", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    withStatus("cancelled", yield* Harness.cancel({ ...key, actorId: "kim" }))
    expect(yield* Effect.flip(approve(pause.pendingId))).toMatchObject({ reason: "run_ended" })
    withStatus("cancelled", yield* Harness.resume(desk, pause.resume))
    expect([cents(), yield* inbox]).toEqual([[], []])
    expect((yield* Audit.record(key)).calls).toMatchObject([
      { child: { status: "cancelled" }, result: { status: "failed" } }
    ])
  }).pipe(delegating("pay 25000"), inMemory())
)

it.effect("a parent that is cancelled while its child writes records that write, and starts no other", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const { desk, cents } = makeTeam({ afterPaying: hold.here })
    const twice = FakeProvider.layer(({ tools }) =>
      tools.includes("pay")
        ? { calls: [1, 2].map((cents) => ({ name: "pay", input: { cents } })) }
        : { calls: [delegate("pay")] }
    )
    const running = yield* Effect.fork(Effect.provide(Harness.run(desk, request), twice))
    yield* hold.reached
    expect(yield* restarted(Harness.cancel(key))).toMatchObject({ status: "cancelling" })
    yield* hold.release
    expect(yield* running).toMatchObject({ status: "cancelled", uncertain: [] })
    expect(cents()).toEqual([1])
    expect((yield* Audit.record(key)).calls[0]?.child?.writes).toMatchObject([{ summary: "Pay 1" }])
  }).pipe(inMemory())
)

it.effect("a child that was reserved and never started is created as cancelled", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const { desk, cents } = makeTeam()
    const frozen = through((store) => ({
      append: (append) =>
        append.row.rootId === null ? store.append(append) : Effect.zipRight(hold.here(), store.append(append))
    }))
    const running = yield* Effect.fork(frozen(Harness.run(desk, request)))
    yield* hold.reached
    withStatus("cancelled", yield* Harness.cancel(key))
    yield* hold.release
    withStatus("cancelled", yield* running)
    expect([cents(), yield* Effect.flatMap(childKeys, ([child]) => kinds(child))]).toEqual([
      [],
      ["run.started", "run.cancelled"]
    ])
  }).pipe(delegating("pay 500"), inMemory())
)

it.effect("a parent that runs out of time stops its child", () =>
  Effect.gen(function* () {
    const { desk } = makeTeam({ budget: { maxDuration: "1 minute" } })
    const slow = FakeProvider.layer(({ tools }) =>
      tools.includes("pay") ? { hang: true } : { calls: [delegate("pay 1")] }
    )
    const running = yield* Effect.fork(Effect.provide(Harness.run(desk, request), slow))
    yield* TestClock.adjust("1 minute")
    expect(yield* running).toMatchObject({ stopReason: "max_duration" })
    expect((yield* Audit.record(key)).calls[0]?.child?.status).toBe("cancelled")
  }).pipe(inMemory())
)

it.effect("an interrupted tree is recovered through its root, and pays once", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const { desk, cents } = makeTeam({ afterPaying: hold.here })
    const running = yield* Effect.fork(Harness.run(desk, request))
    yield* hold.reached
    const stopping = yield* Effect.fork(Fiber.interrupt(running))
    yield* TestClock.adjust(1)
    yield* Effect.zipRight(hold.release, stopping)
    expect(yield* Harness.recover(desk, { ...key, ...sam })).toMatchObject({ output: 'completed:"500 completed"' })
    expect(cents()).toEqual([500])
  }).pipe(delegating("pay 500"), inMemory())
)

it.effect("a child's uncertain write is its parent's to settle, also after both have ended", () =>
  Effect.gen(function* () {
    const { desk } = makeTeam({ afterPaying: () => Effect.fail("timeout") })
    const pause = paused(yield* Harness.run(desk, request))
    expect(pause.uncertain).toMatchObject([{ tool: "pay", child: { agent: "payer" } }])
    expect(yield* Harness.cancel(key)).toMatchObject({ status: "cancelled", uncertain: [{ id: pause.pendingId }] })
    expect(yield* inbox).toMatchObject([{ runId: "r1", pendingCount: 1 }])
    yield* Harness.settle({ ...key, actorId: "kim", pendingId: pause.pendingId, resolution: "done" })
    expect(yield* inbox).toEqual([])
  }).pipe(delegating("pay 500"), inMemory())
)

it.effect("resuming the parent asks the child's reconcile", () =>
  Effect.gen(function* () {
    const options = { afterPaying: () => Effect.fail("timeout"), reconciles: false }
    const { desk, cents } = makeTeam(options)
    const pause = paused(yield* Harness.run(desk, request))
    options.reconciles = true
    expect(yield* Harness.resume(desk, pause.resume)).toMatchObject({ output: 'completed:"500 completed"' })
    expect(cents()).toEqual([500])
  }).pipe(delegating("pay 500"), inMemory())
)

it.effect("a child that has gone missing is uncertain, and is not started afresh", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    yield* approve(pause.pendingId)
    const forgetful = through((store) => ({
      load: (run, from) => (run.runId === "r1" ? store.load(run, from) : Effect.succeed(undefined))
    }))
    expect(paused(yield* forgetful(Harness.resume(desk, pause.resume))).pending).toMatchObject([
      { kind: "uncertain_effect", tool: "payer" }
    ])
    expect(cents()).toEqual([])
  }).pipe(delegating("pay 25000"), inMemory())
)

it.effect("a child that fails after paying says so, and the same payment by the next child asks", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const seen: Array<string> = []
    const flaky = FakeProvider.layer((context) => {
      if (!context.tools.includes("pay"))
        return seen.push(report(context)) ? { calls: [delegate(`try ${context.turn}`)] } : ""
      return context.turn === 0 ? { calls: [{ name: "pay", input: { cents: 500 } }] } : { error: "invalid_request" }
    })
    const pause = paused(yield* Effect.provide(Harness.run(desk, request), flaky))
    expect(seen[1]).toMatch(/unfinished.*doneSoDoNotRepeat.*pay/)
    expect([cents(), pause.pending]).toMatchObject([
      [500],
      [{ reason: expect.stringContaining("with this input before") }]
    ])
  }).pipe(inMemory())
)

it.effect("after a retry of the root, a child's finished payment is not made again unasked", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const script = (again: boolean) =>
      FakeProvider.layer((context) => {
        if (context.tools.includes("pay"))
          return context.turn === 0 ? { calls: [{ name: "pay", input: { cents: 500 } }] } : "paid"
        return context.turn === 0 || again ? { calls: [delegate(`try ${context.turn}`)] } : { error: "invalid_request" }
      })
    withStatus("failed", yield* Effect.provide(Harness.run(desk, request), script(false)))
    paused(yield* Effect.provide(Harness.retry(desk, { ...key, ...sam }), script(true)))
    expect(cents()).toEqual([500])
  }).pipe(inMemory())
)

it.effect("a subagent runs on its own provider, and one that cannot be built fails only its call", () =>
  Effect.gen(function* () {
    const own = makeTeam({ sub: { provider: FakeProvider.layer(["from elsewhere"], { provider: "other" }) } })
    expect(yield* Harness.run(own.desk, request)).toMatchObject({ output: 'completed:"from elsewhere"' })
    expect(yield* Effect.flatMap(childKeys, ([child = key]) => Harness.inspect(child))).toMatchObject({
      provider: "other"
    })
    const broken = makeTeam({ sub: { provider: Layer.effect(Provider.Provider, Effect.fail("no key")) } })
    expect(yield* Harness.run(broken.desk, { ...request, runId: "r2" })).toMatchObject({
      output: expect.stringMatching(/^failed.*no key/)
    })
  }).pipe(delegating("pay 500"), inMemory())
)

const callsFirstTool = Effect.provide(
  FakeProvider.layer((context) => {
    const [name] = context.tools
    return name === undefined || context.results.length > 0
      ? "done"
      : { calls: [name.startsWith("transfer") ? { name } : delegate("go", name)] }
  })
)

const chain = (length: number): Agent.Agent =>
  Agent.make(`a${length}`, {
    instructions: "",
    tools: length === 0 ? [] : [Agent.asTool(chain(length - 1), { description: "" })]
  })

it.effect("depth past the limit fails the whole tree", () =>
  Effect.gen(function* () {
    withStatus("succeeded", yield* Harness.run(chain(4), request))
    expect(yield* Harness.run(chain(5), { ...request, runId: "r2" })).toMatchObject({
      error: { limit: "maxAgentDepth", message: expect.stringContaining("a5 > a4 > a3 > a2 > a1 > a0") }
    })
  }).pipe(callsFirstTool, inMemory())
)

it.effect("agents that delegate in a cycle fail", () =>
  Effect.gen(function* () {
    const inner: Agent.Agent = Agent.make("inner", { instructions: "", handoffs: () => [outer] })
    const outer: Agent.Agent = Agent.make("outer", {
      instructions: "",
      tools: [Agent.asTool(inner, { description: "" })]
    })
    const eager = FakeProvider.layer(({ tools: [name = ""] }) => ({
      calls: [name === "inner" ? delegate("go", name) : { name }]
    }))
    expect(yield* Effect.provide(Harness.run(outer, request), eager)).toMatchObject({
      error: { message: expect.stringContaining("cycle") }
    })
  }).pipe(inMemory())
)

it.effect("fan-out past the limit starts no child", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    expect(yield* Harness.run(desk, request)).toMatchObject({ error: { limit: "maxChildren" } })
    expect([cents(), yield* childKeys]).toEqual([[], []])
  }).pipe(delegating("pay 1", "pay 2", "pay 3"), inMemory({ limits: { maxChildren: 2 } }))
)

it.effect("in a restored store, a child's write asks again although it was approved before", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    yield* approve(pause.pendingId)
    yield* Effect.flatMap(RunStore.RunStore, (store) => store.markRestored(1))
    const again = paused(yield* Harness.resume(desk, pause.resume))
    expect([again.pending, cents()]).toMatchObject([[{ reason: expect.stringContaining("restored") }], []])
    yield* approve(again.pendingId)
    withStatus("succeeded", yield* Harness.resume(desk, again.resume))
  }).pipe(delegating("pay 25000"), inMemory())
)

it.scoped("the sweep relays an answer whose sender stopped before telling the parent", () =>
  Effect.gen(function* () {
    const { desk, cents } = makeTeam()
    const pause = paused(yield* delegating("pay 25000")(Harness.run(desk, request)))
    const dying = through((store) => ({
      append: (append) => (append.row.runId === "r1" ? Effect.interrupt : store.append(append))
    }))
    yield* Effect.exit(dying(approve(pause.pendingId)))
    expect(yield* inbox).toHaveLength(1)
    const app = App.layer({ agents: [desk], providers: { fake: FakeProvider.layer(teamScript("pay 25000")) } })
    yield* Layer.build(Layer.provide(Dispatcher.layer(), app))
    yield* TestClock.adjust("10 seconds")
    expect([(yield* Harness.inspect(key)).status, cents()]).toEqual(["succeeded", [25_000]])
  }).pipe(inMemory())
)

it.effect("an answer that is relayed leaves the sweep nothing to do", () =>
  Effect.gen(function* () {
    const pause = paused(yield* Harness.run(makeTeam().desk, request))
    yield* approve(pause.pendingId)
    expect(yield* (yield* RunStore.RunStore).due({ now: 1e9, limit: 1 })).toEqual([])
  }).pipe(delegating("pay 25000", "pay 26000"), inMemory())
)

it.effect("a successor can delegate once it has taken over an uncertain write", () =>
  Effect.gen(function* () {
    const { payer, cents } = makeTeam()
    const wire = Tool.make("wire", {
      description: "",
      input: Schema.Struct({}),
      effect: "write",
      run: () => Effect.never,
      reconcile: () => Effect.succeed("done" as const)
    })
    const tools = [wire, Agent.asTool(payer, { description: "" })]
    const desk = Agent.make("desk", { instructions: "", tools, policy: { wire: Policy.allow } })
    withStatus("limited", yield* elapsing(6_000)(Harness.run(desk, { ...request, budget: { maxDuration: 1_000 } })))
    const outcome = yield* Harness.retry(desk, { ...key, ...sam, budget: {} })
    expect([outcome.status, cents()]).toEqual(["succeeded", [500]])
  }).pipe(
    Effect.provide(
      FakeProvider.layer([
        ({ tools }) => ({ calls: [tools.includes("pay") ? { name: "pay", input: { cents: 500 } } : { name: "wire" }] }),
        ({ tools }) => (tools.includes("pay") ? "Paid" : { calls: [delegate("pay 500")] }),
        "Done"
      ])
    ),
    inMemory()
  )
)
