import Anthropic, { type ClientOptions } from "@anthropic-ai/sdk"
import type { ConfigError } from "effect/ConfigError"
import type * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { ByPart } from "../../contract/configurable.js"
import { type AnthropicOptions, anthropicAdapter, type WireAdapter } from "../../model/adapters.js"
import type { Provider } from "../../provider/Provider.js"
import { sdkRequest } from "../../wire/sdk.js"
import { type Connection, layerConnected } from "../connection.js"
import { directPost, type Post, postBySdk } from "../directPost.js"
import { patientClient } from "../patientClient.js"
import { type ReadyOptions, readyLayer } from "../readyLayer.js"

/** As much of a client as is used. Those for Bedrock and Vertex have it too. */
export interface Client extends Pick<Anthropic, "timeout"> {
  readonly apiKey?: unknown
  readonly authToken?: unknown
  readonly messages: Pick<Anthropic["messages"], "create">
}

export interface AdapterOptions extends Omit<AnthropicOptions, "send"> {
  /** True by default. */
  readonly stream?: boolean | undefined
}

export interface Options extends AdapterOptions, ReadyOptions {}

interface Settings extends Options {
  /** Anything else for the SDK's constructor, such as `defaultHeaders` or `fetch`. */
  readonly clientOptions?: Omit<ClientOptions, "apiKey" | "authToken" | "baseURL" | "maxRetries"> | undefined
}

/** The key and URL are `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL` by default. */
export type ConfigOptions = ByPart<Settings> & Connection

const adapterOver = (client: Client, options: AdapterOptions, post: Post): WireAdapter => {
  const { stream = true, countCompaction = true, secrets = [] } = options
  const keys = [client.apiKey, client.authToken].filter((key) => typeof key === "string")
  return anthropicAdapter({
    ...options,
    countCompaction,
    secrets: [...secrets, ...keys.map((key) => Redacted.make(key))],
    send: (body, call, { signal }) => {
      const request = { ...sdkRequest(body, call), stream }
      // Without an explicit timeout the SDK refuses a large `max_tokens` unless the call is streamed.
      const bySdk = () =>
        client.messages.create(request, { signal, maxRetries: 0, timeout: client.timeout }).asResponse()
      // The SDK moves these two from the body to headers.
      return "user_profile_id" in request || "workspace_id" in request
        ? bySdk()
        : post("/v1/messages", request, signal, bySdk)
    }
  })
}

/** One model call through a client, for `Model.retry` and `Model.fallback`. The client's own retries are off. */
export const adapter = (client: Client, options: AdapterOptions = {}): WireAdapter =>
  adapterOver(client, options, postBySdk)

export const layer = (client: Client, options: Options): Layer.Layer<Provider> =>
  readyLayer(adapter(client, options), options)

export const layerConfig = (options: ConfigOptions): Layer.Layer<Provider, ConfigError> =>
  layerConnected<Settings>(options, "ANTHROPIC", "https://api.anthropic.com", (settings, connection) => {
    const client = new Anthropic({ ...patientClient(settings), ...settings.clientOptions, ...connection })
    return readyLayer(adapterOver(client, settings, settings.clientOptions ? postBySdk : directPost(client)), settings)
  })
