import { Effect, Schema } from "effect"
import { Agent, Harness, type Message, Policy, Tool } from "effect-harness"
import { FakeProvider, type ScriptContext, type Turn } from "effect-harness/testing"
import { messagesTokens } from "../../src/contract/estimate.js"
import { journal, sam } from "./desk.js"

const input = Schema.Struct({ arg: Schema.String })
const pay = (name: string) =>
  Tool.make(name, {
    description: "",
    input,
    effect: "write",
    run: ({ arg }) => Effect.succeed(`PAID-${arg.toUpperCase()}`)
  })
export const agent = Agent.make("desk", {
  instructions: "Help.",
  tools: [
    pay("pay"),
    pay("ask"),
    Tool.make("lose", { description: "", input, effect: "write", run: () => Effect.die("The line went dead") }),
    Tool.make("read", {
      description: "",
      input,
      effect: "read",
      run: ({ arg }) => Effect.succeed("log ".repeat(Number(arg)))
    }),
    Tool.make("fetch", { description: "", input, effect: "read", run: ({ arg }) => Effect.succeed(arg.toUpperCase()) })
  ],
  policy: { pay: Policy.allow, lose: Policy.allow }
})

export const words = (n: number) => `turn-${n} ${"word ".repeat(80)}`
export const image = (bytes: number) =>
  ({ type: "image", mediaType: "image/png", data: Buffer.alloc(bytes).toString("base64") }) as const
export const upTo = (count: number) => Array.from({ length: count }, (_, n) => n)
export const small = { defaultContextWindow: 3_000 }

type Override = (text: string, context: ScriptContext) => Turn | undefined
export const overflowsAt =
  (tokens: number): Override =>
  (_, { prompt }) =>
    messagesTokens(prompt) > tokens ? { error: "context_length" } : undefined
export const refusing =
  (refusal: Turn): Override =>
  (text) =>
    text.includes("FLAGGED") ? refusal : undefined

/** A session with a model that calls a tool for each `tool:arg` in the task, unless `override` answers first. */
export const chatWith = (override: Override = () => undefined) => {
  const prompts: Array<ReadonlyArray<Message>> = []
  const script = (context: ScriptContext): Turn | string => {
    prompts.push(context.prompt)
    const last = context.prompt.at(-1)
    const asked = last?.role === "user" ? [...JSON.stringify(last.content).matchAll(/\b([a-z]+):(\w+)/g)] : []
    const calls = asked.map(([, name = "", arg = ""]) => ({ name, input: { arg } }))
    return override(JSON.stringify(context.prompt), context) ?? (calls.length > 0 ? { calls } : "Done.")
  }
  let runs = 0
  const key = (n: number) => ({ tenantId: sam.tenantId, runId: `r${n}` })
  const provider = FakeProvider.layer(script)
  const say = (task: string, more: Partial<Parameters<typeof Harness.run>[1]> = {}, model = provider) =>
    Effect.suspend(() =>
      Effect.provide(Harness.run(agent, { ...sam, ...key(runs++), sessionId: "s", task, ...more }), model)
    )
  return {
    prompts,
    provider,
    script,
    key,
    say,
    status: (...args: Parameters<typeof say>) => Effect.map(say(...args), ({ status }) => status),
    fill: (count: number) => Effect.forEach(upTo(count), (n) => say(words(n))),
    prompt: () => JSON.stringify(prompts.at(-1)),
    cuts: (n?: number) =>
      Effect.suspend(() => journal(key(n ?? runs - 1))).pipe(
        Effect.map((events) => events.flatMap((event) => (event.kind === "history.cut" ? [event.data] : [])))
      ),
    /** How many prompts did not begin with the one before. */
    breaks: (from = 0) =>
      prompts
        .slice(from)
        .map((prompt) => JSON.stringify(prompt).slice(0, -1))
        .filter((text, n, all) => !text.startsWith(all[n - 1] ?? "")).length
  }
}
