import { Effect, Schema } from "effect"
import { Agent, Policy, Quota, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { eventually, keys } from "../http/support.js"
import { accessibilityFaults, phone, useConsole } from "./consoleSupport.js"
import { makeShop, script, serveShop } from "./shop.js"

const open = useConsole()

it("counts votes, and pays after the last", async () => {
  const { at, paused, decide, paid } = await serveShop()
  const pendingId = await paused("r1", "Refund 18000 on pair")
  const { press, reads, region } = await open(at("r1"), keys.kim)
  await press("Approve")
  await reads("Approval needed", /Approvals\s+1 of 2: kim.*You approved this/s)
  expect([await region("Approval needed").getByRole("button").allInnerTexts(), paid]).toEqual([["Reject"], []])
  await decide("cfo", "r1", { pendingId, verdict: "approve" })
  await reads("What happened", /^1 write took effect.*Approved by kim and cfo/s)
})

it("shows an edit's amount in place of the proposal's, and guesses at no unit", async () => {
  const { at, paused, paid } = await serveShop()
  await paused("r1", "Refund 18000 on draft")
  const { page, press, reads, region } = await open(at("r1"), keys.kim, phone)
  await press("Edit before approving")
  await page.getByLabel("Amount, in cents").fill("50.00")
  await reads("Approval needed", /write a whole number/)
  expect(await page.getByRole("button", { name: "Approve", exact: true }).isDisabled()).toBe(true)
  await page.getByLabel("Amount, in cents").fill("5000")
  await reads("Approval needed", /Amount\s+50\.00/)
  expect(await region("Approval needed").innerText()).not.toContain("180")
  await press("Approve as edited")
  await reads("What happened", /^1 write took effect\s+Took effect\s+Refund \$50\.00.*Edited and approved by kim/s)
  expect(await region("Approval needed").first().innerText()).not.toMatch(/180|not recorded/)
  expect(paid).toEqual([5_000])
})

it("says who may answer after an escalation", async () => {
  const { at, paused } = await serveShop()
  await paused("r1", "Refund 18000 on large")
  const { press, reads, region } = await open(at("r1"), keys.cfo)
  await reads("Approval needed", /role board except sam.*Escalated\s+to finance/s)
  expect(await region("Approval needed").innerText()).not.toContain("none of the roles")
  await press("Approve")
  await reads("What happened", /Approved by cfo/)
})

it("moves the focus to the run's next request, and not to its button", async () => {
  const { at, paused } = await serveShop()
  await paused("r1", "100 on x, 200 on y")
  const { page } = await open(at("r1"), keys.kim)
  await page.getByRole("button", { name: "Approve" }).first().click()
  await eventually(() => page.locator(":focus").innerText()).toMatch(/^Approval needed.*\$2\.00/s)
})

it("says where an argument came from", async () => {
  const { at, paused } = await serveShop({ shop: makeShop({ policy: { refund: Policy.trusted(["orderId"]) } }) })
  await paused("r1", "Refund 100 on A17")
  const { reads } = await open(at("r1"), keys.kim)
  await reads("Approval needed", /Not trusted\s+orderId A17 appears only in the task/)
})

it("shows what a quota counted, and what it stopped", async () => {
  const daily = Quota.make("refunds", { max: 500, per: "day" })
  const quotas = { refund: ({ input }) => Quota.take(daily, { key: "c1", amount: input.cents }) }
  const { at, start } = await serveShop({ shop: makeShop({ quotas }) })
  await start("r1", "300 on small, 400 on small")
  const { reads } = await open(at("r1"), keys.kim)
  await reads("What happened", /quota refunds for c1.*300 of a limit of 500.*Not done.*Stopped by a quota/s)
})

it("lets only the requester answer a question", async () => {
  const agent = Agent.make("clerk", { instructions: "Ask.", tools: [Tool.askUser()] })
  const ask = (input) => ({ calls: [{ name: "ask_user", input }] })
  const fake = FakeProvider.layer([
    ask({ question: "Which card?", choices: ["Visa", "Amex"] }),
    ask({ question: "Why?" }),
    "Done"
  ])
  const { at, paused } = await serveShop({ app: { agents: [agent], providers: { fake } } })
  await paused("r1", "Help")
  const kim = await open(at("r1"), keys.kim)
  await kim.reads("The agent has a question", /Which card\?.*Only sam/s)
  expect(await kim.region("The agent has a question").getByRole("button").count()).toBe(0)
  const sam = await open(at("r1"), keys.sam)
  await sam.press("Amex")
  await sam.page.getByLabel(/^Your answer/).fill("It broke")
  await sam.press("Send the answer")
  await sam.reads("Outcome", /^Finished/)
  await sam.reads("Conversation", /Result of ask_user\s+Amex.*It broke/s)
})

it("answers a subagent's request on its parent, and lists its write there", async () => {
  const shop = makeShop()
  const payer = Agent.make("payer", { instructions: "Pay.", tools: [shop.refund] })
  const desk = Agent.make("clerk", { instructions: "Delegate.", tools: [Agent.asTool(payer, { description: "Pays" })] })
  const delegate = { calls: [{ name: "payer", input: { task: "Refund 18000 on x" } }] }
  const fake = FakeProvider.layer((context) =>
    context.tools.includes("payer") ? [delegate, "Done"][context.turn] : script(context)
  )
  const { at, paused, paid } = await serveShop({ shop, app: { agents: [desk], providers: { fake } } })
  await paused("r1", "Sort it out")
  const { page, press, reads } = await open(at("r1"), keys.kim)
  await reads("Approval needed", /Refund \$180\.00.*From the subagent\s+payer/s)
  await press("Approve")
  await reads("What happened", /^1 write took effect\s+Took effect\s+Refund \$180\.00.*by the subagent payer/s)
  await reads("Approval needed", /You approved this/)
  expect([paid, await accessibilityFaults(page)]).toEqual([[18_000], []])
})

it("shows a write that waits to be called back as under way, with nothing to press", async () => {
  let token: string
  const render = Tool.waiting("render", {
    description: "Render",
    input: Schema.Struct({}),
    output: Schema.String,
    effect: "write",
    start: (_, { callbackToken }) => Effect.sync(() => (token = callbackToken))
  })
  const agents = [Agent.make("clerk", { instructions: "Render.", tools: [render], policy: { render: Policy.allow } })]
  const fake = FakeProvider.layer([{ calls: [{ name: "render" }] }, "Done"])
  const { at, paused, call } = await serveShop({ app: { agents, providers: { fake } } })
  await paused("r1", "Render it")
  const { reads, region } = await open(at("r1"), keys.kim)
  await reads("What happened", /^1 write under way/)
  await reads("Inbox", /render\s+Callback/)
  await reads("Waiting for another system", /No arguments/)
  expect(await region("Waiting for another system").getByRole("button").count()).toBe(0)
  await call(undefined, "POST", `/v1/callbacks/${token}`, { output: "film.mp4" })
  await reads("Waiting for another system", /The other system answered/)
  await reads("What happened", /^1 write took effect/)
})

it("says that a run is queued, until its turn comes", async () => {
  const { at, paused, decide, working, start, release } = await serveShop({ dispatcher: { maxRunsPerTenant: 1 } })
  await decide("kim", "r1", { pendingId: await paused("r1", "100 on slow"), verdict: "approve" })
  await working("r1")
  await start("r2", "200 on small")
  const { reads, sees } = await open(at("r2"), keys.kim)
  await sees("It is queued")
  release()
  await reads("What happened", /^1 write took effect/)
})

it("asks a model again whose answer was deferred, though the reply is dropped and the repeat refused", async () => {
  let calls = 0
  const fake = FakeProvider.layer(() => (++calls === 1 ? { deferred: { job: "j1" } } : "Done"))
  const { at, paused } = await serveShop({ app: { providers: { fake } } })
  await paused("r1", "Think")
  const { page, press, reads, region } = await open(at("r1"), keys.kim)
  await page.route("**/settle", (route) => route.fetch().then(() => route.abort()), { times: 1 })
  const repeat = page.waitForResponse("**/settle")
  await press("Ask again")
  expect((await repeat).status()).toBe(409)
  await page.getByText("Reconnecting").waitFor({ state: "detached" })
  await reads("Waiting for the model's answer", /You answered on/)
  await reads("Outcome", /^Finished/)
  expect(await region("Waiting for the model's answer").innerText()).not.toContain("not recorded")
})
