import { demand } from "../contract/checks.js"
import type { ModelCost } from "./Quota.js"

/** Throws on what is no `Quota.modelCost`, or on two that would count each call twice on one counter. */
export const checkedModelCosts = (quotas: ReadonlyArray<ModelCost> = []): ReadonlyArray<ModelCost> => {
  demand(
    Array.isArray(quotas) && quotas.every((quota) => quota?._tag === "ModelCost"),
    "quotas must be a list of Quota.modelCost. A quota on a tool goes to its agent"
  )
  const kinds = new Set(quotas.map(({ by, per }) => `${by} ${per}`))
  demand(kinds.size === quotas.length, "two quotas on model cost have the same `by` and `per`")
  return quotas
}
