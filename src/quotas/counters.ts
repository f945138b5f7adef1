import * as DateTime from "effect/DateTime"
import { digest } from "../lifecycle/digest.js"
import type { Counter } from "./contract.js"

export const periods = ["hour", "day", "month", "ever"] as const
export type Period = (typeof periods)[number]

export interface Windowed {
  readonly name: string
  readonly max: number
  readonly per: Period
  readonly zone: DateTime.TimeZone | undefined
}

/** Counters hold whole numbers, so cost is counted in billionths of a dollar. */
export const NANO_PER_USD = 1e9

export const nanoUsd = (usd: number): number => Math.round(usd * NANO_PER_USD)

const windowAt = ({ per, zone }: Windowed, now: number): string => {
  if (per === "ever") return per
  const local = DateTime.formatIsoOffset(
    zone ? DateTime.unsafeMakeZoned(now, { timeZone: zone }) : DateTime.unsafeMake(now)
  )
  // The offset tells apart the two hours that have one name when the clocks go back.
  if (per === "hour") return `${local.slice(0, 13)}:00${local.slice(23)}`
  return local.slice(0, per === "day" ? 10 : 7)
}

export const counterAt = (quota: Windowed, key: string, now: number): Counter => ({
  quota: quota.name,
  key,
  window: windowAt(quota, now),
  max: quota.max
})

/** The store's name for it. It holds no key, so it names no customer. By its window, the store knows when it is over. */
export const idOf = ({ quota, key, window }: Counter): string => `${window}/${digest(quota, key, window)}`
