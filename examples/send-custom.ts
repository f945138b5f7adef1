import { type ModelAdapter, ModelError } from "effect-harness/model/adapters"

/** An adapter needs no wire format. This one looks up the order that the task names, then reports the result. */
export const orderBot: ModelAdapter = async ({ prompt }, { onDeltas }) => {
  const last = prompt.at(-1)
  if (last?.role === "tool") {
    const text = `Here is what I found: ${JSON.stringify(last.content[0]?.result)}`
    onDeltas?.([{ kind: "text.delta", text }])
    return text
  }
  if (last?.role !== "user") {
    throw new ModelError({ reason: "invalid_request", message: "Expected a task or a result", retryable: false })
  }
  const orderId = last.content.find((part) => part.type === "text")?.text.match(/\d+/)?.[0]
  if (orderId === undefined) return "Which order is this about?"
  return { output: [{ type: "tool-call", id: "lookup", name: "lookup_order", input: { orderId } }] }
}
