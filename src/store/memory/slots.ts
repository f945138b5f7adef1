import * as Effect from "effect/Effect"
import type { RunKey } from "../../contract/Identity.js"
import { hasLiveLease } from "../lease.js"
import type { RunRow, Service, SlotRequest } from "../RunStore.js"

interface Slot {
  readonly ownerBefore: number | null
  readonly until: number
}

const isHeld = ({ ownerBefore, until }: Slot, row: RunRow | undefined, now: number): boolean =>
  (row !== undefined && hasLiveLease(row, now)) || ((row?.owner ?? null) === ownerBefore && until > now)

export const makeSlots = (rowOf: (key: RunKey) => RunRow | undefined): Pick<Service, "takeSlots" | "releaseSlot"> => {
  /** By tenant, then by run. */
  const tenants = new Map<string, Map<string, Slot>>()

  const take = ({ tenantId, runIds, limit, now, until }: SlotRequest): Array<string> => {
    const slots = tenants.get(tenantId) ?? new Map<string, Slot>()
    for (const [runId, slot] of slots) if (!isHeld(slot, rowOf({ tenantId, runId }), now)) slots.delete(runId)
    const granted = runIds.filter((runId) => !slots.has(runId)).slice(0, Math.max(0, limit - slots.size))
    for (const runId of granted) slots.set(runId, { ownerBefore: rowOf({ tenantId, runId })?.owner ?? null, until })
    if (slots.size > 0) tenants.set(tenantId, slots)
    return granted
  }

  return {
    takeSlots: (request) => Effect.sync(() => take(request)),
    releaseSlot: ({ tenantId, runId }, until) =>
      Effect.sync(() => {
        const slots = tenants.get(tenantId)
        if (slots?.get(runId)?.until === until) slots.delete(runId)
        if (slots?.size === 0) tenants.delete(tenantId)
      })
  }
}
