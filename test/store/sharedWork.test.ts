import { Effect, Exit, Scope } from "effect"
import { afterEach, describe, expect, it, vi } from "vitest"
import type { Query, Rows } from "../../src/store/sql/Database.js"
import { groupCommit } from "../../src/store/sql/groupCommit.js"
import { makePollingWatchers } from "../../src/store/sql/poller.js"
import { dialect } from "../../src/store/sql/sqlite.js"

describe("group commit", () => {
  it("takes what arrives together in one commit, and what arrives meanwhile in the next", async () => {
    const batches: Array<ReadonlyArray<number>> = []
    const late: Array<Promise<number>> = []
    const submit = groupCommit<number, number>({
      commit: async (items) => {
        if (batches.push(items) === 1) late.push(submit(4), submit(5))
        return items.map((item) => item * 10)
      },
      isWorthSplitting: () => true
    })
    expect(await Promise.all([1, 2, 3].map(submit))).toEqual([10, 20, 30])
    expect(await Promise.all(late)).toEqual([40, 50])
    expect(batches).toEqual([
      [1, 2, 3],
      [4, 5]
    ])
  })

  it("does not repeat a commit whose outcome is unknown", async () => {
    const commit = vi.fn().mockRejectedValueOnce("connection lost").mockResolvedValue(["done"])
    const submit = groupCommit<number, string>({ commit, isWorthSplitting: () => false })
    expect((await Promise.allSettled([1, 2].map(submit))).map(({ status }) => status)).toEqual(["rejected", "rejected"])
    expect(commit).toHaveBeenCalledTimes(1)
    expect(await submit(3)).toBe("done")
  })
})

describe("the poller", () => {
  afterEach(() => void vi.useRealTimers())

  const setUp = () => {
    vi.useFakeTimers()
    const read = vi.fn<(query: Query) => Promise<Rows>>().mockResolvedValue([])
    const watchers = makePollingWatchers({ dialect, read }, 200)
    const scope = Effect.runSync(Scope.make())
    const watch = (runId: string, onChange = vi.fn()) => {
      Effect.runSync(Scope.extend(watchers.watch({ tenantId: "t", runId }, onChange), scope))
      return onChange
    }
    return { read, watchers, watch, close: () => Effect.runSync(Scope.close(scope, Exit.void)) }
  }

  it("asks once for all runs, and keeps nothing when nothing is watched", async () => {
    const { read, watchers, watch, close } = setUp()
    expect(vi.getTimerCount()).toBe(0)
    for (const runId of ["a", "b", "b"]) watch(runId)
    await vi.advanceTimersByTimeAsync(400)
    expect(read).toHaveBeenCalledTimes(2)
    close()
    expect([vi.getTimerCount(), watchers.runs.size]).toEqual([0, 0])
  })

  it("goes on after a failed query and a listener that throws", async () => {
    const { read, watch } = setUp()
    read.mockRejectedValueOnce(new Error("connection lost")).mockResolvedValueOnce([[0, 7]])
    watch("a").mockImplementation(() => {
      throw new Error("a listener's fault")
    })
    const onChange = watch("a")
    await vi.advanceTimersByTimeAsync(600)
    expect(onChange.mock.calls).toEqual([[7]])
    expect(read).toHaveBeenCalledTimes(3)
  })

  it("does not report a run as gone when it was created during the query", async () => {
    const { read, watchers, watch } = setUp()
    const onChange = watch("a")
    read.mockImplementationOnce(async () => {
      watchers.notify({ tenantId: "t", runId: "a" }, 3)
      return [[0, 0]]
    })
    await vi.advanceTimersByTimeAsync(200)
    expect(onChange.mock.calls).toEqual([[3]])
  })
})
