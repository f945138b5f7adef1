import { isUtf8 } from "node:buffer"
import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Records from "effect/Record"
import type { Draft } from "../contract/AgentEvent.js"
import type { Attachment } from "../contract/Attachment.js"
import type { Carrier } from "../contract/Extension.js"
import { isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import { currentRedaction } from "../contract/logFailure.js"
import type { OutputPart } from "../contract/Message.js"
import type { RunFailure } from "../contract/RunFailure.js"
import type { RunRequest } from "../contract/RunRequest.js"
import type { ToolResult } from "../contract/Tool.js"

/** Gives a text with what must not be kept taken out. It may be given its own output again. */
export type Redactor = (text: string) => string

export type Redactors = ReadonlyArray<Redactor>

const WITHHELD = "[withheld, since it could not be redacted]"

/** The marks that the harness leaves where it has cut an error or a result. */
const CUT = /(?<!\[…\])(?=… \[\d+ more characters\]|\n\[cut: the result had )/
/** As long as the longest secret that can have spaces in it. */
export const MARGIN = 64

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

type Sparing = (key: string, holder: JsonObject) => boolean

/** Keys and numbers too. A number that has to be redacted becomes text. */
export const redactJson = (redactors: Redactors, value: Json, isSpared?: Sparing): Json => {
  if (typeof value === "boolean" || value === null) return value
  if (typeof value !== "object") {
    const safe = redactText(redactors, String(value))
    return safe === String(value) ? value : safe
  }
  if (!isJsonObject(value)) return value.map((item) => redactJson(redactors, item, isSpared))
  const safe = new Map<string, Json>()
  for (const [key, item] of Object.entries(value)) {
    if (item === undefined) continue
    const name = redactText(redactors, key)
    const kept = typeof item === "string" && isSpared?.(key, value) ? item : redactJson(redactors, item, isSpared)
    safe.set(safe.has(name) ? `${name} ${safe.size + 1}` : name, kept)
  }
  return Object.fromEntries(safe)
}

/** Whether a value could only be recorded with a mask in it. */
export const holdsSecret = (redactors: Redactors, value: Json, isSpared?: Sparing): boolean =>
  redactors.length > 0 && JSON.stringify(redactJson(redactors, value, isSpared)) !== JSON.stringify(value)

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

/** What a vendor has to get back as it gave it, and no person has written. */
const isOpaque = (key: string, { type }: JsonObject): boolean =>
  /(?:^|_)id$|Id$|[sS]ignature|^encrypted|Encrypted|^redacted/.test(key) ||
  (/^(?:data|result)$/.test(key) && /encrypted|redacted|base64|image_generation/.test(String(type)))

const isSigned = (holder: JsonObject): boolean =>
  Object.entries(holder).some(([key, value]) => /signature$/i.test(key) && typeof value === "string" && value !== "")

/** Leaves out each object whose signature no longer fits: a vendor refuses it, and is not sent reasoning that has none. */
const withoutBroken = (value: Json, isBroken: (signed: JsonObject) => boolean): Json | undefined => {
  if (typeof value !== "object" || value === null) return value
  if (!isJsonObject(value))
    return value.map((item) => withoutBroken(item, isBroken)).filter((item) => item !== undefined)
  if (isSigned(value) && isBroken(value)) return undefined
  return Records.map(value, (item) => item && withoutBroken(item, isBroken))
}

/** They hold a vendor's error, a hosted tool's call or result, citations, or the signature of a text. */
const withExtensions = <A extends Carrier>(redactors: Redactors, carrier: A, isTextMasked = false): A => {
  const isBroken = (signed: JsonObject): boolean => isTextMasked || holdsSecret(redactors, signed, isOpaque)
  const extensions = carrier.extensions?.flatMap((each) => {
    const data = withoutBroken(each.data, isBroken)
    return data === undefined ? [] : { ...each, data: redactJson(redactors, data, isOpaque) }
  })
  return extensions ? { ...carrier, extensions } : carrier
}

const redactFailure = (redactors: Redactors, error: RunFailure): RunFailure => {
  if (error._tag === "LifecycleViolation") return within(redactors, error, "message", "event")
  return within(redactors, "extensions" in error ? withExtensions(redactors, error) : error, "message")
}

const redactPart = (redactors: Redactors, given: OutputPart): OutputPart => {
  if (given.type !== "native" && given.type !== "tool-call") {
    const text = redactText(redactors, given.text)
    return withExtensions(redactors, { ...given, text }, given.type === "reasoning" && text !== given.text)
  }
  const part = withExtensions(redactors, given)
  if (part.type === "native") return part
  if (!holdsSecret(redactors, part.input)) return within(redactors, part, "rawInput")
  // The call is refused. Recorded as broken, it does not run with the mask when it is proposed again from the record.
  return { ...part, input: null, rawInput: JSON.stringify(redactJson(redactors, part.input)) }
}

const redactData = (redactors: Redactors, { kind, data }: Draft): Draft["data"] => {
  switch (kind) {
    // Its request has been redacted already, so that a repeat of it is seen to be the same.
    case "run.started":
      return { ...data, redacted: true }
    case "message.received":
      return within(redactors, data, "text")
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

/** These hold a response again, in pieces in which no secret can be found. */
const STREAM_EVENTS = "wire.stream_events"

/** Only fields of free text are touched: never an id, a hash, a key or a provider's own state. */
export const redactDraft = (redactors: Redactors, draft: Draft): Draft => {
  if (redactors.length === 0) return draft
  const safe = { ...draft, data: redactData(redactors, draft) } as Draft
  if (draft.kind === "model.completed" && draft.extensions && !isDeepStrictEqual(safe.data, draft.data))
    return { ...safe, extensions: draft.extensions.filter(({ schema }) => schema !== STREAM_EVENTS) }
  return ["model.failed", "run.failed", "tool.proposed"].includes(draft.kind) ? withExtensions(redactors, safe) : safe
}
