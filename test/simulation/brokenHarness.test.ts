import { Effect } from "effect"
import { RunStore } from "effect-harness"
import { Simulation } from "effect-harness/testing"
import { afterEach, expect, it, vi } from "vitest"
import * as Approvals from "../../src/approvals/plan.js"
import { appendTo } from "../../src/harness/operations/appendCommand.js"
import * as Messages from "../../src/messages/fold.js"
import { cancel } from "../../src/plan/commands.js"
import * as Cancel from "../../src/teams/cancel.js"
import * as Share from "../../src/teams/share.js"
import * as Token from "../../src/waits/token.js"
import { Bank, refund } from "./bank.js"
import { DAILY, desk, payer, paying, toBilling } from "./desk.js"

afterEach(() => vi.restoreAllMocks())

interface Case {
  readonly agent?: ReturnType<typeof desk>
  readonly plan: Simulation.Plan
  /** Breaks the harness, or gives what breaks each append. */
  readonly plant: () => unknown
  readonly says: string
}

let change = (append: RunStore.Append): RunStore.Append => append

const changingAppends = (changed: typeof change) => () => {
  change = changed
}

const reasonOf = ({ agent = desk(), plan }: Case): Promise<string | undefined> =>
  Effect.flatMap(RunStore.RunStore, (store) =>
    Simulation.run(agent, plan, { store: { ...store, append: (append) => store.append(change(append)) } })
  ).pipe(
    Effect.match({ onFailure: ({ message }) => message.split("\n")[0], onSuccess: () => undefined }),
    Effect.provide([Bank.Test, RunStore.layerMemory]),
    Effect.runPromise
  )

const cases: Record<string, Case> = {
  "a cancellation that does not reach a child": {
    plan: {
      script: [toBilling, { calls: [paying(refund(1))] }],
      faults: [{ cancel: "before_append", event: "model.started", under: [2] }],
      watch: "silent"
    },
    plant: () =>
      vi
        .spyOn(Cancel, "cancelTree")
        .mockImplementation((journal, intent) => Effect.asVoid(appendTo(journal, (view) => cancel(view, intent)))),
    says: "call 2.1 (refund) started after the cancellation was acknowledged"
  },
  "siblings that each get the whole budget": {
    agent: desk({ budget: { maxSteps: 5 } }),
    plan: { script: [toBilling, { calls: [paying(refund(1)), paying(refund(2))] }] },
    plant: () => vi.spyOn(Share, "shareOf").mockImplementation(({ started }) => started.budget),
    says: "model calls went uncharged or over budget"
  },
  "a quota that the store does not hold": {
    plan: { script: [toBilling, { calls: [paying(refund(DAILY)), paying(refund(DAILY))] }] },
    plant: changingAppends((append) => ({ ...append, tallies: append.tallies?.map(({ max: _, ...tally }) => tally) })),
    says: "the quota daily was passed, and no approval covers that"
  },
  "a quota that gets nothing back": {
    agent: payer(),
    plan: { script: [{ calls: [{ name: "refund", input: { orderId: "unknown", cents: 5 } }] }] },
    plant: changingAppends((append) => ({ ...append, tallies: append.tallies?.filter(({ amount }) => amount > 0) })),
    says: "the quota daily still counts what is known to be unpaid"
  },
  "an edit that needs no further vote": {
    agent: payer(),
    plan: {
      script: [{ calls: [refund(20_000)] }],
      answers: [{ call: 1, verdict: "approve", edit: { cents: 40_000 } }]
    },
    plant: () => {
      const { unmetDemand } = Approvals
      vi.spyOn(Approvals, "unmetDemand").mockImplementation((state, call, ...rest) =>
        call.editedBy ? undefined : unmetDemand(state, call, ...rest)
      )
    },
    says: "call 1 (refund) ran without enough qualified votes for its input"
  },
  "a message that is forgotten": {
    plan: { script: [], faults: [{ message: "model_call" }] },
    plant: () => vi.spyOn(Messages, "advanceMessages").mockReturnValue({}),
    says: "message m1 was neither delivered nor listed as undelivered"
  },
  "a token that is stored as it is": {
    plan: { script: [toBilling, { calls: [{ name: "render" }] }] },
    plant: () => vi.spyOn(Token, "hashOf").mockImplementation((token) => token),
    says: "a callback's token is in a journal"
  },
  "an event that is not queued": {
    plan: { script: [], subscriber: {} },
    plant: changingAppends((append) => (append.expected === 0 ? { ...append, kinds: undefined } : append)),
    says: "the subscriber did not get each event of a run, in order"
  }
}

it.each(Object.entries(cases))("the checks find %s", async (_, planted) => {
  change = (append) => append
  expect(await reasonOf(planted)).toBeUndefined()
  planted.plant()
  expect(await reasonOf(planted)).toContain(planted.says)
})
