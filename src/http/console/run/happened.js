import { h } from "preact"
import { hrefOf } from "../route.js"
import { fields, isBare } from "../ui/fields.js"
import { count, plural } from "../ui/format.js"
import { badge, disclosure, quoted } from "../ui/parts.js"
import { isOpen } from "../ui/status.js"
import { moment } from "../ui/time.js"

/** @import { Tone } from "../../../display/events.js" */
/** @import { Story } from "./useRun.js" */
/** @import { Fate, Write } from "./writes.js" */

/** @type {Record<Fate, [label: string, tone: Tone]>} */
const fates = {
  done: ["Took effect", "good"],
  not_done: ["Not done", "bad"],
  unknown: ["Unknown", "warn"],
  in_flight: ["Under way", "info"],
  waiting: ["Not yet", "plain"]
}

/**
 * Green or red only where it is true of every write.
 * @type {(writes: Array<Write>, story: Story) => Tone}
 */
const toneOf = (writes, { records }) => {
  const [only = "waiting", ...others] = new Set(writes.map(({ fate }) => fate))
  return others.length > 0 || records.unreadable.length > 0 ? "warn" : fates[only][1]
}

/** @type {(runId: string, name?: string) => import("preact").ComponentChildren} */
export const runLink = (runId, name) =>
  h("a", { href: hrefOf("runs", { run: runId }) }, name === undefined ? h("code", null, runId) : quoted(name))

/** @param {import("../../../quotas/contract.js").Taken} taken */
const quotaLine = ({ quota, key, window, amount, max, exceeds }) =>
  h(
    "p",
    { class: "why" },
    `${exceeds ? "Allowed to exceed" : "Counted against"} the quota `,
    quoted([quota, key && `for ${key}`, `(${window})`].filter(Boolean).join(" ")),
    `: ${count(amount)} of a limit of ${count(max)}`
  )

/**
 * @param {Write} write
 * @param {Story["run"]} run
 */
const item = ({ call, record, fate, why }, { runId, status }) => {
  const isCancelled = status === "cancelled"
  const { summary, tool, input, proposed, attempts, result, takes = [], approvals } = call
  const started = attempts.at(-1)
  const note = approvals.at(-1)?.answer?.note
  const hasOutput = result?.status === "completed" && result.output !== null
  const particulars = () => [
    summary && [h("p", { class: "muted" }, "Input of ", h("code", null, tool)), fields(input)],
    proposed !== undefined && [h("p", { class: "muted" }, "What the agent had proposed"), fields(proposed)],
    hasOutput && [h("p", { class: "muted" }, "Result"), fields(result.output)]
  ]
  return h(
    "li",
    { key: `${record.runId} ${call.callId}` },
    badge(...fates[fate]),
    h(
      "div",
      null,
      h("strong", null, summary ? quoted(summary) : h("code", null, tool)),
      h(
        "p",
        null,
        quoted(why),
        started && [why && " · ", moment(started)],
        record.runId !== runId &&
          (record.parent
            ? [" · by the subagent ", runLink(record.runId, record.agent)]
            : [" · in ", runLink(record.runId)])
      ),
      fate === "done" &&
        isCancelled &&
        h("p", { class: "notice warn" }, "Cancelling the run did not stop or undo this."),
      note && h("p", { class: "why" }, "Private note: ", quoted(note)),
      fate !== "not_done" && takes.map(quotaLine),
      !summary && !isBare(input) && fields(input),
      (summary || hasOutput || proposed !== undefined) && disclosure("Details", particulars)
    )
  )
}

/** @type {(writes: Array<Write>, story: Story) => string} */
const headline = (writes, { run, records }) => {
  const that = (/** @type {Fate} */ fate) => writes.filter((write) => write.fate === fate).length
  const parts = [
    that("done") > 0 && `${plural(that("done"), "write")} took effect`,
    that("unknown") > 0 && `${plural(that("unknown"), "write")} may have taken effect`,
    that("in_flight") > 0 && `${plural(that("in_flight"), "write")} under way`
  ].filter(Boolean)
  if (parts.length === 0 && records.unreadable.length > 0) return "Not all of its writes are known"
  if (parts.length === 0) return isOpen(run) ? "No write of this run has taken effect so far" : "No write took effect"
  return [...parts, ...(that("not_done") > 0 ? [`${that("not_done")} not done`] : [])].join(", ")
}

/**
 * What the run has changed in the world, from the harness's records and not from the model's words.
 * @type {(writes: Array<Write>, story: Story) => import("preact").ComponentChildren}
 */
export const happened = (writes, story) => {
  const { run, records } = story
  // What waits for approval has its own card just below.
  const listed = writes.filter(({ fate, why }) => fate !== "waiting" || why !== "")
  return h(
    "section",
    { class: `card happened ${toneOf(writes, story)}`, "aria-label": "What happened" },
    h("h3", { "aria-live": "polite" }, headline(writes, story)),
    records.unreadable.map((runId) =>
      h(
        "p",
        { class: "notice warn" },
        "The record of ",
        runLink(runId),
        " cannot be read, so its writes are not listed."
      )
    ),
    (run.status === "failed" || run.status === "limited") &&
      h("p", { class: "why" }, "If this run has been retried, what happened next is on the retry's page."),
    listed.length > 0 &&
      h(
        "ul",
        null,
        listed.map((write) => item(write, run))
      )
  )
}
