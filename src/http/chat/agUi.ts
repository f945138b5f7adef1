import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Id } from "../../contract/Identity.js"
import { Json } from "../../contract/Json.js"
import { AgUiMessages } from "./AgUiMessages.js"
import { AgUiWriter } from "./AgUiWriter.js"
import { attachmentOf, MessageId, matching, Open, parse, userMessage } from "./history.js"
import type { Answer, Exchange, Protocol } from "./Protocol.js"

const text = Schema.String

const Resume = Open({
  interruptId: text,
  status: Schema.Literal("resolved", "cancelled"),
  payload: Schema.optional(Json)
})

export const AgUiBody = Open({
  threadId: Id,
  runId: Id,
  messages: Schema.Array(Schema.Unknown),
  resume: Schema.optional(Schema.Array(Resume).pipe(Schema.maxItems(1_000))),
  forwardedProps: Schema.optional(Schema.Unknown)
})

const Content = Schema.Union(
  Open({ type: Schema.Literal("text"), text }),
  Open({
    type: Schema.Literal("image", "audio", "video", "document"),
    source: Open({ type: Schema.Literal("data", "url"), value: text, mimeType: Schema.NonEmptyString })
  })
)
const FromUser = Open({ id: MessageId, content: Schema.Union(text, Schema.Array(Content)) })
const Turn = Open({ role: Schema.Literal("user", "assistant", "tool") })
const Reply = Open({
  id: text,
  role: Schema.Literal("assistant"),
  content: Schema.optional(Schema.NullOr(text)),
  toolCalls: Schema.optional(Schema.Array(Open({ id: text })))
})
const Result = Open({ role: Schema.Literal("tool"), toolCallId: text, content: text })

const isVerdict = Schema.is(Open({ approved: Schema.Boolean, reason: Schema.optional(text) }))
const asksToRegenerate = Schema.is(Open({ regenerate: Schema.Literal(true) }))

const answerOf = ({ interruptId: to, status, payload = null }: typeof Resume.Type): Answer => {
  if (status === "cancelled") return { to, approved: false }
  return isVerdict(payload) ? { to, approved: payload.approved, reason: payload.reason } : { to, output: payload }
}

const messageOf = (given: unknown) =>
  Either.flatMap(parse(FromUser, "The last message", given), ({ id, content }) =>
    userMessage(
      id,
      (typeof content === "string" ? [{ type: "text", text: content } as const] : content).map((part) => {
        if (part.type === "text") return part.text
        const { type, value, mimeType } = part.source
        return attachmentOf(mimeType, type === "data" ? { data: value } : { url: value })
      })
    )
  )

export const agUi: Protocol<typeof AgUiBody.Type, typeof AgUiBody.Encoded> = {
  body: AgUiBody,
  read: ({ threadId, runId: requestId, messages, resume = [], forwardedProps }) =>
    Either.gen(function* () {
      const last = matching(Turn, messages).at(-1)
      const message = last?.role === "user" ? yield* messageOf(last) : undefined
      const [replies, results] = [matching(Reply, messages), matching(Result, messages)]
      const answers = [
        ...resume.map(answerOf),
        ...results.map((result) => ({ to: result.toolCallId, output: result.content }))
      ]
      const has = (runId: string) => ({
        messages: new AgUiMessages(messages),
        texts: new Map(
          replies.flatMap(({ id, content }) => (id.startsWith(runId) ? [[id, content ?? ""] as const] : []))
        ),
        calls: new Set(replies.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id))),
        results: new Set(results.map(({ toolCallId }) => toolCallId))
      })
      return {
        said: { chatId: threadId, message, answers, again: asksToRegenerate(forwardedProps) ? "regenerate" : "edit" },
        writer: (runId, _, emit) => new AgUiWriter(runId, { threadId, runId: requestId }, has(runId), emit)
      } satisfies Exchange
    }),
  failure: (message) => ({ type: "RUN_ERROR", message })
}
