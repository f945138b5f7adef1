import type * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { ModelAdapter, ModelSettings } from "../contract/ModelAdapter.js"
import type { ModelError } from "../contract/ModelError.js"
import { layerModel } from "../model/layerModel.js"
import { backoff, fromAdapter, retry } from "../model/Model.js"
import type { Provider } from "../provider/Provider.js"
import { asObjects } from "../wire/fields.js"
import { alwaysAsks } from "../wire/responses/request.js"

export interface ReadyOptions {
  readonly model: ModelSettings & { readonly id: string }
  /** When to try a failed call again. `Model.backoff` by default, and `false` never does. */
  readonly retry?: Schedule.Schedule<unknown, ModelError> | false | undefined
}

interface Settings extends ReadyOptions {
  readonly nativeTools?: ReadonlyArray<{ readonly type?: unknown }> | undefined
  readonly serverSession?: unknown
}

/** A call that broke off may have run a hosted MCP tool, or added its input to the server's conversation. */
const leavesTraces = ({ model, nativeTools = [], serverSession }: Settings): boolean =>
  typeof serverSession === "object" ||
  [...nativeTools, ...asObjects(model.config?.tools)].some(
    (tool) => /^mcp/.test(String(tool.type)) && !alwaysAsks(tool)
  )

const wasTurnedAway = ({ status, usage }: ModelError): boolean =>
  (status === 429 || status === 529) && usage === undefined

/** The provider behind a vendor's `layer` and `layerConfig`. */
export const readyLayer = (adapter: ModelAdapter, options: Settings): Layer.Layer<Provider> => {
  const model = fromAdapter(adapter, { model: options.model })
  const schedule = options.retry ?? (leavesTraces(options) ? Schedule.whileInput(backoff, wasTurnedAway) : backoff)
  return layerModel(schedule === false ? model : retry(model, schedule))
}
