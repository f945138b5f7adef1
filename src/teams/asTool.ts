import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type Agent, isAgent } from "../agent/Agent.js"
import { demandOnly } from "../agent/definition.js"
import * as Tool from "../agent/Tool.js"
import { Budget, tightestBudget } from "../contract/Budget.js"
import { defining, demand } from "../contract/checks.js"
import type { Provider } from "../provider/Provider.js"
import { notRunnable, toolNameFor } from "./transfer.js"

export interface SubagentOptions<R> {
  readonly description: string
  /** Caps each call, below its share of what the parent has left. */
  readonly budget?: Budget | undefined
  /** The parent's when absent. */
  readonly provider?: Layer.Layer<Provider, unknown, R> | undefined
}

const Input = Schema.Struct({
  task: Schema.NonEmptyString.annotations({ description: "The whole task. The agent sees nothing else." })
})

/** An agent as a tool of another. Each call is a run of its own, for the same requester and within the parent's budget. */
export const asTool = <R, R2 = never>(
  agent: Agent<unknown, R>,
  options: SubagentOptions<R2>
): Tool.Tool<string, typeof Input.Type, R | R2> =>
  defining("Agent.asTool", () => {
    const { description, budget = {}, provider } = options
    demand(isAgent(agent), "the agent must come from Agent.make")
    demandOnly(["description", "budget", "provider"], options)
    demand(!provider || Layer.isLayer(provider), "provider must be a Layer")
    return {
      ...Tool.make(toolNameFor(agent.name), { description, input: Input, effect: "idempotent", run: notRunnable }),
      role: { kind: "subagent", agent, budget: tightestBudget(Schema.validateSync(Budget)(budget)), provider }
    }
  })
