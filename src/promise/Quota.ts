import { Quota as Core } from "../index.js"
import type { Call } from "./Policy.js"
import type { Shapes } from "./shapes.js"
import type { MaybePromise } from "./types.js"

export interface Quota {
  readonly _tag: "Quota"
  readonly name: string
  readonly max: number
}

export interface Take {
  readonly _tag: "Take"
}

export interface ModelCost {
  readonly _tag: "ModelCost"
}

/** What one call takes. It may be asked more than once, so it should change nothing. One that throws denies. */
export type Rule<Input> = (call: Call<Input>) => MaybePromise<Take | ReadonlyArray<Take> | undefined>

/** A limit on what a tenant's calls add up to, over all runs. */
export const make: (name: string, options: Shapes["QuotaOptions"]) => Quota = Core.make

/** Each `key` has a counter of its own. The amount is 1 when absent. */
export const take = (quota: Quota, options?: { readonly key?: string | number; readonly amount?: number }): Take =>
  Core.take(quota as Core.Quota, options)

/** Caps what models cost for each tenant, or for each of its users. Give it to `createHarness`. */
export const modelCost: (options: Shapes["ModelCostOptions"]) => ModelCost = Core.modelCost
