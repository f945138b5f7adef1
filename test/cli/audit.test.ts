import { describe, expect, it } from "@effect/vitest"
import * as Redacted from "effect/Redacted"
import { jsonLines, scene, tamper, withoutApp } from "./support.js"

describe("audit", () => {
  it("shows who asked and who approved, and exports the same record", async () => {
    const { cli, json, paused } = scene()
    await cli(`approve r1 ${await paused()} --actor kim --reason checked --resume`)
    const story = /requested │ by sam.*"cents":18000.*ask, by rule pay.*approved +│ by kim.*: checked.*succeeded/s
    expect((await cli("audit show r1", withoutApp)).stdout).toMatch(story)
    expect(jsonLines((await cli("audit export")).stdout)).toEqual([await json("audit show r1")])
  })

  it("finds a changed journal, which hides no other run", async () => {
    const { cli, json, file } = scene()
    for (const id of ["r1", "r2"]) await cli(`run pay --id ${id}`)
    expect(await cli("audit verify")).toMatchObject({ code: 0, stdout: expect.stringContaining("2 runs intact, 0") })
    tamper(file("runs.db"), "r2")
    const verified = await cli("audit verify --json")
    expect([verified.code, ...jsonLines(verified.stdout)]).toMatchObject([
      8,
      { runId: "r2", intact: false, error: { reason: "tampered", message: expect.stringContaining("r2") } },
      { runId: "r1", intact: true }
    ])
    // The inbox reads a journal only where the signed copy of what waits does not verify.
    expect((await json("pending"))[0]).toMatchObject({ runId: "r2", input: { cents: 18_000 } })
    tamper(file("runs.db"), "r2", "pending_entries")
    for (const line of ["audit export", "pending --json"]) {
      const { code, stdout, stderr } = await cli(line)
      expect([code, jsonLines(stdout).flat(), stderr]).toMatchObject([
        8,
        [{ runId: "r1" }],
        expect.stringMatching(/r2/)
      ])
    }
    expect((await cli("approve r2 --all --actor kim")).code).toBe(8)
  })

  it("checks a head from earlier, and does not pass a tenant with no runs", async () => {
    const { cli, paused } = scene()
    await paused()
    const [head] = /\d+:\S+/.exec((await cli("audit verify r1")).stdout) ?? []
    await cli("cancel r1")
    expect((await cli(`audit verify r1 --head ${head}`)).code).toBe(0)
    expect((await cli(`audit verify r1 --head ${head}x`)).code).toBe(8)
    expect((await cli("audit verify --tenant acne")).code).toBe(6)
  })

  it("takes journal keys from the app or from the environment", async () => {
    const secret = "s".repeat(32)
    const { cli, paused } = scene({ app: { harness: { keys: [{ id: "k1", secret: Redacted.make(secret) }] } } })
    await paused()
    expect(await cli("show r1", withoutApp)).toMatchObject({ code: 8, stderr: expect.stringMatching(/JOURNAL_KEYS/) })
    expect((await cli("show r1", { env: { HARNESS_APP: "", HARNESS_JOURNAL_KEYS: `k1:${secret}` } })).code).toBe(0)
  })

  it("tells one id's sessions apart, in lists and in deletions", async () => {
    const { cli, json } = scene()
    for (const more of ["--id sam", "--id kim --actor kim", "--id both --actor kim --shared-session"]) {
      await cli(`run x --max-steps 0 --session s ${more}`)
    }
    await cli("run pay --id open --session s")
    const listed = async (filter = "") =>
      (await json(`runs --session s${filter}`)).runs.map(({ runId }) => runId).sort()
    expect(await listed(" --requester kim")).toEqual(["both", "kim"])
    expect(jsonLines((await cli("audit export --requester kim")).stdout)).toHaveLength(2)
    for (const line of [
      "--all --requester kim",
      "kim --shared-session",
      "--session s --requester kim --shared-session"
    ]) {
      expect((await cli(`audit remove ${line} --yes`)).code).toBe(2)
    }
    expect((await cli("run x --shared-session")).code).toBe(2)

    await cli("audit remove --session s --requester kim --yes")
    expect(await listed()).toEqual(["both", "open", "sam"])
    await cli("audit remove --session s --shared-session --yes")
    expect(await listed()).toEqual(["open", "sam"])
    expect((await cli("audit remove --session s --yes")).stdout).toMatch(/^Deleted 1 run.\nSpared 1 run/)
  })

  it("deletes only what is named, and only with consent", async () => {
    const { cli, json, paused } = scene()
    await paused()
    for (const more of ["--id a", "--id b --session s", "--id c", "--id c --tenant globex"]) {
      await cli(`run x --max-steps 0 ${more}`)
    }
    const left = async () => (await json("runs")).runs.map(({ runId }) => runId).sort()
    for (const line of ["--yes", "a", "a --all --yes"]) expect((await cli(`audit remove ${line}`)).code).toBe(2)
    expect((await cli("audit remove a", { typed: [""] })).code).toBe(6)
    expect(await cli("audit remove r1 --yes")).toMatchObject({ code: 6, stderr: expect.stringMatching(/include-open/) })
    expect((await cli("audit prune --older-than 0d --yes")).code).toBe(2)
    expect(await json("audit prune --older-than 90d --yes")).toEqual({ removed: 0, spared: 0 })
    expect(await left()).toEqual(["a", "b", "c", "r1"])

    expect((await cli("audit remove a", { typed: ["y"] })).stdout).toContain("Deleted 1 run.")
    await cli("audit remove --session s --yes")
    expect(await left()).toEqual(["c", "r1"])
    expect(await json("audit prune --older-than 1ms --yes")).toEqual({ removed: 1, spared: 1 })
    expect(await json("audit remove --all --include-open --yes")).toEqual({ removed: 1, spared: 0 })
    expect((await json("runs --tenant globex")).runs).toHaveLength(1)
  })
})
