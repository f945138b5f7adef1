import { get, sleep, untilVisible } from "./api.js"
import { fill, h, messageOf, quoted } from "./dom.js"
import { badge, clip, moment, statusBadge, statuses } from "./format.js"
import { kinds } from "./pending.js"

/** @import { RunSummary } from "../../index.js" */
/** @import { InboxItem } from "../bodies.js" */

const POLL_MILLIS = 4_000
const PAGE_SIZE = 25

/**
 * @param {import("./dom.js").Child} title
 * @param {Node} label
 * @param {RunSummary} run
 * @param {string} [summary]
 */
const rowOf = (title, label, run, summary) => [
  h("span", { class: "row-head" }, h("strong", {}, title), label),
  summary && h("span", { class: "row-text", dir: "auto" }, clip(summary, 160)),
  h("span", { class: "muted" }, quoted(run.actorId), " · ", quoted(run.agent), " · ", moment(run.updatedAt))
]

/** @param {RunSummary | InboxItem} run */
const describe = (run) => {
  if (!("pending" in run)) return rowOf(quoted(run.runId), statusBadge(run), run, run.stalled)
  const [first, ...others] = run.pending
  if (run.corrupt) return rowOf(quoted(run.runId), badge("Corrupt", "bad"), run, run.corrupt)
  if (first === undefined) return rowOf(quoted(run.runId), statusBadge(run), run, run.stalled ?? run.task)
  const title = ("tool" in first ? first.tool : "Model call") + (others.length > 0 ? ` +${others.length}` : "")
  return rowOf(h("code", {}, title), badge(kinds[first.kind].label, kinds[first.kind].tone), run, run.task)
}

/** @param {Event} event */
const moveByArrow = (event) => {
  if (!(event instanceof KeyboardEvent) || !["ArrowDown", "ArrowUp"].includes(event.key)) return
  const row = document.activeElement?.closest("li")
  const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling
  next?.querySelector("a")?.focus()
  event.preventDefault()
}

/**
 * The inbox or the run list, kept up to date. With `onCount` it is, even while another list is shown.
 * @param {"inbox" | "runs"} section
 * @param {AbortSignal} signal
 * @param {(count: string) => void} [onCount]
 */
export const runList = (section, signal, onCount) => {
  let pages = 1
  let latestRequest = 0
  let shown = ""
  /** @type {string | undefined} */
  let openRunId

  const rows = h("ul", { class: "rows", onkeydown: moveByArrow })
  const problem = h("p", { class: "notice bad", role: "alert" })
  const nothing = section === "inbox" ? "Nothing is waiting for an answer." : "There are no such runs."
  const empty = h("p", { class: "empty", hidden: true }, nothing)
  const more = h("button", { class: "more", hidden: true, onclick: () => refresh(pages + 1) }, "Show more")
  const filter = h(
    "select",
    { "aria-label": "Status", hidden: section === "inbox", onchange: () => refresh(1) },
    h("option", { value: "" }, "Any status"),
    Object.entries(statuses).map(([value, [label]]) => h("option", { value }, label))
  )
  const title = section === "inbox" ? "Inbox" : "Runs"
  const head = h("div", { class: "list-head" }, h("h1", {}, title), filter)
  const element = h("section", { class: "list", "aria-label": title, hidden: true }, head, problem, rows, empty, more)

  const markOpen = () => {
    for (const link of rows.querySelectorAll("a")) link.ariaCurrent = link.dataset.run === openRunId ? "true" : null
  }

  /** @param {Array<RunSummary | InboxItem>} runs */
  const draw = (runs) => {
    const focused = [...rows.querySelectorAll("a")].find((link) => link === document.activeElement)?.dataset.run
    const links = runs.map((run) =>
      h("a", { href: `#/${section}?${new URLSearchParams({ run: run.runId })}`, "data-run": run.runId }, describe(run))
    )
    fill(
      rows,
      links.map((link) => h("li", {}, link))
    )
    links.find((link) => link.dataset.run === focused)?.focus()
    markOpen()
  }

  const load = async () => {
    const query = new URLSearchParams({ limit: String(PAGE_SIZE), ...(filter.value && { status: filter.value }) })
    /** @type {Array<RunSummary | InboxItem>} */
    const runs = []
    for (let page = 0; page < pages; page++) {
      const answer = await get(`${section}?${query}`, signal)
      runs.push(...answer.runs)
      if (answer.nextCursor === undefined) return { runs, hasMore: false }
      query.set("cursor", answer.nextCursor)
    }
    return { runs, hasMore: true }
  }

  const refresh = async (wanted = pages) => {
    pages = wanted
    if (element.hidden && onCount === undefined) return
    const request = ++latestRequest
    try {
      const { runs, hasMore } = await load()
      if (request !== latestRequest) return
      fill(problem)
      empty.hidden = runs.length > 0
      more.hidden = !hasMore
      onCount?.(`${runs.length}${hasMore ? "+" : ""}`)
      const fresh = JSON.stringify(runs)
      if (fresh !== shown) draw(runs)
      shown = fresh
    } catch (error) {
      fill(problem, messageOf(error))
    }
  }

  const poll = async () => {
    while (!signal.aborted) {
      await refresh()
      await sleep(POLL_MILLIS)
      await untilVisible()
    }
  }
  poll()

  /**
   * @param {boolean} visible
   * @param {string | undefined} runId
   */
  const show = (visible, runId) => {
    const appears = visible && element.hidden
    element.hidden = !visible
    openRunId = runId
    markOpen()
    if (appears) refresh()
  }

  return { element, refresh, show }
}
