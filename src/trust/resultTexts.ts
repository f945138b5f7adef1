import * as Either from "effect/Either"
import type { ToolResult } from "../contract/Tool.js"
import { leavesOf } from "./paths.js"
import { withoutPadding } from "./tokens.js"

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi

const isJsonText = (text: string): boolean =>
  /^\s*[[{]/.test(text) && Either.isRight(Either.try(() => JSON.parse(text)))

/** A number is not parsed, which may round it. `100.0` is also `100`, as a call's input would have it. */
const valuesOf = (piece: string): Array<string> =>
  piece.startsWith('"') ? [JSON.parse(piece)] : [...new Set([piece, withoutPadding(piece)])]

/** Escapes would join tokens, as the n of a line break does. */
const unpacked = (text: string): Array<string> =>
  isJsonText(text) ? (text.match(STRING_OR_NUMBER) ?? []).flatMap(valuesOf) : [text]

/** The cut may have left the start of a token, which is no value that the tool gave. */
const beforeCut = (text: string): string => {
  let end = text.lastIndexOf("\n[cut: the result")
  if (end === -1) return text
  while (end > 0 && !/[\s"]/.test(text.charAt(end - 1))) end--
  return text.slice(0, end)
}

/** The separate texts in a result. No value is found across two of them. */
export const textsOf = (result: ToolResult): Array<string> => {
  if (result.status !== "completed") return [result.reason]
  const texts = leavesOf(result.output, () => true)
  return (result.truncated ? texts.map(beforeCut) : texts).flatMap(unpacked)
}
