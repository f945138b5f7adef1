import { setTimeout } from "node:timers/promises"
import type { Json, Message } from "effect-harness"
import type { ModelAdapter } from "effect-harness/model/adapters"

interface Move {
  readonly text?: string
  readonly call?: { readonly name: string; readonly input: Json }
}

const findOrder = (words: string): Move => {
  const orderId = /104[12]/.exec(words)?.[0]
  if (orderId) return { text: "Let me look at that order.", call: { name: "lookup_order", input: { orderId } } }
  return /refund/i.test(words)
    ? { call: { name: "ask_user", input: { question: "Which order is it?", choices: ["1041", "1042"] } } }
    : { text: "I can refund an order for you. Yours are 1041 and 1042." }
}

const nextMove = (last: Message | undefined): Move => {
  if (last?.role === "user") return findOrder(last.content.find((part) => part.type === "text")?.text ?? "")
  const [{ name, result } = {}] = last?.role === "tool" ? last.content : []
  if (result?.status !== "completed") return { text: "Nothing was refunded." }
  if (name === "ask_user") return findOrder(String(result.output))
  if (name === "refund") return { text: "Your refund is on its way. It takes up to five days." }
  const { orderId, item, cents } = result.output as { orderId: string; item: string; cents: number }
  return { text: `That is the ${item}. I will refund it in full.`, call: { name: "refund", input: { orderId, cents } } }
}

/** Stands in for a model, so that the example needs no key. It streams its words as one would. */
export const scripted: ModelAdapter = async ({ prompt }, { onDeltas, signal }) => {
  const { text = "", call } = nextMove(prompt.at(-1))
  for (const word of text.split(/(?= )/)) {
    await setTimeout(40, undefined, { signal })
    onDeltas?.([{ kind: "text.delta", text: word }])
  }
  const calls = call ? [{ type: "tool-call", id: `call_${prompt.length}`, ...call } as const] : []
  return { output: [{ type: "text", text }, ...calls] }
}
