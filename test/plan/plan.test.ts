import { expect, it } from "vitest"
import { decide } from "../../src/approvals/decide.js"
import { pendingOf } from "../../src/lifecycle/pending.js"
import { cancel, settle } from "../../src/plan/commands.js"
import { limited } from "../../src/plan/endings.js"
import { script, setup } from "./script.js"

const cancelRequested = { kind: "cancel.requested", data: {} } as const

it("a model call is saved before it is permitted", () => {
  const run = script()
  expect(run.play()).toEqual(["-> OpenProvider"])
  expect(run.requestsModel()).toEqual(["model.started", "SAVE", "-> Permit"])
})

it("a write is judged, saved and only then run, and its result shares the next append", () => {
  const run = script()
  expect(run.proposes("refund")).toEqual(["tool.proposed c1", "-> Judge c1"])
  expect(run.rules("c1", "allow")).toEqual(["policy.decided c1", "tool.started c1", "SAVE", "-> RunTools c1"])
  expect(run.ends("c1", "completed")).toEqual(["tool.completed c1", "-> GiveResults"])
  expect(run.requestsModel()).toEqual(["model.started", "SAVE", "-> Permit"])
})

it("reads start together before any write, and are recorded as they end", () => {
  const run = script()
  expect(run.proposes("refund", "lookup", "lookup").at(-1)).toBe("-> Judge c2")
  expect(run.rules("c2", "allow")).toEqual(["policy.decided c2", "tool.started c2", "-> Judge c3"])
  expect(run.rules("c3", "allow")).toEqual(["policy.decided c3", "tool.started c3", "SAVE", "-> RunTools c2,c3"])
  expect(run.ends("c3", "uncertain")).toEqual(["tool.completed c3"])
  expect(run.ends("c2", "completed")).toEqual(["tool.completed c2", "-> Judge c1"])
})

it("one pause gathers every ask, and nothing behind an ask is decided", () => {
  const run = script()
  run.proposes("refund", "refund", "refund")
  expect(run.rules("c1", "ask")).toEqual(["policy.decided c1", "approval.requested c1", "-> Judge c2"])
  expect(run.rules("c2", "allow")).toEqual(["-> Judge c3"])
  expect(run.rules("c3", "ask")).toEqual(["policy.decided c3", "approval.requested c3", "-> Suspend"])
  expect(run.says("run.suspended")).toEqual(["run.paused", "SAVE"])
})

it("a write with no known end is saved as uncertain before reconcile is asked", () => {
  const run = script()
  run.proposes("refund")
  run.rules("c1", "allow")
  expect(run.ends("c1", "uncertain")).toEqual(["tool.uncertain c1", "SAVE", "-> Reconcile c1"])
  run.inbox.reconciled.set(pendingOf(run.state())[0]?.id ?? "", { status: "completed", output: null })
  expect(run.play()).toEqual(["effect.settled c1", "tool.completed c1", "-> GiveResults"])
})

it("an idempotent call is judged and tried once more, and no more than that", () => {
  const run = script()
  run.proposes("note")
  run.rules("c1", "allow")
  expect(run.ends("c1", "uncertain")).toEqual(["-> Judge c1"])
  expect(run.rules("c1", "allow")).toEqual(["policy.decided c1", "tool.started c1", "SAVE", "-> RunTools c1"])
  expect(run.ends("c1", "failed")).toEqual(["tool.uncertain c1", "SAVE", "-> Reconcile c1"])
})

it("a conflict keeps the fact that a write ended, and drops the decision to start the next", () => {
  const run = script()
  run.proposes("refund", "refund")
  run.rules("c1", "allow")
  run.meanwhile(cancelRequested)
  expect(run.ends("c1", "completed")).toEqual(["tool.completed c1", "-> Judge c2"])
  expect(run.rules("c2", "allow")).toEqual([
    "policy.decided c2",
    "tool.started c2",
    "CONFLICT",
    "tool.completed c1",
    "-> StopWork",
    "run.cancelled",
    "SAVE"
  ])
})

it("a cancellation outranks a limit", () => {
  const run = script({ maxSteps: 1 })
  run.proposes("refund")
  run.rules("c1", "allow")
  run.ends("c1", "completed")
  run.meanwhile(cancelRequested)
  expect(run.requestsModel()).toEqual([
    "-> StopWork",
    "run.limited",
    "CONFLICT",
    "tool.completed c1",
    "run.cancelled",
    "SAVE"
  ])
})

it("an ending waits for the write in flight, and an interruption records none", () => {
  for (const [stop, ending] of [
    [limited("max_duration"), ["run.limited"]],
    ["interrupted", []]
  ] as const) {
    const run = script()
    run.proposes("refund", "refund")
    run.rules("c1", "allow")
    run.inbox.stopWith(stop)
    expect(run.play()).toEqual(["-> StopWork"])
    expect(run.ends("c1", "completed")).toEqual(["tool.completed c1", ...ending, "SAVE"])
  }
})

it("a call whose prompt does not fit the budget is not made", () => {
  const run = script({ maxTotalTokens: 10 })
  run.play()
  expect(run.requestsModel()).toEqual(["-> StopWork", "run.limited", "SAVE"])
})

it("commands say what to append, by whether the run has a live owner", () => {
  const run = script()
  run.proposes("refund")
  run.rules("c1", "allow")
  const key = { tenantId: "t", runId: "r", actorId: "kim" }
  const view = (leaseUntil: number) => ({ ...setup, state: run.state(), events: run.events, now: 5, leaseUntil })
  const kinds = ({ drafts }: { drafts: ReadonlyArray<{ kind: string }> }) => drafts.map(({ kind }) => kind)
  expect(kinds(cancel(view(9), key))).toEqual(["cancel.requested"])
  expect(kinds(cancel(view(1), key))).toEqual(["run.recovered", "tool.uncertain", "run.cancelled"])
  run.ends("c1", "uncertain")
  const pendingId = pendingOf(run.state())[0]?.id ?? ""
  expect(settle(view(9), { ...key, pendingId, resolution: "done" })).toMatchObject({
    drafts: [],
    refusal: { reason: "run_busy" }
  })
  expect(kinds(settle(view(1), { ...key, pendingId, resolution: "done" }))).toEqual([
    "run.recovered",
    "effect.settled",
    "tool.completed"
  ])
  expect(decide(view(1), { ...key, pendingId, verdict: "approve" }).refusal?._tag).toBe("InvalidRequest")
})
