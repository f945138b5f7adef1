import type * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import type * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import OpenAI, { type APIError, type ClientOptions } from "openai"
import type { ByPart } from "../../contract/configurable.js"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import {
  type ChatCompletionsOptions,
  chatCompletionsAdapter,
  type ResponsesOptions,
  responsesAdapter,
  type WireAdapter
} from "../../model/adapters.js"
import type { Profile } from "../../model/Model.js"
import type { Provider } from "../../provider/Provider.js"
import { sdkRequest } from "../../wire/sdk.js"
import { vendorAt, vendorRules } from "../../wire/vendors.js"
import { type Connection, layerConnected } from "../connection.js"
import { directPost, type Post, postBySdk } from "../directPost.js"
import { patientClient } from "../patientClient.js"
import { type ReadyOptions, readyLayer } from "../readyLayer.js"

export type AdapterOptions = {
  /** True by default. */
  readonly stream?: boolean | undefined
} & (
  | ({
      /** With none, Responses is used on OpenAI's own endpoint, and Chat Completions on any other. */
      readonly api?: "chat-completions" | undefined
    } & Omit<ChatCompletionsOptions, "send">)
  | ({
      readonly api: "responses"
      /** Runs each call in the background, unstreamed. The run parks until the host settles it. */
      readonly background?: boolean | undefined
    } & Omit<ResponsesOptions, "send">)
)

export type Options = AdapterOptions & ReadyOptions

type Settings = Options & {
  /** Anything else for the SDK's constructor, such as `defaultHeaders` or `fetch`. */
  readonly clientOptions?: Omit<ClientOptions, "apiKey" | "baseURL" | "maxRetries"> | undefined
}

/** The key and URL are `OPENAI_API_KEY` and `OPENAI_BASE_URL` by default. */
export type ConfigOptions = Connection &
  (ByPart<Settings> | (ByPart<Omit<Settings, "api">> & { readonly api: Config.Config<Options["api"]> }))

/** OpenAI's current models take tools only on Responses, which most other servers lack. */
const isOpenAiUrl = (baseUrl: string): boolean => `.${new URL(baseUrl).hostname}`.endsWith(".api.openai.com")

const adapterOver = (client: OpenAI, options: AdapterOptions, post: Post): WireAdapter => {
  const { stream = true } = options
  const vendor = options.vendor ?? vendorAt(client.baseURL)
  const secrets = [...(options.secrets ?? []), Redacted.make(client.apiKey ?? "")]
  const responses = (settings: Omit<ResponsesOptions, "send">, mode: (call: ModelCall) => object): WireAdapter =>
    responsesAdapter({
      ...settings,
      vendor,
      secrets,
      send: (body, call, { signal }) => {
        const request = { ...sdkRequest(body, call), ...mode(call) }
        const bySdk = () => client.responses.create(request, { signal, maxRetries: 0 }).asResponse()
        return post("/responses", request, signal, bySdk)
      }
    })
  if (options.api === "responses") {
    return responses(options, () => (options.background ? { background: true, stream: false } : { stream }))
  }
  if (options.api === undefined && isOpenAiUrl(client.baseURL)) {
    // As on Chat Completions, the server keeps nothing unless `config` asks it to.
    const chosen = responses({ ...options, store: false }, ({ model }) => ({
      stream,
      store: model?.config?.store === true
    }))
    const succeeds = [chosen.profile.provider.replace("responses", "chat-completions")]
    return Object.assign(chosen, { profile: { ...chosen.profile, succeeds } satisfies Profile })
  }
  const usage = stream && vendorRules(vendor).streamOptions ? { stream_options: { include_usage: true } } : {}
  return chatCompletionsAdapter({
    ...options,
    vendor,
    secrets,
    send: (body, call, { signal }) => {
      const request = Object.assign({}, usage, sdkRequest(body, call), { stream })
      const bySdk = () => client.chat.completions.create(request, { signal, maxRetries: 0 }).asResponse()
      return post("/chat/completions", request, signal, bySdk)
    }
  })
}

/** One model call through a client, for `Model.retry` and `Model.fallback`. The client's own retries are off. */
export const adapter = (client: OpenAI, options: AdapterOptions = {}): WireAdapter =>
  adapterOver(client, options, postBySdk)

export const layer = (client: OpenAI, options: Options): Layer.Layer<Provider> =>
  readyLayer(adapter(client, options), options)

/** openai 6 drops an error body that has no `error` key, which is how Mistral, vLLM and Gemini word theirs. */
class Client extends OpenAI {
  protected override makeStatusError(
    status: number,
    body: object,
    message: string | undefined,
    headers: Headers
  ): APIError {
    const isBare = typeof body === "object" && body !== null && !("error" in body)
    return super.makeStatusError(status, isBare ? { error: body } : body, message, headers)
  }
}

export const layerConfig = (options: ConfigOptions): Layer.Layer<Provider, ConfigError> =>
  layerConnected<Settings>(
    options as ByPart<Settings> & Connection,
    "OPENAI",
    "https://api.openai.com/v1",
    (settings, connection) => {
      // The nulls keep the SDK from reading these from the environment and sending them to any URL.
      const unset = { organization: null, project: null }
      const client = new Client({ ...unset, ...patientClient(settings), ...settings.clientOptions, ...connection })
      return readyLayer(
        adapterOver(client, settings, settings.clientOptions ? postBySdk : directPost(client)),
        settings
      )
    }
  )
