/** @import { Route } from "../route.js" */

/** @typedef {{ from: string, to: string, by: string }} Period Days in UTC, as the store counts them. Both are included. */

const DAY_MILLIS = 86_400_000
const MOST_DAYS = 1_100

/** @param {number} millis */
const dayAt = (millis) => new Date(millis).toISOString().slice(0, 10)

/** @param {string} day */
export const dayAfter = (day) => dayAt(Date.parse(day) + DAY_MILLIS)

/**
 * This month, or one so many months before it.
 * @param {number} back
 */
export const month = (back) => {
  const now = new Date()
  const start = (/** @type {number} */ later) => Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back + later)
  return { from: dayAt(start(0)), to: dayAt(start(1) - DAY_MILLIS) }
}

/** @type {(query: Route["query"]) => Period} */
export const periodOf = ({ from = month(0).from, to = month(0).to, by = "day" }) => ({ from, to, by })

/**
 * Throws on a period that cannot be shown.
 * @param {Period} period
 */
export const daysIn = ({ from, to }) => {
  const notADate = [from, to].find((day) => Number.isNaN(Date.parse(day)) || dayAt(Date.parse(day)) !== day)
  if (notADate !== undefined) throw new Error(`“${notADate}” is not a date`)
  const length = (Date.parse(to) - Date.parse(from)) / DAY_MILLIS + 1
  if (length < 1) throw new Error("The period ends before it starts")
  if (length > MOST_DAYS) throw new Error("Choose a period of three years at most")
  return Array.from({ length }, (_, index) => dayAt(Date.parse(from) + index * DAY_MILLIS))
}

const dayFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" })

/** @param {string} day */
export const dayName = (day) => dayFormat.format(new Date(day))
