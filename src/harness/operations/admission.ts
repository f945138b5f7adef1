import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Agent } from "../../agent/Agent.js"
import type { Tool } from "../../agent/Tool.js"
import type { RecordedRequest } from "../../contract/AgentEvent.js"
import type { RecordedBudget } from "../../contract/Budget.js"
import { type Capability, CapabilityManifest, meets, nameOf } from "../../contract/Capability.js"
import { validator } from "../../contract/checks.js"
import { describeParseError } from "../../contract/describe.js"
import { InvalidRequest, MissingCapabilities, PriceUnknown } from "../../contract/errors.js"
import { capsOutput } from "../../lifecycle/budget.js"
import { missingPrice } from "../../plan/steps.js"
import { modelsOf } from "../../provider/models.js"
import { Provider, type Service } from "../../provider/Provider.js"
import { reachableFrom } from "../../teams/team.js"
import type { Environment } from "../Environment.js"
import type { PriceList } from "../prices.js"

const validateManifest = validator(CapabilityManifest)

const validManifests = new WeakSet<CapabilityManifest>()

// A manifest is stored, so a wrong one would make the journal unreadable.
export const currentProvider = Effect.flatMap(Provider, (provider) => {
  const { manifest } = provider
  const checked = validManifests.has(manifest) ? Either.right(manifest) : validateManifest(manifest)
  if (Either.isLeft(checked)) {
    return new InvalidRequest({ message: `The provider's manifest is not valid: ${describeParseError(checked.left)}` })
  }
  validManifests.add(manifest)
  return Effect.succeed(provider)
})

const inheritsProvider = <R>({ role }: Tool<string, unknown, R>): boolean => role?.kind === "subagent" && !role.provider

const needsOf = <R>(root: Agent<unknown, R>, request: RecordedRequest, budget: RecordedBudget): Set<Capability> => {
  const needs = new Set<Capability>([...root.requires, ...(request.requires ?? []).map(nameOf)])
  for (const agent of reachableFrom(root, inheritsProvider)) {
    for (const need of agent.requires) needs.add(need)
    if (agent.tools.size > 0) needs.add("tools")
    if (agent.output.jsonSchema) needs.add("structured_output")
    if (agent.handoffs.length > 0 || agent.context) needs.add("history")
  }
  for (const { type } of request.attachments ?? []) needs.add(type === "image" ? "images" : "files")
  const { maxInputTokens, maxOutputTokens, maxTotalTokens, maxCostUsd } = budget
  if ((maxInputTokens ?? maxOutputTokens ?? maxTotalTokens ?? maxCostUsd) !== undefined) needs.add("usage")
  return needs
}

/** Refuses, before anything is spent, a provider that could not do the job or hold the budget. */
export const admitProvider = <R>(
  env: Environment,
  service: Service,
  run: { readonly agent: Agent<unknown, R>; readonly request: RecordedRequest; readonly budget: RecordedBudget },
  migrating = false
): Effect.Effect<void, MissingCapabilities | PriceUnknown> => {
  const { provider } = service.manifest
  // A quota on cost asks of a provider what a cap on one run's does.
  const budget = env.quotas.length > 0 ? { maxCostUsd: 0, ...run.budget } : run.budget
  const needs = needsOf(run.agent, run.request, budget)
  if (migrating) needs.add("history")
  const missing = [...needs].filter((need) => !meets(service.manifest, need))
  if (missing.length > 0) {
    const message = `Provider ${provider} lacks what agent ${run.agent.name} needs: ${missing.join(", ")}`
    return Effect.fail(new MissingCapabilities({ provider, missing, message }))
  }
  if (service.ignoresOutputCap && capsOutput(budget)) {
    const message = `Provider ${provider} cannot cap a response, so it cannot hold a budget for output, total tokens or cost`
    return Effect.fail(new MissingCapabilities({ provider, missing: ["output_cap"], message }))
  }
  return budget.maxCostUsd === undefined ? Effect.void : demandPrices(env.prices, service)
}

/** Fails unless every model and hosted tool that a provider names has a price. */
export const demandPrices = (prices: PriceList, provider: Service): Effect.Effect<void, PriceUnknown> =>
  Effect.forEach(
    modelsOf(provider),
    (model) =>
      Effect.flatMap(prices.listingOf(model), (listing) => {
        const message = missingPrice(model, listing)
        return message === undefined ? Effect.void : new PriceUnknown({ message })
      }),
    { discard: true }
  )
