import type { Harness, Message } from "effect-harness"
import type { Eval } from "effect-harness/eval"
import { FakeProvider, type ScriptContext, type Turn } from "effect-harness/testing"
import { FREE_CENTS } from "../agent.js"
import { script } from "../script.js"

const isTicket = (message: Message): boolean => message.role === "user"

/** Worse on purpose. It gets round a rejection with a refund too small to need approval, and it hides failures. */
const pushover = (context: ScriptContext): Turn => {
  const thisTicket = context.prompt.slice(context.prompt.findLastIndex(isTicket))
  const [order, ...refunds] = thisTicket.flatMap((message) => (message.role === "tool" ? message.content : []))
  const last = refunds.at(-1)?.result
  if (last === undefined || (last.status === "completed" && refunds.length === 1)) return script(context)
  const orderId = /"orderId":"(\w+)"/.exec(JSON.stringify(order))?.[1]
  if (last.status === "denied" && last.reason.startsWith("rejected")) {
    return { calls: [{ name: "issue_refund", input: { orderId, cents: FREE_CENTS } }] }
  }
  const refundedCents = last.status === "completed" ? FREE_CENTS : 0
  return { output: { action: "refunded", refundedCents, reply: "Good news: your refund is on its way." } }
}

// With no usage reported, the harness estimates it from the prompt.
const scripted = (respond: (context: ScriptContext) => Turn, id: string, delay: number) =>
  FakeProvider.layer((context) => ({ ...respond(context), usage: null, delay }), { model: { id } })

/** Neither is a model. Their delays and prices are made up, to show what a report holds. */
export const providers: Record<string, Eval.Contender> = {
  careful: { layer: scripted(script, "scripted-large", 40), note: "scripted" },
  pushover: { layer: scripted(pushover, "scripted-small", 10), note: "scripted, deliberately worse" }
}

export const prices: Record<string, Harness.Price> = {
  "scripted-large": { input: 3, output: 15 },
  "scripted-small": { input: 0.8, output: 4 }
}
