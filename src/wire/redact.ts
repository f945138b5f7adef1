import * as Redacted from "effect/Redacted"
import { MASK, maskCredentials } from "../contract/credentials.js"

const MAX_MESSAGE_LENGTH = 1_000
/** A shorter key is a local server's stand-in, such as "x", and may well be part of an ordinary word. */
const MIN_REAL_KEY_LENGTH = 8

/** Nobody needs an id from a model server's error, so anything like a key goes, beyond what is surely one. */
const secretShapes: ReadonlyArray<RegExp> = [
  /\b(?:sk|pk|rk|gsk|csk|xai|pplx|nvapi|hf|org)[-_][\w*.-]{4,}/g,
  /\bAIza[\w-]{8,}/g,
  /\b[A-Za-z0-9]{32,}\b/g,
  /(?<=\b(?:Bearer|Basic) )[^\s"']{8,}/g,
  /(?<=(?:api[-_ ]?key(?: provided)?|[?&](?:key|token)|\borg)["']? ?[:=] ?["']?)[^\s"'&,]+/gi
]

const isInsideWord = (text: string, start: number, end: number): boolean =>
  /[a-z]/i.test(text.charAt(start - 1) + text.charAt(end))

export const withoutSecrets = (text: string, secrets: ReadonlyArray<Redacted.Redacted>): string =>
  secrets
    .map((secret) => Redacted.value(secret).trim())
    // A server that quotes a header's key leaves out the scheme before it.
    .flatMap((key) => [key, key.replace(/^\w+ +/, "")])
    .filter((key) => key !== "")
    .reduce(
      (safe, key) =>
        safe.replaceAll(key, (_, at: number) =>
          key.length < MIN_REAL_KEY_LENGTH && isInsideWord(safe, at, at + key.length) ? key : MASK
        ),
      text
    )

/** Text from a server or an SDK, made safe to store and print: short, on one line, and without keys. */
export const redact = (text: string, secrets: ReadonlyArray<Redacted.Redacted>): string => {
  let safe = withoutSecrets(text, secrets)
  // Cut with room to spare first, so that the patterns see every key that begins within the limit.
  safe = maskCredentials(safe.slice(0, 2 * MAX_MESSAGE_LENGTH).replace(/[\p{Cc}\s]+/gu, " "))
  for (const shape of secretShapes) safe = safe.replace(shape, MASK)
  return safe
    .slice(0, MAX_MESSAGE_LENGTH)
    .replace(/\p{Cs}/gu, "")
    .trim()
}

/** A refusal of a key tends to quote it, in any shape. Only the plain words that open the message are kept. */
export const openingWords = (message: string): string =>
  /^(?:(?:x-api-key|api[-_]key|[a-z']{1,14})(?: |(?=[,:]|\.?$|\. )))+/i.exec(message)?.[0].trim() ??
  "The server refused the credentials"
