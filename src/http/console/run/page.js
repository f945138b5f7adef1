import { h } from "preact"
import { useEffect, useLayoutEffect, useRef } from "preact/hooks"
import { standing } from "../lists/list.js"
import { Requests } from "../pending/requests.js"
import { hrefOf } from "../route.js"
import { clip } from "../ui/format.js"
import { alert, badge, block, facts, quoted } from "../ui/parts.js"
import { isOpen, statusBadge } from "../ui/status.js"
import { moment } from "../ui/time.js"
import { budgetUse } from "./budget.js"
import { Cancel } from "./cancel.js"
import { Conversation } from "./conversation.js"
import { ending } from "./ending.js"
import { happened, runLink } from "./happened.js"
import { timeline } from "./timeline.js"
import { useRun } from "./useRun.js"
import { writesOf } from "./writes.js"

/** @import { Principal } from "../../../app/Authenticator.js" */
/** @import { AgentEvent } from "../../../index.js" */
/** @import { InboxRun } from "../../../contract/RunView.js" */
/** @import { Story } from "./useRun.js" */

/** @type {(story: Story, events: ReadonlyArray<AgentEvent>) => import("preact").ComponentChildren} */
const about = ({ run, records: { own } }, events) => {
  const successor = events.find((event) => event.kind === "run.continued")?.data.successor
  const [record, ...subagents] = own
  const constraints = [run.request.constraints ?? []].flat().join("; ")
  const tags = Object.entries(run.request.metadata ?? {}).map((pair) => pair.join("="))
  return facts([
    ["Run", h("code", null, run.runId)],
    ["Agent", quoted(run.agent)],
    ["Requester", quoted(run.actorId)],
    ["Provider", quoted(run.provider)],
    ["Started", moment(run.createdAt)],
    ["Session", run.sessionId && [quoted(run.sessionId), run.sharedSession && " (shared)"]],
    ["Retried from", record?.continues && runLink(record.continues.runId)],
    ["Retried as", successor && runLink(successor)],
    ["Handed to", record?.handoffs && quoted(record.handoffs.map(({ to }) => to).join(", then "))],
    ["Subagent of", record?.parent && runLink(record.parent.runId)],
    ["Subagents", subagents.length > 0 && subagents.map(({ runId, agent }) => runLink(runId, agent))],
    ["Metadata", tags.length > 0 && tags.map((q) => h("a", { href: hrefOf("runs", { q }) }, quoted(clip(q, 80))))],
    ["Constraints", constraints && quoted(clip(constraints, 1_000))]
  ])
}

/** @param {{ runId: string, me: Principal, next: InboxRun | undefined }} props */
export const RunPage = ({ runId, me, next }) => {
  const { story, problem, events, eventsProblem, refresh } = useRun(runId)
  const title = useRef(/** @type {HTMLHeadingElement | null} */ (null))
  useLayoutEffect(() => title.current?.focus({ preventScroll: true }), [story === undefined])
  const state = story && [runId, story.run.status, story.run.pendingCount, story.run.queued, story.run.stalled].join()
  useEffect(() => standing.set(state ?? ""), [state])
  if (story === undefined)
    return h("article", { class: "run" }, alert(problem) || h("p", { class: "empty" }, "Loading…"))

  const { run } = story
  const isInCharge =
    me.permissions.includes("approve") || (me.permissions.includes("start") && run.actorId === me.actorId)
  const isCancelling = isOpen(run) && events.some(({ kind }) => kind === "cancel.requested")
  const header = h(
    "header",
    null,
    h("p", { class: "eyebrow" }, "Task"),
    h(
      "div",
      { class: "title" },
      h("h2", { ref: title, tabIndex: -1, dir: "auto" }, clip(run.request.task.trim().split("\n")[0] || runId, 140)),
      h("span", { role: "status" }, isCancelling ? badge("Cancelling…", "warn") : statusBadge(run)),
      h(Cancel, { run, refresh, isOffered: isOpen(run) && isInCharge && !isCancelling })
    ),
    about(story, events)
  )
  const main = h(
    "div",
    { class: "stack" },
    happened(writesOf(story.records), story),
    isCancelling &&
      h(
        "p",
        { class: "notice warn" },
        "A write that has started cannot be called back. The run ends once its result is known."
      ),
    h(Requests, { story, me, next, refresh }),
    ending({ ...story, events, isInCharge, refresh }),
    block("Conversation", h(Conversation, { run }))
  )
  const side = h(
    "div",
    { class: "stack" },
    block("Budget", budgetUse(run)),
    block("Timeline", timeline(events), alert(eventsProblem))
  )
  return h("article", { class: "run" }, header, h("div", { class: "columns" }, main, side))
}
