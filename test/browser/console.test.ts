import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Policy, Provider, Tool } from "effect-harness"
import { Authenticator } from "effect-harness/http"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { script } from "../app/world.js"
import { eventually, everything, keys, serve } from "../http/support.js"
import { lastingStore, useConsole } from "./consoleSupport.js"

const open = useConsole()

/** The console on a run that waits to send these arguments. The model and the rule repeat `text`. */
const proposing = async (input, text = "Send it", options?) => {
  const inputSchema = { type: "object" }
  const send = Tool.fromJsonSchema("send", {
    description: "Send",
    inputSchema,
    effect: "write",
    run: async () => "sent"
  })
  const agent = Agent.make("clerk", { instructions: "Send", tools: [send], policy: { send: Policy.ask(text) } })
  const fake = FakeProvider.layer([{ text, calls: [{ name: "send", input }] }, text])
  const server = await serve({ app: { agents: [agent], providers: { fake } } })
  await server.paused(text.slice(0, 200), text)
  const console = await open(server.url, keys.kim, options)
  await console.follow(/^send/)
  await console.reads("Timeline", /Waiting/)
  return { ...console, card: console.region("Approval needed") }
}

it("shows markup as text: in an argument, a task, a reason, an answer and a run id", async () => {
  const markup = '<script>alert(1)</script><img src="/x" onerror="alert(2)">'
  const input = { note: markup, [markup]: 1 }
  const { page, card, press, region } = await proposing(input, markup)
  expect(await card.locator(".fields dd").allInnerTexts()).toEqual([markup, "1"])
  await card.getByText("JSON", { exact: true }).click()
  expect(JSON.parse(await card.locator("pre").innerText())).toEqual(input)
  await press("Approve")
  expect(await region("Outcome").innerText()).toContain(markup)
  for (const summary of await page.locator("summary").all()) await summary.dispatchEvent("click")
  expect(await page.locator("main script, main img").count()).toBe(0)
})

it("marks every character that would hide or reorder text", async () => {
  const codes = ["202E", "2066", "200B", "200F", "00AD", "3164", "2800", "FE01", "2028", "0085", "E0041"]
  const hidden = codes.map((code) => String.fromCodePoint(Number.parseInt(code, 16)))
  const { page, card } = await proposing({ account: `12${hidden.join("")}34` }, "Pay \u202e001$")
  const marks = await card.locator(".fields mark").allInnerTexts()
  expect(marks).toEqual(codes.map((code) => `U+${code}`))
  expect(await card.innerText()).toContain("characters that would not show")
  const shown = await page.locator("body").textContent()
  expect(hidden.filter((char) => shown.includes(char))).toEqual([])
})

it.each([
  ["right-to-left letters", "א 100 900", "\\u05d0 100 900"],
  ["a look-alike letter", "pаypal.example", "p\\u0430ypal.example"],
  ["a no-break space", "a\u00a0b", "a\\u00a0b"]
])("spells out an argument with %s", async (_, to, ascii) => {
  const { card } = await proposing({ to })
  expect(await card.locator("pre").innerText()).toContain(ascii)
})

it("raises no alarm over accents and emoji", async () => {
  const { page, card } = await proposing({ to: "Zoë 👩‍💻 ❤️ 東京" }, "Merci\u00a0! 👨‍👩‍👧")
  expect(await page.locator("mark").count()).toBe(0)
  expect(await card.locator(".notice").count()).toBe(0)
})

it("shows the whole of a long argument above the buttons, with nothing scrolled away", async () => {
  const input = { memo: `${"x".repeat(3_000)}${" ".repeat(3_000)}`, cents: 999 }
  const { card } = await proposing(input, "Send it", { viewport: { width: 360, height: 640 } })
  const block = card.locator(".fields")
  expect(await block.locator("dd").allInnerTexts()).toEqual([`“${input.memo}”`, "9.99 (999 cents)"])
  expect(
    await block.evaluate((pre) => [pre.scrollWidth - pre.clientWidth, pre.scrollHeight - pre.clientHeight])
  ).toEqual([0, 0])
})

it("keeps the next approval from sliding under the pointer", async () => {
  const fake = FakeProvider.layer([{ calls: [{ name: "pay" }] }, { calls: [{ name: "pay" }] }, "Done"])
  const { url, paused, paid } = await serve({ app: { providers: { fake } } })
  await paused("r1")
  const { page, region } = await open(`${url}/#/inbox?run=r1`, keys.kim)
  await page.getByRole("button", { name: "Approve" }).scrollIntoViewIfNeeded()
  const { x, y } = await page.getByRole("button", { name: "Approve" }).boundingBox()
  await page.mouse.click(x + 10, y + 10)
  await region("Approval needed").nth(1).waitFor()
  expect(await page.evaluate((at) => document.elementFromPoint(...at).closest("button"), [x + 10, y + 10])).toBe(null)
  expect(paid).toHaveLength(1)
})

it("shows native evidence on the timeline", async () => {
  const extensions = [{ schema: "vendor.search", version: 1, data: { query: "refund policy" } }]
  const native = Provider.layerModel(async () => ({ output: [{ type: "text", text: "Done" }], extensions }))
  const { url, start } = await serve({ app: { providers: { native } } })
  await start("r1", "greet")
  const { region, sees } = await open(`${url}/#/runs?run=r1`, keys.reader)
  await region("Timeline").getByText("vendor.search").click()
  await sees('"refund policy"')
})

it("goes on with each event once after the server restarts", async () => {
  const store = lastingStore()
  const first = await serve({ store })
  const pendingId = await first.paused("r1")
  const { page, sees, region } = await open(`${first.url}/#/inbox?run=r1`, keys.kim)
  await region("Timeline").getByText("Waiting").waitFor()
  await first.runtime.dispose()
  await sees("Reconnecting")
  const second = await serve({ store, server: { port: Number(new URL(first.url).port) } })
  await second.call("cfo", "POST", "/v1/runs/r1/decide", { pendingId, verdict: "approve" })
  await region("Timeline").getByText("Finished").waitFor()
  expect(await page.locator(".event").count()).toBe((await second.get("r1")).head.sequence + 1)
})

it("pages and filters the run list, and cancels a run", async () => {
  const { url, start, paused, reaches } = await serve()
  await paused("oldest")
  for (let index = 0; index < 25; index++) await start(`r${index}`, "greet")
  const { page, follow, press, region } = await open(`${url}/#/runs`, keys.kim)
  const rows = () => region("Runs").getByRole("listitem").count()
  await eventually(rows).toBe(25)
  await press("Show more")
  await eventually(rows).toBe(26)
  await page.getByText("Filters").click()
  await page.getByRole("combobox", { name: "Status" }).selectOption("Waiting")
  await eventually(rows).toBe(1)
  await follow(/oldest/)
  await press("Cancel run")
  await press("Cancel the run")
  await reaches("oldest", "cancelled")
  await eventually(rows).toBe(0)
})

it("offers a reader no way to answer, and shows another tenant nothing", async () => {
  const { url, paused } = await serve()
  await paused("r1")
  const reader = await open(`${url}/#/inbox?run=r1`, keys.reader)
  await reader.sees("takes the approve permission")
  expect(await reader.page.getByRole("button").allInnerTexts()).toEqual(["Sign out"])
  await reader.press("Sign out")
  expect(await reader.page.evaluate(() => sessionStorage.length)).toBe(0)
  const outsider = await open(`${url}/#/inbox?run=r1`, keys.outsider)
  await outsider.sees("There is no run r1")
  await outsider.sees("Nothing is waiting")
})

it("says why a key is refused, at sign-in and later", async () => {
  let valid = false
  const authenticate = () =>
    valid
      ? Effect.succeed({ tenantId: "acme", actorId: "kim", roles: [], permissions: everything })
      : new Authenticator.Unauthenticated({ message: "The key is suspended" })
  const { url } = await serve({ authenticator: Layer.succeed(Authenticator.Authenticator, { authenticate }) })
  const { page, sees, press } = await open(url, "key")
  await sees("The key is suspended")
  valid = true
  await page.getByLabel("API key or token").fill(" key ")
  await press("Sign in")
  await sees("Nothing is waiting")
  valid = false
  await page.getByRole("heading", { name: "Sign in" }).waitFor()
  expect(await page.getByRole("alert").innerText()).toBe("The key is suspended")
})

it("settles the uncertain write of a run that has ended, which cannot run again", async () => {
  const { url, paused, call } = await serve()
  await paused("r1", "lose")
  await call("sam", "POST", "/v1/runs/r1/cancel", {})
  const { follow, press, region, sees } = await open(url, keys.kim)
  await follow(/^lose/)
  await sees("Did this take effect?")
  expect(await region("Did this take effect?").getByRole("button").allInnerTexts()).toEqual([
    "It took effect",
    "It did not"
  ])
  await press("It took effect")
  await region("Timeline").getByText('lose as "done" by kim').waitFor()
  await sees("Nothing is waiting")
})

it("names a result's attachment, and shows none of its content", async () => {
  const data = "QUJD".repeat(20)
  const run = async () => Tool.withAttachments("taken", [{ type: "image", mediaType: "image/png", data }])
  const shoot = Tool.fromJsonSchema("shoot", {
    description: "Shoot",
    inputSchema: { type: "object" },
    effect: "read",
    run
  })
  const agents = [Agent.make("clerk", { instructions: "Look", tools: [shoot] })]
  const { url, start } = await serve({
    app: { agents, providers: { fake: FakeProvider.layer([{ calls: [{ name: "shoot" }] }, "Seen"]) } }
  })
  await start("r1", "look")
  const { page, region, sees } = await open(`${url}/#/runs?run=r1`, keys.reader)
  await sees("Attached: image/png")
  await region("Timeline").getByText("[image image/png]").click()
  await sees("(not shown)")
  expect(await page.locator("body").textContent()).not.toContain(data)
})

it("says why an approved run has stalled, moves it, and retries it once it is over budget", async () => {
  const store = lastingStore()
  const deploy = (provider) => serve({ store, app: { providers: { main: FakeProvider.layer(script, { provider }) } } })
  const before = await deploy("vendor-a")
  await before.call("sam", "POST", "/v1/runs", { agent: "clerk", runId: "r1", task: "pay", budget: { maxSteps: 1 } })
  await before.reaches("r1", "waiting_for_approval")
  await before.runtime.dispose()

  const { url, paid } = await deploy("vendor-b")
  const { follow, press, reads, region, sees } = await open(url, keys.kim)
  await follow(/^pay/)
  await press("Approve")
  expect(await region("Stalled").innerText()).toMatch(/vendor-a.*vendor-b/s)
  await region("Inbox").getByText("Stalled").waitFor()
  await press("Move it to the current provider")
  await press("Retry from here")
  await sees("Retried from")
  await sees("Finished")
  await reads("What happened", /^1 write took effect.*Approved by kim.*in r1/s)
  expect(paid).toEqual(["acme/r1"])
})
