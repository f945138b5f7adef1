import * as DateTime from "effect/DateTime"
import * as Schema from "effect/Schema"
import { readDecision } from "../agent/decision.js"
import { demandOnly, type Work } from "../agent/definition.js"
import type * as Policy from "../agent/Policy.js"
import { defining, demand } from "../contract/checks.js"
import { Count, Id } from "../contract/Identity.js"
import { nanoUsd, type Period, periods, type Windowed } from "./counters.js"

interface WindowOptions {
  /** A calendar hour, day or month, or all time. */
  readonly per: Period
  /** Where those begin and end, such as "Europe/Berlin". UTC when absent. */
  readonly timeZone?: string | undefined
}

export interface Options extends WindowOptions {
  readonly max: number
  /** `Policy.deny`, or `Policy.ask`, whose approval lets that one call exceed the quota. It denies when absent. */
  readonly whenReached?: Policy.Decision | undefined
}

/** A limit on what a tenant's calls add up to, over all runs. Quotas of one name share their counters. */
export interface Quota extends Windowed {
  readonly _tag: "Quota"
  readonly whenReached: Policy.Decision | undefined
}

export interface Take {
  readonly _tag: "Take"
  readonly quota: Quota
  readonly key: string
  readonly amount: number
}

export type Call<Input> = Omit<Policy.Call<Input>, "origins">

type Takes = Take | ReadonlyArray<Take> | undefined

/** What one call takes. It may be asked more than once, so it should change nothing. One that fails denies. */
export type Rule<Input, R = never> = (call: Call<Input>) => Takes | Work<Takes, R>

export interface ModelCost extends Windowed {
  readonly _tag: "ModelCost"
  readonly by: "tenant" | "actor"
}

const windowOf = ({ per, timeZone }: WindowOptions): Pick<Windowed, "per" | "zone"> => {
  demand(periods.includes(per), `per must be one of ${periods.join(", ")}`)
  return { per, zone: timeZone === undefined ? undefined : DateTime.zoneUnsafeMakeNamed(timeZone) }
}

const isCount = Schema.is(Count)

export const make = (name: string, options: Options): Quota =>
  defining(`Quota ${name}`, () => {
    const { max, whenReached } = options
    Schema.validateSync(Id)(name)
    demandOnly(["max", "per", "timeZone", "whenReached"], options)
    demand(isCount(max), "max must be a whole number, 0 or more")
    demand(!whenReached || readDecision(whenReached).verdict !== "allow", "whenReached must deny or ask")
    return { _tag: "Quota", name, max, ...windowOf(options), whenReached }
  })

/** Each `key` has a counter of its own. Without one, the tenant has a single counter. The amount is 1 when absent. */
export const take = (quota: Quota, options: { readonly key?: string | number; readonly amount?: number } = {}): Take =>
  defining("Quota.take", () => {
    demand(quota?._tag === "Quota", "the quota must come from Quota.make")
    demandOnly(["key", "amount"], options)
    // A field that is there and undefined is a slip, and must not count as one cent or as another customer.
    const { key, amount } = { key: "", amount: 1, ...options }
    demand(typeof key === "string" || Number.isFinite(key), `the key for ${quota.name} must be text or a number`)
    demand(isCount(amount), `the amount for ${quota.name} must be a whole number, 0 or more`)
    return { _tag: "Take", quota, key: String(key), amount }
  })

const MAX_USD = 9_000_000

/** Caps what models cost for each tenant, or for each of its users. Give it to `Harness.layerWith`. */
export const modelCost = (
  options: WindowOptions & { readonly usd: number; readonly by?: ModelCost["by"] | undefined }
): ModelCost =>
  defining("Quota.modelCost", () => {
    const { usd, by = "tenant" } = options
    demandOnly(["usd", "per", "timeZone", "by"], options)
    demand(typeof usd === "number" && usd >= 0 && usd <= MAX_USD, `usd must be from 0 to ${MAX_USD}`)
    demand(by === "tenant" || by === "actor", 'by must be "tenant" or "actor"')
    return { _tag: "ModelCost", name: `model cost per ${by}`, max: nanoUsd(usd), ...windowOf(options), by }
  })
