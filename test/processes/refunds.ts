import { Effect, Redacted, Schema } from "effect"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import * as FakeProvider from "../../src/testing/FakeProvider.js"
import type { Turn } from "../../src/testing/Script.js"
import type { Ledger } from "./ledger.js"

export const tenantId = "acme"

export const harnessWith = (lease = 150) =>
  Harness.layerWith({
    limits: { lease },
    keys: [{ id: "test", secret: Redacted.make("a key for the process tests") }]
  })

const calls = (...names: Array<string>): Turn => ({ calls: names.map((name) => ({ name })) })
const turns = [calls("lookup", "credit"), calls("refund", "voucher"), calls("notify"), { text: "Resolved" }]

/**
 * One ticket takes a read, a write that is allowed (`credit`), one that is approved (`refund`), one that is rejected
 * (`voucher`) and an idempotent call. `reach` is called on both sides of every outside action. A tool
 * acts, and then answers once `answerable` has ended.
 */
export const makeDesk = (
  ledger: Ledger,
  reach: (point: string) => void,
  answerable: (tool: string) => Effect.Effect<void>
) => {
  const act = (runId: string, name: string, key?: string) => {
    reach(`before ${name}`)
    ledger.actions.add({ pid: process.pid, runId, name, key })
    reach(`after ${name}`)
  }
  const wasDone = (key: string | undefined) => ledger.actions.read().some((action) => action.key === key)

  const tool = <Name extends string>(name: Name, effect: "read" | "idempotent" | "write") =>
    Tool.make(name, {
      description: name,
      input: Schema.Struct({}),
      effect,
      run: (_, { runId, idempotencyKey }) =>
        Effect.sync(() => act(runId, name, idempotencyKey)).pipe(Effect.zipRight(answerable(name)), Effect.as("ok")),
      reconcile:
        name === "credit"
          ? (_, { idempotencyKey }) => Effect.sync(() => (wasDone(idempotencyKey) ? "done" : "unknown"))
          : undefined
    })

  const agent = Agent.make("support", {
    instructions: "Resolve the ticket.",
    tools: [
      tool("lookup", "read"),
      tool("credit", "write"),
      tool("refund", "write"),
      tool("voucher", "write"),
      tool("notify", "idempotent")
    ],
    policy: { credit: Policy.allow, notify: Policy.allow }
  })

  // The task names the run, which is how the model knows it.
  const provider = FakeProvider.layer(({ prompt, turn }) => {
    act(/ticket:([\w-]+)/.exec(JSON.stringify(prompt))?.[1] ?? "", "model")
    return turns[turn] ?? "Too many turns"
  })

  return { agent, provider, wasDone }
}

export const requestFor = (runId: string) => ({ tenantId, runId, actorId: "sam", task: `ticket:${runId}` })
