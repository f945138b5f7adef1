import type * as Layer from "effect/Layer"
import type * as Schedule from "effect/Schedule"
import type { ModelAdapter, ModelSettings } from "../contract/ModelAdapter.js"
import type { ModelError } from "../contract/ModelError.js"
import { layerModel } from "../model/layerModel.js"
import { defaultSchedule, fromAdapter, type Model, retry } from "../model/Model.js"
import type { Provider } from "../provider/Provider.js"

export interface ReadyOptions {
  readonly model: ModelSettings & { readonly id: string }
  /** When to try a failed call again. By default `Model.backoff`, unless the call may have acted. `false` never does. */
  readonly retry?: Schedule.Schedule<unknown, ModelError> | false | undefined
}

/** A model with the retries that its user chose, or else the default ones. */
export const readyModel = (adapter: ModelAdapter, settings: ModelSettings, chosen: ReadyOptions["retry"]): Model => {
  const model = fromAdapter(adapter, { model: settings })
  return chosen === false ? model : retry(model, chosen ?? defaultSchedule(model))
}

/** The provider behind a vendor's `layer` and `layerConfig`. */
export const readyLayer = (adapter: ModelAdapter, options: ReadyOptions): Layer.Layer<Provider> =>
  layerModel(readyModel(adapter, options.model, options.retry))
