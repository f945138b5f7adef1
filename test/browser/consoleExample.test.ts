import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { eventually } from "../http/support.js"
import { useConsole } from "./consoleSupport.js"

const open = useConsole()
const HOME = mkdtempSync(join(tmpdir(), "console-"))
let server: ReturnType<typeof spawn>
let printed = ""

beforeAll(async () => {
  server = spawn(process.execPath, ["--import", "tsx", "examples/support-ops/console.ts"], {
    env: { HOME, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"]
  })
  await new Promise((resolve, reject) => {
    server.once("exit", () => reject(new Error(printed)))
    server.stdout.on("data", (text) => {
      printed += text
      if (printed.includes("Ctrl-C")) resolve(printed)
    })
  })
})

afterAll(async () => {
  if (server.kill("SIGINT")) await once(server, "exit")
  rmSync(HOME, { recursive: true })
})

const signInAs = (name, options?) => open(/http:\S+/.exec(printed)[0], `demo-${name}`, options)

const refundsOn = (orderId) => printed.split("\n").filter((line) => line.endsWith(`on order ${orderId}`))

it("refuses the requester, and pays once when someone else approves", async () => {
  const sam = await signInAs("sam")
  await sam.follow(/order 1042/)
  await sam.press("Approve")
  await sam.sees("The requester cannot approve their own call")
  expect(refundsOn("1042")).toEqual([])

  const kim = await signInAs("kim")
  await kim.follow(/order 1042/)
  const card = kim.region("Approval needed")
  expect(await card.locator(".fields").innerText()).toMatch(/^Order id\s+1042\s+Amount\s+180\.00 \(18000 cents\)$/)
  expect(await card.innerText()).toMatch(/would reach \$180\.00.*Requested by\s+sam/s)
  expect(await kim.region("Conversation").innerText()).toMatch(/the boiler leaks.*Espresso machine/s)
  await card.getByRole("button", { name: "Approve" }).dblclick()

  await kim.sees("We have refunded $180.00")
  await eventually(() => refundsOn("1042")).toEqual(["Ledger: refunded $180.00 on order 1042"])
  await kim.page.getByRole("link", { name: /order 1042/ }).waitFor({ state: "detached" })
  await eventually(() => kim.region("Budget").innerText()).toMatch(/Steps\s+3 of 12.*Cost\s+\$0\.000\d*[1-9]/s)
  // The requester's page was open all along.
  await sam.sees("issue_refund by kim")
  await sam.page.getByRole("button", { name: "Approve" }).waitFor({ state: "hidden" })
})

it("asks for the rest of an order by its own amount", async () => {
  const { follow, reads } = await signInAs("kim")
  await follow(/^Refund \$810\.00 on order 1046/)
  await reads("Approval needed", /issue_refund\s+Refund \$810\.00 on order 1046.*Why it asks\s+.*\$900\.00/s)
})

it("rejects with a reason, by keyboard alone", async () => {
  const { page, sees } = await signInAs("kim")
  const focused = () => page.evaluate(() => document.activeElement.closest("a, button, label, h2")?.textContent ?? "")
  const pressUntil = async (key, text) => {
    for (let presses = 0; presses < 12 && !text.test(await focused()); presses++) await page.keyboard.press(key)
    expect(await focused()).toMatch(text)
  }
  await sees(/order 1043/)
  await pressUntil("Tab", /order 104/)
  await pressUntil("ArrowDown", /order 1043/)
  await page.keyboard.press("Enter")
  await eventually(focused).toBe("Refund order 1043, the desk never arrived")
  await pressUntil("Tab", /^Reject$/)
  await page.keyboard.press("Enter")
  await sees("Say why you reject it")
  // Enter in the reason must not approve.
  await pressUntil("Shift+Tab", /^Reason/)
  await page.keyboard.type("It was signed for\n")
  await pressUntil("Tab", /^Reject$/)
  await page.keyboard.press("Enter")
  await sees(/We could not do that.*It was signed for/)
  expect(refundsOn("1043")).toEqual([])
})

it("settles an uncertain write on a phone", async () => {
  const phone = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true }
  const { page, follow, press, sees, region } = await signInAs("kim", phone)
  await follow(/order 1044/)
  await region("Timeline").getByText("Waiting").waitFor()
  expect(await region("Did this take effect?").innerText()).toMatch(
    /gateway timed out.*Who may answer\s+Any approver.*Idempotency key.*Nothing is sent again.*may happen twice/s
  )
  const widths = await page.evaluate(() =>
    [...document.querySelectorAll("html, .detail")].map((box) => box.scrollWidth)
  )
  expect(widths).toEqual([320, 320])
  await page.getByRole("textbox", { name: "Reason" }).fill("The gateway has no such payment")
  await press("Run it again")
  await sees("We have refunded $60.00")
  await eventually(() => refundsOn("1044")).toHaveLength(1)
  await follow("← Inbox")
  await region("Inbox").waitFor()
})
