import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Attachment } from "../../contract/Attachment.js"
import { describeParseError } from "../../contract/describe.js"
import { InvalidRequest } from "../../contract/errors.js"
import { Id } from "../../contract/Identity.js"
import type { UserMessage } from "./Protocol.js"

/** No run has more to say in a client's history, so what comes before is not even checked. */
const RECENT_MESSAGES = 1_000

/** It leaves room for the mark that the journal puts before it. */
export const MessageId: Schema.Schema<string> = Id.pipe(Schema.maxLength(200))

/** Clients add fields of their own, and with each release more. */
export const Open = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields).annotations({ parseOptions: { onExcessProperty: "ignore" } })

export const parse = <A, I>(
  schema: Schema.Schema<A, I>,
  what: string,
  given: unknown
): Either.Either<A, InvalidRequest> =>
  Either.mapLeft(
    Schema.decodeUnknownEither(schema)(given),
    (error) => new InvalidRequest({ message: `${what} is not valid: ${describeParseError(error)}` })
  )

/** Those of the latest messages, or of a message's parts, that have this form. */
export const matching = <A, I>(schema: Schema.Schema<A, I>, items: ReadonlyArray<unknown>): Array<A> => {
  const is = Schema.is(schema)
  return items.slice(-RECENT_MESSAGES).filter((item) => is(item))
}

export const attachmentOf = (
  mediaType: string,
  source: { readonly data: string } | { readonly url: string },
  filename?: string
): Attachment => {
  const inline = "url" in source ? /^data:[^,]*;base64,/.exec(source.url) : null
  const content = inline ? { data: inline.input.slice(inline[0].length) } : source
  return { type: mediaType.startsWith("image/") ? "image" : "file", mediaType, filename, ...content }
}

export const userMessage = (
  id: string,
  content: ReadonlyArray<string | Attachment>
): Either.Either<UserMessage, InvalidRequest> => {
  const text = content.filter((part) => typeof part === "string").join("\n")
  const attachments = content.filter((part) => typeof part !== "string")
  const refuse = (message: string) => Either.left(new InvalidRequest({ message }))
  // A provider may be a server of one's own, which would fetch any address that it is given.
  if (attachments.some(({ url }) => url !== undefined)) return refuse("Send a file as base64 data, and not as a link")
  return text.trim() === "" && attachments.length === 0
    ? refuse("The message is empty")
    : Either.right({ id, text, attachments })
}
