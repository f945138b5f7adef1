import { h } from "preact"
import { clip } from "./format.js"
import { highlighted, jsonBlock, jsonOnRequest } from "./json.js"
import { isObject, labelled } from "./labels.js"
import { disclosure } from "./parts.js"
import { hasUnseen } from "./unseen.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { Json } from "../../../index.js" */
/** @import { Field } from "./labels.js" */

const DEEPEST = 4
const beyondAscii = /[^\n -~]/g
const rightToLeft = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u
const mixedAlphabets = /[a-z][\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}][a-z]/iu

/** @param {string} text */
const ours = (text) => h("i", { class: "muted" }, text)

/** @type {(field: Field, depth: number) => Children} */
const fieldValue = ({ value, money }, depth) =>
  money === undefined ? valueAt(value, depth) : [money, " ", h("span", { class: "muted" }, `(${value} cents)`)]

/** @type {(value: Json, depth: number) => Children} */
const valueAt = (value, depth) => {
  if (value === null || typeof value === "boolean") return ours(value === null ? "none" : value ? "yes" : "no")
  if (typeof value === "number") return String(value)
  if (typeof value === "string") {
    // Quotation marks show where space at either end, or nothing at all, begins and ends.
    return h("bdi", { dir: "ltr", class: "prose" }, value === "" || value !== value.trim() ? `“${value}”` : value)
  }
  if (Object.keys(value).length === 0) return ours("empty")
  if (depth === DEEPEST) return jsonBlock(value)
  if (!isObject(value))
    return h(
      "ol",
      { class: "items" },
      value.map((item) => h("li", null, valueAt(item, depth + 1)))
    )
  const row = (/** @type {Field} */ field) =>
    h("div", null, h("dt", null, h("bdi", { dir: "ltr" }, field.label)), h("dd", null, fieldValue(field, depth + 1)))
  return h("dl", { class: "fields" }, labelled(value).map(row))
}

/**
 * A value as labelled fields, whole, with its JSON a click away.
 * @param {Json} value
 */
export const fields = (value) => h("div", { class: "value" }, h("div", null, valueAt(value, 0)), jsonOnRequest(value))

/**
 * The start of a value, on one line.
 * @param {Json} value
 */
export const gist = (value) => {
  const short = (/** @type {Json} */ part) => (typeof part === "string" ? part : JSON.stringify(part))
  if (!isObject(value)) return clip(short(value), 200)
  const parts = labelled(value).map((field) => `${field.label}: ${field.money ?? short(field.value)}`)
  return clip(parts.join(" · "), 200)
}

/** @type {(tool: string, value: Json) => string} */
export const toolGist = (tool, value) => [tool, gist(value)].filter(Boolean).join(" · ")

/** @param {Json} input */
export const isBare = (input) => isObject(input) && Object.keys(input).length === 0

/** @param {string} text */
const doubtAbout = (text) => {
  if (hasUnseen(text)) return "These arguments hold characters that would not show. Each is marked with its code."
  if (rightToLeft.test(text)) return "These arguments hold right-to-left text, which can reorder the digits beside it."
  if (mixedAlphabets.test(text))
    return "These arguments mix alphabets within a word, so letters may not be what they seem."
  return /[\u00a0\u202f\u3000]/.test(text)
    ? "These arguments hold special spaces, which look like plain ones."
    : undefined
}

/**
 * A call's arguments in full, never clipped or scrolled, with a warning where they could read as something else.
 * @param {Json} input
 */
export const exactArguments = (input) => {
  if (isBare(input)) return h("p", { class: "muted" }, "No arguments")
  const text = JSON.stringify(input, null, 2)
  const ascii = text.replace(beyondAscii, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
  const doubt = doubtAbout(text)
  return h(
    "div",
    { class: "arguments" },
    doubt && h("p", { class: "notice bad" }, doubt),
    fields(input),
    doubt
      ? [h("p", { class: "muted" }, "The same, in ASCII and in stored order"), highlighted(ascii)]
      : ascii !== text && disclosure("JSON in ASCII", () => highlighted(ascii))
  )
}
