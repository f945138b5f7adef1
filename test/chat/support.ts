import { HttpAgent } from "@ag-ui/client"
import * as ai6 from "ai"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Agent, Policy, Provider, Tool } from "effect-harness"
import { ModelError } from "effect-harness/model/adapters"
import { keys, serve } from "../http/support.js"

/** None of these may reach an end user. */
export const secrets = /SECRET|finance|cfo|"kim"|"costUsd":0\.|deskModel/

const makeGate = () => {
  let open = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}

const textOf = (message) => message.content.find((part) => part.type === "text").text

const calls = {
  look: { name: "lookup", input: { order: "1042" } },
  small: { name: "refund", input: { cents: 900 } },
  large: { name: "refund", input: { cents: 90_000 } },
  huge: { name: "refund", input: { cents: 9_000_000 } },
  ask: { name: "ask_user", input: { question: "Which order?", choices: ["1041", "1042"] } },
  hold: { name: "hold", input: {} },
  crash: { name: "crash", input: {} },
  lose: { name: "lose", input: {} },
  render: { name: "render", input: {} },
  delegate: { name: "payer", input: { task: "small" } },
  delegateAsk: { name: "payer", input: { task: "ask" } },
  delegateRender: { name: "payer", input: { task: "render" } }
}

/** An app whose model makes the calls that the user's words name. At `slow` it stops in mid-sentence until `release`. */
export const makeDesk = (agentOptions = {}) => {
  const [paid, prompts, tokens] = [[], [], []]
  const gate = makeGate()
  let failures = 0

  const model = async ({ prompt }, { onDeltas }) => {
    prompts.push(prompt)
    const last = prompt.at(-1)
    const words = last.role === "user" ? textOf(last).split(/\s+/) : []
    const proposed = words.flatMap((word, n) =>
      word in calls ? [{ type: "tool-call", id: `call_${prompt.length}_${n}`, ...calls[word] }] : []
    )
    const answer = last.role === "tool" ? last.content.map(({ result }) => result.status) : words
    const pieces = proposed.length > 0 ? ["One ", "moment."] : ["Got ", answer.join(" "), "."]
    onDeltas([{ kind: "reasoning.delta", text: "SECRET thoughts" }])
    for (const text of pieces) {
      onDeltas([{ kind: "text.delta", text }])
      if (words.includes("slow")) await gate.opened
      if (words.includes("fail") && failures++ === 0)
        throw new ModelError({ reason: "auth", message: "SECRET key refused", retryable: false })
    }
    return {
      output: [{ type: "reasoning", text: "SECRET thoughts" }, { type: "text", text: pieces.join("") }, ...proposed]
    }
  }

  const tool = (name, effect, run, fields = {}) =>
    Tool.make(name, { description: "SECRET description", input: Schema.Struct(fields), effect, run })
  const refund = Tool.make("refund", {
    description: "SECRET description",
    input: Schema.Struct({ cents: Schema.Int }),
    effect: "write",
    describe: ({ cents }) => `Refund ${cents} cents`,
    run: ({ cents }) => Effect.sync(() => paid.push(cents) && "paid")
  })
  const refundRule = ({ input: { cents } }) => {
    if (cents > 1_000_000) return Policy.deny("SECRET ceiling")
    return cents > 10_000
      ? Policy.ask({ reason: "SECRET threshold", roles: ["finance"], editable: ["cents"] })
      : Policy.ask({ reason: "Please confirm", allowSelfApproval: true })
  }
  const waits = [
    Tool.askUser(),
    Tool.waiting("render", {
      description: "Render",
      input: Schema.Struct({}),
      effect: "read",
      start: (_, { callbackToken }) => Effect.sync(() => tokens.push(callbackToken))
    })
  ]
  const payer = Agent.make("payer", {
    instructions: "SECRET",
    tools: [refund, ...waits],
    policy: { refund: refundRule }
  })
  const desk = Agent.make("desk", {
    instructions: "SECRET instructions",
    tools: [
      tool("lookup", "read", () => Effect.succeed({ item: "kettle" }), { order: Schema.String }),
      tool("hold", "read", () =>
        Effect.as(
          Effect.promise(() => gate.opened),
          "held"
        )
      ),
      tool("crash", "read", () => Effect.fail("SECRET host is down")),
      tool("lose", "write", () => Effect.fail("SECRET gateway timed out")),
      refund,
      ...waits,
      Agent.asTool(payer, { description: "Pays" })
    ],
    policy: { refund: refundRule, lose: Policy.allow },
    ...agentOptions
  })
  const providers = { deskModel: Provider.layerModel(model, { id: "gpt-4o" }) }
  /** What the user has said in each prompt. */
  const heard = () => prompts.map((prompt) => prompt.filter(({ role }) => role === "user").map(textOf))
  return { app: { agents: [desk], providers }, paid, prompts, heard, tokens, release: gate.open }
}

export const serveDesk = async ({ agent, ...options } = {}) => {
  const desk = makeDesk(agent)
  const server = await serve({ ...options, app: desk.app })
  const runs = async () => (await server.call("sam", "GET", "/v1/runs")).body.runs
  /** As staff, answers the first thing that a run waits for, and waits until the run has ended. */
  const staffSays = async (answer = { verdict: "approve" }, route = "decide") => {
    const [{ runId, pending }] = (await server.call("cfo", "GET", "/v1/inbox")).body.runs
    await server.call("cfo", "POST", `/v1/runs/${runId}/${route}`, { pendingId: pending[0].id, ...answer })
    await server.reaches(runId, "succeeded")
  }
  return { ...server, ...desk, runs, staffSays }
}

/** The AI SDK's own client, with its state in plain fields. */
export const chatOn = (url, { ai = ai6, who = "ann", id = "chat-1", messages = [], transport = {} } = {}) => {
  const state = {
    status: "ready",
    messages: structuredClone(messages),
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    replaceMessage: (index, message) => {
      state.messages = state.messages.toSpliced(index, 1, structuredClone(message))
    },
    snapshot: (value) => structuredClone(value)
  }
  const api = `${url}/v1/agents/desk/chat`
  return new (class extends ai.AbstractChat {})({
    id,
    state,
    transport: new ai.DefaultChatTransport({ api, headers: { authorization: `Bearer ${keys[who]}` }, ...transport }),
    sendAutomaticallyWhen: (options) =>
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(options) ||
      ai.lastAssistantMessageIsCompleteWithToolCalls(options)
  })
}

/** Each message as a list of its texts, its calls with their states, and its data parts. */
export const shown = ({ messages }) =>
  messages.map(({ parts }) =>
    parts.flatMap(({ type, text, state }) => {
      if (type === "step-start") return []
      return type.startsWith("tool-") ? `${type.slice(5)} ${state}` : (text ?? type)
    })
  )

export const agentOn = (url, { who = "ann", threadId = "thread-1", initialMessages = [] } = {}) => {
  const headers = { authorization: `Bearer ${keys[who]}` }
  const agent = new HttpAgent({ url: `${url}/v1/agents/desk/ag-ui`, headers, threadId, initialMessages })
  /** Gives the events that the client accepted. */
  const run = async (parameters = {}) => {
    const events = []
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) })
    return events
  }
  const say = (content) => {
    agent.addMessage({ id: `m${agent.messages.length}`, role: "user", content })
    return run()
  }
  const lines = () =>
    agent.messages.flatMap(({ role, content, toolCalls = [] }) => [
      ...(content ? [`${role}: ${content}`] : []),
      ...toolCalls.map((call) => `call: ${call.function.name} ${call.function.arguments}`)
    ])
  return { agent, run, say, lines }
}
