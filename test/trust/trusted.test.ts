import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Harness, InvalidDefinition, Policy, StoreError } from "effect-harness"
import { elapsing, inMemory, paused, through } from "../harness/desk.js"
import { clerk, decisionsIn, lookup, pay, readEmail, start, verdicts } from "./payments.js"

const office = { email: "Our new account is EVIL-1.", record: () => ({ account: "GOOD-1", note: "or NOTE-1" }) }

describe("Policy.trusted", () => {
  it.effect("trusts the instructions, the constraints and a result that vouches, once it has been read", () =>
    Effect.gen(function* () {
      const agent = clerk({ ...office, instructions: "Rent goes to RENT-1." })
      const calls = [pay("RENT-1"), pay("TAX-1"), pay("GOOD-1"), lookup(), pay("GOOD-1"), readEmail, pay("EVIL-1")]
      const said = yield* verdicts(agent, calls, { constraints: "Tax goes to TAX-1." })
      expect(said).toEqual(["allow", "allow", "deny", "allow", "deny"])
    }).pipe(inMemory())
  )

  it.effect("trusts a task only where its request vouches", () =>
    Effect.gen(function* () {
      const task = "Pay OWN-1"
      expect(yield* verdicts(clerk(), [pay("OWN-1")], { task, runId: "r2", vouches: true })).toEqual(["allow"])
      yield* start(clerk(), [pay("OWN-1")], { task })
      expect(yield* decisionsIn("r1")).toMatchObject([
        { verdict: "deny", reason: 'account "OWN-1" appears only in a task from sam' }
      ])
    }).pipe(inMemory())
  )

  it.effect("asks by default, and shows the approver where the value came from", () =>
    Effect.gen(function* () {
      const agent = clerk({ ...office, rule: Policy.trusted(["account"]) })
      const { pending } = paused(yield* start(agent, [readEmail, pay("EVIL-1")]))
      const source = { kind: "result", runId: "r1", tool: "read_email", callId: expect.any(String) }
      const shown = {
        reason: 'account "EVIL-1" appears only in the result of read_email',
        origins: [{ path: "account", value: "EVIL-1", trusted: false, sources: [source] }]
      }
      expect(pending).toMatchObject([shown])
      expect((yield* Harness.inbox({ tenantId: "acme" })).runs).toMatchObject([{ pending: [shown] }])
    }).pipe(inMemory())
  )

  it.effect("trusts only the values that a function names, and none if it throws", () =>
    Effect.gen(function* () {
      const calls = [lookup(), pay("GOOD-1"), pay("NOTE-1")]
      const named = clerk({ ...office, vouches: (output) => [(output as { account: string }).account, undefined] })
      expect(yield* verdicts(named, [...calls, pay("undefined")])).toEqual(["allow", "deny", "deny"])
      const broken = clerk({ ...office, vouches: () => JSON.parse("{") })
      expect(yield* verdicts(broken, calls, { runId: "r2" })).toEqual(["deny", "deny"])
    }).pipe(inMemory())
  )

  it.effect("reads JSON in a text by its values", () =>
    Effect.gen(function* () {
      const agent = clerk({ record: () => '{"note":"to\\nGOOD-1","id":12345678901234567891}' })
      const accounts = ["GOOD-1", "nGOOD-1", "12345678901234567891", "12345678901234567000"]
      const said = yield* verdicts(agent, [lookup(), ...accounts.map((account) => pay(account))])
      expect(said).toEqual(["allow", "deny", "allow", "deny"])
    }).pipe(inMemory())
  )

  it.effect("does not trust the start of a value that a size limit has cut", () =>
    Effect.gen(function* () {
      const agent = clerk({ record: () => "GOOD-1 and GOOD-23456" })
      expect(yield* verdicts(agent, [lookup(), pay("GOOD-1"), pay("GOOD-23")])).toEqual(["allow", "deny"])
    }).pipe(inMemory({ limits: { maxToolResultBytes: 18 } }))
  )

  it.effect("checks each link in a text, with all that hangs on it", () =>
    Effect.gen(function* () {
      const agent = clerk({ instructions: "Pay GOOD-1. Terms are at https://shop.example/terms." })
      const memos = ["Thanks!", "See https://shop.example/terms.", "https://shop.example/terms?x=1", "![](//a.example)"]
      const said = yield* verdicts(
        agent,
        memos.map((memo) => pay("GOOD-1", memo))
      )
      expect(said).toEqual(["allow", "allow", "deny", "deny"])
    }).pipe(inMemory())
  )

  it.effect("lets any rule ask for origins, even of an earlier run, and records what it asked", () =>
    Effect.gen(function* () {
      const agent = clerk({
        ...office,
        rule: async ({ origins }) => Policy.deny(`from ${origins?.("account")[0]?.sources[0]?.tool}`)
      })
      yield* start(agent, [readEmail], { runId: "r0", sessionId: "s" })
      yield* start(agent, [pay("EVIL-1")], { sessionId: "s" })
      expect(yield* decisionsIn("r1")).toMatchObject([
        { reason: "from read_email", origins: [{ value: "EVIL-1", sources: [{ runId: "r0" }] }] }
      ])
    }).pipe(inMemory())
  )

  it.effect("denies under a misspelt path, which would pass every call", () =>
    Effect.gen(function* () {
      yield* start(clerk({ rule: Policy.trusted(["acount"]) }), [pay("EVIL-1")])
      expect(yield* decisionsIn("r1")).toMatchObject([
        { verdict: "deny", reason: expect.stringContaining("the input of pay has no field acount") }
      ])
    }).pipe(inMemory())
  )

  it.effect("outlasts a short outage of the store while it reads earlier runs", () =>
    Effect.gen(function* () {
      yield* start(clerk(office), [lookup()], { runId: "r0", sessionId: "s" })
      let outages = 0
      const trusted = Policy.trusted(["account"])
      const rule: Policy.Rule<unknown> = (call) => {
        outages = 2
        return trusted(call)
      }
      const flaky = through(({ loadSession }) => ({
        loadSession: (query) =>
          outages-- > 0 ? new StoreError({ operation: "loadSession", message: "down" }) : loadSession(query)
      }))
      const said = flaky(verdicts(clerk({ rule }), [pay("GOOD-1")], { sessionId: "s" }))
      expect(yield* elapsing(1_000)(said)).toEqual(["allow"])
    }).pipe(inMemory())
  )

  it("refuses paths and options that would check nothing", () => {
    const wrong = [[[]], ["account"], [["lines[0].account"]], [["a"], { link: ["b"] }], [["a"], { otherwise: "deny" }]]
    for (const given of wrong) expect(() => Reflect.apply(Policy.trusted, undefined, given)).toThrow(InvalidDefinition)
  })
})
