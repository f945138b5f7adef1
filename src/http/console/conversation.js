import { disclosure, h, quoted } from "./dom.js"
import { clip } from "./format.js"
import { jsonBlock } from "./json.js"

/** @import { Attachment, Message } from "../../index.js" */
/** @typedef {Exclude<Message["content"], string>[number]} Part */

const LONG_TEXT = 2_000

/** @param {string} text */
export const prose = (text) => {
  const paragraph = (/** @type {string} */ shown) => h("p", { class: "prose", dir: "auto" }, shown)
  if (text.length <= LONG_TEXT) return paragraph(text)
  return h(
    "div",
    {},
    paragraph(clip(text, LONG_TEXT)),
    disclosure("All of it", () => paragraph(text))
  )
}

/**
 * @param {string} lead
 * @param {string} tool
 * @param {unknown} value
 */
const exchange = (lead, tool, value) =>
  disclosure([`${lead} `, h("code", {}, tool), h("span", { class: "gist" }, clip(JSON.stringify(value), 200))], () =>
    jsonBlock(value)
  )

/**
 * An attachment is named and never loaded: its address is the requester's or a tool's to choose.
 * @param {Attachment} attachment
 */
const attached = ({ filename, url, mediaType }) => {
  const name = filename ?? (url === undefined || url.startsWith("data:") ? mediaType : url)
  return h("p", { class: "muted" }, "Attached: ", quoted(clip(name, 200)))
}

/** @param {Part} part */
const partOf = (part) => {
  switch (part.type) {
    case "text":
      return prose(part.text)
    case "refusal":
      return prose(`Refused: ${part.text}`)
    case "reasoning":
      return disclosure("Reasoning", () => prose(part.text))
    case "native":
      return disclosure("Native output", () => jsonBlock(part.extensions))
    case "tool-call":
      return exchange("Calls", part.name, part.rawInput ?? part.input)
    case "tool-result":
      return part.result.status === "completed"
        ? h("div", {}, exchange("Result of", part.name, part.result.output), part.result.attachments?.map(attached))
        : h("p", { class: "prose" }, h("code", {}, part.name), ` ${part.result.status}: `, quoted(part.result.reason))
    default:
      return attached(part)
  }
}

/**
 * @param {Message} message
 * @param {string} speaker
 */
export const messageItem = (message, speaker) =>
  h(
    "li",
    { class: message.role },
    h("span", { class: "speaker" }, quoted(speaker)),
    h(
      "div",
      { class: "said" },
      typeof message.content === "string" ? prose(message.content) : message.content.map(partOf)
    )
  )
