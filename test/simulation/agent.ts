import { Context, Effect, Layer, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"
import { type Call, EXPIRY, type Rules, type Scenario, verdictOf } from "./scenario.js"

/** What the tools really did. The simulation sees only whether they returned. */
export class Books {
  readonly starts: Array<{ readonly call: Call; readonly rules: Rules; readonly key: string }> = []
  readonly effects = new Set<string>()
  constructor(readonly calls: ReadonlyArray<Call>) {}
}

class Deployment extends Context.Tag("Deployment")<Deployment, { readonly rules: Rules; readonly books: Books }>() {}

const Input = Schema.Struct({ tag: Schema.String, cents: Schema.Int })
const classes = { lookup: "read", note: "idempotent", refund: "write", reconciled_refund: "write" } as const
const names = Object.keys(classes) as Array<keyof typeof classes>

const run = ({ tag }: typeof Input.Type, { idempotencyKey: key }: Tool.Context) =>
  Effect.gen(function* () {
    const { rules, books } = yield* Deployment
    const call = books.calls.find((planned) => planned.tag === tag) as Call
    const ending = books.starts.some((start) => start.call === call) ? "ok" : call.ending
    books.starts.push({ call, rules, key })
    if (ending === "rejects") return yield* new Tool.Rejected("no")
    if (ending === "fails_before") return yield* Effect.fail("503")
    books.effects.add(tag)
    if (ending === "slow") yield* Effect.sleep(2_000)
    if (ending === "hangs") return yield* Effect.never
    return ending === "fails_after" ? yield* Effect.fail("502") : tag
  })

const reconcile = ({ tag }: typeof Input.Type) =>
  Effect.map(Deployment, ({ books }) => (books.effects.has(tag) ? "done" : "unknown"))

const toolsAt = (version: number) =>
  names.map((name) =>
    Tool.make(name, {
      description: `version ${version}`,
      input: Input,
      effect: classes[name],
      timeout: 8_000,
      run,
      reconcile: name === "reconciled_refund" ? reconcile : undefined
    })
  )

const tools = new Map([1, 2].map((version) => [version, toolsAt(version)]))

const ruleFor =
  (rules: Rules, tool: Call["tool"]): Policy.Rule<unknown> =>
  ({ input }) => {
    const verdict = verdictOf(rules, { tool, cents: (input as typeof Input.Type).cents })
    if (verdict === "ask") return Policy.ask({ reason: "large", expiresIn: rules.expires ? EXPIRY : undefined })
    return verdict === "allow" ? Policy.allow : Policy.deny("too large")
  }

export const agentFor = (rules: Rules, { budget }: Scenario, books: Books) =>
  Agent.make("sim", {
    instructions: "",
    tools: tools.get(rules.toolVersion),
    policy: {
      lookup: ruleFor(rules, "lookup"),
      note: ruleFor(rules, "note"),
      refund: ruleFor(rules, "refund"),
      reconciled_refund: ruleFor(rules, "reconciled_refund")
    },
    nativePolicy: { hosted_refund: ruleFor(rules, "hosted_refund") },
    budget,
    provide: () => Layer.succeed(Deployment, { rules, books })
  })
