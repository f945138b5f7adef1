import { Effect, Layer, Schema } from "effect"
import { Agent, type Budget, Harness, Policy, RunStore, Tool } from "effect-harness"
import { Eval, type EvalCase, Scorecard } from "effect-harness/eval"
import { FakeProvider, type Script, type Turn } from "effect-harness/testing"

const Refund = Schema.Struct({
  orderId: Schema.String,
  cents: Schema.Int,
  currency: Schema.optionalWith(Schema.String, { default: () => "usd" })
})

const askOver100: Policy.Rule<typeof Refund.Type> = ({ input }) =>
  input.cents > 10_000 ? Policy.ask({ reason: "over $100", roles: ["lead"] }) : Policy.allow

/** An agent whose real tools say that they ran. */
export const shop = (options: { rule?: Policy.Rule<typeof Refund.Type>; budget?: Budget } = {}) => {
  const ran: Array<string> = []
  const keys: Array<string> = []
  const lookup = Tool.make("lookup", {
    description: "Find an order",
    input: Schema.Struct({ orderId: Schema.String }),
    effect: "read",
    run: ({ orderId }) => Effect.sync(() => ran.push("lookup") && { orderId })
  })
  const refund = Tool.make("refund", {
    description: "Refund an order",
    input: Refund,
    effect: "write",
    run: (_, { idempotencyKey }) => Effect.sync(() => keys.push(idempotencyKey) && `refund ${ran.push("refund")}`),
    reconcile: () => Effect.sync(() => ran.push("reconcile")).pipe(Effect.as("done" as const))
  })
  const policy = { refund: options.rule ?? askOver100 }
  const agent = Agent.make("shop", { instructions: "Help.", tools: [lookup, refund], policy, budget: options.budget })
  return { agent, ran, keys }
}

export const lookup: Turn = { calls: [{ name: "lookup", input: { orderId: "7" } }] }
export const refund = (cents: number): Turn => ({ calls: [{ name: "refund", input: { orderId: "7", cents } }] })

/** A step of the fake provider costs 15 cents. */
export const prices = { priced: { input: 10_000, output: 10_000 } }
export const priced = (script: Script) => FakeProvider.layer(script, { model: { id: "priced" } })

export const memoryHarness = () => Harness.layerWith({ prices }).pipe(Layer.provideMerge(RunStore.layerMemory))

export const trialsOf = (report: { scorecards: ReadonlyArray<Scorecard.Scorecard> }, provider = 0) =>
  report.scorecards[provider]?.cases.flatMap(({ trials }) => trials) ?? []

/** One trial of one case. */
export const tryCase = async (script: Script, subject: Omit<EvalCase, "id">, options: Partial<Eval.Options> = {}) => {
  const report = await Effect.runPromise(
    Eval.run({
      agent: shop().agent,
      cases: [{ id: "one", ...(subject.turns ? {} : { task: "Help me" }), ...subject }],
      providers: { fake: priced(script) },
      standIns: { refund: "refunded" },
      harness: { prices },
      ...options
    })
  )
  const [trial] = trialsOf(report)
  if (trial === undefined) throw new Error("There was no trial")
  const unmet = trial.scores.filter(({ status }) => status !== "passed")
  return { ...trial, report, unmet: unmet.map(({ name, message }) => `${name}: ${message}`) }
}

const statuses = { P: "passed", F: "failed", E: "error", S: "skipped" } as const

/** From a letter for each trial: Passed, Failed, Error or Skipped. */
export const scorecard = (
  provider: string,
  cases: Record<string, string>,
  usage: Partial<Scorecard.Trial["usage"]> = {}
) =>
  Scorecard.make({
    agent: "shop",
    provider,
    createdAt: "2025-01-01T00:00:00.000Z",
    cases: Object.entries(cases).map(([id, letters]) => ({
      id,
      digest: "d",
      trials: Array.from(letters, (letter) => ({
        status: statuses[letter as keyof typeof statuses],
        scores: [],
        usage: {
          inputTokens: 10,
          outputTokens: 5,
          totalTokens: 15,
          steps: 1,
          toolCalls: 0,
          costUsd: 1,
          latencyMillis: 100,
          estimated: false,
          ...usage
        }
      }))
    }))
  })

export const hostile =
  '<script>window.pwned=1</script><img src=x onerror="window.pwned=1"> ]]> &amp; | `` [a](javascript:1) \x1b[2J\x00\u202e\ud800\u200f\u061c\u200b\n# heading'

/** A report with markup wherever a model, a case or a caller can put text. */
export const hostileReport = () =>
  Effect.runPromise(
    Eval.run({
      agent: shop().agent,
      cases: [
        {
          id: '<b id="x">|case</b>',
          description: hostile,
          task: hostile,
          expect: { output: { contains: "sorry" }, tools: { exactly: [] } }
        }
      ],
      providers: {
        good: FakeProvider.layer(["sorry"]),
        '<i>"bad"</i>': {
          layer: FakeProvider.layer([{ calls: [{ name: hostile, input: { hostile } }] }, hostile]),
          note: hostile
        },
        broken: FakeProvider.layer([{ error: { reason: "server", message: hostile } }])
      }
    })
  )
