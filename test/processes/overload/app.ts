// The app that `serve` is given: an agent for each way to strain it. The environment sets limits and the vendor's URL.
import { appendFileSync, existsSync, writeFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import * as Schema from "effect/Schema"
import { Agent, Policy, Provider, Tool } from "effect-harness"
import { anthropicAdapter, chatCompletionsAdapter, httpSend, responsesAdapter } from "effect-harness/model/adapters"
import { FakeProvider } from "effect-harness/testing"

const { HOME, LIMITS = "{}", VENDOR_URL, RESULT_BYTES = "0", CLOCK_AHEAD_MILLIS } = process.env

if (CLOCK_AHEAD_MILLIS) {
  const now = Date.now
  Date.now = () => now() + Number(CLOCK_AHEAD_MILLIS)
}

process.on("exit", () => appendFileSync(`${HOME}/peaks`, `${process.resourceUsage().maxRSS}\n`))

const throwFromCallback = (): Promise<never> =>
  new Promise(() =>
    setTimeout(() => {
      throw new Error("A client library's callback threw")
    }, 200)
  )

const plain = { description: "A tool", input: Schema.Struct({}) }
const timeOut = (): Promise<never> => Promise.reject(new Error("The bank did not answer"))
const row = '{"sku":"A-1","qty":"2"},'

const tools = [
  Tool.make("crash", { ...plain, effect: "read", run: throwFromCallback }),
  Tool.make("export", { ...plain, effect: "read", run: async () => row.repeat(Number(RESULT_BYTES) / row.length) }),
  Tool.make("lose", { ...plain, effect: "write", run: timeOut }),
  Tool.make("lose_then_crash", {
    ...plain,
    effect: "write",
    run: timeOut,
    reconcile: async () => (existsSync(`${HOME}/go`) ? throwFromCallback() : "unknown")
  }),
  Tool.make("pay", {
    ...plain,
    effect: "write",
    run: async () => {
      writeFileSync(`${HOME}/payments`, "$", { flag: "a" })
      while (!existsSync(`${HOME}/go`)) await sleep(50)
      return "paid"
    }
  }),
  Tool.make("ask", { ...plain, effect: "write", run: async () => "approved" })
]

const policy = { lose: Policy.allow, lose_then_crash: Policy.allow, pay: Policy.allow }

export const agents = [Agent.make("worker", { instructions: "Do as the task says.", tools, policy })]

/** A task lists its steps: a tool's name, or `think` for a slow model call. */
const scripted = FakeProvider.layer(({ prompt, turn }) => {
  const step = /steps:([\w,]*)/.exec(JSON.stringify(prompt.find(({ role }) => role === "user")))?.[1]?.split(",")[turn]
  if (step === "think") return { text: "Done", delay: "2 seconds" }
  return step ? { calls: [{ name: step }] } : "Done"
})

const overHttp = (adapter) =>
  Provider.layerModel(adapter(httpSend({ url: VENDOR_URL, fields: { stream: true } })), { model: { id: "test" } })

export const providers = {
  scripted,
  ...(VENDOR_URL && {
    chat: overHttp(chatCompletionsAdapter),
    messages: overHttp(anthropicAdapter),
    responses: overHttp(responsesAdapter)
  })
}

export const harness = { limits: JSON.parse(LIMITS) }
