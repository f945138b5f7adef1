import { h } from "preact"
import { useMemo } from "preact/hooks"
import { fields, gist } from "../ui/fields.js"
import { clip } from "../ui/format.js"
import { jsonBlock } from "../ui/json.js"
import { isObject } from "../ui/labels.js"
import { disclosure, prose, quoted } from "../ui/parts.js"

/** @import { Attachment, Json, Message, RunSnapshot } from "../../../index.js" */
/** @typedef {Exclude<Message["content"], string>[number]} Part */

/**
 * @param {string} lead
 * @param {string} tool
 * @param {Json} value
 */
const exchange = (lead, tool, value) =>
  disclosure([`${lead} `, h("code", null, tool), h("span", { class: "gist" }, gist(value))], () => fields(value))

/**
 * An attachment is named and never loaded: its address is the requester's or a tool's to choose.
 * @param {Attachment} attachment
 */
const attached = ({ filename, url, mediaType }) => {
  const name = filename ?? (url === undefined || url.startsWith("data:") ? mediaType : url)
  return h("p", { class: "muted" }, "Attached: ", quoted(clip(name, 200)))
}

/**
 * An agent with an output schema answers in JSON.
 * @param {string} text
 */
const answer = (text) => {
  try {
    const value = JSON.parse(text)
    // Parsing may round a number or drop a repeated key, and then the text is the truer.
    return isObject(value) && JSON.stringify(value) === text ? fields(value) : prose(text)
  } catch {
    return prose(text)
  }
}

/** @param {Part} part */
const partOf = (part) => {
  switch (part.type) {
    case "text":
      return answer(part.text)
    case "refusal":
      return prose(`Refused: ${part.text}`)
    case "reasoning":
      return disclosure("Reasoning", () => prose(part.text))
    case "native":
      return disclosure("Native output", () => jsonBlock(part.extensions))
    case "tool-call":
      return exchange("Proposes", part.name, part.rawInput ?? part.input)
    case "tool-result":
      return part.result.status === "completed"
        ? h("div", null, exchange("Result of", part.name, part.result.output), part.result.attachments?.map(attached))
        : h("p", { class: "prose" }, h("code", null, part.name), ` ${part.result.status}: `, quoted(part.result.reason))
    default:
      return attached(part)
  }
}

/** @param {{ run: RunSnapshot }} props */
export const Conversation = ({ run: { transcript, actorId, agent, head } }) => {
  const speakers = { system: "system", user: actorId, assistant: agent, tool: "tools" }
  const item = (/** @type {Message} */ { role, content }) =>
    h(
      "li",
      { class: role },
      h("span", { class: "speaker" }, quoted(speakers[role])),
      h("div", { class: "said" }, typeof content === "string" ? prose(content) : content.map(partOf))
    )
  return useMemo(() => h("ol", { class: "conversation" }, transcript.map(item)), [head.hash])
}
