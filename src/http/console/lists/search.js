/** @import { Route } from "../route.js" */

/**
 * "customer=c1, region=eu" as pairs. Other text is not metadata.
 * @param {string} text
 * @returns {Array<[key: string, value: string]> | undefined}
 */
export const metadataIn = (text) =>
  text.includes("=")
    ? text.split(/,(?=[^,=]+=)/).map((pair) => {
        const [key = "", ...value] = pair.split("=")
        return [key.trim(), value.join("=").trim()]
      })
    : undefined

/**
 * The start of a day such as "2030-01-31", or of a later one, in the reader's time zone.
 * @type {(day: string | undefined, later: number) => string | undefined}
 */
const startOf = (day, later) => {
  if (day === undefined) return undefined
  const date = new Date(`${day}T00:00`)
  if (Number.isNaN(date.setDate(date.getDate() + later))) throw new Error(`“${day}” is not a date`)
  return date.toISOString()
}

/**
 * What the server is asked for. The page's last day is included, and the server's `to` is not.
 * @param {Route["query"]} query
 */
export const filtersOf = ({ q = "", status, agent, actorId, sessionId, from, to }) => {
  const plain = Object.entries({ status, agent, actorId, sessionId, from: startOf(from, 0), to: startOf(to, 1) })
  const metadata = (metadataIn(q) ?? []).map(([key, value]) => [`metadata.${key}`, value])
  return new URLSearchParams([...plain.flatMap(([name, value]) => (value ? [[name, value]] : [])), ...metadata])
}
