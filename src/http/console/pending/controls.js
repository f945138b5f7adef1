import { h } from "preact"
import { useState } from "preact/hooks"
import { alert, button, textField } from "../ui/parts.js"
import { editOf, editor } from "./edit.js"
import { kinds } from "./kinds.js"
import { obstacle } from "./terms.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { Pending } from "../../../index.js" */
/** @import { Principal } from "../../../app/Authenticator.js" */
/** @import { Choice } from "./kinds.js" */
/** @import { Draft } from "./useDraft.js" */

/** @typedef {{ label: string, answer: string, route: string, body: object }} Attempt */

/**
 * None of these is in a form, so that Enter in a field answers nothing.
 * @typedef {object} Props
 * @property {Pending} entry
 * @property {string} requester
 * @property {Principal} me
 * @property {Draft} draft
 * @property {(change: Draft) => void} change
 * @property {boolean} disabled
 * @property {Array<string>} ruledOut Answers that are no longer to be had.
 * @property {(attempt: Attempt) => void} onAttempt
 */

/**
 * The second click of a double click may have landed on a button that the first has brought there.
 * @type {(act: () => void) => (event: MouseEvent) => void}
 */
const onFirstClick = (act) => (event) => event.detail > 1 || act()

/** @param {Props} props */
const Decision = ({ entry, requester, me, draft, change, disabled, ruledOut, onAttempt }) => {
  const [missing, setMissing] = useState(/** @type {string | undefined} */ (undefined))
  const isApproval = entry.kind === "approval"
  const advice = obstacle(entry, requester, me)
  const adviceLine = advice && h("p", { class: "muted" }, advice)
  if (!me.permissions.includes("approve")) return adviceLine
  const edit = editOf(entry, draft)
  const [reason, note] = [draft.reason, draft.note].map((text) => text?.trim() || undefined)

  /** @param {Choice} choice */
  const choose = ({ label, answer, needsReason }) => {
    const lacking = (reason ?? note) === undefined ? needsReason : undefined
    setMissing(lacking)
    if (lacking) return
    if (!isApproval) return onAttempt({ label, answer, route: "settle", body: { resolution: answer, reason } })
    const input = answer === "approve" ? edit.input : undefined
    onAttempt({
      label,
      answer: input ? "edit" : answer,
      route: "decide",
      body: { verdict: answer, reason, note, input }
    })
  }

  /** @param {Choice} choice */
  const offer = (choice) => {
    const approves = choice.answer === "approve"
    const label = approves && edit.input ? "Approve as edited" : choice.label
    const act = button(
      label,
      onFirstClick(() => choose({ ...choice, label })),
      {
        class: approves && advice ? undefined : choice.style,
        disabled: disabled || (approves && edit.problem !== undefined)
      }
    )
    return choice.consequence ? h("div", { class: "choice" }, act, h("p", null, choice.consequence)) : act
  }

  const field = (/** @type {"reason" | "note"} */ name, /** @type {string} */ label) =>
    textField({ label, disabled, value: draft[name] ?? "", onValue: (text) => change({ [name]: text }) })
  const choices = kinds[entry.kind].choices.filter(
    ({ answer }) => !ruledOut.includes(answer) || (answer === "approve" && edit.input)
  )
  return [
    adviceLine,
    editor({ entry, draft, change, disabled }),
    alert(edit.problem),
    h(
      "div",
      { class: "pairs" },
      field(
        "reason",
        `Reason. ${isApproval ? "If you reject, the agent is told" : "The agent may be told"}, and may repeat it to the customer.`
      ),
      isApproval && field("note", "Private note. It is kept in the record, and the agent never sees it.")
    ),
    h("div", { class: isApproval ? "buttons" : "choices" }, choices.map(offer)),
    alert((reason ?? note) === undefined ? missing : undefined)
  ]
}

/** @type {(choices: ReadonlyArray<string> | undefined, props: Props) => Children} */
const reply = (choices, { requester, me, draft, change, disabled, onAttempt }) => {
  if (me.actorId !== requester) return undefined
  const offer = (/** @type {string} */ label, /** @type {string} */ output) =>
    button(
      label,
      onFirstClick(() => onAttempt({ label: output, answer: "answer", route: "answer", body: { output } })),
      {
        disabled: disabled || output.trim() === ""
      }
    )
  if (choices?.length)
    return h(
      "div",
      { class: "buttons" },
      choices.map((choice) => offer(choice, choice))
    )
  const value = draft.answer ?? ""
  return [
    textField({
      label: "Your answer, which the agent is told",
      value,
      disabled,
      onValue: (answer) => change({ answer })
    }),
    h("div", { class: "buttons" }, offer("Send the answer", value))
  ]
}

/** @param {Props} props */
export const controls = (props) => {
  const { entry } = props
  if (entry.kind === "callback") return undefined
  return entry.kind === "question" ? reply(entry.choices, props) : h(Decision, props)
}
