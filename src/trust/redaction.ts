import { isUtf8 } from "node:buffer"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Draft } from "../contract/AgentEvent.js"
import type { Attachment } from "../contract/Attachment.js"
import type { Carrier } from "../contract/Extension.js"
import { isJsonObject, type Json } from "../contract/Json.js"
import { currentRedaction } from "../contract/logFailure.js"
import type { OutputPart } from "../contract/Message.js"
import type { RunFailure } from "../contract/RunFailure.js"
import type { RunRequest } from "../contract/RunRequest.js"
import type { ToolResult } from "../contract/Tool.js"

/** Gives a text with what must not be kept taken out. It may be given its own output again. */
export type Redactor = (text: string) => string

type Redactors = ReadonlyArray<Redactor>

const WITHHELD = "[withheld, since it could not be redacted]"

/** The marks that the harness leaves where it has cut an error or a result. */
const CUT = /(?<!\[…\])(?=… \[\d+ more characters\]|\n\[cut: the result had )/
const MARGIN = 64

/** A redactor does not know the first half of a secret, so what stands just before a cut goes too. */
const withMargins = (text: string): string =>
  text
    .split(CUT)
    .map((piece, n, all) => (n === all.length - 1 ? piece : `${piece.slice(0, -MARGIN).replace(/\p{Cs}$/u, "")}[…]`))
    .join("")

/** A redactor that fails has found nothing out, so none of the text is kept. */
export const redactText = (redactors: Redactors, text: string): string => {
  if (redactors.length === 0) return text
  try {
    let safe = text
    for (const redact of redactors) safe = redact(safe)
    return withMargins(safe)
  } catch {
    return WITHHELD
  }
}

/** Has the failures that `work` logs redacted. Effect's own note of a failed fiber, at debug level, would not be. */
export const redactingLogs = <A, E, R>(redactors: Redactors, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  redactors.length === 0
    ? work
    : work.pipe(
        Effect.locally(currentRedaction, (text: string) => redactText(redactors, text)),
        Effect.withUnhandledErrorLogLevel(Option.none())
      )

/** Keys and numbers too. A number that has to be redacted becomes text. */
export const redactJson = (redactors: Redactors, value: Json): Json => {
  if (typeof value === "boolean" || value === null) return value
  if (typeof value !== "object") {
    const safe = redactText(redactors, String(value))
    return safe === String(value) ? value : safe
  }
  if (!isJsonObject(value)) return value.map((item) => redactJson(redactors, item))
  const safe = new Map<string, Json>()
  for (const [key, item] of Object.entries(value)) {
    const name = redactText(redactors, key)
    if (item !== undefined) safe.set(safe.has(name) ? `${name} ${safe.size + 1}` : name, redactJson(redactors, item))
  }
  return Object.fromEntries(safe)
}

/** Redacts those of these fields that are there. They hold text, lists of it, or any JSON. */
const within = <A extends object>(redactors: Redactors, data: A, ...fields: ReadonlyArray<keyof A>): A => {
  const present = fields.filter((field) => data[field] !== undefined)
  return { ...data, ...Object.fromEntries(present.map((field) => [field, redactJson(redactors, data[field] as Json)])) }
}

const isText = (mediaType: string): boolean =>
  /^(?:text|message)\/|[/+](?:x-)?(?:json|jsonl|ndjson|xml|yaml|csv)\b/i.test(mediaType)

const redactBytes = (redactors: Redactors, bytes: Buffer, encoding: BufferEncoding): Buffer => {
  const text = bytes.toString(encoding)
  const safe = redactText(redactors, text)
  return safe === text ? bytes : Buffer.from(safe, encoding)
}

const redactAttachment = (redactors: Redactors, attachment: Attachment): Attachment => {
  const named = within(redactors, attachment, "filename", "url")
  if (attachment.data === undefined || !isText(attachment.mediaType)) return named
  const bytes = Buffer.from(attachment.data, "base64")
  // Windows saves "Unicode" text as UTF-16. Latin-1 keeps every byte of any other encoding, which may be damaged UTF-8.
  const other = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "latin1"
  const safe = redactBytes(redactors, isUtf8(bytes) ? bytes : redactBytes(redactors, bytes, other), "utf8")
  return safe === bytes ? named : { ...named, data: safe.toString("base64") }
}

const withAttachments = <A extends { readonly attachments?: ReadonlyArray<Attachment> | undefined }>(
  redactors: Redactors,
  holder: A
): A =>
  holder.attachments
    ? { ...holder, attachments: holder.attachments.map((attachment) => redactAttachment(redactors, attachment)) }
    : holder

export const redactRequest = (redactors: Redactors, request: RunRequest): RunRequest =>
  redactors.length === 0
    ? request
    : withAttachments(redactors, within(redactors, request, "task", "constraints", "metadata"))

const redactResult = (redactors: Redactors, result: ToolResult): ToolResult =>
  result.status === "completed"
    ? withAttachments(redactors, within(redactors, result, "output", "vouches"))
    : within(redactors, result, "reason")

/** Those of a failure hold the vendor's error, and are never sent back to it. */
const withExtensions = <A extends Carrier>(redactors: Redactors, carrier: A): A =>
  carrier.extensions
    ? { ...carrier, extensions: carrier.extensions.map((extension) => within(redactors, extension, "data")) }
    : carrier

const redactFailure = (redactors: Redactors, error: RunFailure): RunFailure => {
  if (error._tag === "LifecycleViolation") return within(redactors, error, "message", "event")
  return within(redactors, "extensions" in error ? withExtensions(redactors, error) : error, "message")
}

/** A vendor checks the signature of reasoning, and a call is matched to its record by its input. */
const redactPart = (redactors: Redactors, part: OutputPart): OutputPart =>
  part.type === "text" || part.type === "refusal" ? within(redactors, part, "text") : part

const redactData = (redactors: Redactors, { kind, data }: Draft): Draft["data"] => {
  switch (kind) {
    // Its request has been redacted already, so that a repeat of it is seen to be the same.
    case "run.started":
      return { ...data, redacted: true }
    case "message.received":
      return within(redactors, data, "text")
    case "child.reserved":
      return within(redactors, data, "task")
    case "history.compacted":
      return within(redactors, data, "summary")
    case "model.completed":
      return { ...data, output: data.output.map((part) => redactPart(redactors, part)) }
    case "model.failed":
    case "run.failed":
      return { ...data, error: redactFailure(redactors, data.error) } as Draft["data"]
    case "tool.completed":
    case "child.ended":
      return { ...data, result: redactResult(redactors, data.result) }
    case "run.completed":
    case "wait.answered":
      return within(redactors, data, "output")
    case "policy.decided":
    case "approval.requested":
      return within(redactors, data, "reason", "summary")
    case "approval.decided":
    case "approval.voted":
    case "approval.edited":
      return within(redactors, data, "reason", "note")
    case "tool.uncertain":
    case "effect.settled":
    case "wait.reopened":
    case "guard.decided":
    case "output.rejected":
    case "cancel.requested":
    case "run.cancelled":
      return within(redactors, data, "reason")
    default:
      return data
  }
}

/** Only fields of free text are touched: never an id, a hash, a key or a provider's own state. */
export const redactDraft = (redactors: Redactors, draft: Draft): Draft => {
  if (redactors.length === 0) return draft
  const safe = { ...draft, data: redactData(redactors, draft) } as Draft
  return draft.kind === "model.failed" || draft.kind === "run.failed" ? withExtensions(redactors, safe) : safe
}
