import { Effect } from "effect"
import { afterEach, expect, it, vi } from "vitest"
import { Journal } from "../../src/harness/journal/Journal.js"
import { explore, type Sabotage, simulate } from "./simulate.js"

afterEach(() => vi.restoreAllMocks())

// To replay a failure, run this file with the SCHEDULE that it printed.
const given = JSON.parse(process.env.SCHEDULE ?? '{"seed":7,"faults":[[9,"crash"],[14,"freeze"]]}')

it("a schedule keeps every invariant, and replays exactly", async () => {
  const first = await Effect.runPromise(simulate(given))
  expect(first.violations, first.journal.map((event) => JSON.stringify(event)).join("\n")).toEqual([])
  expect(await Effect.runPromise(simulate(given))).toEqual(first)
})

it("every fault at every boundary of a few scenarios keeps every invariant", async () => {
  expect((await explore({ firstSeed: 2, schedules: 100 })).failures).toEqual([])
}, 300_000)

/** The last writer wins, as in a store that saves whole states. */
const withoutSequenceCheck: Sabotage = (store) => ({
  ...store,
  append: ({ row, expected, entries }) =>
    Effect.gen(function* () {
      const kept = (yield* store.load(row))?.entries.slice(0, expected) ?? []
      yield* store.remove({ tenantId: row.tenantId, includeOpen: true, freeIds: true })
      return yield* store.append({ row, expected: 0, entries: [...kept, ...entries] })
    }),
  watch: () => Effect.void
})

it("without the sequence check, a write starts twice", async () => {
  const { failures } = await explore({
    firstSeed: 1,
    schedules: 2_000,
    sabotage: withoutSequenceCheck,
    until: "started twice"
  })
  expect(failures.join("\n")).toMatch(/SCHEDULE=.*"seed":\d+.*started twice/)
}, 300_000)

it("without the commit before a write, a write starts twice", async () => {
  const append = Journal.prototype.append
  vi.spyOn(Journal.prototype, "append").mockImplementation(function (this: Journal, role) {
    return this.events.at(-1)?.kind === "tool.started" ? Effect.succeed("appended") : append.call(this, role)
  })
  const { failures } = await explore({ firstSeed: 1, schedules: 2_000, until: "started twice" })
  expect(failures.join("\n")).toMatch(/SCHEDULE=.*"seed":\d+.*started twice/)
}, 300_000)

it.each([
  ["whose time ran out while it was frozen leaves the new owner's pause alone", 17, [1, "freeze"]],
  ["that was taken over just as it finished leaves the new owner's step alone", 27, [26, "crash"]]
] as const)("an owner %s", async (_, seed, fault) => {
  expect((await Effect.runPromise(simulate({ seed, faults: [fault] }))).violations).toEqual([])
})
