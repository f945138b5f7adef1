import { shared } from "./ui/shared.js"

/**
 * All that the page shows is named by its address, such as `#/runs?status=failed&run=ID`.
 * @typedef {{ section: "inbox" | "runs" | "usage", query: Record<string, string | undefined> }} Route
 */

/** @returns {Route} */
const read = () => {
  const [path, ...query] = location.hash.split("?")
  const given = [...new URLSearchParams(query.join("?"))].filter(([, value]) => value !== "")
  return {
    section: path === "#/runs" ? "runs" : path === "#/usage" ? "usage" : "inbox",
    query: Object.fromEntries(given)
  }
}

export const route = shared(read())
addEventListener("hashchange", () => route.set(read()))

/**
 * Leaves out what is empty.
 * @param {Route["query"]} query
 */
export const queryText = (query) =>
  String(new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []))))

/** @type {(section: Route["section"], query?: Route["query"]) => string} */
export const hrefOf = (section, query = {}) => `#/${[section, queryText(query)].filter(Boolean).join("?")}`

/**
 * The present address with some of its query changed.
 * @param {Route["query"]} changes
 */
export const hrefWith = (changes) => hrefOf(route.get().section, { ...route.get().query, ...changes })
