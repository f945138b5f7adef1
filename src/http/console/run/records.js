import { ApiError, get, runPath } from "../server/api.js"

/** @import { AuditRecord, RunSnapshot } from "../../../index.js" */

/**
 * The audit records that tell what a run has done.
 * @typedef {object} Records
 * @property {Array<AuditRecord>} own The run's, then its subagents'.
 * @property {Array<AuditRecord>} earlier Of the runs that it was retried from, oldest first, with their subagents'.
 * @property {Array<string>} unreadable The ids of those that are deleted or damaged.
 */

/** @type {(run: RunSnapshot, signal: AbortSignal, previous: Records | undefined) => Promise<Records>} */
export const loadRecords = async (run, signal, previous) => {
  /** @type {Array<string>} */
  const unreadable = []

  /** @type {(runId: string) => Promise<AuditRecord>} */
  const read = (runId) => get(`${runPath(runId)}/audit`, signal)

  /** @type {(runId: string) => Promise<Array<AuditRecord>>} */
  const treeIfReadable = (runId) =>
    read(runId).then(treeOf, (error) => {
      if (!(error instanceof ApiError && [404, 500].includes(error.status))) throw error
      unreadable.push(runId)
      return []
    })

  /** @type {(record: AuditRecord) => Promise<Array<AuditRecord>>} */
  const treeOf = async (record) => {
    const children = record.calls.flatMap(({ child }) => child?.runId ?? [])
    return [record, ...(await Promise.all(children.map(treeIfReadable))).flat()]
  }

  /** @type {(record: AuditRecord | undefined) => Promise<Array<AuditRecord>>} */
  const before = async (record) => {
    if (record?.continues === undefined) return []
    const tree = await treeIfReadable(record.continues.runId)
    return [...(await before(tree[0])), ...tree]
  }

  // A subagent can act without a word in its parent's journal.
  const [known] = previous?.own ?? []
  if (previous && known?.head.hash === run.head.hash && known.calls.every(({ child }) => !child)) return previous
  const own = await treeOf(await read(run.runId))
  return { own, earlier: await before(own[0]), unreadable }
}
