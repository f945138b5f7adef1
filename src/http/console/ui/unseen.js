import { Fragment, h, options } from "preact"
import { unseenInProse } from "../display.js"

/** @import { ComponentChildren } from "preact" */

const unseen = new RegExp(`(${unseenInProse.source})`, "u")

/** @param {string} text */
export const hasUnseen = (text) => unseen.test(text)

/** @param {string} char */
const markOf = (char) =>
  h(
    "mark",
    { class: "unseen", title: "A character that would not show" },
    `U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`
  )

/** @type {(child: ComponentChildren) => ComponentChildren} */
const marked = (child) => {
  if (typeof child !== "string" || !hasUnseen(child)) return child
  const pieces = child.replaceAll("\r\n", "\n").split(unseen)
  return pieces.map((piece, index) => (index % 2 === 1 ? markOf(piece) : piece))
}

/** From now on, in any text on the page, a character that would hide or reorder its neighbours is shown as its code. */
export const markUnseenEverywhere = () => {
  options.vnode = ({ type, props }) => {
    if (typeof type !== "string" && type !== Fragment) return
    props.children = Array.isArray(props.children) ? props.children.map(marked) : marked(props.children)
  }
}
