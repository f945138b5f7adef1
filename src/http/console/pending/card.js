import { h } from "preact"
import { useEffect, useRef, useState } from "preact/hooks"
import { hrefOf } from "../route.js"
import { runPath } from "../server/api.js"
import { progress, useCommand } from "../server/useCommand.js"
import { clip } from "../ui/format.js"
import { quoted } from "../ui/parts.js"
import { isOpen } from "../ui/status.js"
import { controls } from "./controls.js"
import { editOf } from "./edit.js"
import { kinds, titleOf } from "./kinds.js"
import { particulars } from "./particulars.js"
import { recordedFor, recordOf } from "./recorded.js"
import { actLine, lapse } from "./result.js"
import { useDraft } from "./useDraft.js"

/** @import { Pending } from "../../../index.js" */
/** @import { Attempt } from "./controls.js" */
/** @import { Props } from "./requests.js" */

/**
 * Takes the reader to the next request: one of this run, or else a link to another's. Never to a button that answers.
 * @param {HTMLElement} card
 */
const focusNext = (card) => {
  if (document.activeElement !== document.body && !card.contains(document.activeElement)) return
  const waiting = [...document.querySelectorAll(".pending:not(.closed)")].find((other) => other !== card)
  const target = waiting ?? card.querySelector(".next") ?? card.querySelector(".result")
  if (target instanceof HTMLElement) target.focus({ preventScroll: true })
}

/**
 * One thing to answer. Once closed it keeps its place and its height for as long as the run can ask for more, so
 * that no other card's button slides under the pointer.
 * @param {Props & { entry: Pending, round: number, isClosed: boolean }} props
 */
export const Card = ({ entry, round, isClosed, story: { run, records }, me, next, refresh }) => {
  const element = useRef(/** @type {HTMLElement | null} */ (null))
  const command = useCommand(refresh)
  const [attempt, setAttempt] = useState(/** @type {Attempt | undefined} */ (undefined))
  const [draft, change] = useDraft([me.tenantId, me.actorId, run.runId, entry.id], isClosed)
  const record = recordOf(entry, records.own)
  const { acts, voided, isUndecided = acts.length === 0 } = recordedFor(entry, round, record)

  const mine = acts.filter(({ actorId }) => actorId === me.actorId)
  const isRecorded =
    attempt !== undefined &&
    (command.stage !== "refused" || command.wasRepeated) &&
    mine.some(({ answer }) => (answer ?? attempt.answer) === attempt.answer)
  const isLost = attempt !== undefined && isClosed && !isRecorded && command.stage !== "accepted"
  useEffect(() => {
    if (isRecorded && element.current) focusNext(element.current)
  }, [isRecorded])

  /** @param {Attempt} chosen */
  const onAttempt = (chosen) => {
    setAttempt(chosen)
    command.send(`${runPath(run.runId)}/${chosen.route}`, { pendingId: entry.id, ...chosen.body })
  }
  const isAwaited = !isRecorded && (command.isBusy || command.stage === "accepted")
  const hasVoted = entry.kind === "approval" && entry.votes?.some(({ actorId }) => actorId === me.actorId)
  const ruledOut = [...(hasVoted ? ["approve"] : []), ...(record && !isOpen(record) ? ["retry"] : [])]
  const disabled = isClosed || command.isBusy || isAwaited
  const following = next?.pending[0]

  const result = h(
    "div",
    { class: "result", tabIndex: -1, role: "status" },
    isLost &&
      h("p", { class: "notice bad", role: "alert" }, "Your answer, “", quoted(attempt.label), "”, was not recorded."),
    acts.map((act) => actLine(act, me.actorId)),
    isClosed && (voided || isUndecided) && h("p", null, h("strong", null, lapse(voided, record))),
    (isClosed || isRecorded) &&
      following &&
      h(
        "a",
        { class: "next", href: hrefOf("inbox", { run: next.runId }) },
        "Next request: ",
        quoted(clip(titleOf(following), 80))
      )
  )
  const answering = h(
    "div",
    { class: "controls" },
    controls({ entry, requester: run.actorId, me, draft, change, disabled, ruledOut, onAttempt }),
    !isRecorded && progress(command.stage === "accepted" ? { stage: "sending" } : command)
  )

  const { heading, tone } = kinds[entry.kind]
  const edited = isClosed ? acts.findLast(({ input }) => input !== undefined)?.input : editOf(entry, draft).input
  const isHistory = isClosed && !isOpen(run) && run.pending.length === 0
  return h(
    "section",
    { ref: element, tabIndex: -1, class: `card pending ${isClosed ? "closed plain" : tone}`, "aria-label": heading },
    h("h3", null, isClosed ? "Closed" : heading, "tool" in entry && h("code", null, entry.tool)),
    !isHistory && particulars(entry, run.actorId, edited),
    h("div", { class: "answer" }, result, !isHistory && answering)
  )
}
