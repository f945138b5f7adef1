import type Anthropic from "@anthropic-ai/sdk"
import { anthropicAdapter, type ModelAdapter } from "effect-harness/model/adapters"

export const messages = (anthropic: Anthropic, model: string): ModelAdapter =>
  anthropicAdapter({
    defaultMaxOutputTokens: 16_000,
    send: (body, call, { signal }) =>
      anthropic.messages.create({ model, ...call.model?.config, ...body }, { signal, maxRetries: 0 })
  })

/** Streamed, with thinking, prompt caching and a hosted tool. */
export const researcher = (anthropic: Anthropic, model: string): ModelAdapter =>
  anthropicAdapter({
    thinking: "adaptive",
    promptCaching: true,
    nativeTools: [{ type: "web_search_20250305", name: "web_search" }] satisfies Array<Anthropic.ToolUnion>,
    send: (body, call, { signal }) =>
      anthropic.messages.create({ model, ...call.model?.config, ...body, stream: true }, { signal, maxRetries: 0 })
  })
