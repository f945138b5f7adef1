import { Effect } from "effect"
import { Simulation } from "effect-harness/testing"
import { afterEach, expect, it, vi } from "vitest"
import { Journal } from "../../src/harness/journal/Journal.js"
import * as Commands from "../../src/plan/commands.js"
import { Provenance } from "../../src/trust/Provenance.js"
import * as Redaction from "../../src/trust/redaction.js"
import { Bank, refund, refunder } from "./bank.js"
import { explore, type Sabotage, simulate } from "./simulate.js"

afterEach(() => vi.restoreAllMocks())

// To replay a failure, run this file with the SCHEDULE that it printed.
const given = JSON.parse(
  process.env.SCHEDULE ?? '{"seed":7,"faults":[{"crash":"after_append","nth":3},{"freeze":"before_append","nth":6}]}'
)

it("a schedule keeps every invariant, and replays exactly", async () => {
  const first = await Effect.runPromise(simulate(given))
  expect(first.violations, first.timeline()).toEqual([])
  const second = await Effect.runPromise(simulate(given))
  expect([second.journal, second.boundaries, second.timeline()]).toEqual([
    first.journal,
    first.boundaries,
    first.timeline()
  ])
})

it("faults at the boundaries of a scenario keep every invariant", async () => {
  expect((await explore({ firstSeed: 2, schedules: 100 })).failures).toEqual([])
}, 300_000)

const firstFailure = async (until: string, firstSeed: number, sabotage?: Sabotage) =>
  (await explore({ firstSeed, schedules: 2_000, sabotage, until })).failures.at(-1)

/** The last writer wins, as in a store that saves whole states. */
const withoutSequenceCheck: Sabotage = (store) => ({
  ...store,
  append: ({ row, expected, entries }) =>
    Effect.gen(function* () {
      const { tenantId, runId } = row
      const kept = (yield* store.load(row))?.entries.slice(0, expected) ?? []
      yield* store.remove({ tenantId, runId, includeOpen: true, freeIds: true })
      return yield* store.append({ row, expected: 0, entries: [...kept, ...entries] })
    }),
  watch: () => Effect.void
})

it("without the sequence check, a write starts twice", async () => {
  expect(await firstFailure("started twice", 14, withoutSequenceCheck)).toMatch(/SCHEDULE=.*"seed":\d+.*started twice/)
}, 300_000)

it("without the commit before a write, a write starts twice", async () => {
  const append = Journal.prototype.append
  vi.spyOn(Journal.prototype, "append").mockImplementation(function (this: Journal, ...given) {
    return this.events.at(-1)?.kind === "tool.started" ? Effect.succeed("appended") : append.apply(this, given)
  })
  expect(await firstFailure("started twice", 14)).toMatch(/SCHEDULE=.*"seed":\d+.*started twice/)
}, 300_000)

it("a session's history is lost if it cannot be read, and not if a run before the last has cut it", async () => {
  const schedule = { seed: 303_027, faults: [] }
  const forgetting: Sabotage = (store) => ({ ...store, loadSession: () => Effect.succeed([]) })
  expect((await Effect.runPromise(simulate(schedule))).violations).toEqual([])
  expect((await Effect.runPromise(simulate(schedule, forgetting))).violations).toContain(
    "the session's history was lost"
  )
})

it("a yes from whoever asked for another attempt is on record already", async () => {
  const faults = [
    { crash: "before_append", nth: 10 },
    { interrupt: "before_effect", nth: 1 }
  ] as const
  const { journal, violations } = await Effect.runPromise(simulate({ seed: 606_438, faults }))
  expect(journal).toContainEqual(expect.objectContaining({ kind: "approval.voided" }))
  expect(violations).toEqual([])
})

it("without redaction, a card number is recorded", async () => {
  vi.spyOn(Redaction, "redactDraft").mockImplementation((_, draft) => draft)
  expect(await firstFailure("card number", 77)).toContain("a card number was recorded")
})

it.each([
  [true, "ran unapproved on an untrusted account"],
  [false, "a trusted account was doubted"]
])("where every value has trusted: %s, the books say: %s", async (trusted, violation) => {
  vi.spyOn(Provenance.prototype, "originOf").mockReturnValue({ trusted, sources: [] })
  expect(await firstFailure(violation, 77)).toContain(violation)
})

it("without the takeover before a cancellation, abandoned time is charged", async () => {
  const { cancel } = Commands
  vi.spyOn(Commands, "cancel").mockImplementation((view, request) => ({
    drafts: cancel(view, request).drafts.filter(({ kind }) => kind !== "run.recovered")
  }))
  const plan = {
    script: [],
    faults: [{ crash: "model_call" }],
    rounds: [{}, { after: 3_600_000, cancel: true }]
  } as const
  const failure = await Effect.runPromise(Effect.flip(Simulation.run(refunder(), plan)).pipe(Effect.provide(Bank.Test)))
  expect(failure.message).toContain("time for which the run lay abandoned was charged")
})

const hurried = { ...refunder(), budget: { maxDuration: 2_500 } }

it.each<[string, Simulation.Plan]>([
  [
    "whose time ran out while it was frozen leaves the new owner's pause alone",
    {
      script: [{ calls: [refund(20_000)] }],
      faults: [{ freeze: "after_append" }],
      answers: [{ call: 1, verdict: "approve", after: 90_000 }]
    }
  ],
  [
    "that was taken over just as it finished leaves the new owner's step alone",
    {
      script: [{ calls: [refund(1)] }],
      faults: [
        { freeze: "before_append", event: "run.completed" },
        { freeze: "model_call", step: 3 }
      ],
      rounds: [{}, { force: true }]
    }
  ]
])("an owner %s", async (_, plan) => {
  const agent = plan.rounds ? refunder() : hurried
  const run = await Effect.runPromise(Effect.provide(Simulation.run(agent, plan), Bank.Test))
  expect(run.faults).toEqual(plan.faults)
  expect(
    run.record.calls.map(({ result }) => result?.status),
    run.timeline
  ).toEqual(["completed"])
  expect(run.record.interventions.map(({ action }) => action)).toContain("recovered")
})
