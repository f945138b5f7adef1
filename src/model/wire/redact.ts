import * as Redacted from "effect/Redacted"

const MAX_MESSAGE_LENGTH = 1_000
const MARK = "[redacted]"

const secretShapes: ReadonlyArray<RegExp> = [
  /\b(?:sk|pk|rk|gsk|csk|xai|pplx|nvapi|hf|org)[-_][\w*.-]{4,}/g,
  /\bAIza[\w-]{8,}/g,
  /\beyJ[\w-]{8,}\.[\w.-]+/g,
  /\b[A-Za-z0-9]{32,}\b/g,
  /(?<=\b(?:Bearer|Basic) )[^\s"']{8,}/g,
  /(?<=(?:api[-_ ]?key(?: provided)?|[?&](?:key|token)|\borg)["']? ?[:=] ?["']?)[^\s"'&,]+/gi,
  /(?<=:\/\/)[^\s/@]+(?=@)/g
]

/** Text from a server or an SDK, made safe to store and print: short, on one line, and without keys. */
export const redact = (text: string, secrets: ReadonlyArray<Redacted.Redacted>): string => {
  let safe = text
  for (const secret of secrets.map(Redacted.value)) if (secret !== "") safe = safe.replaceAll(secret, MARK)
  // Cut with room to spare first, so that the patterns see every key that begins within the limit.
  safe = safe.slice(0, 2 * MAX_MESSAGE_LENGTH).replace(/[\p{Cc}\s]+/gu, " ")
  for (const shape of secretShapes) safe = safe.replace(shape, MARK)
  return safe
    .slice(0, MAX_MESSAGE_LENGTH)
    .replace(/\p{Cs}/gu, "")
    .trim()
}

/** A refusal of a key tends to quote it, in any shape. Only the plain words that open the message are kept. */
export const openingWords = (message: string): string =>
  /^(?:(?:x-api-key|api[-_]key|[a-z']{1,14})(?: |(?=[,:]|\.?$|\. )))+/i.exec(message)?.[0].trim() ??
  "The server refused the credentials"
