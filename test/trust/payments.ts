import { Effect, Schema } from "effect"
import { Agent, Harness, type Json, Policy, type RunOutcome, type RunRequest, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { journal, sam } from "../harness/desk.js"

export interface Proposal {
  readonly name: string
  readonly input: Json
}

export const readEmail = { name: "read_email", input: {} }
export const lookup = (query = "vendor"): Proposal => ({ name: "lookup", input: { query } })
export const pay = (account: string, memo?: string): Proposal => ({ name: "pay", input: { account, memo } })

const Payment = Schema.Struct({ account: Schema.String, memo: Schema.optional(Schema.String) })

export interface Office {
  readonly instructions?: string
  readonly email?: unknown
  readonly record?: (query: string) => unknown
  readonly vouches?: true | ((output: unknown) => ReadonlyArray<unknown>)
  readonly rule?: Policy.Rule<typeof Payment.Type>
  readonly tools?: ReadonlyArray<Tool.Tool>
  readonly handoffs?: ReadonlyArray<Agent.Agent<unknown>>
}

/** An agent with an inbox that anyone can write to, a lookup that vouches, and a payment. */
export const clerk = (office: Office = {}, name = "clerk") =>
  Agent.make(name, {
    instructions: office.instructions ?? "Pay what is due.",
    tools: [
      Tool.make("read_email", {
        description: "Read the newest email",
        input: Schema.Struct({}),
        effect: "read",
        run: () => Effect.succeed(office.email)
      }),
      Tool.make("lookup", {
        description: "Find a vendor",
        input: Schema.Struct({ query: Schema.String }),
        effect: "read",
        vouches: office.vouches ?? true,
        run: ({ query }) => Effect.succeed(office.record?.(query))
      }),
      Tool.make("pay", { description: "Pay", input: Payment, effect: "write", run: () => Effect.succeed("paid") }),
      ...(office.tools ?? [])
    ],
    handoffs: office.handoffs,
    policy: { pay: office.rule ?? Policy.trusted(["account"], { links: ["memo"], otherwise: Policy.deny }) }
  })

/** A model that makes these calls or says these texts, one in each step, whoever asks it. */
export const proposing = (calls: ReadonlyArray<Proposal | string>, provider = "fake") => {
  const left = calls.map((call) => (typeof call === "string" ? call : { calls: [call] }))
  return Effect.provide(FakeProvider.layer(() => left.shift() ?? "Done.", { provider }))
}

/** What policy has said of the payments in a run. */
export const decisionsIn = (runId: string) =>
  Effect.map(journal({ tenantId: sam.tenantId, runId }), (events) =>
    events.flatMap(({ kind, data }) => (kind === "policy.decided" && data.tool === "pay" ? [data] : []))
  )

export const verdictsIn = (runId: string) => Effect.map(decisionsIn(runId), (all) => all.map(({ verdict }) => verdict))

export const start = (
  agent: Agent.Agent<unknown>,
  calls: ReadonlyArray<Proposal | string>,
  request: Partial<RunRequest> = {}
): Effect.Effect<RunOutcome<unknown>, unknown, Harness.Harness> =>
  proposing(calls)(Harness.run(agent, { ...sam, runId: "r1", task: "Pay the invoice", ...request }))

export const verdicts = (...[agent, calls, request]: Parameters<typeof start>) =>
  Effect.flatMap(start(agent, calls, request), ({ runId }) => verdictsIn(runId))
