import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Harness, type RunOutcome, RunStore } from "effect-harness"
import { FakeProvider, type Script } from "effect-harness/testing"
import { support } from "../../examples/support-ops/agent.js"
import * as Ledger from "../../examples/support-ops/Ledger.js"
import { Orders } from "../../examples/support-ops/Orders.js"
import { script } from "../../examples/support-ops/script.js"
import { folderForFile } from "../support/temporary.js"

const folder = folderForFile()
let count = 0

const app = (ledger: Ledger.Ledger, model: Script = script) =>
  Effect.provide([
    FakeProvider.layer(model),
    Orders.layer(ledger),
    Harness.layer.pipe(Layer.provide(RunStore.layerMemory))
  ])

const ticket = (task: string, tenantId = "acme") =>
  Harness.run(support, { tenantId, actorId: "sam", runId: `r${count++}`, task })

const approve = Effect.fnUntraced(function* (outcome: RunOutcome<unknown>) {
  if (outcome.status !== "waiting_for_approval") return yield* Effect.dieMessage(`The run is ${outcome.status}`)
  const kim = { tenantId: "acme", actorId: "kim" }
  for (const { id } of outcome.pending) {
    yield* Harness.decide({ ...kim, runId: outcome.runId, pendingId: id, verdict: "approve" })
  }
  return yield* Harness.resume(support, { ...kim, checkpointId: outcome.checkpointId })
})

const paid = (ledger: Ledger.Ledger, tenantId = "acme") =>
  Effect.map(ledger.refundsOf(tenantId, "1042"), (refunds) => refunds.map(({ cents }) => cents))

/** Holds each payment until two have passed policy. */
const racing = (ledger: Ledger.Ledger): Ledger.Ledger => {
  const both = Effect.unsafeMakeLatch()
  let arrived = 0
  return {
    ...ledger,
    pay: (...payment) => Effect.andThen(++arrived < 2 ? both.await : both.open, ledger.pay(...payment))
  }
}

const waiting = { status: "waiting_for_approval" }
const refunded = { output: { action: "refunded" } }
const declined = (why: string) => ({ output: { action: "declined", reply: expect.stringContaining(why) } })

describe.each([
  { kind: "memory", open: Effect.sync(() => Ledger.memory()) },
  { kind: "file", open: Effect.suspend(() => Ledger.file(join(folder, `${count++}.db`))) }
])("on the $kind ledger", ({ open }) => {
  const test = (name: string, body: (ledger: Ledger.Ledger) => Effect.Effect<void, unknown>) =>
    it.scoped(name, () => Effect.flatMap(open, body))

  test("refunds $100 freely, and asks for one cent more", (ledger) =>
    Effect.gen(function* () {
      expect(yield* ticket("Refund $100.01 on order 1042")).toMatchObject(waiting)
      expect(yield* ticket("Refund $100 on order 1042")).toMatchObject(refunded)
      expect(yield* ticket("Refund $0.01 on order 1042")).toMatchObject(waiting)
      expect(yield* paid(ledger)).toEqual([10_000])
    }).pipe(app(ledger)))

  test("asks when one response splits a large refund into small ones", (ledger) => {
    const part = { name: "issue_refund", input: { orderId: "1042", cents: 8_000 } }
    return Effect.gen(function* () {
      expect(yield* ticket("Refund it all")).toMatchObject({ pending: [{ kind: "approval" }, { kind: "approval" }] })
      expect(yield* paid(ledger)).toEqual([8_000])
    }).pipe(app(ledger, [{ calls: [part, part, part] }]))
  })

  test("denies an approved refund once another has used up the order", (ledger) =>
    Effect.gen(function* () {
      const first = yield* ticket("Refund $200 on order 1042")
      const second = yield* ticket("Refund $150 on order 1042")
      expect(yield* approve(first)).toMatchObject(refunded)
      expect(yield* approve(second)).toMatchObject(declined("only $49.00 is left"))
      expect(yield* paid(ledger)).toEqual([20_000])
    }).pipe(app(ledger)))

  test("pays one of two approved refunds that race for the order's total", (ledger) =>
    Effect.gen(function* () {
      const paused = [yield* ticket("Refund $200 on order 1042"), yield* ticket("Refund $200 on order 1042")]
      const outcomes = yield* Effect.forEach(paused, approve, { concurrency: 2 })
      expect(outcomes).toContainEqual(
        expect.objectContaining({ output: expect.objectContaining(declined("came first").output) })
      )
      expect(yield* paid(ledger)).toEqual([20_000])
    }).pipe(app(racing(ledger))))

  test("pays one of two small refunds that race past the free limit", (ledger) =>
    Effect.gen(function* () {
      yield* Effect.all([ticket("Refund $80 on order 1042"), ticket("Refund $80 on order 1042")], { concurrency: 2 })
      expect(yield* paid(ledger)).toEqual([8_000])
    }).pipe(app(racing(ledger))))

  test("keeps tenants apart", (ledger) =>
    Effect.gen(function* () {
      expect(yield* ticket("Refund $10 on order 1043", "globex")).toMatchObject(declined("there is no order 1043"))
      expect(yield* ticket("Refund order 1042", "globex")).toMatchObject(refunded)
      expect([yield* paid(ledger), yield* paid(ledger, "globex")]).toEqual([[], [3_900]])
    }).pipe(app(ledger)))

  test("finds a refund that was paid and never acknowledged", (ledger) =>
    Effect.gen(function* () {
      expect(yield* ticket("Refund $20 on order 1042")).toMatchObject(refunded)
      expect(yield* paid(ledger)).toEqual([2_000])
    }).pipe(app({ ...ledger, pay: (...payment) => Effect.andThen(ledger.pay(...payment), Effect.fail("reset")) })))

  test("waits for a person when a refund may still be on its way", (ledger) =>
    Effect.gen(function* () {
      expect(yield* ticket("Refund $20 on order 1042")).toMatchObject({ pending: [{ kind: "uncertain_effect" }] })
    }).pipe(app({ ...ledger, pay: () => Effect.fail("timed out") })))
})
