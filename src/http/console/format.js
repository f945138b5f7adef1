import { dollarFormat } from "./display.js"
import { h } from "./dom.js"

/** @import { RunSummary } from "../../index.js" */

/** @param {number} amount */
export const count = (amount) => amount.toLocaleString("en")

/** @param {number} amount */
export const dollars = (amount) => amount.toLocaleString("en-US", dollarFormat)

/** @param {number} millis */
export const duration = (millis) => {
  if (millis < 1_000) return `${Math.round(millis)} ms`
  return millis < 120_000 ? `${Number((millis / 1_000).toFixed(1))} s` : `${Math.round(millis / 60_000)} min`
}

/**
 * @param {string} text
 * @param {number} length
 */
export const clip = (text, length) =>
  text.length > length ? `${[...text.slice(0, length)].slice(0, -1).join("")}…` : text

/** @param {RunSummary} run */
export const isOpen = ({ status }) => status === "running" || status === "waiting_for_approval"

/** @param {string} name */
export const inWords = (name) => name.replaceAll("_", " ")

const relative = new Intl.RelativeTimeFormat("en", { style: "short" })

/** @param {string} iso */
const fromNow = (iso) => {
  const minutes = Math.trunc((Date.parse(iso) - Date.now()) / 60_000)
  if (minutes === 0) return Date.parse(iso) > Date.now() + 5_000 ? "in under a minute" : "just now"
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute")
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.trunc(minutes / 60), "hour")
  return relative.format(Math.trunc(minutes / (24 * 60)), "day")
}

/** @param {string} iso */
export const moment = (iso) =>
  h("time", { class: "relative", datetime: iso, title: new Date(iso).toLocaleString() }, fromNow(iso))

export const refreshMoments = () => {
  for (const time of document.querySelectorAll("time.relative")) {
    time.textContent = fromNow(time.getAttribute("datetime") ?? "")
  }
}

/** @type {Record<RunSummary["status"], [label: string, tone: string]>} */
export const statuses = {
  running: ["Running", "info"],
  waiting_for_approval: ["Waiting", "warn"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  limited: ["Over budget", "bad"]
}

/**
 * @param {string} label
 * @param {string} tone
 */
export const badge = (label, tone) => h("span", { class: `badge ${tone}` }, label)

/** @param {RunSummary} run */
export const statusBadge = ({ status, queued, stalled }) => {
  if (stalled !== undefined) return badge("Stalled", "bad")
  return queued ? badge("Queued", "plain") : badge(...statuses[status])
}
