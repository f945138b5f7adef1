import { existsSync, readFileSync } from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Provider } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { pay, scene } from "./support.js"

const providers = {
  good: FakeProvider.layer(["Hello"]),
  bad: FakeProvider.layer(["Go away"], { provider: "rude", capabilities: ["usage"] }),
  keyless: Layer.effectDiscard(Config.string("SOME_KEY"))
}

it("capabilities compares the providers, and says why one is not available", async () => {
  const { cli, json } = scene({ app: { providers } })
  const { code, stdout } = await cli("capabilities")
  expect([code, stdout]).toEqual([0, expect.stringMatching(/tools +yes +-.*clerk +fits +lacks tools.*SOME_KEY/s)])
  expect(await json("capabilities --provider bad")).toMatchObject([{ name: "bad", missing: { clerk: ["tools"] } }])
  expect((await cli("capabilities --provider keyless")).code).toBe(9)
})

it("capabilities knows an extension at a version", async () => {
  const agents = [1, 2].map((version) =>
    Agent.make(`v${version}`, { instructions: "", requires: [`acme.x@${version}`] })
  )
  const manifest = {
    manifestVersion: 1,
    provider: "p",
    adapterVersion: "1",
    capabilities: [],
    extensions: { "acme.x": 1 }
  }
  const { json } = scene({ app: { agents, providers: { p: Provider.layer({ manifest, run: () => Effect.never }) } } })
  expect((await json("capabilities"))[0].missing).toEqual({ v1: [], v2: ["acme.x@2"] })
})

describe("eval", () => {
  const cases = JSON.stringify([
    { id: "greets", tags: ["tone"], task: "Hi", expect: { output: { contains: "Hello" } } },
    { id: "answers", task: "Hi", expect: { maxSteps: 1 } }
  ])
  const app = { providers: { ...providers, bad: FakeProvider.layer(["Go\u200b away"]) } }

  it("gates on a regression, saves reports, and takes one as the baseline", async () => {
    const { cli, file } = scene({ app })
    const evaluate = (options: string) => cli(`eval ${file("cases.json", cases)} ${options}`)
    expect((await evaluate(`--out ${file("new/base.json")} --out ${file("junit.xml")}`)).code).toBe(0)
    expect(readFileSync(file("junit.xml"), "utf8")).toContain("<testcase")
    const compared = await evaluate("--provider good --provider bad")
    expect(compared).toMatchObject({ code: 1, stdout: expect.stringContaining("1 case regressed") })
    expect(compared.stdout).not.toContain("\u200b")
    expect((await evaluate(`--provider bad --baseline ${file("new/base.json")}`)).code).toBe(1)
    expect((await evaluate(`--provider bad --baseline ${file("new/base.json")} --max-regressions 1`)).code).toBe(0)
    expect((await evaluate("--provider bad --case answers")).code).toBe(0)
    expect((await evaluate("--provider bad --tag tone")).code).toBe(1)
    expect(existsSync(file("runs.db"))).toBe(false)
  })

  it("tells a wrong setup from a failed gate", async () => {
    const { cli, file } = scene({ app })
    const codeOf = async (options: string) => (await cli(`eval ${file("cases.json", cases)} ${options}`)).code
    for (const line of ["--case x", "--tag x", "--out a.pdf", "--run-write x"]) expect(await codeOf(line)).toBe(2)
    for (const line of ["--provider keyless", `--out ${file("cases.json/a.md")}`]) expect(await codeOf(line)).toBe(9)
  })

  it("runs a write only when it is named", async () => {
    const { cli, file, paid } = scene({ script: [{ calls: [pay(5)] }, "Hello"] })
    const line = `eval ${file("cases.json", cases)} --case greets`
    expect([(await cli(line)).code, paid]).toEqual([1, []])
    expect([(await cli(`${line} --run-write pay`)).code, paid]).toEqual([0, [5]])
  })
})

describe("serve", () => {
  it("does not start without an authenticator", async () => {
    const { cli, file } = scene()
    expect(await cli("serve --port 0")).toMatchObject({ code: 9, stderr: expect.stringContaining("keys create") })
    const pasted = await cli(`serve --port 0 --keys ${file("keys", "ehk_secret\n")}`)
    expect(pasted).toMatchObject({ code: 9, stderr: expect.stringMatching(/^(?!.*ehk_secret).*line 1/) })
    expect((await cli(`serve --port 0 --keys ${file("keys", "")}`)).code).toBe(9)
  })

  it("takes the keys that were made for it, resumes what is approved, and stops cleanly", async () => {
    const { cli, json, start, file, paused, paid } = scene()
    const keys = file("keys", "\ufeff\r\n")
    await cli(`keys create lee --can start --file ${keys}`)
    const { key } = await json(`keys create kim --can read --expires-in 1d --file ${keys}`)
    expect(readFileSync(keys, "utf8")).not.toContain(key)
    const id = await paused()

    const server = start(`serve --port 0 --keys ${keys} --json`)
    const { url } = JSON.parse(await server.shows(/\n/))
    const statusWith = async (token: string) =>
      (await fetch(`${url}/v1/runs/r1`, { headers: { authorization: `Bearer ${token}` } })).status
    expect([await statusWith(key), await statusWith("ehk_other")]).toEqual([200, 401])
    const taken = await cli(`serve --port ${new URL(url).port} --keys ${keys}`)
    expect(taken).toMatchObject({ code: 9, stderr: expect.stringContaining("another --port") })

    await cli(`approve r1 ${id} --actor kim`)
    expect([(await cli("show r1 --follow")).code, paid]).toEqual([0, [18_000]])
    expect((await server.interrupt()).code).toBe(0)
  })

  it("makes no key without a permission, and leaves another kind of file alone", async () => {
    const { cli, file } = scene()
    expect((await cli("keys create kim")).code).toBe(2)
    const other = file("data.jsonl", '{"a":1}\n')
    expect(await cli(`keys create kim --can read --file ${other}`)).toMatchObject({ code: 9, stdout: "" })
    expect(readFileSync(other, "utf8")).toBe('{"a":1}\n')
    expect((await cli("keys create kim --can read")).stdout).toMatch(/ehk_.*HARNESS_API_KEYS='\[\{"hash"/s)
  })
})

it("serve lets a listed origin's pages call, and refuses a chat agent that the app lacks", async () => {
  const { cli, serve } = scene()
  expect(await cli("serve --chat-agent clark")).toMatchObject({ code: 2, stderr: expect.stringContaining("clerk") })
  const server = await serve(["--allow-origin=https://shop.example", "--chat-agent=clerk"])
  const [api] = /http:\S+\/v1/.exec(await server.shows(/OpenAPI/)) ?? []
  const { headers } = await fetch(`${api}/me`, { headers: { origin: "https://shop.example" } })
  expect(headers.get("access-control-allow-origin")).toBe("https://shop.example")
})
