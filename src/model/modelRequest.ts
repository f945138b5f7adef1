import type { ModelRequest } from "../contract/ProviderEvent.js"
import { asObjects } from "../wire/fields.js"
import { hostedToolsIn, outputCapOf, serviceTierIn } from "../wire/settings.js"
import type { Single } from "./Model.js"

/** What the harness must know of a call to a model in order to price it and to cap it. */
export const modelRequestOf = <R>({ settings, profile }: Single<R>): ModelRequest => {
  const { defaultMaxOutputTokens: fallback, vendor } = profile
  const model = settings?.id ?? profile.modelId
  const config = settings?.config
  const serviceTier = serviceTierIn(config)
  const hostedTools = new Set([
    ...(profile.hostedTools ?? []),
    ...hostedToolsIn(asObjects(config?.tools)),
    ...(config?.web_search_options ? ["web_search"] : [])
  ])
  return {
    model,
    origin: profile.provider,
    maxOutputTokens: outputCapOf(settings) ?? (typeof fallback === "function" ? fallback(model) : fallback),
    ...(profile.minOutputTokens && { minOutputTokens: profile.minOutputTokens }),
    ...(vendor && { vendor }),
    ...(serviceTier && { serviceTier }),
    ...(hostedTools.size > 0 && { hostedTools: [...hostedTools] })
  }
}
