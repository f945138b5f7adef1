import { getDefaultModel, type Model, type ModelProvider, protocol } from "@openai/agents"
import type { Conversation } from "./Conversation.js"

// A subagent inherits its parent's metered model and provider, and must not be charged through both.
const originalModels = new WeakMap<Model, Model>()
const originalProviders = new WeakMap<ModelProvider, ModelProvider>()

/** A model whose every call is permitted and recorded by the harness. */
export const metered = (given: Model, name: string | undefined, conversation: Conversation): Model => {
  const model = originalModels.get(given) ?? given
  const wrapper: Model = {
    supportsPromptModelSelection: model.supportsPromptModelSelection,
    getRetryAdvice: (failure) => model.getRetryAdvice?.(failure),
    getResponse: (request) => conversation.respond(model, name, request),
    // Only a subagent is run this way. It gets the response once that is recorded, in one piece.
    async *getStreamedResponse(request) {
      const { output, usage, responseId = "", requestId } = await conversation.respond(model, name, request)
      const items = protocol.OutputModelItem.array().parse(output)
      yield { type: "response_started" }
      for (const part of items.flatMap((item) => (item.type === "message" ? item.content : []))) {
        if (part.type === "output_text") yield { type: "output_text_delta", delta: part.text }
      }
      yield { type: "response_done", response: { id: responseId, requestId, usage, output: items } }
    }
  }
  originalModels.set(wrapper, model)
  return wrapper
}

export const meteredProvider = (given: ModelProvider, conversation: Conversation): ModelProvider => {
  const provider = originalProviders.get(given) ?? given
  const wrapper: ModelProvider = {
    getModel: async (name) => metered(await provider.getModel(name), name || getDefaultModel(), conversation)
  }
  originalProviders.set(wrapper, provider)
  return wrapper
}
