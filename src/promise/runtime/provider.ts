import type * as Layer from "effect/Layer"
import { demandOnly } from "../../agent/definition.js"
import { defining, demand } from "../../contract/checks.js"
import { Model as Core, Provider } from "../../index.js"
import * as AiSdkProvider from "../../integrations/ai-sdk/AiSdkProvider.js"
import { readyModel } from "../../integrations/readyLayer.js"
import type { Model, OneModel, SdkModel } from "../types.js"

const settingNames = ["id", "controls", "config", "retry"]

const isSdkModel = (model: OneModel): model is SdkModel => "doStream" in model

const modelOf = (given: OneModel): Core.Model => {
  demand(
    typeof given === "object" && given !== null,
    'give an AI SDK model, such as google("gemini-3-pro-preview"), or { id, adapter }'
  )
  const one: Exclude<OneModel, SdkModel> = isSdkModel(given) ? { model: given } : given
  const isOwn = "adapter" in one
  demandOnly(
    [...settingNames, ...(isOwn ? ["adapter"] : ["model", "providerOptions", "structuredOutput", "vendor"])],
    one
  )
  demand(!isOwn || typeof one.adapter === "function", "adapter must be a function")
  const adapter = isOwn ? one.adapter : AiSdkProvider.adapter(one.model, one)
  const { id, controls, config, retry } = one
  return readyModel(adapter, { id, controls, config }, retry && Core.backoff)
}

/** Throws `InvalidDefinition` on what is no model. */
export const providerOf = (model: Model): Layer.Layer<Provider.Provider> =>
  defining("model", () => {
    const models = [model].flat().map(modelOf)
    demand(models.length > 0, "the list is empty")
    return Provider.layerModel(models.reduce((first, next) => Core.fallback(first, next)))
  })
