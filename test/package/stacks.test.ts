import { cpSync, readdirSync, readFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, inject, it } from "vitest"
import { type PostgresServer, startPostgres } from "../support/postgres.js"
import { emptyProject, project, run, tool, workspace } from "./workspace.js"

const { tarball, installed } = inject("published")

const stacks = [
  { stack: "no Effect", needs: "zod@4", files: { "app.mjs": "refund.mjs", "input.mjs": "zod.mjs" }, effects: ["3"] },
  { stack: "Effect 3", needs: "effect@3", files: { "app.mjs": "effect3.mjs" }, effects: ["3"] },
  {
    stack: "Effect 4",
    needs: "effect@4",
    files: { "app.mjs": "refund.mjs", "input.mjs": "effect4.mjs" },
    effects: ["3", "4"]
  }
]

let postgres: PostgresServer
let pnpm: string

beforeAll(async () => {
  const [server, folder] = await Promise.all([startPostgres(), project("pnpm", "pnpm@10")])
  postgres = server
  pnpm = join(folder, "node_modules/.bin/pnpm")
})

afterAll(async () => {
  await postgres.stop()
  await rm(workspace, { recursive: true })
})

const install = async (manager: string, needs: string): Promise<string> => {
  const name = `${manager}-${needs.replace("@", "")}`
  if (manager === "npm") return needs === "effect@3" ? installed : project(name, needs, tarball)
  const folder = emptyProject(name)
  await run(folder, pnpm, "add", "--strict-peer-dependencies", "--store-dir", join(workspace, "store"), needs, tarball)
  return folder
}

/** The major version of each copy. pnpm's links are not followed. */
const effectsIn = (folder: string): Array<string | undefined> =>
  readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .flatMap(({ name }) => {
      if (name !== "effect") return effectsIn(join(folder, name))
      if (!folder.endsWith("node_modules")) return []
      return JSON.parse(readFileSync(join(folder, name, "package.json"), "utf8")).version[0]
    })

describe.each(["npm", "pnpm"])("installed by %s", (manager) => {
  it.each(stacks)("pauses and finishes on SQLite and PostgreSQL with $stack", async ({ needs, files, effects }) => {
    const folder = await install(manager, needs)
    expect(effectsIn(join(folder, "node_modules")).sort()).toEqual(effects)
    for (const [name, source] of Object.entries(files)) {
      cpSync(new URL(`stacks/${source}`, import.meta.url), join(folder, name))
    }
    const node = (script: string) => run(folder, process.execPath, "--input-type=module", "-e", script)
    const main = `await (await import("./app.mjs")).main("${await postgres.createDatabase()}")`
    expect(await node(main)).toBe("waiting_for_approval\n".repeat(2))
    expect(await node(`${main}; await import("effect-harness/cluster")`)).toBe("Paid 18000 USD\nsucceeded\n".repeat(2))

    if (needs === "effect@3") return
    const flags = ["--noEmit", "--strict", "--allowJs", "--checkJs", "--module", "nodenext", "--listFiles"]
    const lenient = needs === "effect@4" ? ["--skipLibCheck"] : []
    const read = await run(folder, tool("tsc"), ...flags, ...lenient, "app.mjs")
    // The Promise entry's declarations lead to none of Effect's, nor to any other part of the package.
    expect(read).not.toMatch(/effect-harness\/dist\/(?!promise\/\w+\.d\.ts)/)
    if (needs === "zod@4") expect(read).not.toContain("/effect/")
  })
})
