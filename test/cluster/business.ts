import { appendFileSync, existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import type { Refund } from "../../examples/support-ops/Ledger.js"

export const tenants = ["acme", "globex", "initech", "umbrella"]

/** Run `n` has order `n` to itself. */
export const tenantOf = (n: number) => tenants[n % tenants.length] as string
export const keyOf = (n: number) => ({ tenantId: tenantOf(n), runId: `run-${n}` })
export const tokenOf = (tenantId: string, actorId: "sam" | "kim") => `${tenantId}.${actorId}`

export const orders = Array.from({ length: 1_000 }, (_, n) => ({
  tenantId: tenantOf(n),
  orderId: String(n),
  item: "Standing desk",
  totalCents: 89_900
}))

/** The outside world. It pays whatever it is sent, and takes no lock that a frozen runner could keep. */
export const openLedger = (folder: string) => ({
  add: (refund: Refund) => appendFileSync(join(folder, refund.orderId), `${JSON.stringify(refund)}\n`),
  refundsOf: (orderId: string | number): Array<Refund> => {
    const file = join(folder, String(orderId))
    const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : []
    return lines.map((line) => JSON.parse(line))
  }
})
