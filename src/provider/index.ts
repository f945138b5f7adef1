import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { make, type Options } from "./make.js"
import { Provider } from "./Provider.js"

export { layerModel } from "../model/layerModel.js"
export { type Ending, type Link, make, type Options } from "./make.js"
export * from "./Provider.js"

/** `make`, as a Layer. */
export const layer = (options: Options): Layer.Layer<Provider> => Layer.succeed(Provider, make(options))

/** The provider that a setting names. The others are not built, so they need no key. */
export const layerConfig = <Choices extends Readonly<Record<string, Layer.Layer<Provider, unknown, unknown>>>>(
  name: Config.Config<string>,
  choices: Choices
): Layer.Layer<
  Provider,
  ConfigError | Layer.Layer.Error<Choices[keyof Choices]>,
  Layer.Layer.Context<Choices[keyof Choices]>
> =>
  name.pipe(
    Config.validate({
      message: `Expected the name of a provider: ${Object.keys(choices).join(", ")}`,
      validation: (name) => Object.hasOwn(choices, name)
    }),
    Effect.map((name) => choices[name] as Layer.Layer<Provider>),
    Layer.unwrapEffect
  )
