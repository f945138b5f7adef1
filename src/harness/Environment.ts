import type { Lines } from "../quotas/Lines.js"
import type { ModelCost } from "../quotas/Quota.js"
import type * as RunStore from "../store/RunStore.js"
import type { Redactor } from "../trust/redaction.js"
import type { Chain } from "./journal/chain.js"
import type { VerifiedRuns } from "./journal/VerifiedRuns.js"
import type { PriceList } from "./prices.js"
import type { ResolvedLimits } from "./settings.js"

/** What every operation of one harness shares. */
export interface Environment {
  readonly store: RunStore.Service
  readonly chain: Chain
  readonly verified: VerifiedRuns
  readonly limits: ResolvedLimits
  readonly prices: PriceList
  readonly quotas: ReadonlyArray<ModelCost>
  readonly quotaLines: Lines
  readonly redact: ReadonlyArray<Redactor>
  readonly captureContent?: boolean | undefined
}
