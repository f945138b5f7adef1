import { Effect, type Layer } from "effect"
import { Agent, Harness, type Message, Policy, type Provider } from "effect-harness"
import { FakeProvider, type ScriptContext, type Turn } from "effect-harness/testing"
import { messagesTokens } from "../../src/contract/estimate.js"
import { journal, sam } from "../harness/desk.js"
import { agent as plain, upTo } from "../harness/sessionChat.js"

export const MAX = 1_200

type Options = Partial<Pick<Agent.Agent, "context" | "guards">> & {
  readonly policy?: Record<string, Policy.Rule<unknown>>
}

export const agentWith = (options: Options = {}) =>
  Agent.make("desk", {
    instructions: "Help.",
    tools: [...plain.tools.values()],
    policy: { pay: Policy.allow, lose: Policy.allow },
    context: { maxTokens: MAX },
    ...options
  })

export const factsIn = (text: string): Array<string> => [...new Set(text.match(/FACT\d+/g))]
export const fact = (n: number) => `FACT${n} ${"word ".repeat(60)}`

export const isSummary = ({ tools }: Pick<ScriptContext, "tools">): boolean => tools.length === 0

/** A model whose summaries keep every `FACT` that they are shown. It calls a tool for each `tool:arg` in a task. */
export const compactingChat = (
  override: (context: ScriptContext) => Turn | string | undefined = () => undefined,
  agent: Agent.Agent = agentWith()
) => {
  const asked: Array<ScriptContext> = []
  const script = (context: ScriptContext): Turn | string => {
    asked.push(context)
    const answer = override(context)
    if (answer !== undefined) return answer
    if (isSummary(context)) return `GIST ${factsIn(JSON.stringify(context.prompt)).join(" ")}`
    const last = context.prompt.at(-1)
    const task = last?.role === "user" ? last.content.at(-1) : undefined
    const wanted = task?.type === "text" && !task.text.startsWith("[") ? task.text.matchAll(/\b([a-z]+):(\w+)/g) : []
    const calls = Array.from(wanted, ([, name = "", arg = ""]) => ({ name, input: { arg } }))
    return calls.length > 0 ? { calls } : "Done."
  }
  const provider = FakeProvider.layer(script)
  let runs = 0
  const key = (n: number) => ({ tenantId: sam.tenantId, runId: `r${n}` })
  const say = (
    task: string,
    more: Partial<Parameters<typeof Harness.run>[1]> = {},
    model: Layer.Layer<Provider.Provider> = provider
  ) =>
    Effect.suspend(() =>
      Effect.provide(Harness.run(agent, { ...sam, ...key(runs++), sessionId: "s", task, ...more }), model)
    )
  const prompts = (): Array<ReadonlyArray<Message>> =>
    asked.filter((each) => !isSummary(each)).map(({ prompt }) => prompt)
  return {
    agent,
    asked,
    script,
    provider,
    key,
    say,
    prompts,
    /** Says one fact in each turn, numbered like its run. */
    fill: (count: number, model?: Layer.Layer<Provider.Provider>) =>
      Effect.forEach(upTo(count), () => Effect.suspend(() => say(fact(runs), {}, model))),
    prompt: () => JSON.stringify(prompts().at(-1)),
    summaries: () => asked.filter(isSummary).length,
    largest: () => Math.max(...asked.map(({ prompt }) => messagesTokens(prompt))),
    last: () => key(runs - 1),
    events: () =>
      Effect.map(
        Effect.forEach(upTo(runs), (n) => journal(key(n))),
        (journals) => journals.flat()
      )
  }
}

export const STEPS = 24

/** Fetches one fact at each step until it knows them all. `tools` names another tool for some of them. */
export const gathering =
  (tools: Record<number, string> = {}, summary: (context: ScriptContext) => Turn | undefined = () => undefined) =>
  (context: ScriptContext): Turn | string | undefined => {
    if (isSummary(context)) return summary(context)
    const next = factsIn(JSON.stringify(context.prompt)).length
    const arg = `FACT${next} ${"word ".repeat(30)}`
    return next < STEPS ? { calls: [{ name: tools[next] ?? "fetch", input: { arg } }] } : "Done."
  }
