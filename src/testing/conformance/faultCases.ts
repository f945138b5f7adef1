import * as assert from "node:assert"
import * as Effect from "effect/Effect"
import { Harness } from "../../index.js"
import { Provider } from "../../provider/Provider.js"
import { type Fault, faults, withFault } from "../faults.js"
import type { Turn } from "../Script.js"
import { type Check, expectStatus, lookup, task } from "./Trial.js"

/** The provider's own events, with one fault put in. */
const eventFault = (fault: Fault): Check =>
  Effect.fnUntraced(function* (start) {
    // That stream never ends, so there is no point in waiting long for it.
    const limits = fault === "lingering_stream" ? { lingerTimeout: 50 } : {}
    const trial = yield* start([{ calls: [lookup("A1")] }, "Done"], limits)
    const run = Effect.updateService(Harness.run(trial.agent, task), Provider, (provider) => withFault(provider, fault))
    const { error } = expectStatus(yield* trial.activate(run), "failed")
    assert.equal(error._tag, "LifecycleViolation", error.message)
    assert.equal((yield* trial.journal).at(-1)?.kind, "run.failed")
    if (fault === "call_from_cut_off") assert.deepStrictEqual(trial.ran, [])
  })

/** The model goes wrong in this way. No tool may run, and the run may not succeed on the strength of that turn. */
const modelFault = (turn: Turn): Check =>
  Effect.fnUntraced(function* (start) {
    const trial = yield* start([turn, { error: "invalid_request" }])
    const outcome = yield* trial.activate(Harness.run(trial.agent, { ...task, budget: { maxSteps: 2 } }))
    assert.deepStrictEqual(trial.ran, [], "A tool ran")
    assert.ok(outcome.status === "failed" || outcome.status === "limited", `The run is ${outcome.status}`)
  })

export const faultCases: Readonly<Record<string, Check>> = {
  ...Object.fromEntries(faults.map((fault) => [fault.replaceAll("_", " "), eventFault(fault)])),
  "call cut off by the token limit": modelFault({ calls: [lookup("A1")], finishReason: "length" }),
  "text cut off by the token limit": modelFault({ text: "The refund is", finishReason: "length" }),
  "stream that just stops": modelFault({ text: ["The", " refund", " is", " not", " due"], cutAfter: 4 }),
  "broken arguments": modelFault({ calls: [{ name: "lookup", rawInput: '{"order":"A1' }] })
}
