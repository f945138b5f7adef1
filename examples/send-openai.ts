import { chatCompletionsAdapter, type ModelAdapter, responsesAdapter } from "effect-harness/model/adapters"
import type OpenAI from "openai"

export const responses = (openai: OpenAI, model: string): ModelAdapter =>
  responsesAdapter((body, call, { signal }) =>
    openai.responses.create({ model, ...call.model?.config, ...body }, { signal, maxRetries: 0 })
  )

/** With `stream: true` the same adapter streams. Hosted tools go in `nativeTools`. */
export const responsesWithSearch = (openai: OpenAI, model: string): ModelAdapter =>
  responsesAdapter({
    nativeTools: [{ type: "web_search" }] satisfies Array<OpenAI.Responses.Tool>,
    send: (body, call, { signal }) =>
      openai.responses.create({ model, ...call.model?.config, ...body, stream: true }, { signal, maxRetries: 0 })
  })

export const chat = (openai: OpenAI, model: string): ModelAdapter =>
  chatCompletionsAdapter((body, call, { signal }) =>
    openai.chat.completions.create({ model, ...call.model?.config, ...body }, { signal, maxRetries: 0 })
  )

/** `asResponse` skips the SDK's own parsing. */
export const chatStreamed = (openai: OpenAI, model: string): ModelAdapter =>
  chatCompletionsAdapter((body, call, { signal }) =>
    openai.chat.completions
      .create(
        { model, ...call.model?.config, ...body, stream: true, stream_options: { include_usage: true } },
        { signal, maxRetries: 0 }
      )
      .asResponse()
  )
