import { Agent, getHandoff, getTransferMessage, type Handoff, type InputGuardrail, type Tool } from "@openai/agents"
import { SandboxAgent } from "@openai/agents/sandbox"
import { InvalidDefinition } from "../../contract/errors.js"
import { parseJson, verbatim } from "../../wire/fields.js"
import { openAiOutputFormat } from "../../wire/jsonSchema.js"
import { faultInTool, gatedEditor, gatedHosted, gatedShell } from "./builtInTools.js"
import type { Conversation } from "./Conversation.js"
import { gatedFunction, ownTool } from "./functionTools.js"
import { withMcpErrors } from "./mcpErrors.js"
import { metered } from "./models.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import type { NativeAgent, Options } from "./Options.js"

/** An agent, and every agent that its handoffs reach. */
export const reachableFrom = (entry: NativeAgent): Array<NativeAgent> => {
  const agents = new Set([entry])
  for (const agent of agents) for (const handoff of agent.handoffs) agents.add(getHandoff(handoff).agent)
  return [...agents]
}

export const refusal = (agent: NativeAgent, fault: string): InvalidDefinition =>
  new InvalidDefinition({ message: `Native agent ${agent.name}: ${fault}` })

/** Why the harness could not control this agent, if it could not. */
export const faultInAgent = (agent: NativeAgent, options: Options): InvalidDefinition | undefined => {
  const isSandboxed: boolean = agent instanceof SandboxAgent
  const isOurs: boolean = agent instanceof Agent
  if (!isOurs) return refusal(agent, "it is from another copy of @openai/agents, such as its CommonJS build")
  if (isSandboxed) return refusal(agent, "sandbox agents are not supported")
  for (const tool of agent.tools) {
    const fault = faultInTool(tool, options)
    if (fault) return refusal(agent, `tool ${tool.name}: ${fault}`)
  }
  return undefined
}

const gated = (tool: Tool, agent: NativeAgent, conversation: Conversation): Tool => {
  if (tool.type === "function") return gatedFunction(tool, agent, conversation)
  if (tool.type === "hosted_tool") return gatedHosted(tool, conversation)
  if (tool.type === "apply_patch") return gatedEditor(tool, conversation)
  return tool.type === "shell" && tool.shell ? gatedShell(tool, conversation) : tool
}

/** Guardrails finish before the first model call, so a turn in the journal shows that they have passed. */
export const blocking = (guardrails: ReadonlyArray<InputGuardrail> = [], passed = false): Array<InputGuardrail> =>
  passed ? [] : guardrails.map((guardrail) => ({ ...guardrail, runInParallel: false }))

/** Makes the views of the user's agents that one conversation runs. The agents themselves are never changed. */
export class Agents {
  readonly #views = new Map<NativeAgent, NativeAgent>()

  constructor(
    readonly conversation: Conversation,
    readonly inputPassed: boolean,
    readonly defaultFilter: Handoff["inputFilter"]
  ) {}

  view(agent: NativeAgent): NativeAgent {
    const view = this.#views.get(agent) ?? this.#makeView(agent)
    this.#views.set(agent, view)
    return view
  }

  #makeView(agent: NativeAgent): NativeAgent {
    const { conversation } = this
    const { session, nested } = conversation
    const fault = faultInAgent(agent, session.options)
    if (fault) throw fault

    const overrides: Partial<NativeAgent> = {
      model: typeof agent.model === "string" ? agent.model : metered(agent.model, undefined, conversation),
      inputGuardrails: blocking(agent.inputGuardrails, this.inputPassed),
      getAllTools: async (...args) => this.#tools(agent, await withMcpErrors(agent).getAllTools(...args)),
      getEnabledHandoffs: async (context) => {
        // A handoff in the journal was enabled when it was taken.
        const enabled = conversation.replaying ? agent.handoffs : await agent.getEnabledHandoffs(context)
        return enabled.map((handoff) => this.#handoff(agent, getHandoff(handoff)))
      },
      // Listeners have heard the turns in the journal already.
      emit: (type, ...args) => !conversation.replaying && agent.emit(type, ...args),
      ...(nested ? {} : this.#brief(agent))
    }
    return Object.assign(Object.create(agent), overrides)
  }

  /** The harness's instructions and output schema hold for every agent that may give the run's answer. */
  #brief(agent: NativeAgent): Partial<NativeAgent> {
    const { instructions, outputSchema } = this.conversation.session.input
    const getSystemPrompt: NativeAgent["getSystemPrompt"] = async (context) =>
      [instructions, await agent.getSystemPrompt(context)].filter(Boolean).join("\n\n")
    if (outputSchema === undefined) return { getSystemPrompt }
    return {
      getSystemPrompt,
      outputType: verbatim({ type: "json_schema", ...openAiOutputFormat(outputSchema) }),
      // The harness checks the answer, and asks for a repair where the SDK would throw.
      processFinalOutput: (text) => parseJson(text) ?? text
    }
  }

  #tools(agent: NativeAgent, native: ReadonlyArray<Tool>): Array<Tool> {
    const { conversation } = this
    const { input, options } = conversation.session
    const listed = options.tools && (new Map(Object.entries(options.tools)).get(agent.name) ?? [])
    const specs = input.tools.filter(({ name }) => listed?.includes(name) ?? !conversation.nested)
    const own = new Set(specs.map(({ name }) => name))
    const clash = native.find(({ name }) => own.has(name))
    if (clash) throw refusal(agent, `it and agent ${input.agent} both have a tool named ${clash.name}`)
    conversation.speaker = { name: agent.name, own }
    return [
      ...specs.map((spec) => ownTool(spec, conversation)),
      ...native.map((tool) => gated(tool, agent, conversation))
    ]
  }

  /** A handoff that policy may refuse. Its `onHandoff` runs once, and not again when the turn is replayed. */
  #handoff(from: NativeAgent, handoff: Handoff): Handoff {
    const filter = handoff.inputFilter ?? this.defaultFilter
    let taken = false
    return handoff.clone({
      onInvokeHandoff: async (context, input) => {
        const { batch } = this.conversation
        const id = batch.calls.find(({ part }) => part.name === handoff.toolName)?.part.id ?? ""
        let to = handoff.agent
        const { status } = await batch.perform(id, async () => {
          to = await handoff.onInvokeHandoff(context, input)
          const extensions = [Extensions.handoff.make({ from: from.name, to: to.name })]
          return { result: { status: "completed", output: getTransferMessage(to) }, extensions }
        })
        taken = status === "completed"
        return this.view(taken ? to : from)
      },
      inputFilter: (history) => (taken && filter ? filter(history) : history)
    })
  }
}
