import { expect, it } from "@effect/vitest"
import { Context, Data, Effect, Layer, Schema } from "effect"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { Replay, Report } from "effect-harness/eval"
import { memoryHarness, priced, tryCase } from "./support.js"

class User extends Context.Tag("User")<User, string>() {}
class NoOrder extends Data.TaggedError("NoOrder") {}

const pay = Tool.make("pay", {
  description: "Pay",
  input: Schema.Struct({}),
  effect: "write",
  rejects: ["NoOrder"],
  run: (): Effect.Effect<string, NoOrder> => Effect.succeed("paid")
})
const trusting = (trusted: string) =>
  Agent.make("shop", {
    instructions: "Pay.",
    tools: [pay],
    policy: { pay: () => Effect.map(User, (user) => (user === trusted ? Policy.allow : Policy.deny(user))) },
    provide: ({ actorId }) => Layer.succeed(User, actorId)
  })
const script = [{ calls: [{ name: "pay" }] }, "Done"]

it.effect("whatIf gives rules the services of each run's requester, and not its caller's", () =>
  Effect.gen(function* () {
    for (const actorId of ["sam", "kim"])
      yield* Harness.run(trusting("sam"), { tenantId: "acme", actorId, runId: actorId, task: "Pay" })
    const runs = Replay.stored({ tenantId: "acme" })
    expect((yield* Replay.whatIf(trusting("sam"), runs)).changes).toEqual([])
    const { changes } = yield* Effect.provideService(Replay.whatIf(trusting("kim"), runs), User, "kim")
    const verdicts = Object.fromEntries(changes.map((change) => [change.runId, change.after]))
    expect(verdicts).toMatchObject({ kim: { verdict: "allow" }, sam: { verdict: "deny" } })
    const broken = { ...trusting("sam"), provide: () => Layer.fail("no directory") }
    expect(yield* Effect.flip(Replay.whatIf(broken, runs))).toMatchObject({ _tag: "ServicesUnavailable" })
  }).pipe(Effect.provide([priced(script), memoryHarness()]))
)

it("a trial has its requester's services, and a stand-in may fail as its tool rejects", async () => {
  const subject = { actorId: "sam", expect: { effects: [] } }
  const options = { agent: trusting("sam"), standIns: { pay: () => new NoOrder() } }
  expect(await tryCase(script, subject, options)).toMatchObject({ status: "passed", usage: { toolCalls: 1 } })
})

const leak = Effect.fail(new Error("connect postgres://app:sesame@db failed"))

it.each<object>([
  { standIns: { pay: () => leak } },
  { environment: Layer.effectDiscard(leak) },
  { providers: { fake: Layer.effectDiscard(leak) } },
  { evaluators: [{ name: "books", evaluate: () => leak }] }
])("a report has no credential from a set-up that broke (%#)", async (broken) => {
  const options = { agent: trusting("sam"), standIns: { pay: "paid" }, ...broken }
  const json = Report.render((await tryCase(script, { actorId: "sam" }, options)).report, "json")
  expect(json).toContain("postgres://[redacted]@db")
  expect(json).not.toContain("sesame")
})
