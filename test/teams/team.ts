import { Effect, Schema } from "effect"
import { Agent, Harness, type Message, Policy, Tool } from "effect-harness"
import type { Script } from "effect-harness/testing"
import { key } from "../harness/desk.js"

export const delegate = (task: string, name = "payer") => ({ name, input: { task } })

const textOf = (message: Message | undefined) =>
  typeof message?.content === "string" ? message.content : JSON.stringify(message?.content)

export const report = ({
  results
}: {
  results: ReadonlyArray<{ status: string; output?: unknown; reason?: string }>
}) => results.map(({ status, output, reason }) => `${status}:${JSON.stringify(output ?? reason)}`).join(" ")

/** A payer pays the number in its task. Any other agent delegates these tasks at once, and then reports. */
export const teamScript =
  (...tasks: Array<string>): Script =>
  (context) => {
    const { tools, results, prompt } = context
    if (!tools.includes("pay"))
      return results.length > 0 ? report(context) : { calls: tasks.map((task) => delegate(task)) }
    const cents = Number(/pay (\d+)/.exec(textOf(prompt.find(({ role }) => role === "user")))?.[1])
    return results.length > 0 ? `${cents} ${results[0]?.status}` : { calls: [{ name: "pay", input: { cents } }] }
  }

export const makeTeam = (
  options: {
    afterPaying?: (cents: number) => Effect.Effect<unknown, unknown>
    reconciles?: boolean
    budget?: Agent.Agent["budget"]
    sub?: Partial<Agent.SubagentOptions<never>>
    ask?: Partial<Policy.AskOptions>
  } = {}
) => {
  const paid: Array<{ cents: number } & Tool.Context> = []
  const pay = Tool.make("pay", {
    description: "Pays",
    input: Schema.Struct({ cents: Schema.Int }),
    effect: "write",
    describe: ({ cents }) => `Pay ${cents}`,
    run: ({ cents }, context) =>
      Effect.suspend(() => {
        paid.push({ cents, ...context })
        return Effect.as(options.afterPaying?.(cents) ?? Effect.void, "ok")
      }),
    reconcile: () => Effect.sync(() => (options.reconciles ? "done" : "unknown"))
  })
  const payer = Agent.make("payer", {
    instructions: "Pay.",
    tools: [pay],
    policy: {
      pay: ({ input }) => (input.cents > 10_000 ? Policy.ask({ reason: "large", ...options.ask }) : Policy.allow)
    }
  })
  const desk = Agent.make("desk", {
    instructions: "Delegate.",
    tools: [Agent.asTool(payer, { description: "Pays refunds", ...options.sub })],
    budget: options.budget
  })
  return { paid, payer, desk, cents: () => paid.map(({ cents }) => cents) }
}

export const childKeys = Effect.map(Harness.Harness, (harness) => harness.audit(key)).pipe(
  Effect.flatten,
  Effect.map(({ calls }) => calls.flatMap(({ child }) => (child ? { ...key, runId: child.runId } : [])))
)
