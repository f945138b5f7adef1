import { expect, it } from "@effect/vitest"
import { Effect, Logger, Schema, Stream, TestClock } from "effect"
import { Audit, AuditRecord, Harness } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, inMemory, key, lookup, makeDesk, paused, refund, request, through } from "./desk.js"

const acme = { tenantId: "acme" }
const runIds = Effect.map(Harness.list(acme), ({ runs }) =>
  runs
    .map(({ runId }) => runId)
    .sort()
    .join("")
)

it.effect("the record says who asked, what was decided, by whom, what ran and what it cost where", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const script = [{ calls: [lookup(), refund(25_000), refund(30_000)] }, "Done"]
    const on = (provider: string) => Effect.provide(FakeProvider.layer(script, { provider, model: { id: provider } }))
    const pause = paused(
      yield* on("one")(Harness.run(agent, { ...request, roles: ["agent"], metadata: { ticket: "7" } }))
    )
    yield* TestClock.adjust("1 hour")
    yield* approve(pause.pendingId, { reason: "checked" })
    yield* approve(pause.pending[1]?.id ?? "", { verdict: "reject", actorId: "lee" })
    const { head } = yield* on("two")(Harness.resume(agent, { ...pause.resume, migrate: true }))
    const at = "1970-01-01T01:00:00.000Z"
    expect(yield* Audit.record(key)).toMatchObject({
      requester: { actorId: "sam", roles: ["agent"] },
      metadata: { ticket: "7" },
      status: "succeeded",
      calls: [
        { tool: "lookup", decisions: [{ verdict: "allow", rule: "default:read" }], result: { status: "completed" } },
        {
          input: { cents: 25_000 },
          approvals: [{ reason: "over $100", answer: { verdict: "approve", actorId: "kim", at, reason: "checked" } }],
          attempts: [at],
          result: { output: { refunded: 25_000 } }
        },
        { approvals: [{ answer: { verdict: "reject", actorId: "lee" } }], attempts: [], result: { status: "denied" } }
      ],
      interventions: [
        { action: "resumed", actorId: "sam" },
        { action: "migrated", detail: "from one to two" }
      ],
      models: [
        { provider: "one", steps: 1, inputTokens: 10, costUsd: 15 },
        { provider: "two", steps: 1, outputTokens: 5, costUsd: 30 }
      ],
      usage: { costUsd: 45 },
      head
    })
  }).pipe(inMemory({ prices: { one: { input: 1e6, output: 1e6 }, two: { input: 2e6, output: 2e6 } } }))
)

it.effect("an export has one line a run, and a corrupt run fails it only after the others are out", () =>
  Effect.gen(function* () {
    const task = "line\nbreak\u2028\u009b"
    for (const runId of "abc") yield* Harness.run(makeDesk().agent(), { ...request, runId, task })
    const breakingB = through((store) => ({
      load: (run) =>
        Effect.map(
          store.load(run),
          (stored) => stored && { ...stored, entries: stored.entries.slice(run.runId === "b" ? 1 : 0) }
        )
    }))
    const lines: Array<string> = []
    const exporting = Stream.runForEach(Audit.exportJsonl(acme), (line) => Effect.sync(() => lines.push(line)))
    expect(yield* Effect.flip(breakingB(exporting))).toMatchObject({ _tag: "JournalCorrupt", runId: "b" })
    for (const line of lines) expect(line).toMatch(/^[ -~]+\n$/)
    const records = lines.map((line) => Schema.decodeSync(Schema.parseJson(AuditRecord))(line))
    expect(records).toMatchObject([
      { runId: "c", task },
      { runId: "a", task }
    ])
    const verdicts = yield* breakingB(Stream.runCollect(Audit.verifyAll(acme)))
    expect([...verdicts].map(({ intact }) => intact)).toEqual([true, false, true])
  }).pipe(Effect.provide(calling(lookup())), inMemory())
)

it.effect("deleting goes by run, session, age or tenant, and spares open runs unless told", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    yield* Effect.provide(Harness.run(agent, { ...request, runId: "p" }), calling(refund(25_000)))
    for (const [runId, sessionId] of [["a"], ["b"], ["c", "s"], ["d", "s"], ["e"]] as const) {
      yield* Harness.run(agent, { ...request, runId, sessionId })
      yield* TestClock.adjust("1 day")
    }
    expect([yield* Audit.removeRun({ ...acme, runId: "b" }), yield* runIds]).toEqual([1, "acdep"])
    expect([yield* Audit.removeSession({ ...acme, sessionId: "s" }), yield* runIds]).toEqual([2, "aep"])
    expect([yield* Audit.prune({ ...acme, olderThan: "2 days" }), yield* runIds]).toEqual([1, "ep"])
    const slips = [
      Audit.removeRun(acme as never),
      Audit.removeSession(acme as never),
      ...[-1, Number.NaN, "soon", undefined].map((olderThan) => Audit.prune({ ...acme, olderThan: olderThan as never }))
    ]
    for (const slip of slips) expect(yield* Effect.flip(slip)).toMatchObject({ _tag: "InvalidRequest" })
    expect([yield* Audit.removeTenant(acme), yield* runIds]).toEqual([1, "p"])
    expect([yield* Audit.removeTenant({ ...acme, includeOpen: true }), yield* runIds]).toEqual([1, ""])
  }).pipe(Effect.provide(calling(lookup())), inMemory())
)

it.effect("a deletion says how many runs it spared, in a warning or in its result", () =>
  Effect.gen(function* () {
    yield* Harness.run(makeDesk().agent(), request)
    const logged: Array<unknown> = []
    const logger = Logger.make(({ logLevel, message }) => logged.push([logLevel.label, String(message)]))
    const results = yield* Effect.all([
      Audit.removeRun(key),
      Audit.withSpared.removeTenant(acme),
      Audit.removeRun({ ...key, includeOpen: true })
    ]).pipe(Effect.provide(Logger.replace(Logger.defaultLogger, logger)))
    expect(results).toEqual([0, { removed: 0, spared: 1 }, 1])
    expect(logged).toEqual([["WARN", expect.stringContaining("spared 1")]])
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("a field that would be dropped is refused by name, and an identity is not", () =>
  Effect.gen(function* () {
    const { pendingId } = paused(yield* Harness.run(makeDesk().agent(), request))
    const kim = { ...acme, actorId: "kim", roles: ["finance"] }
    const age = { ...kim, olderThan: "1 hour" } as const
    const plus = <A>(given: A, field: string): A => ({ ...given, [field]: "x" })
    const attempts: Record<string, (field: string) => Effect.Effect<unknown, unknown, Harness.Harness>> = {
      approvers: (field) => Harness.decide(plus({ ...kim, ...key, pendingId, verdict: "approve" }, field)),
      cents: (field) => Harness.settle(plus({ ...kim, ...key, pendingId, resolution: "done" }, field)),
      sessionId: (field) => Audit.prune(plus(age, field)),
      includeOpen: (field) => Audit.prune(plus(age, field)),
      runId: (field) => Audit.removeTenant(plus({ ...kim, includeOpen: true }, field)),
      olderThan: (field) => Audit.removeRun(plus({ ...key, includeOpen: true }, field)),
      status: (field) => Audit.removeSession(plus({ ...kim, sessionId: "s" }, field)),
      customer: (field) => Effect.flatMap(Harness.Harness, ({ remove }) => remove(plus(acme, field))),
      colour: (field) => Harness.list(plus(acme, field)),
      assignee: (field) => Harness.inbox(plus(acme, field)),
      since: (field) => Stream.runDrain(Audit.exportJsonl(plus(acme, field)))
    }
    for (const [field, attempt] of Object.entries(attempts)) {
      const error = yield* Effect.flip(attempt(field))
      expect(error).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining(field) })
    }
    expect(yield* Audit.prune(age)).toBe(0)
    expect((yield* Harness.inbox({ ...kim, ...key })).runs).toMatchObject([{ pendingCount: 1 }])
    expect((yield* Harness.list({ ...kim, actorId: "sam" })).runs).toHaveLength(1)
    expect((yield* Harness.inspect(plus(key, "note"))).pending).toHaveLength(1)
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)
