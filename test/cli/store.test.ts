import { copyFileSync, symlinkSync } from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { describedBy, lastOfSchema1, sqliteDatabases } from "../fixtures/databases.js"
import { jsonLines, journalKeys as keys, pay, scene, tamper } from "./support.js"

describe("a restored store", () => {
  it.each(["store copy", "a copy of the file"])("pays nothing again without a person's word, after %s", async (way) => {
    const { cli, serve, json, paused, paid, file } = scene()
    const backup = file("backup.db")
    await cli(`approve r1 ${await paused()} --actor kim`)
    if (way === "store copy") expect(await json(`store copy --to ${backup}`)).toEqual({ runs: 1, corrupt: 0 })
    else {
      copyFileSync(file("runs.db"), backup)
      expect(await json(`store restored --db ${backup}`)).toEqual({ marked: 1 })
    }
    expect([(await cli("resume r1")).code, paid]).toEqual([0, [18_000]])

    const server = await serve(["--db", backup])
    await expect
      .poll(() => json(`pending --db ${backup}`), { timeout: 20_000 })
      .toMatchObject([{ runId: "r1", tool: "pay", reason: expect.stringContaining("restored") }])
    await server.interrupt()
    expect(paid).toEqual([18_000])
    expect((await cli(`approve r1 --all --actor kim --resume --db ${backup}`)).code).toBe(0)
    expect(paid).toEqual([18_000, 18_000])
  })

  it("has forgotten a retry, so another asks before a write that policy allows", async () => {
    const { cli, paid, file } = scene({ script: [{ calls: [pay(1)] }, { calls: [pay(2)] }, "Paid."] })
    await cli("run pay --id r1 --max-steps 1")
    await cli(`store copy --to ${file("backup.db")}`)
    expect((await cli("retry r1 --max-steps 9")).code).toBe(0)
    expect([(await cli(`retry r1 --max-steps 9 --db ${file("backup.db")}`)).code, paid]).toEqual([3, [1, 2]])
  })
})

describe("store copy", () => {
  it("with --move lets paused runs finish in the copy, and makes the source ask", async () => {
    const { cli, json, paused, paid, file } = scene()
    await cli(`approve r1 ${await paused()} --actor kim`)
    await cli("run pay --id r2 --tenant globex")
    const moved = await cli(`store copy --move --to ${file("new.db")}`)
    expect(moved).toMatchObject({ code: 0, stderr: "copying: 2 of 2 runs\nverifying: 2 of 2 runs\n" })
    for (const line of ["audit export", "usage", "runs --tenant globex"]) {
      expect(await json(`${line} --db ${file("new.db")}`)).toEqual(await json(line))
    }
    expect([(await cli(`resume r1 --db ${file("new.db")}`)).code, (await cli("resume r1")).code]).toEqual([0, 3])
    expect(paid).toEqual([18_000])
  })

  it("takes its stores as options or as arguments", async () => {
    const { cli, json, file } = scene()
    const from = file("other.db")
    for (const id of ["r1", "r2"]) await cli(`run pay --id ${id} --db ${from}`)
    const ways = [`${from} TO`, `${from} --to TO`, `--from ${from} TO`, `--db ${from} --to TO`]
    for (const [n, way] of ways.entries()) {
      expect(await json(`store copy ${way.replace(/TO$/, file(`${n}.db`))}`)).toEqual({ runs: 2, corrupt: 0 })
    }
    expect(await json(`store restored ${from}`)).toEqual({ marked: 2 })
  })

  it("moves a database of the last release, with every record as it was", async () => {
    const { cli, json, file } = scene()
    const old = await sqliteDatabases(() => file("old.db")).create(lastOfSchema1)
    const releasedKeys = { env: { HARNESS_JOURNAL_KEYS: "first:the key of the stored databases,unkeyed" } }
    const released = describedBy(lastOfSchema1)
    expect(await json(`store copy --move ${old} ${file("new.db")}`, releasedKeys)).toMatchObject({ corrupt: 0 })
    for (const tenant of new Set(released.map(({ tenantId }) => tenantId))) {
      const exported = (db: string) => cli(`audit export --tenant ${tenant} --db ${db}`, releasedKeys)
      expect(await exported(file("new.db"))).toEqual({ ...(await exported(old)), code: 0 })
    }
  })

  it("copies a corrupt run as it is, and says so", async () => {
    const { cli, file } = scene()
    for (const id of ["r1", "r2"]) await cli(`run pay --id ${id}`)
    tamper(file("runs.db"), "r2")
    expect(await cli(`store copy --to ${file("new.db")}`)).toMatchObject({
      code: 8,
      stdout: expect.stringContaining("1 intact, 1 corrupt"),
      stderr: expect.stringContaining("Tenant acme: The journal of run r2")
    })
  })

  it("refuses a target that is the source, or that has runs of its own", async () => {
    const { cli, json, file } = scene()
    await cli("run pay --id r1")
    await cli(`run pay --id r2 --db ${file("other.db")}`)
    symlinkSync(file("runs.db"), file("link.db"))
    for (const same of ["runs.db", "link.db"]) {
      const refused = await cli(`store copy --move --to ${file(same)}`)
      expect(refused).toMatchObject({ code: 6, stderr: expect.stringContaining("the same store") })
    }
    expect((await cli("approve r1 --all --actor kim --resume")).code).toBe(0)
    for (const misuse of ["", " --to :memory:", " a b --to c", " a b --from c", " --db a --from b --to c"])
      expect((await cli(`store copy${misuse}`)).code).toBe(2)
    expect((await cli(`store copy --from ${file("typo.db")} --to ${file("new.db")}`)).code).toBe(9)
    const refused = await cli(`store copy --to ${file("other.db")}`)
    expect(refused).toMatchObject({ code: 6, stderr: expect.stringContaining("run r2 of tenant acme") })
    expect((await json(`runs --db ${file("other.db")}`)).runs).toHaveLength(1)
  })
})

describe("store retire-key", () => {
  it.each(["old", "unkeyed"])("lets %s be dropped: its runs verify and go on, and an edit is caught", async (old) => {
    const { cli, json, paid, file } = scene({ script: [{ calls: [pay(18_000)] }, "Paid.", "You are welcome."] })
    for (const id of ["r1", "r2"]) await cli(`run pay --id ${id} --session s-${id}`, keys(old))
    expect((await cli("audit verify", keys("new"))).code).toBe(8)
    for (const countersigned of [2, 0]) {
      expect(await json(`store retire-key ${old}`, keys("new", old))).toEqual({ countersigned, corrupt: 0 })
    }
    expect((await cli("approve r1 --all --actor kim --resume", keys("new"))).code).toBe(0)
    expect((await cli("run thanks --session s-r1", keys("new"))).code).toBe(0)
    expect(await json("store retire-key new", keys("newer", "new"))).toEqual({ countersigned: 3, corrupt: 0 })
    expect([(await cli("audit verify", keys("newer"))).code, paid]).toEqual([0, [18_000]])

    tamper(file("runs.db"), "r2")
    const verdicts = jsonLines((await cli("audit verify --json", keys("newer"))).stdout)
    expect(verdicts.filter(({ intact }) => !intact)).toMatchObject([{ runId: "r2", error: { reason: "tampered" } }])
  })

  it("signs no run that was changed, and refuses a key that is in use or mistyped", async () => {
    const { cli, file } = scene()
    await cli("run pay --id r1", keys("old"))
    tamper(file("runs.db"), "r1")
    for (const id of ["new", "odl", "unkeyed"])
      expect((await cli(`store retire-key ${id}`, keys("new", "old"))).code).toBe(2)
    expect((await cli("store retire-key old", keys("new", "old"))).code).toBe(8)
    expect((await cli("audit verify", keys("new", "old"))).code).toBe(8)
  })
})
