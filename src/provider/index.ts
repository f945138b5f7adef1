import * as Layer from "effect/Layer"
import { make, type Options } from "./make.js"
import { Provider } from "./Provider.js"

export { layerModel } from "../model/layerModel.js"
export { type Ending, type Link, make, type Options } from "./make.js"
export * from "./Provider.js"

/** `make`, as a Layer. */
export const layer = (options: Options): Layer.Layer<Provider> => Layer.succeed(Provider, make(options))
