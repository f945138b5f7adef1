import { h } from "preact"
import { useEffect, useRef, useState } from "preact/hooks"
import { runPath } from "../server/api.js"
import { progress, useCommand } from "../server/useCommand.js"
import { button, textField } from "../ui/parts.js"
import { isOpen, statuses } from "../ui/status.js"

/** @import { RunSnapshot } from "../../../index.js" */

/**
 * The dialog outlasts its button, so that it can say that the run has ended meanwhile.
 * @param {{ run: RunSnapshot, isOffered: boolean, refresh: () => void }} props
 */
export const Cancel = ({ run, isOffered, refresh }) => {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null))
  const [reason, setReason] = useState("")
  const command = useCommand(refresh)
  const close = () => dialog.current?.close()

  /** @type {RunSnapshot["status"] | "cancelling"} */
  const status = isOpen(run) ? (command.reply?.status ?? run.status) : run.status
  const wasSent = command.stage !== "idle"
  const isTaken = wasSent && (status === "cancelled" || status === "cancelling")
  useEffect(() => {
    if (isTaken) close()
  }, [isTaken])

  const confirm = () => command.send(`${runPath(run.runId)}/cancel`, { reason: reason.trim() || undefined })
  const asking = () => [
    h("h3", null, "Cancel this run?"),
    h(
      "p",
      null,
      "It cannot be resumed. What it has done is not undone, and a write that has started may still take effect."
    ),
    textField({ label: "Reason", value: reason, onValue: setReason, disabled: command.isBusy }),
    progress(command),
    h(
      "div",
      { class: "buttons" },
      button(command.isBusy ? "Close" : "Keep it", close),
      button("Cancel the run", confirm, { class: "danger", disabled: command.isBusy })
    )
  ]
  const ended = (/** @type {RunSnapshot["status"]} */ how) => [
    h("h3", { role: "alert" }, wasSent ? "Too late to cancel" : "This run has ended"),
    h(
      "p",
      null,
      `Its state is now “${statuses[how][0]}”, so there is nothing to cancel. Its page says what it changed.`
    ),
    h("div", { class: "buttons" }, button("Close", close))
  ]

  return h(
    "div",
    null,
    isOffered && button("Cancel run", () => dialog.current?.showModal(), { class: "quiet" }),
    h(
      "dialog",
      { ref: dialog, class: "card", "aria-label": "Cancel this run?" },
      !isTaken && (status === "cancelling" || isOpen({ status }) ? asking() : ended(status))
    )
  )
}
