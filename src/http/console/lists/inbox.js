import { kinds, titleOf } from "../pending/kinds.js"
import { badge } from "../ui/parts.js"
import { statusBadge } from "../ui/status.js"
import { list, loadPages, useListing } from "./list.js"

/** @import { InboxRun } from "../../../contract/RunView.js" */
/** @import { Listing, Row } from "./list.js" */

/** @returns {Listing<InboxRun>} */
export const useInbox = () =>
  useListing("inbox", (pages, signal) => loadPages("inbox", new URLSearchParams(), pages, signal))

/** @type {(run: InboxRun) => Row} */
const rowOf = (run) => {
  const [first, ...others] = run.pending
  if (run.corrupt) return { title: run.runId, badge: badge("Corrupt", "bad"), text: run.corrupt }
  if (first === undefined) return { title: run.task || run.runId, badge: statusBadge(run), text: run.stalled }
  const { label, tone } = kinds[first.kind]
  const aside = others.length > 0 && `and ${others.length} more to answer`
  return { title: titleOf(first), badge: badge(label, tone), text: `Task: ${run.task}`, aside }
}

/** @param {{ inbox: Listing<InboxRun> }} props */
export const Inbox = ({ inbox }) =>
  list({ title: "Inbox", nothing: "Nothing is waiting for an answer.", listing: inbox, rowOf })
