import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { LoopbackServer } from "effect-harness/testing"
import { inject } from "vitest"
import { script } from "../../examples/support-ops/script.js"
import * as Page from "../docs/Page.js"
import { keysFor, runDemo, story } from "../support-ops/runDemo.js"
import { project, root, run, tool, withPeers, workspace } from "./workspace.js"

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))
const optionalPeers = Object.keys(manifest.peerDependenciesMeta)
const example = Page.read(join(root, "README.md")).blocks[0]?.code ?? ""
const node = process.execPath

const { tarball, gitUrl, installed: packed } = inject("published")
let projects: { tarball: string; withSdks: string }

beforeAll(async () => {
  cpSync(new URL("logImports.mjs", import.meta.url), join(packed, "logImports.mjs"))
  projects = { tarball: packed, withSdks: await withPeers(packed, "openai", "@anthropic-ai/sdk") }
})

afterAll(() => rm(workspace, { recursive: true }))

describe.each(["tarball", "git"] as const)("installed from %s", (source) => {
  let folder = packed
  beforeAll(async () => {
    if (source === "git") folder = await project("git", "effect@3", gitUrl)
  })

  it("runs the README's first example, and pays nothing when it is run again", async () => {
    writeFileSync(join(folder, "refund.mjs"), example)
    expect(await run(folder, node, "refund.mjs")).toBe("waiting_for_approval\nPaid 18000 cents\nsucceeded\n")
    expect(await run(folder, node, "refund.mjs")).toBe("succeeded\n")
  })

  it("has the notice of each package that is copied into it", () => {
    const notices = readFileSync(join(folder, "node_modules/effect-harness/dist/chunks/LICENSE-Effect"), "utf8")
    for (const name of ["cluster", "platform-node", "rpc", "sql", "sql-pg"]) {
      expect(notices).toContain(`@effect/${name} `)
      expect(notices).toContain(readFileSync(join(root, "node_modules/@effect", name, "LICENSE"), "utf8").trim())
    }
  })

  it("brings no optional peer with it", () => {
    expect(optionalPeers.filter((name) => existsSync(join(folder, "node_modules", name)))).toEqual([])
  })
})

describe.concurrent("the tarball", () => {
  it("passes publint", async () => {
    expect(await run(workspace, tool("publint"), "run", tarball, "--strict")).not.toMatch(/Errors|Warnings/)
  })

  it("passes attw", async () => {
    expect(await run(workspace, tool("attw"), tarball, "--profile", "esm-only")).toMatch(/node16 \(from ESM\).*🟢/u)
  })

  it("types the README's first example, and refuses a misspelt field in it", async () => {
    const check = (code: string) => {
      writeFileSync(join(projects.tarball, "refund.ts"), code)
      return run(
        projects.tarball,
        tool("tsc"),
        "--noEmit",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "refund.ts"
      )
    }
    await check(example)
    await expect(check(example.replace("input.cents", "input.cent"))).rejects.toThrow("'cent' does not exist")
  })

  const packagesLoadedBy = async (entry: string) => {
    const loaded = await run(projects.tarball, node, "logImports.mjs", entry)
    return new Set(loaded.match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+|^node:(net|http.*)$/gm))
  }

  it("loads nothing but Effect from the root entry: no SDK, SQL driver or HTTP server", async () => {
    const loaded = await packagesLoadedBy("effect-harness")
    // Effect's Schema module imports these two.
    for (const name of ["fast-check", "pure-rand"]) loaded.delete(name)
    expect(loaded).toEqual(new Set(["effect-harness", "effect"]))
  })

  it("loads no HTTP server or SQL driver from the Promise entry", async () => {
    expect(await packagesLoadedBy("effect-harness/promise")).toEqual(await packagesLoadedBy("effect-harness"))
  })

  it("loads these entries with no optional peer", async () => {
    const imports = ["model/adapters", "ai-sdk", "eval", "http"].map((entry) => `import "effect-harness/${entry}"`)
    expect(await run(projects.tarball, node, "--input-type=module", "-e", imports.join("\n"))).toBe("")
  })
})

describe.concurrent("the installed demo", () => {
  const demo = (folder: string, settings: Record<string, string>) =>
    runDemo(workspace, [join(folder, "node_modules/effect-harness/dist/examples/support-ops/demo.js")], settings)

  it.live("runs from another folder with no SDK", () =>
    Effect.gen(function* () {
      const result = yield* demo(projects.tarball, {})
      expect(result).toEqual({ code: 0, stdout: expect.stringMatching(story), stderr: "", left: [] })
    })
  )

  it.scopedLive.each([
    { provider: "openai", path: "/v1/responses", key: "dummy-openai" },
    { provider: "anthropic", path: "/v1/messages", key: "dummy-anthropic" },
    { provider: "openai-compatible", path: "/v1/chat/completions", key: "none" }
  ])("tells the same story with the provider set to $provider", ({ provider, path, key }) =>
    Effect.gen(function* () {
      const server = yield* LoopbackServer.make(script)
      const result = yield* demo(projects.withSdks, { ...keysFor(server.url), SUPPORT_OPS_PROVIDER: provider })
      expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(story) })
      const request = { path, headers: { authorization: `Bearer ${key}` }, body: { model: "some-model" } }
      expect(server.requests).toMatchObject([request, request, request])
    })
  )

  it.scopedLive("fails, and says why in plain text, when the provider refuses", () =>
    Effect.gen(function* () {
      const server = yield* LoopbackServer.make([{ error: { reason: "auth", message: "Bad\u0007key" } }])
      const result = yield* demo(projects.withSdks, { ...keysFor(server.url), SUPPORT_OPS_PROVIDER: "openai" })
      expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/failed Bad key.*holds 0 refunds/s) })
    })
  )

  it.scopedLive.each([
    { installed: "tarball", provider: "opnai", fault: /SUPPORT_OPS_PROVIDER.*scripted, openai, anthropic/ },
    { installed: "tarball", provider: "openai", fault: /npm install openai/ },
    { installed: "withSdks", provider: "openai", fault: /Set OPENAI_API_KEY/ }
  ] as const)("says $fault", ({ installed, provider, fault }) =>
    Effect.gen(function* () {
      const server = yield* LoopbackServer.make([])
      const result = yield* demo(projects[installed], { SUPPORT_OPS_PROVIDER: provider, OPENAI_BASE_URL: server.url })
      expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(fault), left: [] })
    })
  )
})
