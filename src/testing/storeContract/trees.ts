import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import type { RunRow } from "../../store/RunStore.js"
import { type Checks, creation, following, range, runIds, together } from "./support.js"

export const treeChecks: Checks = {
  "lists a child only under its root, and never as due or queued": Effect.fnUntraced(function* (store, tenantId) {
    const waiting: Partial<RunRow> = { agent: tenantId, pending: 1, dueAt: 1, queued: true }
    yield* store.append(creation(tenantId, "root", waiting))
    yield* store.append(creation(tenantId, "lone"))
    const child = creation(tenantId, "child", { ...waiting, rootId: "root" })
    yield* store.append(child)
    yield* store.append(following(child))
    yield* store.append(creation(tenantId, "grandchild", { rootId: "root" }))
    const page = { tenantId, limit: 10 }
    equal(runIds(yield* store.list(page)), ["root", "lone"])
    for (const filter of [{ pending: true }, { agent: tenantId }]) {
      equal(runIds(yield* store.list({ ...page, ...filter })), ["root"])
      equal(yield* store.list({ ...page, ...filter, rootId: "root" }), [following(child).row])
    }
    equal(runIds(yield* store.list({ ...page, rootId: "root" })), ["grandchild", "child"])
    equal(yield* store.list({ ...page, tenantId: `${tenantId}-other`, rootId: "root" }), [])
    equal(runIds(yield* store.due({ now: 1, limit: 10, agents: [tenantId] })), ["root"])
    equal(yield* store.queue({ ...page, agents: [tenantId] }), ["root"])
    equal(yield* store.queueLengths(tenantId), new Map([[tenantId, 1]]))
  }),

  "removes a child only with its root, and keeps every id": Effect.fnUntraced(function* (store, tenantId) {
    const treeIn = (tenant: string, root: string, status: RunRow["status"]) => [
      creation(tenant, root, { status }),
      creation(tenant, `${root}.child`, { status: "succeeded", rootId: root })
    ]
    const [open, ended] = [treeIn(tenantId, "a", "running"), treeIn(tenantId, "b", "failed")]
    const kept = [...open, ...treeIn(`${tenantId}-other`, "b", "failed")]
    yield* Effect.forEach([...kept, ...ended], store.append)
    equal(yield* store.remove({ tenantId, runId: "b.child", includeOpen: true }), { removed: 0, spared: 0 })
    equal(yield* store.remove({ tenantId }), { removed: 1, spared: 1 })
    for (const { row } of kept) equal((yield* store.load(row))?.row, row)
    for (const { row } of ended) {
      equal(yield* store.load(row), undefined)
      equal(yield* store.append(creation(tenantId, row.runId)), "deleted")
    }
  }),

  "leaves no child behind that was being created while its root was removed": Effect.fnUntraced(
    function* (store, tenantId) {
      for (const rootId of range(10).map(String)) {
        yield* store.append(creation(tenantId, rootId))
        const spawn = (n: number) => store.append(creation(tenantId, `${rootId}.${n}`, { rootId }))
        const removal = store.remove({ tenantId, runId: rootId, includeOpen: true })
        yield* together([Effect.asVoid(removal), Effect.asVoid(Effect.forEach(range(3), spawn))])
        equal(yield* spawn(3), "deleted")
        equal(yield* store.list({ tenantId, rootId, limit: 10 }), [])
      }
    }
  )
}
