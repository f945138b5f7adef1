import { h } from "preact"
import { shared } from "./shared.js"

const second = shared(0)
setInterval(() => document.hidden || second.set(second.get() + 1), 1_000)

/** The time, for a component that is to be drawn again each second. */
export const useNow = () => {
  second.use()
  return Date.now()
}

const date = /** @type {const} */ ({ day: "numeric", month: "short", year: "numeric", timeZoneName: "short" })
const dayFormat = new Intl.DateTimeFormat("en-GB", { ...date, weekday: "short" })
const momentFormat = new Intl.DateTimeFormat("en-GB", { ...date, hour: "2-digit", minute: "2-digit" })
const clockFormat = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" })
const relative = new Intl.RelativeTimeFormat("en", { style: "short" })

/** With the reader's time zone, so it also changes when the clocks do. */
export const dayOf = (/** @type {string} */ iso) => dayFormat.format(new Date(iso))

/** Only for use under the `dayOf` the same time. */
export const clockTime = (/** @type {string} */ iso) => h("time", { dateTime: iso }, clockFormat.format(new Date(iso)))

/** @param {string} iso */
export const moment = (iso) => h("time", { dateTime: iso }, momentFormat.format(new Date(iso)))

/** @param {number} millis */
const inWords = (millis) => {
  const minutes = Math.trunc(millis / 60_000)
  if (minutes === 0) return millis > 5_000 ? "in under a minute" : "just now"
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute")
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.trunc(minutes / 60), "hour")
  return relative.format(Math.trunc(minutes / (24 * 60)), "day")
}

/** @param {{ iso: string }} props */
const FromNow = ({ iso }) =>
  h("time", { dateTime: iso, title: momentFormat.format(new Date(iso)) }, inWords(Date.parse(iso) - useNow()))

/** @param {string} iso */
export const fromNow = (iso) => h(FromNow, { iso })
