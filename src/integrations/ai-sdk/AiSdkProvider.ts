import type * as Layer from "effect/Layer"
import { modelCapabilities } from "../../contract/Capability.js"
import { defining, demand } from "../../contract/checks.js"
import type { ModelAdapter, ModelCall, ModelContext, ModelSettings } from "../../contract/ModelAdapter.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import type { Provider } from "../../provider/Provider.js"
import { AnswerSize } from "../../wire/AnswerSize.js"
import { handovers } from "../../wire/callLimits.js"
import { classifyFailure, requestIdOf } from "../../wire/errors.js"
import { leavesTraces } from "../../wire/traces.js"
import { response } from "../../wire/WireExtensions.js"
import { type ReadyOptions, readyLayer } from "../readyLayer.js"
import { Assembly } from "./Assembly.js"
import { promptTranslator } from "./prompt.js"
import { type RequestOptions, requestOf } from "./request.js"
import { Custom, type LanguageModel, Metadata, type StreamPart } from "./specification.js"

export type { LanguageModel }
export { Metadata }

export interface AdapterOptions extends RequestOptions {
  /** Who bills for the calls. By default the start of the model's `provider`, such as "google". */
  readonly vendor?: string | undefined
}

export interface Options extends AdapterOptions, Pick<ReadyOptions, "retry"> {
  /** `id` only names the model for its price. `config` holds other options of `doStream`, such as `topP`. */
  readonly model?: ModelSettings | undefined
}

const demandModel = (model: LanguageModel): void =>
  defining("AI SDK model", () => {
    demand(typeof model?.doStream === "function", 'give the model itself, such as google("gemini-3-pro-preview")')
    demand(
      /^v[34]$/.test(model.specificationVersion),
      `its specification is ${model.specificationVersion}, and must be v3 or v4: use a provider for AI SDK 6 or 7`
    )
  })

/** A model of the AI SDK as an adapter, to put under `Model.retry` or `Model.fallback`. It never retries. */
export const adapter = (model: LanguageModel, options: AdapterOptions = {}): ModelAdapter => {
  demandModel(model)
  let translate: ReturnType<typeof promptTranslator> | undefined

  const answer = async (call: ModelCall, { signal, onDeltas }: ModelContext): Promise<ModelCandidate> => {
    const size = new AnswerSize(handovers.get(signal)?.maxEventBytes)
    const assembly = new Assembly(size, model.provider)
    // The caller's signal does not abort when the fault is ours, as with an answer that is too large.
    const request = new AbortController()
    const abort = () => request.abort(signal.reason)
    size.share((error) => request.abort(error))
    let requestId: string | undefined
    try {
      signal.throwIfAborted()
      signal.addEventListener("abort", abort)
      translate ??= promptTranslator(model, await model.supportedUrls)
      // The call is always streamed, so its silence counts from the start.
      onDeltas?.([])
      const sent = { ...requestOf(model, call, translate(call.prompt), options), abortSignal: request.signal }
      const { stream, response: { headers = {} } = {} } = await model.doStream(sent)
      requestId = requestIdOf({ get: (name) => headers[name] ?? null }) ?? headers["x-amzn-requestid"]
      const write = (part: { readonly type: string }): void => {
        const delta = assembly.add(part as StreamPart)
        onDeltas?.(delta ? [delta] : [])
      }
      await stream.pipeTo(new WritableStream({ write }), { signal: request.signal })
      return assembly.candidate(requestId)
    } catch (thrown) {
      signal.throwIfAborted()
      request.abort(thrown)
      throw classifyFailure(request.signal.reason, { secrets: [], requestId, usage: assembly.usage })
    } finally {
      size.release()
      signal.removeEventListener("abort", abort)
    }
  }

  const profile = {
    provider: `ai-sdk:${model.provider}`,
    adapterVersion: "1",
    capabilities: [...modelCapabilities, "prompt_caching"],
    extensions: Object.fromEntries([Metadata, Custom, response].map(({ schema, version }) => [schema, version])),
    vendor: options.vendor ?? model.provider.split(".")[0],
    modelId: model.modelId,
    leavesTraces: leavesTraces({ providerOptions: options.providerOptions })
  }
  return Object.assign(answer, { profile })
}

/** A model of the AI SDK as a provider, with the retries of the other ready Layers. */
export const layer = (model: LanguageModel, options: Options = {}): Layer.Layer<Provider> =>
  readyLayer(adapter(model, options), {
    model: { ...options.model, id: options.model?.id ?? model.modelId },
    retry: options.retry
  })
