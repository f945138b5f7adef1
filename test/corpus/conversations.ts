import { readFileSync } from "node:fs"
import * as Schema from "effect/Schema"
import type { JsonObject } from "effect-harness"

const Call = Schema.Struct({
  id: Schema.String,
  function: Schema.Struct({ name: Schema.String, arguments: Schema.String })
})

const Message = Schema.Struct({
  role: Schema.Literal("user", "assistant", "tool"),
  content: Schema.NullOr(Schema.String),
  tool_calls: Schema.optionalWith(Schema.Array(Call), { default: () => [] })
})

const Recording = Schema.parseJson(
  Schema.Struct({
    instructions: Schema.String,
    conversations: Schema.Array(Schema.Struct({ task: Schema.Int, messages: Schema.Array(Message) }))
  })
)

export interface RecordedCall {
  readonly id: string
  readonly name: string
  readonly input: JsonObject
  readonly result: string
}

export interface Step {
  readonly text: string
  readonly calls: ReadonlyArray<RecordedCall>
}

/** What the customer said, and the model's steps until the customer spoke again. */
export interface Exchange {
  readonly task: string
  readonly steps: ReadonlyArray<Step>
}

export interface Conversation {
  readonly id: string
  readonly exchanges: ReadonlyArray<Exchange>
}

const exchangesOf = (messages: ReadonlyArray<typeof Message.Type>): Array<Exchange> => {
  const exchanges: Array<{ task: string; steps: Array<Step> }> = []
  for (const [index, { role, content, tool_calls }] of messages.entries()) {
    if (role === "user") exchanges.push({ task: content ?? "", steps: [] })
    if (role !== "assistant") continue
    // Results are paired by place, since the model repeats its ids.
    const calls = tool_calls.map(({ id, function: { name, arguments: json } }, n) => ({
      id,
      name,
      input: JSON.parse(json),
      result: messages[index + 1 + n]?.content ?? ""
    }))
    exchanges.at(-1)?.steps.push({ text: content ?? "", calls })
  }
  return exchanges.filter(({ steps }) => steps.length > 0)
}

const file = new URL("../../../shared/support-conversations/airline.json", import.meta.url)
const recording = Schema.decodeSync(Recording)(readFileSync(file, "utf8"))

export const instructions = recording.instructions

export const conversations: ReadonlyArray<Conversation> = recording.conversations.map(({ task, messages }) => ({
  id: `task-${task}`,
  exchanges: exchangesOf(messages)
}))

export const stepsOf = ({ exchanges }: Conversation): Array<Step> => exchanges.flatMap(({ steps }) => steps)

export const callsOf = (conversation: Conversation): Array<RecordedCall> =>
  stepsOf(conversation).flatMap(({ calls }) => calls)

export const isWrite = (tool: string): boolean =>
  /^(book_reservation|cancel_reservation|send_certificate|update_reservation_\w+)$/.test(tool)
