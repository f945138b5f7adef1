import { Effect, Schema, Stream } from "effect"
import { Agent, Model, Policy, Tool } from "effect-harness"
import { Process } from "./Process.js"
import { type PlannedCall, type Rules, type Scenario, verdictOf } from "./scenario.js"

export const EXPIRY = 90_000

const Input = Schema.Struct({ tag: Schema.String, cents: Schema.Int })
const classes = { lookup: "read", note: "idempotent", refund: "write", reconciled_refund: "write" } as const
const names = Object.keys(classes) as Array<PlannedCall["tool"]>

/** The invariants that hold at the moment a tool starts. It gives the number of the attempt. */
const checkStart = (
  { world, rules }: Process["Type"],
  committedAt: number,
  call: PlannedCall,
  context: Tool.Context
) => {
  const { tag } = call
  // Once a start is committed it stands, whatever people say while its process is frozen.
  const before = (said: Map<string, number>) => (said.get(tag) ?? Number.POSITIVE_INFINITY) <= committedAt
  const attempt = world.starts.add(tag)
  const verdict = verdictOf(rules, call)
  world.demand(classes[call.tool] !== "write" || attempt <= 1 + world.retries.of(tag), `${tag} started twice`)
  world.demand(verdict !== "deny", `${tag} ran although policy denies it`)
  world.demand((verdict !== "ask" && !before(world.asked)) || before(world.approved), `${tag} ran unapproved`)
  world.demand(!before(world.rejected), `${tag} ran after it was rejected`)
  world.demand((world.keys.get(tag) ?? context.idempotencyKey) === context.idempotencyKey, `${tag} changed its key`)
  world.keys.set(tag, context.idempotencyKey)
  return attempt
}

const run = ({ tag }: typeof Input.Type, context: Tool.Context) =>
  Effect.gen(function* () {
    const process = yield* Process
    const { world, committedAt } = process
    const call = world.scenario.turns.flat().find((planned) => planned.tag === tag) as PlannedCall
    // A request that has left the process cannot be called back.
    const attempt = yield* Effect.uninterruptible(
      Effect.map(process.cross("before_effect"), () => checkStart(process, committedAt, call, context))
    )
    const ending = attempt === 1 ? call.ending : "ok"
    if (ending === "rejects") return yield* new Tool.Rejected("no")
    if (ending === "fails_before") return yield* Effect.fail("503")
    world.effects.add(tag)
    if (ending === "slow") yield* Effect.sleep(2_000)
    if (ending === "hangs") return yield* Effect.never
    yield* process.cross("after_effect")
    return ending === "fails_after" ? yield* Effect.fail("502") : tag
  })

const reconcile = ({ tag }: typeof Input.Type) =>
  Effect.map(Process, ({ world }) => (world.effects.of(tag) > 0 ? "done" : "unknown"))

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
  (rules: Rules, tool: PlannedCall["tool"]): Policy.Rule<typeof Input.Type> =>
  ({ input }) => {
    const verdict = verdictOf(rules, { tool, cents: input.cents })
    if (verdict === "ask") return Policy.ask({ reason: "large", expiresIn: rules.expires ? EXPIRY : undefined })
    return verdict === "allow" ? Policy.allow : Policy.deny("too large")
  }

export const agentFor = (rules: Rules, { budget }: Scenario) =>
  Agent.make("sim", {
    instructions: "",
    tools: tools.get(rules.toolVersion),
    policy: Object.fromEntries(names.map((name) => [name, ruleFor(rules, name)])),
    budget
  })

export const modelOf = ({ world, cross }: Process["Type"]) =>
  Model.fromStream(({ prompt }) =>
    Stream.fromEffect(
      Effect.map(Effect.orDie(cross("model_call")), () => {
        world.modelCalls++
        const calls = world.scenario.turns[prompt.filter(({ role }) => role === "assistant").length] ?? []
        // Every call has the same id, as some real models give them.
        const output = calls.map(
          ({ tool, tag, cents }) => ({ type: "tool-call", id: "same", name: tool, input: { tag, cents } }) as const
        )
        return {
          output: calls.length > 0 ? output : [{ type: "text", text: "Done" } as const],
          usage: { inputTokens: 10, outputTokens: 5 }
        }
      })
    )
  )
