import { afterAll, afterEach, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, TestClock } from "effect"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { FakeProvider } from "effect-harness/testing"
import { vi } from "vitest"
import { makeClockCheck } from "../../src/store/sql/postgresClock.js"
import { creation, following } from "../../src/testing/storeContract/support.js"
import { failureToOpen, open } from "../store/support.js"
import { startPostgres } from "../support/postgres.js"

const server = await startPostgres()
afterAll(server.stop)
afterEach(() => void vi.restoreAllMocks().useRealTimers())

const newDatabase = Effect.promise(server.createDatabase)
const rightTime = Date.now
const setClockOffBy = (minutes: number) =>
  vi.spyOn(Date, "now").mockImplementation(() => rightTime() + minutes * 60_000)

for (const [minutes, complaint] of [
  [10, /clock is (59|60)\d\.\d seconds ahead of the database server's.*NTP/],
  [-10, /clock is (59|60)\d\.\d seconds behind the database server's.*NTP/]
] as const) {
  it.scoped(`a clock that is off by ${minutes} minutes opens no store, unless that is allowed`, () =>
    Effect.gen(function* () {
      const url = yield* newDatabase
      setClockOffBy(minutes)
      const { operation, message } = yield* failureToOpen(PostgresStore.layer({ url }))
      expect([operation, message]).toEqual(["open", expect.stringMatching(complaint)])
      const store = yield* open(PostgresStore.layer({ url, maxClockSkew: Number.POSITIVE_INFINITY }))
      expect(yield* store.append(creation("t", "r"))).toBe("appended")
    })
  )

  it.scoped(`a clock that jumps by ${minutes} minutes writes nothing until it is set right`, () =>
    Effect.gen(function* () {
      const store = yield* open(PostgresStore.layer({ url: yield* newDatabase }))
      const first = creation("t", "r", { owner: 0 })
      yield* store.append(first)
      setClockOffBy(minutes)
      const removal = store.remove({ tenantId: "t", includeOpen: true })
      for (const write of [store.append(following(first)), store.renewLease(first.row, 0, 5), removal]) {
        expect((yield* Effect.flip(Effect.asVoid(write))).message).toMatch(complaint)
      }
      expect((yield* store.load(first.row))?.row).toEqual(first.row)
      setClockOffBy(0)
      expect(yield* store.append(following(first))).toBe("appended")
    })
  )
}

it("notices, as time passes, that the server's clock has moved", async () => {
  vi.useFakeTimers({ toFake: ["Date", "performance", "setTimeout"] })
  let serverIsAhead = 0
  const readServerTime = vi.fn(async () => Date.now() + serverIsAhead)
  const check = makeClockCheck(readServerTime, 1_000)
  await Promise.all([check(), check()])
  await check()
  expect(readServerTime).toHaveBeenCalledOnce()

  serverIsAhead = 3_000
  await vi.advanceTimersByTimeAsync(5_001)
  await check().catch(() => {})
  await vi.advanceTimersByTimeAsync(0)
  await expect(check()).rejects.toThrow("3.0 seconds behind")
})

it.each([
  [30_000, 0],
  [0, 30_000]
])("does not take %i ms on the way there and %i on the way back for skew", async (there, back) => {
  vi.useFakeTimers({ toFake: ["Date", "performance"] })
  const readSlowly = async () => {
    vi.advanceTimersByTime(there)
    const serverTime = Date.now()
    vi.advanceTimersByTime(back)
    return serverTime
  }
  await expect(makeClockCheck(readSlowly, 1_000)()).resolves.toBeUndefined()
})

it.effect("TestClock still expires an approval on PostgreSQL", () =>
  Effect.gen(function* () {
    const pay = Tool.make("pay", { description: "d", input: Schema.Struct({}), effect: "write", run: async () => 1 })
    const policy = { pay: Policy.ask({ reason: "money", expiresIn: "1 day" }) }
    const agent = Agent.make("clerk", { instructions: "Pay.", tools: [pay], policy })
    const key = { tenantId: "t", runId: "r" }
    const store = PostgresStore.layer({ url: yield* newDatabase })
    const refusal = yield* Effect.gen(function* () {
      yield* Harness.run(agent, { ...key, actorId: "sam", task: "pay" })
      const pendingId = (yield* Harness.inspect(key)).pending[0]?.id ?? ""
      yield* TestClock.adjust("2 days")
      return yield* Effect.flip(Harness.decide({ ...key, actorId: "kim", pendingId, verdict: "approve" }))
    }).pipe(Effect.provide([Layer.provide(Harness.layer, store), FakeProvider.layer([{ calls: [{ name: "pay" }] }])]))
    expect(refusal).toMatchObject({ reason: "expired" })
  })
)
