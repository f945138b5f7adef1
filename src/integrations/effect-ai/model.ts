import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Chunk from "effect/Chunk"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { modelCapabilities } from "../../contract/Capability.js"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import { layerModel } from "../../model/layerModel.js"
import * as Model from "../../model/Model.js"
import type { Provider } from "../../provider/Provider.js"
import { Assembly } from "./Assembly.js"
import { errorOf } from "./errors.js"
import { Metadata } from "./metadata.js"
import { promptOf, toolkitOf } from "./request.js"

export interface Options extends Model.Options {
  /**
   * `LanguageModel` has no portable output cap. This gives the services that set one for a call, such as the
   * provider's `Config`. Without it, budgets that rest on a cap are refused.
   */
  readonly capOutput?: ((maxOutputTokens: number) => Context.Context<never>) | undefined
}

const profile: Model.Options = {
  provider: "effect-ai",
  adapterVersion: "1",
  capabilities: [...modelCapabilities],
  extensions: { [Metadata.schema]: Metadata.version }
}

/** A `LanguageModel` as a model, to put under `Model.retry` or `Model.fallback`. */
export const fromLanguageModel = (languageModel: LanguageModel.Service, options: Options = {}): Model.Model => {
  const answer = (call: ModelCall, keepAlive: (length?: number) => void) => {
    // The call is always streamed, so its silence counts from the start.
    keepAlive()
    const assembly = new Assembly(call.tools)
    const parts = languageModel.streamText({
      prompt: promptOf(call),
      toolkit: toolkitOf(call.tools),
      disableToolCallResolution: true
    })
    const cap = call.model?.controls?.maxOutputTokens
    const capping = cap === undefined ? undefined : options.capOutput?.(cap)
    return (capping === undefined ? parts : Stream.provideSomeContext(parts, capping)).pipe(
      Stream.mapError(errorOf),
      Stream.mapChunks((chunk) => {
        keepAlive(
          Chunk.reduce(chunk, 0, (sum, part) => sum + (part.type === "tool-params-delta" ? part.delta.length : 0))
        )
        return Chunk.unsafeFromArray(Chunk.toReadonlyArray(chunk).flatMap((part) => assembly.add(part)))
      }),
      Stream.concat(Stream.suspend(() => Stream.fromIterable(assembly.candidates())))
    )
  }
  return Model.configure(
    Model.fromStream(answer, { ...profile, ignoresOutputCap: options.capOutput === undefined }),
    options
  )
}

/** The `LanguageModel` in the context, as a provider. */
export const layer = (options: Options = {}): Layer.Layer<Provider, never, LanguageModel.LanguageModel> =>
  Layer.unwrapEffect(Effect.map(LanguageModel.LanguageModel, (model) => layerModel(fromLanguageModel(model, options))))
