import { badge } from "./parts.js"

/** @import { RunSummary } from "../../../index.js" */
/** @import { Tone } from "../../../display/events.js" */

/**
 * A run "succeeds" when the agent gives its answer, even if every write was refused. So that is not green.
 * @type {Record<RunSummary["status"], [label: string, tone: Tone]>}
 */
export const statuses = {
  running: ["Running", "info"],
  waiting_for_approval: ["Waiting", "warn"],
  succeeded: ["Finished", "plain"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  limited: ["Over a limit", "bad"]
}

/** @param {Pick<RunSummary, "status">} run */
export const isOpen = ({ status }) => status === "running" || status === "waiting_for_approval"

/** @param {RunSummary} run */
export const statusBadge = ({ status, queued, stalled }) => {
  if (stalled !== undefined) return badge("Stalled", "bad")
  return queued ? badge("Queued", "plain") : badge(...statuses[status])
}
