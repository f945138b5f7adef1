import { unseenInProse } from "./display.js"

/** @typedef {Node | string | false | null | undefined} Child */

const unseen = new RegExp(`(${unseenInProse.source})`, "u")

/** @param {string} text */
export const hasUnseen = (text) => unseen.test(text)

/** @param {string} char */
const markOf = (char) => {
  const mark = document.createElement("mark")
  mark.className = "unseen"
  mark.title = "A character that would not show"
  mark.textContent = `U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`
  return mark
}

/** @param {Array<Child | Array<Child>>} children */
const nodesOf = (children) =>
  children.flat().flatMap((child) => {
    if (typeof child !== "string") return child ? [child] : []
    const pieces = child.replaceAll("\r\n", "\n").split(unseen)
    const holder = document.createDocumentFragment()
    for (const [index, piece] of pieces.entries()) holder.append(index % 2 === 1 ? markOf(piece) : piece)
    return [holder]
  })

/**
 * Replaces an element's children. Every string on the page passes through here: it stays text, and a character
 * that would hide or reorder its neighbours is replaced by its code.
 * @param {Element} element
 * @param {Array<Child | Array<Child>>} children
 */
export const fill = (element, ...children) => {
  element.replaceChildren()
  for (const node of nodesOf(children)) element.append(node)
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} attributes
 * @param {Array<Child | Array<Child>>} children
 */
export const h = (tag, attributes = {}, ...children) => {
  const element = document.createElement(tag)
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value)
    else if (typeof value === "string") element.setAttribute(name, value)
    else if (value) element.setAttribute(name, "")
  }
  fill(element, ...children)
  return element
}

/**
 * Someone else's text within a line of ours, which its direction cannot spill into.
 * @param {string} text
 */
export const quoted = (text) => h("bdi", {}, text)

/** @param {Array<[string, Child | Array<Child>]>} pairs A pair with no value is left out. */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)))
  )

/**
 * A disclosure whose content, which may be large, is built when it is first opened.
 * @param {Child | Array<Child>} summary
 * @param {() => Child | Array<Child>} content
 */
export const disclosure = (summary, content) => {
  const details = h("details", {}, h("summary", {}, summary))
  details.addEventListener("toggle", () => details.append(h("div", {}, content())), { once: true })
  return details
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error))
