import { h } from "preact"
import { hrefOf, queryText } from "../route.js"
import { ApiError, get, runPath } from "../server/api.js"
import { dollars, plural } from "../ui/format.js"
import { quoted } from "../ui/parts.js"
import { QueryForm, queryChoice, queryField } from "../ui/queryForm.js"
import { statusBadge, statuses } from "../ui/status.js"
import { list, loadPages, useListing } from "./list.js"
import { filtersOf, metadataIn } from "./search.js"

/** @import { RunSummary } from "../../../index.js" */
/** @import { Route } from "../route.js" */
/** @import { Pages, Row } from "./list.js" */

/** @type {(query: Route["query"], pages: number, signal: AbortSignal) => Promise<Pages<RunSummary>>} */
const search = async (query, pages, signal) => {
  if (query.q === undefined || metadataIn(query.q)) return loadPages("runs", filtersOf(query), pages, signal)
  try {
    return { runs: [await get(runPath(query.q), signal)], hasMore: false }
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return { runs: [], hasMore: false }
    throw error
  }
}

/** @type {(run: RunSummary) => Row} */
const rowOf = (run) => {
  const { runId, task, stalled, writes, costUsd, costPartial } = run
  const cost = costUsd === undefined ? "" : ` · model cost ${costPartial ? "over " : ""}${dollars(costUsd)}`
  const changed = writes > 0 ? h("b", null, `${plural(writes, "write")} took effect`) : "No confirmed write"
  return { title: task || runId, badge: statusBadge(run), text: stalled, aside: [changed, " · ", quoted(runId), cost] }
}

/** @param {Route["query"]} query */
const filters = (query) => {
  const { run, q, ...others } = query
  const inUse = Object.keys(others).length
  return h(
    QueryForm,
    { name: "Runs", values: query },
    h("input", { name: "q", type: "search", "aria-label": "Search", placeholder: "Run id, or customer=c1" }),
    h(
      "details",
      null,
      h("summary", null, inUse > 0 ? `Filters (${inUse})` : "Filters"),
      h(
        "div",
        { class: "pairs" },
        queryChoice("Status", "status", [
          ["", "Any"],
          ...Object.entries(statuses).map(([status, [label]]) => /** @type {[string, string]} */ ([status, label]))
        ]),
        queryField("Agent", "agent"),
        queryField("Requester", "actorId"),
        queryField("Session", "sessionId"),
        queryField("Started from", "from", "date"),
        queryField("Until", "to", "date")
      )
    ),
    (q !== undefined || inUse > 0) && h("a", { class: "clear", href: hrefOf("runs", { run }) }, "Clear")
  )
}

/** @param {{ query: Route["query"] }} props */
export const Runs = ({ query }) => {
  const listing = useListing(queryText({ ...query, run: undefined }), (pages, signal) => search(query, pages, signal))
  const isId = query.q !== undefined && metadataIn(query.q) === undefined
  const nothing = isId ? "No run has this id. To search metadata, write key=value." : "There are no such runs."
  return list({ title: "Runs", nothing, listing, rowOf, filters: filters(query) })
}
