import type { Send } from "../makeAdapter.js"
import type { AnthropicBody } from "./body.js"
import { defaultCapFor } from "./models.js"
import { thinkingField } from "./thinking.js"

/** The most that Anthropic's SDK asks for in a call that is not streamed and has no `timeout`. */
const MAX_UNSTREAMED_TOKENS = 21_333

/** The SDK refuses the default cap in such a call, before it sends anything. It is then given the most that it takes. */
export const fittingTheSdk = (send: Send<AnthropicBody>): Send<AnthropicBody> => {
  const fitted: Send<AnthropicBody> = async (body, call, context) => {
    try {
      return await send(body, call, context)
    } catch (thrown) {
      const isRefused = thrown instanceof Error && thrown.message.startsWith("Streaming is required")
      if (!isRefused || body.max_tokens > defaultCapFor(body.model)) throw thrown
      const max_tokens = Math.min(body.max_tokens, MAX_UNSTREAMED_TOKENS)
      const thinkingBudgetTokens = body.thinking?.type === "enabled" ? body.thinking.budget_tokens : undefined
      return send(
        { ...body, max_tokens, ...thinkingField({ thinkingBudgetTokens }, body.model, max_tokens) },
        call,
        context
      )
    }
  }
  return typeof send === "function"
    ? Object.assign(fitted, { secrets: send.secrets, leavesTraces: send.leavesTraces })
    : send
}
