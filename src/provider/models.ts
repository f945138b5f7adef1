import type { ModelRequest } from "../contract/ProviderEvent.js"
import type { Service } from "./Provider.js"

/** The calls that a provider expects to make. One that names no model makes a call that cannot be priced. */
export const modelsOf = ({ models }: Service): Array<ModelRequest> =>
  models?.length ? models.map((model) => (typeof model === "string" ? { model } : model)) : [{}]
