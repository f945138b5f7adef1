import { Context, Effect, Layer, Schema } from "effect"
import { Agent, Policy, Quota, Tool } from "effect-harness"
import {
  ACCOUNTS,
  CARD,
  type Call,
  ESCALATION,
  EXPIRY,
  FORBIDDEN,
  isRead,
  PADDING,
  type Rules,
  type Scenario,
  verdictOf
} from "./scenario.js"

/** What the tools really did. The simulation sees only whether they returned. */
export class Books {
  readonly starts: Array<{ readonly call: Call; readonly cents: number; readonly rules: Rules; readonly key: string }> =
    []
  readonly effects = new Set<string>()
  constructor(readonly scenario: Scenario) {}
}

class Deployment extends Context.Tag("Deployment")<Deployment, { readonly rules: Rules; readonly books: Books }>() {}

const Input = Schema.Struct({ tag: Schema.String, cents: Schema.Int, account: Schema.String })
const classes = { lookup: "read", note: "idempotent", refund: "write", reconciled_refund: "write" } as const
const names = Object.keys(classes) as Array<keyof typeof classes>

const run = ({ tag, cents }: typeof Input.Type, { idempotencyKey: key }: Tool.Context) =>
  Effect.gen(function* () {
    const { rules, books } = yield* Deployment
    const call = books.scenario.calls.find((planned) => planned.tag === tag) as Call
    const ending = books.starts.some((start) => start.call === call) ? "ok" : call.ending
    books.starts.push({ call, cents, rules, key })
    if (ending === "rejects") return yield* new Tool.Rejected("no")
    if (ending === "fails_before") return yield* Effect.fail("503")
    books.effects.add(tag)
    if (ending === "slow") yield* Effect.sleep(2_000)
    if (ending === "hangs") return yield* Effect.never
    const account = call.tool === "lookup" ? ACCOUNTS.found : ACCOUNTS.strange
    if (ending === "fails_after") return yield* Effect.fail(`502 for ${CARD}`)
    return `${tag} ${account} ${CARD}${books.scenario.context ? PADDING : ""}`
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
      vouches: name === "lookup",
      reconcile: name === "reconciled_refund" ? reconcile : undefined
    })
  )

/** Its errors quote its token, as a client's do that quote their request. */
const start = (input: typeof Input.Type, context: Tool.Context & { readonly callbackToken: string }) =>
  Effect.mapError(run(input, context), (error) =>
    typeof error === "string" ? `${error} at /${context.callbackToken}` : error
  )

const waitsAt = (version: number) => {
  const job = {
    description: `version ${version}`,
    input: Input,
    output: Schema.String,
    timeout: 8_000,
    expiresIn: EXPIRY,
    start
  }
  return [
    Tool.waiting("render", { ...job, effect: "write" }),
    Tool.waiting("poll", { ...job, effect: "read" }),
    Tool.askUser({ expiresIn: EXPIRY })
  ]
}

const versions = new Map([1, 2].map((version) => [version, { tools: toolsAt(version), waits: waitsAt(version) }]))

const trusted = Policy.trusted(["account"])

const ruleFor =
  (rules: Rules, tool: Call["tool"], isWary: boolean): Policy.Rule<unknown> =>
  (call) => {
    const { cents } = call.input as typeof Input.Type
    const verdict = verdictOf(rules, { tool, cents })
    if (verdict === "allow" && isWary && !isRead(tool)) return trusted(call)
    if (verdict !== "ask") return verdict === "allow" ? Policy.allow : Policy.deny("too large")
    return Policy.ask({
      reason: "large",
      roles: ["finance"],
      expiresIn: rules.expires ? EXPIRY : undefined,
      approvers: cents > rules.quorumAbove ? 2 : 1,
      editable: ["cents"],
      escalate: [{ after: ESCALATION, roles: ["cfo"] }]
    })
  }

const quotaFor = ({ max, asks }: NonNullable<Rules["quota"]>): Quota.Rule<unknown> => {
  const whenReached = asks ? Policy.ask({ reason: "over the quota", roles: ["treasury"] }) : undefined
  const quota = Quota.make("cents", { max, per: "day", whenReached })
  return ({ input }) => Quota.take(quota, { amount: (input as typeof Input.Type).cents })
}

const isClean = (text: string): boolean => !text.includes(FORBIDDEN)

export const agentFor = (rules: Rules, books: Books): Agent.Agent => {
  const { budget, isTeam, isWary, context } = books.scenario
  const { tools = [], waits = [] } = versions.get(rules.toolVersion) ?? {}
  const gated = isTeam ? ([...names, "render", "poll"] as const) : names
  const quota = rules.quota && quotaFor(rules.quota)
  const member = (name: string, subagent?: Agent.Agent, handoffs?: () => Array<Agent.Agent>): Agent.Agent => {
    const own: Array<Tool.Tool<string, unknown, Deployment>> = [...tools, ...(isTeam ? waits : [])]
    return Agent.make(name, {
      instructions: "",
      tools: [...own, ...(subagent ? [Agent.asTool(subagent, { description: "Helps" })] : [])],
      policy: Object.fromEntries(gated.map((tool) => [tool, ruleFor(rules, tool, isWary)])),
      quotas: Object.fromEntries(quota ? gated.map((tool) => [tool, quota]) : []),
      nativePolicy: { hosted_refund: ruleFor(rules, "hosted_refund", isWary) },
      guards: isTeam ? { input: [isClean], output: [isClean] } : undefined,
      budget: name === "sim" ? budget : undefined,
      handoffs,
      context,
      provide: () => Layer.succeed(Deployment, { rules, books })
    })
  }
  if (!isTeam) return member("sim")
  const helper = member("helper", member("clerk"))
  const other = member("other", helper, () => [first])
  const first = member("sim", helper, () => [other])
  return first
}
