import { h } from "preact"
import { messageOf } from "../server/api.js"
import { button, textField } from "../ui/parts.js"
import { editablesIn, edited, textOf } from "./editables.js"

/** @import { Json, Pending } from "../../../index.js" */
/** @import { Editable } from "./editables.js" */
/** @import { Draft } from "./useDraft.js" */

/**
 * The whole input with the reader's changes, if there are any.
 * @type {(entry: Pending, draft: Draft) => { input?: Json, problem?: string }}
 */
export const editOf = (entry, { edits }) => {
  if (edits === undefined || entry.kind !== "approval") return {}
  try {
    const input = edited(entry.input, entry.terms.editable ?? [], edits)
    return JSON.stringify(input) === JSON.stringify(entry.input) ? {} : { input }
  } catch (error) {
    return { problem: messageOf(error) }
  }
}

/** @param {{ entry: Pending, draft: Draft, change: (change: Draft) => void, disabled: boolean }} props */
export const editor = ({ entry, draft: { edits }, change, disabled }) => {
  const editables = entry.kind === "approval" ? editablesIn(entry.input, entry.terms.editable ?? []) : []
  if (editables.length === 0) return undefined
  const field = (/** @type {Editable} */ { id, label, value }) =>
    textField({
      label,
      disabled,
      value: edits?.[id] ?? textOf(value),
      onValue: (text) => change({ edits: { ...edits, [id]: text } })
    })
  const toggle = () => change({ edits: edits ? undefined : {} })
  return h(
    "div",
    { class: "editor" },
    button(edits ? "Discard the edit" : "Edit before approving", toggle, { class: "link", disabled }),
    edits && h("div", { class: "pairs" }, editables.map(field))
  )
}
