import { h } from "preact"
import { useEffect, useRef } from "preact/hooks"
import { hrefWith, route } from "../route.js"
import { get } from "../server/api.js"
import { useLoaded } from "../server/useLoaded.js"
import { clip } from "../ui/format.js"
import { alert, button, quoted } from "../ui/parts.js"
import { shared } from "../ui/shared.js"
import { fromNow } from "../ui/time.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { RunSummary } from "../../../index.js" */

/**
 * @template Run
 * @typedef {{ runs: Array<Run>, hasMore: boolean }} Pages
 */
/**
 * @template Run
 * @typedef {{ data?: Pages<Run>, problem?: string, showMore: () => void }} Listing
 */
/** @typedef {{ title: string, badge: Children, text?: string, aside?: Children }} Row */

const PAGE_SIZE = 25

/** Where the open run stands. The lists follow a change in it at once. */
export const standing = shared("")

/**
 * @template Run
 * @param {"inbox" | "runs"} path
 * @param {URLSearchParams} filters
 * @param {number} pages
 * @param {AbortSignal} signal
 * @returns {Promise<Pages<Run>>}
 */
export const loadPages = async (path, filters, pages, signal) => {
  const query = new URLSearchParams([...filters, ["limit", String(PAGE_SIZE)]])
  const runs = []
  for (let page = 0; page < pages; page++) {
    const answer = await get(`${path}?${query}`, signal)
    runs.push(...answer.runs)
    if (answer.nextCursor === undefined) return { runs, hasMore: false }
    query.set("cursor", answer.nextCursor)
  }
  return { runs, hasMore: true }
}

/**
 * A list that is kept up to date, and grows by a page on request.
 * @template Run
 * @param {string} key
 * @param {(pages: number, signal: AbortSignal) => Promise<Pages<Run>>} load
 * @returns {Listing<Run>}
 */
export const useListing = (key, load) => {
  const wanted = useRef({ key, pages: 1 })
  if (wanted.current.key !== key) wanted.current = { key, pages: 1 }
  const { data, problem, refresh } = useLoaded(
    key,
    (signal) => load(wanted.current.pages, signal),
    () => true
  )
  useEffect(refresh, [standing.use()])
  const showMore = () => {
    wanted.current.pages++
    refresh()
  }
  return { data, problem, showMore }
}

/** @param {KeyboardEvent} event */
const moveByArrow = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return
  const row = document.activeElement?.closest("li")
  const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling
  next?.querySelector("a")?.focus()
  event.preventDefault()
}

/** @type {(run: RunSummary, row: Row) => Children} */
const item = ({ runId, actorId, agent, updatedAt }, { title, badge, text, aside }) =>
  h(
    "li",
    { key: runId },
    h(
      "a",
      { href: hrefWith({ run: runId }), "aria-current": runId === route.get().query.run ? "true" : undefined },
      h("span", { class: "row-head" }, h("strong", { class: "row-text", dir: "auto" }, clip(title, 160)), badge),
      text && h("span", { class: "row-text", dir: "auto" }, clip(text, 160)),
      aside && h("span", { class: "muted" }, aside),
      h("span", { class: "muted" }, quoted(actorId), " · ", quoted(agent), " · ", fromNow(updatedAt))
    )
  )

/**
 * @template {RunSummary} Run
 * @param {{ title: string, nothing: string, listing: Listing<Run>, rowOf: (run: Run) => Row, filters?: Children }} list
 */
export const list = ({ title, nothing, listing: { data, problem, showMore }, rowOf, filters }) =>
  h(
    "section",
    { class: "list", "aria-label": title },
    h("div", { class: "list-head" }, h("h1", null, title), filters),
    alert(problem),
    h(
      "ul",
      { class: "rows", onKeyDown: moveByArrow },
      data?.runs.map((run) => item(run, rowOf(run)))
    ),
    !problem && !data?.runs.length && h("p", { class: "empty" }, data ? nothing : "Loading…"),
    data?.hasMore && button("Show more", showMore, { class: "more" })
  )
