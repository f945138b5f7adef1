import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import type { RecordedRequest } from "../../contract/AgentEvent.js"
import type { RecordedBudget } from "../../contract/Budget.js"
import { type Capability, meets, nameOf } from "../../contract/Capability.js"
import { MissingCapabilities, PriceUnknown } from "../../contract/errors.js"
import { capsOutput } from "../../lifecycle/budget.js"
import { missingPrice } from "../../plan/steps.js"
import { modelsOf } from "../../provider/models.js"
import type * as Provider from "../../provider/Provider.js"
import type { Environment } from "../Environment.js"
import type { PriceList } from "../prices.js"

const needsOf = <R>(agent: Agent<unknown, R>, request: RecordedRequest, budget: RecordedBudget): Set<Capability> => {
  const needs = new Set<Capability>([...agent.requires, ...(request.requires ?? []).map(nameOf)])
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
  service: Provider.Service,
  run: { readonly agent: Agent<unknown, R>; readonly request: RecordedRequest; readonly budget: RecordedBudget },
  migrating = false
): Effect.Effect<void, MissingCapabilities | PriceUnknown> => {
  const { provider } = service.manifest
  const needs = needsOf(run.agent, run.request, run.budget)
  if (migrating) needs.add("history")
  const missing = [...needs].filter((need) => !meets(service.manifest, need))
  if (missing.length > 0) {
    const message = `Provider ${provider} lacks what agent ${run.agent.name} needs: ${missing.join(", ")}`
    return Effect.fail(new MissingCapabilities({ provider, missing, message }))
  }
  if (service.ignoresOutputCap && capsOutput(run.budget)) {
    const message = `Provider ${provider} cannot cap a response, so it cannot hold a budget for output, total tokens or cost`
    return Effect.fail(new MissingCapabilities({ provider, missing: ["output_cap"], message }))
  }
  return run.budget.maxCostUsd === undefined ? Effect.void : demandPrices(env.prices, service)
}

/** Fails unless every model and hosted tool that a provider names has a price. */
export const demandPrices = (prices: PriceList, provider: Provider.Service): Effect.Effect<void, PriceUnknown> =>
  Effect.forEach(
    modelsOf(provider),
    (model) =>
      Effect.flatMap(prices.listingOf(model), (listing) => {
        const message = missingPrice(model, listing)
        return message === undefined ? Effect.void : new PriceUnknown({ message })
      }),
    { discard: true }
  )
