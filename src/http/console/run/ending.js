import { h } from "preact"
import { useEffect } from "preact/hooks"
import { hrefOf } from "../route.js"
import { runPath } from "../server/api.js"
import { progress, useCommand } from "../server/useCommand.js"
import { fields } from "../ui/fields.js"
import { button, facts, prose, quoted } from "../ui/parts.js"
import { statuses } from "../ui/status.js"
import { moment } from "../ui/time.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { RunOutcome } from "../../../index.js" */
/** @import { DescribedEvent } from "../../eventStream.js" */
/** @import { Story } from "./useRun.js" */

/** @typedef {Story & { events: ReadonlyArray<DescribedEvent>, isInCharge: boolean, refresh: () => void }} Props */

/**
 * A retry answers with its successor, which is then opened.
 * @param {{ label: string, path: string, refresh: () => void }} props
 */
const GoOn = ({ label, path, refresh }) => {
  const command = useCommand(refresh)
  const successor = command.reply?.runId
  useEffect(() => {
    if (successor !== undefined) location.hash = hrefOf("runs", { run: successor })
  }, [successor])
  const act = button(label, () => command.send(path, {}), { disabled: command.isBusy })
  return [h("div", { class: "buttons" }, act), progress(command)]
}

/** @type {(outcome: RunOutcome, props: Props) => Children} */
const particulars = (outcome, { records, events }) => {
  switch (outcome.status) {
    case "succeeded":
      return [
        h("p", { class: "muted" }, "The agent's answer, in its own words"),
        typeof outcome.output === "string" ? prose(outcome.output) : fields(outcome.output)
      ]
    case "failed":
      return prose(outcome.error.message)
    case "cancelled": {
      const { actorId, at } = records.own[0]?.interventions.findLast(({ action }) => action === "cancelled") ?? {}
      return [
        facts([
          ["By", actorId && quoted(actorId)],
          ["When", at && moment(at)],
          ["Reason given", outcome.reason && quoted(outcome.reason)]
        ]),
        h("p", { class: "muted" }, "Cancelling undoes nothing. Any write that took effect is listed above.")
      ]
    }
    default:
      return h(
        "p",
        null,
        "It stopped because ",
        events.find(({ kind }) => kind === "run.limited")?.description.text ?? "…",
        "."
      )
  }
}

/**
 * How the run ended, or why it cannot go on, and what can be done about that.
 * @param {Props} props
 */
export const ending = (props) => {
  const { run, isInCharge, refresh } = props
  const { outcome, stalled } = run
  const goOn = (/** @type {string} */ label, /** @type {string} */ command) =>
    isInCharge && h(GoOn, { key: command, label, path: `${runPath(run.runId)}/${command}`, refresh })
  if (stalled !== undefined) {
    const content = [
      h("h3", null, "This run cannot go on"),
      prose(stalled),
      goOn("Move it to the current provider", "migrate")
    ]
    return h("section", { class: "card outcome bad", "aria-label": "Stalled" }, content)
  }
  if (run.queued)
    return h("p", { class: "notice info" }, "It is queued, and starts when the tenant has room for another run.")
  if (outcome === undefined || outcome.status === "waiting_for_approval") return undefined
  const [label, tone] = statuses[outcome.status]
  return h(
    "section",
    { class: `card outcome ${tone}`, "aria-label": "Outcome" },
    h("h3", null, label),
    particulars(outcome, props),
    outcome.undelivered?.map(({ text }) =>
      h("p", { class: "notice warn" }, "The agent never saw this message: ", quoted(text))
    ),
    (outcome.status === "failed" || outcome.status === "limited") &&
      isInCharge && [
        goOn("Retry from here", "retry"),
        h("p", { class: "muted" }, "A run is retried once. After that, this opens its retry.")
      ]
  )
}
