import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import { Id } from "../../contract/Identity.js"
import { Json } from "../../contract/Json.js"
import { AiSdkWriter, type Place } from "./AiSdkWriter.js"
import { attachmentOf, MessageId, matching, Open, parse, userMessage } from "./history.js"
import type { Answer, Exchange, Protocol } from "./Protocol.js"
import { callIdsIn } from "./Reply.js"
import { spokenIn } from "./spoken.js"

export const AiSdkBody = Open({
  id: Id,
  messages: Schema.Array(Schema.Unknown),
  trigger: Schema.optional(Schema.Literal("submit-message", "regenerate-message")),
  messageId: Schema.optional(Schema.NullOr(Schema.String))
})

const text = Schema.String
const parts = Schema.Array(Schema.Unknown)

const AnyMessage = Open({ id: MessageId, role: text, parts })
const Reply = Open({ id: text, role: Schema.Literal("assistant"), parts })
const Content = Schema.Union(
  Open({ type: Schema.Literal("text"), text }),
  Open({ type: Schema.Literal("file"), mediaType: Schema.NonEmptyString, url: text, filename: Schema.optional(text) })
)
const ToolPart = Open({ toolCallId: text, state: text })
const Responded = Open({
  state: Schema.Literal("approval-responded"),
  approval: Open({ id: text, approved: Schema.Boolean, reason: Schema.optional(text) })
})
const Output = Open({ state: Schema.Literal("output-available"), toolCallId: text, output: Json })

/** An approval may be given on an earlier reply, after the user has written again. */
const REPLIES_WITH_ANSWERS = 8

const isContent = Schema.is(Open({ type: Schema.Literal("text", "file") }))

/** Other parts, such as a page's own data, are not for the model. */
const messageOf = ({ id, parts }: typeof AnyMessage.Type) =>
  Either.flatMap(
    parse(
      Schema.Array(Content),
      "The last message",
      parts.filter((part) => isContent(part))
    ),
    (content) =>
      userMessage(
        id,
        content.map((part) =>
          part.type === "text" ? part.text : attachmentOf(part.mediaType, { url: part.url }, part.filename)
        )
      )
  )

const answersIn = ({ parts }: typeof Reply.Type): Array<Answer> => [
  ...matching(Responded, parts).map(({ approval: { id, approved, reason } }) => ({ to: id, approved, reason })),
  ...matching(Output, parts).map(({ toolCallId, output }) => ({ to: toolCallId, output }))
]

const callsIn = (replies: ReadonlyArray<typeof Reply.Type>): Map<string, string> =>
  new Map(replies.flatMap(({ parts }) => matching(ToolPart, parts).map((part) => [part.toolCallId, part.state])))

/** A reply stops at a pause, and shows the calls that wait. So those that a message holds say how far it has got. */
const lastSeen = (events: ReadonlyArray<AgentEvent>, calls: ReadonlyMap<string, string>): number => {
  const last = events.findLastIndex((event) => callIdsIn(event).some((id) => calls.has(id)))
  const pause = last === -1 ? undefined : events.slice(last).find(({ kind }) => kind === "run.paused")
  return pause?.sequence ?? events.length - 1
}

const read: Protocol<typeof AiSdkBody.Type, typeof AiSdkBody.Encoded>["read"] = ({
  id,
  messages,
  trigger,
  messageId
}) =>
  Either.gen(function* () {
    const last = yield* parse(AnyMessage, "The last message", messages.at(-1))
    const message = last.role === "user" ? yield* messageOf(last) : undefined
    const replies = matching(Reply, messages).slice(-REPLIES_WITH_ANSWERS)
    const isRegenerated = trigger === "regenerate-message"
    // The client writes what it is sent into this message, if there is one, and else into a new one.
    const continued = isRegenerated ? undefined : replies.findLast((reply) => reply.id === (messageId ?? last.id))
    const calls = callsIn(continued ? [continued] : [])
    const elsewhere = new Set(callsIn(replies.filter((reply) => reply !== continued)).keys())

    const placeIn = (runId: string, events: ReadonlyArray<AgentEvent>): Place => {
      if (continued) return { after: lastSeen(events, calls), calls, elsewhere }
      const { sequence = 0 } = spokenIn(events).find(({ clientId }) => clientId === last.id) ?? {}
      if (sequence === 0) return { after: -1, messageId: runId }
      return { after: sequence, messageId: `${runId}:${last.id}`, answering: last.id, elsewhere }
    }

    const again = isRegenerated ? "regenerate" : messageId === last.id ? "edit" : undefined
    return {
      said: { chatId: id, message, answers: replies.flatMap(answersIn), again },
      writer: (runId, events, emit) => new AiSdkWriter(runId, placeIn(runId, events), emit)
    } satisfies Exchange
  })

/** The UI message stream of `ai` 6 and 7. */
export const aiSdk: Protocol<typeof AiSdkBody.Type, typeof AiSdkBody.Encoded> = {
  body: AiSdkBody,
  headers: { "x-vercel-ai-ui-message-stream": "v1" },
  read,
  failure: (errorText) => ({ type: "error", errorText })
}

/** A client that reconnects builds each message anew, and puts it in the place of the one with its id. */
export const replayWriter: Exchange["writer"] = (runId, _, emit) =>
  new AiSdkWriter(runId, { after: -1, messageId: runId, isReplay: true }, emit)
