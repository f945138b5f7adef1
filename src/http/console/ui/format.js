import { dollarFormat } from "../display.js"

/** @param {number} amount */
export const count = (amount) => amount.toLocaleString("en")

/** @type {(amount: number, noun: string) => string} */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`

/** @param {number} amount */
export const dollars = (amount) => amount.toLocaleString("en-US", dollarFormat)

/** @param {number} millis */
export const duration = (millis) => {
  if (millis < 1_000) return `${Math.round(millis)} ms`
  if (millis < 120_000) return `${Number((millis / 1_000).toFixed(1))} s`
  return millis < 7_200_000 ? `${Math.round(millis / 60_000)} min` : `${count(Math.round(millis / 3_600_000))} h`
}

/** @type {(text: string, length: number) => string} */
export const clip = (text, length) =>
  text.length > length ? `${[...text.slice(0, length)].slice(0, -1).join("")}…` : text

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1)
