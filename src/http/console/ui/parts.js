import { h } from "preact"
import { useState } from "preact/hooks"
import { clip } from "./format.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { Tone } from "../../../display/events.js" */

const LONG_TEXT = 2_000

/**
 * Someone else's text within a line of ours, which its direction cannot spill into.
 * @param {string} text
 */
export const quoted = (text) => h("bdi", null, text)

/** @type {(label: string, tone: Tone) => Children} */
export const badge = (label, tone) => h("span", { class: `badge ${tone}` }, label)

/** @param {string | undefined} problem */
export const alert = (problem) => problem && h("p", { class: "notice bad", role: "alert" }, problem)

/** @param {Array<[name: string, value: Children]>} pairs A pair with no value is left out. */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && h("div", null, h("dt", null, name), h("dd", null, value)))
  )

/** @type {(title: string, ...content: Array<Children>) => Children} */
export const block = (title, ...content) =>
  h("section", { class: "block", "aria-label": title }, h("h3", null, title), ...content)

/** @param {{ summary: Children, content: () => Children }} props */
const Disclosure = ({ summary, content }) => {
  const [wasOpened, setOpened] = useState(false)
  return h("details", { onToggle: () => setOpened(true) }, h("summary", null, summary), wasOpened && content())
}

/**
 * Its content, which may be large, is built when it is first opened.
 * @type {(summary: Children, content: () => Children) => Children}
 */
export const disclosure = (summary, content) => h(Disclosure, { summary, content })

/** @param {string} text */
export const prose = (text) => {
  const paragraph = (/** @type {string} */ shown) => h("p", { class: "prose", dir: "auto" }, shown)
  if (text.length <= LONG_TEXT) return paragraph(text)
  return h(
    "div",
    null,
    paragraph(clip(text, LONG_TEXT)),
    disclosure("All of it", () => paragraph(text))
  )
}

/** @param {{ label: string, value: string, onValue: (value: string) => void, disabled?: boolean }} props */
export const textField = ({ label, value, onValue, disabled }) =>
  h(
    "label",
    null,
    label,
    h("input", {
      type: "text",
      maxLength: 10_000,
      autocomplete: "off",
      value,
      disabled,
      onInput: (/** @type {{ currentTarget: HTMLInputElement }} */ event) => onValue(event.currentTarget.value)
    })
  )

/** @type {(label: string, onClick: (event: MouseEvent) => void, more?: { class?: string, disabled?: boolean }) => Children} */
export const button = (label, onClick, more) => h("button", { type: "button", onClick, ...more }, label)
