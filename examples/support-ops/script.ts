import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Json, Message, ToolResult } from "effect-harness"
import type { ScriptContext, Turn } from "effect-harness/testing"
import type { Resolution } from "./agent.js"
import { dollars } from "./Orders.js"

const textIn = (message: Message | undefined): string =>
  message?.role === "user" ? message.content.map((part) => (part.type === "text" ? part.text : "")).join("\n") : ""

const readTicket = (ticket: string) => {
  const amount = /\$\s?(\d[\d,]*(?:\.\d\d?)?)/.exec(ticket)?.[1]
  return {
    orderId: /\border\s+#?([\w-]*\d[\w-]*)/i.exec(ticket)?.[1],
    wantsRefund: /refund|money back/i.test(ticket),
    cents: amount === undefined ? undefined : Math.round(Number(amount.replaceAll(",", "")) * 100)
  }
}

// Over HTTP every result is text, so the script reads results as a model does.
const textOf = (result: ToolResult): string => {
  if (result.status !== "completed") return result.reason
  return typeof result.output === "string" ? result.output : JSON.stringify(result.output)
}

const readOrder = Schema.decodeOption(
  Schema.parseJson(Schema.Struct({ item: Schema.String, totalCents: Schema.Int, refundedCents: Schema.Int }))
)

const resolve = (action: Resolution["action"], reply: string, refundedCents = 0): Turn => ({
  output: { action, refundedCents, reply } satisfies Resolution
})

const decline = (why: string): Turn =>
  resolve("declined", `We could not do that: ${why.replace(/^(Denied|Error): /, "")}`)

/**
 * Stands in for a model, under `FakeProvider` or `LoopbackServer`. It looks up the order that the ticket names and
 * proposes whatever refund the ticket asks for, however large, or else all that is left.
 */
export const script = ({ prompt, tools }: ScriptContext): Turn => {
  const start = prompt.findLastIndex((message) => textIn(message) !== "")
  const { orderId, wantsRefund, cents: asked } = readTicket(textIn(prompt[start]))
  if (orderId === undefined) return resolve("answered", "Which order is this about?")

  // Some runtimes put a prefix on the names of tools.
  const call = (name: string, input: Json): Turn => ({
    calls: [{ name: tools.find((offered) => offered.endsWith(name)) ?? name, input }]
  })
  const [lookup, refund] = prompt.slice(start).flatMap((message) => (message.role === "tool" ? message.content : []))
  if (lookup === undefined) return call("lookup_order", { orderId })

  const order = Option.getOrUndefined(readOrder(textOf(lookup.result)))
  if (order === undefined) return decline(textOf(lookup.result))
  const { item, totalCents, refundedCents } = order
  if (!wantsRefund) {
    return resolve("answered", `Order ${orderId}: ${item}, ${dollars(totalCents)}, ${dollars(refundedCents)} refunded.`)
  }

  const cents = asked ?? totalCents - refundedCents
  if (cents === 0) return decline("there is nothing to refund")
  if (refund === undefined) return call("issue_refund", { orderId, cents })

  const answer = textOf(refund.result)
  if (refund.result.status !== "completed" || /^(Denied:|Error:|Unknown whether)/.test(answer)) return decline(answer)
  return resolve("refunded", `We have refunded ${dollars(cents)} for order ${orderId} (${item}).`, cents)
}
