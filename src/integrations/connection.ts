import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { type ByPart, type Configurable, configOf } from "../contract/configurable.js"
import type { Provider } from "../provider/Provider.js"

export interface Connection {
  readonly apiKey?: Configurable<Redacted.Redacted> | undefined
  readonly baseUrl?: Configurable<string> | undefined
}

/**
 * Reads a provider's settings, and the key and URL for its SDK's constructor. Those that are not given come from the
 * variables that begin with `prefix`.
 */
export const layerConnected = <Settings extends object, E = never>(
  options: ByPart<Settings> & Connection,
  prefix: string,
  vendorUrl: string,
  layer: (
    settings: Settings,
    connection: { readonly apiKey: string; readonly baseURL: string }
  ) => Layer.Layer<Provider, E>
): Layer.Layer<Provider, E | ConfigError> => {
  const {
    apiKey = Config.redacted(`${prefix}_API_KEY`),
    baseUrl = Config.withDefault(Config.string(`${prefix}_BASE_URL`), vendorUrl)
  } = options
  const connection = Config.all({
    apiKey: configOf<Redacted.Redacted>(apiKey).pipe(
      Config.map((key) => Redacted.value(key).trim()),
      Config.validate({ message: "Expected an API key, but it is empty", validation: (key) => key !== "" })
    ),
    // Given an empty URL, an SDK would send the key to its own vendor.
    baseURL: Config.validate(configOf<string>(baseUrl), {
      message: "Expected a base URL that starts with http:// or https://",
      validation: (url) => /^https?:\/\//i.test(url) && URL.canParse(url)
    })
  })
  return Layer.unwrapEffect(Effect.map(Config.all([configOf<Settings>(options), connection]), (read) => layer(...read)))
}
