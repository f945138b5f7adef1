import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import type { RecordedRequest } from "../../contract/AgentEvent.js"
import type { RecordedBudget } from "../../contract/Budget.js"
import type { Capability } from "../../contract/Capability.js"
import { MissingCapabilities, PriceUnknown } from "../../contract/errors.js"
import type * as Provider from "../../provider/Provider.js"
import type { Environment } from "../Environment.js"
import { noPriceFor } from "../meter.js"

const needsOf = <R>(agent: Agent<unknown, R>, request: RecordedRequest, budget: RecordedBudget): Set<Capability> => {
  const needs = new Set(agent.requires)
  if (agent.tools.size > 0) needs.add("tools")
  if (agent.output.jsonSchema) needs.add("structured_output")
  for (const { type } of request.attachments ?? []) needs.add(type === "image" ? "images" : "files")
  const { maxInputTokens, maxOutputTokens, maxTotalTokens, maxCostUsd } = budget
  if ((maxInputTokens ?? maxOutputTokens ?? maxTotalTokens ?? maxCostUsd) !== undefined) needs.add("usage")
  return needs
}

/** Refuses, before anything is spent, a provider that could not do the job or hold the budget. */
export const admitProvider = <R>(
  env: Environment,
  { manifest, models }: Provider.Service,
  run: { readonly agent: Agent<unknown, R>; readonly request: RecordedRequest; readonly budget: RecordedBudget },
  migrating = false
): Effect.Effect<void, MissingCapabilities | PriceUnknown> => {
  const { provider, capabilities } = manifest
  const needs = needsOf(run.agent, run.request, run.budget)
  if (migrating) needs.add("history")
  const missing = [...needs].filter((need) => !capabilities.includes(need))
  if (missing.length > 0) {
    const message = `Provider ${provider} lacks what agent ${run.agent.name} needs: ${missing.join(", ")}`
    return Effect.fail(new MissingCapabilities({ provider, missing, message }))
  }
  if (run.budget.maxCostUsd === undefined) return Effect.void
  return Effect.forEach(
    models?.length ? models.map((each) => (typeof each === "string" ? each : each.model)) : [undefined],
    (model) =>
      Effect.flatMap(env.tariffOf(model), (tariff) =>
        tariff ? Effect.void : Effect.fail(new PriceUnknown({ message: noPriceFor(model) }))
      ),
    { discard: true }
  )
}
