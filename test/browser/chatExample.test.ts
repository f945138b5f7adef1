import { spawn } from "node:child_process"
import { once } from "node:events"
import { tmpdir } from "node:os"
import { afterAll, expect, it } from "vitest"
import { callerOf, eventually } from "../http/support.js"
import { launchChromium } from "./chromium.js"

const server = spawn(process.execPath, ["--import", "tsx", "examples/chat/main.ts"], {
  env: { HOME: tmpdir(), PORT: "0" },
  stdio: ["ignore", "pipe", "inherit"]
})
let printed = ""
server.stdout.on("data", (text) => {
  printed += text
})
const browser = await launchChromium()

afterAll(async () => {
  await browser.close()
  if (server.kill("SIGINT")) await once(server, "exit")
})

const payments = () => printed.match(/(?<=Ledger: ).*/g)

it("holds a conversation with a question, a confirmation, and an approval that comes after a reload", async () => {
  await eventually(() => printed).toContain("Ctrl-C")
  const [url] = /http:\S+/.exec(printed)
  const page = await browser.newPage()
  const faults = []
  page.on("pageerror", (error) => faults.push(error))
  const say = async (text) => {
    await page.getByLabel("Message").fill(text)
    await page.keyboard.press("Enter")
  }
  const log = () => page.getByRole("log").innerText()

  await page.goto(url)
  await say("<b>A refund</b>, please")
  await eventually(log).toMatch(/<b>A refund<\/b>.*Which order is it\?/s)
  await say("1041")
  await eventually(log).toContain("Refund $24.00 on order 1041?")
  await page.getByRole("button", { name: "Confirm" }).click()
  await eventually(log).toContain("It takes up to five days.")

  await say("And 1042")
  await eventually(log).toContain("Our staff have been asked")
  await page.reload()
  expect(payments()).toEqual(["paid 2400 cents on order 1041"])
  const [{ call }, [staff]] = [callerOf(`${url}/agents`), /ehk_\S+/.exec(printed)]
  const [{ runId, pending }] = (await call(staff, "GET", "/v1/inbox")).body.runs
  await call(staff, "POST", `/v1/runs/${runId}/decide`, { pendingId: pending[0].id, verdict: "approve" })
  await eventually(async () => (await log()).split("It takes up to five days.").length - 1).toBe(2)

  expect((await log()).match(/Espresso machine|Our staff/g)).toEqual(["Espresso machine"])
  expect([payments().length, faults]).toEqual([2, []])
})
