import Anthropic from "@anthropic-ai/sdk"
import {
  anthropicAdapter,
  chatCompletionsAdapter,
  type ResponsesOptions,
  responsesAdapter
} from "effect-harness/model/adapters"
import OpenAI from "openai"

// Every setting that the SDKs would otherwise take from the environment is given.
const common = { apiKey: "dummy", maxRetries: 0, logLevel: "off" } as const

export const openAiAt = (url: string) =>
  new OpenAI({ ...common, baseURL: `${url}/v1`, organization: null, project: null, webhookSecret: null })

export const anthropicAt = (url: string) => new Anthropic({ ...common, baseURL: url, authToken: null })

const model = "test-model"

export const responsesAt = (url: string, options: Omit<ResponsesOptions, "send"> = {}, stream = false) =>
  responsesAdapter({
    ...options,
    send: (body, call, { signal }) =>
      openAiAt(url).responses.create({ model, ...call.model?.config, ...body, stream }, { signal })
  })

/** The three translators over the real SDK clients. */
export const formats = {
  "chat-completions": (url: string, stream = false) =>
    chatCompletionsAdapter((body, _, { signal }) =>
      openAiAt(url).chat.completions.create(
        { model, ...body, stream, ...(stream && { stream_options: { include_usage: true } }) },
        { signal }
      )
    ),
  responses: (url: string, stream = false) => responsesAt(url, { store: false }, stream),
  anthropic: (url: string, stream = false) =>
    anthropicAdapter((body, _, { signal }) => anthropicAt(url).messages.create({ model, ...body, stream }, { signal }))
}

export type Format = keyof typeof formats
export const formatNames = Object.keys(formats) as Array<Format>

/** Those, and one whose server keeps the conversation. */
export const withServerSession = {
  ...formats,
  previous_response_id: (url: string) => responsesAt(url, { serverSession: "previous_response_id" })
}
