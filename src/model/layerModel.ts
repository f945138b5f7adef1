import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Tracer from "effect/Tracer"
import type { CapabilityManifest } from "../contract/Capability.js"
import type { ModelAdapter } from "../contract/ModelAdapter.js"
import type { ModelRequest } from "../contract/ProviderEvent.js"
import { make } from "../provider/make.js"
import { Provider, type Service } from "../provider/Provider.js"
import { withServicesForGood } from "../provider/services.js"
import { asObjects } from "../wire/fields.js"
import { alwaysAsks } from "../wire/traces.js"
import { loop } from "./loop.js"
import { configure, fromAdapter, type Model, type Options, type Single, singles } from "./Model.js"
import { modelRequestOf } from "./modelRequest.js"
import { SharedWaits } from "./SharedWaits.js"

/** The tools in `config` reach the server as well, and the adapter knew nothing of them. */
const capabilitiesOf = <R>({ profile, settings }: Single<R>): CapabilityManifest["capabilities"] =>
  asObjects(settings?.config?.tools).every((tool) => alwaysAsks(tool, profile.vendor))
    ? profile.capabilities
    : profile.capabilities.filter((name) => name !== "hosted_tool_gating")

/** Any of the models may answer a step, so the provider can promise only what they all can do. */
const manifestOf = <R>(model: Model<R>): CapabilityManifest => {
  const [first, ...others] = singles(model)
  return {
    manifestVersion: 1,
    provider: first.profile.provider,
    adapterVersion: first.profile.adapterVersion,
    capabilities: capabilitiesOf(first).filter((name) => others.every((other) => capabilitiesOf(other).includes(name))),
    extensions: Object.assign({}, ...others.map(({ profile }) => profile.extensions), first.profile.extensions)
  }
}

/** None unless every model has an id, since one that has none cannot be priced. */
const requestsOf = <R>(model: Model<R>): ReadonlyArray<ModelRequest> => {
  const requests = singles(model).map(modelRequestOf)
  return requests.every((request) => request.model !== undefined) ? requests : []
}

/** The service behind `layerModel`. */
export const modelProvider = <R>(model: Model<R>): Effect.Effect<Service, never, R> =>
  Effect.contextWith((services: Context.Context<R>) => {
    const waits = new SharedWaits<R>()
    return make({
      manifest: manifestOf(model),
      models: requestsOf(model),
      ignoresOutputCap: singles(model).some(({ profile }) => profile.ignoresOutputCap),
      succeeds: singles(model)[0].profile.succeeds,
      run: (input, link) =>
        // The services are the Layer's, but the span is the run's.
        withServicesForGood(
          (current) => Context.merge(Context.merge(current, services), Context.pick(Tracer.ParentSpan)(current)),
          loop(model, input, link, waits)
        )
    })
  })

/** Puts the tool loop around a model. With fallbacks, `options` apply to the model that is tried first. */
export const layerModel = <R = never>(
  model: ModelAdapter | Model<R>,
  options: Options = {}
): Layer.Layer<Provider, never, NoInfer<R>> =>
  Layer.effect(
    Provider,
    modelProvider(typeof model === "function" ? fromAdapter(model, options) : configure(model, options))
  )
