import { describe, expect, it } from "@effect/vitest"
import * as Schema from "effect/Schema"
import { Agent, Policy, Quota, Tool } from "effect-harness"
import { FakeProvider, type Script } from "effect-harness/testing"
import { jsonLines, pay, refused, scene, withoutApp } from "./support.js"

const told = ({ results }: { readonly results: unknown }) => JSON.stringify(results)

/** The scene, with another agent that may use its tool. */
const sceneOf = (
  script: Script,
  agentOf: (payTool: ReturnType<typeof scene>["payTool"]) => Agent.Agent<unknown>,
  app: object = {}
) => {
  const agents: Array<unknown> = []
  const stage = scene({ script, app: { agents, ...app } })
  agents.push(agentOf(stage.payTool))
  return stage
}

describe("approval workflows", () => {
  it("count one vote for each person, and ask nobody twice", async () => {
    const { cli, paused, paid } = scene({ ask: { approvers: 2 } })
    const id = await paused()
    for (const _ of [1, 2])
      expect((await cli(`approve r1 ${id} --actor kim`)).stdout).toMatch(/votes +│ pay, 1 of 2: kim/)
    expect(await cli("approve r1 --actor kim", { typed: ["y"] })).toMatchObject(refused("already approved"))
    const again = await cli("resume r1 --actor kim", { typed: ["y"] })
    expect([again.code, again.stdout.includes("Approve as"), paid]).toEqual([3, false, []])
    expect([(await cli("resume r1 --actor lee", { typed: ["y"] })).code, paid]).toEqual([0, [18_000]])
    expect((await cli("audit show r1")).stdout).toMatch(/vote +│ by kim.*\n +approved +│ by lee/)
  })

  it("take an edit of editable fields only, and show the proposal beside what ran", async () => {
    const { cli, paused, paid } = scene({ ask: { editable: ["cents"] } })
    const approve = `approve r1 ${await paused()} --actor kim --resume --input`
    expect((await cli("pending")).stdout).toMatch(/editable +│ cents.*--input JSON/s)
    expect(await cli(`${approve} {"to":"bob","cents":18000}`)).toMatchObject(refused("cents"))
    expect((await cli(`${approve} {"to":"ann","cents":9007199254740993}`)).code).toBe(2)
    expect([(await cli(`${approve} {"to":"ann","cents":12000}`)).code, paid]).toEqual([0, [12_000]])
    expect((await cli("audit show r1")).stdout).toMatch(
      /proposed +│ .*18000.*\n +arguments │ .*12000.*edited +│ by kim/s
    )
  })

  it("let an edit be typed, and record it only with the yes that follows", async () => {
    const { cli, paused, paid } = scene({ ask: { editable: ["to", "cents"] } })
    await paused()
    expect((await cli("resume r1 --actor kim", { typed: ["e", "", "11000", ""] })).code).toBe(3)
    const { code, stdout } = await cli("resume r1 --actor kim", { typed: ["e", "7", "a lot", "12000", "y"] })
    expect([code, paid]).toEqual([0, [12_000]])
    expect(stdout).toMatch(/That is not JSON.*"to": "7"/s)
  })

  it("keep a note from the model", async () => {
    const { cli, json, paused } = scene({ script: [{ calls: [pay(18_000)] }, told] })
    const { output } = await json(`reject r1 ${await paused()} --actor kim --reason policy --note fraud --resume`)
    expect([output.includes("policy"), output.includes("fraud")]).toEqual([true, false])
    expect((await cli("audit show r1")).stdout).toMatch(/note +│ fraud/)
  })

  it("let a role answer once the ask has escalated to it, with no server", async () => {
    const escalate = [
      { after: 1, roles: ["cfo"] },
      { after: "1 day", roles: ["ceo"] }
    ] as const
    const { cli, paused } = scene({ ask: { roles: ["finance"], escalate } })
    const id = await paused()
    expect((await cli("pending")).stdout).toMatch(/role finance or cfo except sam\n +escalates │ to ceo at/)
    expect(await cli(`approve r1 ${id} --actor kim --role ceo`)).toMatchObject(refused("finance or cfo"))
    expect((await cli(`approve r1 ${id} --actor kim --role cfo`)).code).toBe(0)
  })
})

describe("answer", () => {
  const asking = () =>
    sceneOf(
      [{ calls: [{ name: "ask_user", input: { question: "Which one?", choices: ["red", "blue"] } }] }, told],
      () => Agent.make("clerk", { instructions: "Ask.", tools: [Tool.askUser()] })
    )

  it("takes a question's answer from the requester alone", async () => {
    const { cli, json, paused } = asking()
    const id = await paused()
    expect((await cli("pending")).stdout).toMatch(/Which one\?.*choice +│ red.*answer r1 \w+ --actor sam --text/s)
    expect(await cli(`approve r1 ${id} --actor kim`)).toMatchObject(refused("effect-harness answer"))
    expect(await cli("answer r1 --text red --actor kim")).toMatchObject(refused("requester"))
    expect((await cli("answer r1", { stdin: "red\n" })).code).toBe(2)
    expect(await json("answer r1 --text - --resume", { stdin: "\ufeffblue\r\n" })).toMatchObject({
      output: expect.stringContaining('"blue"')
    })
  })

  it("is asked for by `run`, and again if it does not fit", async () => {
    const { code, stdout } = await asking().cli("run go", { typed: ["green", "red"] })
    expect([code, stdout]).toEqual([0, expect.stringMatching(/again +│ .*one of: red, blue.*succeeded/s)])
  })

  it("gives a callback its result, with the token from the environment and no tenant", async () => {
    let token = ""
    const render = Tool.waiting("render", {
      description: "Render",
      input: Schema.Struct({}),
      effect: "write",
      start: async (_, { callbackToken }) => {
        token = callbackToken
      }
    })
    const { cli, json, paused } = sceneOf([{ calls: [{ name: "render", input: {} }] }, told], () =>
      Agent.make("clerk", { instructions: "Render.", tools: [render], policy: { render: () => Policy.allow } })
    )
    await paused()
    const { stdout } = await cli("pending")
    expect([stdout.includes("Waiting for a callback"), stdout.includes(token)]).toEqual([true, false])
    const having = (HARNESS_CALLBACK_TOKEN: string) => ({
      env: { HARNESS_CALLBACK_TOKEN, HARNESS_TENANT: "" },
      stdin: '{"pages":3}'
    })
    for (const wrong of ["x", `${token}x`])
      expect(await cli("answer --output -", having(wrong))).toMatchObject(refused("no such callback"))
    expect((await json("answer --output - --resume", having(token))).output).toContain('{"pages":3}')
    expect((await cli("answer --output -", having(token))).code).toBe(0)
  })
})

describe("send", () => {
  it("records a message once, and says when the model never got it", async () => {
    const { cli, paused } = scene()
    await paused()
    for (const _ of [1, 2]) expect((await cli("send r1 hurry --id m1", withoutApp)).code).toBe(0)
    expect((await cli("send r1 no --actor kim")).code).toBe(6)
    expect((await cli("cancel r1")).stdout.match(/unread +│ .*/g)).toEqual(["unread    │ hurry"])
    expect((await cli("audit show r1")).stdout).toContain("not delivered: hurry")
    expect((await cli("send r1 late")).code).toBe(6)
  })
})

describe("views", () => {
  it("show a subagent's ask under its root, and what it wrote", async () => {
    const provider = FakeProvider.layer([{ calls: [pay(500)] }, "Paid."])
    const { cli, json, paid } = sceneOf(
      [{ calls: [{ name: "payer", input: { task: "Pay Ann" } }] }, "Done."],
      (payTool) => {
        const payer = Agent.make("payer", { instructions: "Pay.", tools: [payTool] })
        return Agent.make("desk", {
          instructions: "Delegate.",
          tools: [Agent.asTool(payer, { description: "Pays", provider })]
        })
      }
    )
    expect((await cli("run go --id r1")).stdout).toMatch(/subagent +│ payer, in run/)
    const [entry, ...others] = await json("pending")
    expect([entry.runId, others]).toEqual(["r1", []])
    const outcome = await json(`approve ${entry.child.runId} ${entry.id} --actor kim --resume`)
    expect([outcome, paid]).toMatchObject([{ runId: "r1", status: "succeeded" }, [500]])
    expect((await cli("audit verify")).stdout).toContain("2 runs intact")
    expect(jsonLines((await cli("audit export")).stdout)).toMatchObject([{ runId: "r1" }, { parent: { runId: "r1" } }])
    expect((await cli("audit show r1")).stdout).toMatch(
      /subagent +│ payer.*succeeded.*\n +wrote +│ Pay 500 cents to ann/
    )
  })

  it("show summaries, origins, quotas, handoffs and guards", async () => {
    const daily = Quota.make("daily", { max: 1_000, per: "ever" })
    const script = [{ calls: [{ name: "transfer_to_billing", input: {} }] }, { calls: [pay(500, "eve")] }, "Paid."]
    const { cli } = sceneOf(script, (payTool) => {
      const billing = Agent.make("billing", {
        instructions: "Pay.",
        tools: [payTool],
        policy: { pay: Policy.trusted(["to"]) },
        quotas: { pay: ({ input }) => Quota.take(daily, { key: input.to, amount: input.cents }) }
      })
      return Agent.make("desk", { instructions: "Route.", handoffs: [billing], guards: { input: [() => true] } })
    })
    const ask = /untrusted │ to "eve" appears only in a task from sam\n +summary +│ Pay 500 cents to eve/
    expect((await cli(["run", "Pay eve", "--id", "r1"])).stdout).toMatch(ask)
    expect((await cli("pending")).stdout).toMatch(ask)
    await cli("approve r1 --all --actor kim --resume")
    const record =
      /untrusted.*quota +│ 500 of 1,000 in daily, for eve.*handoff +│ from desk to billing.*guard +│ passed the task/s
    expect((await cli("audit show r1")).stdout).toMatch(record)
    expect((await cli("show r1")).stdout).toMatch(/handoff +│ from desk to billing/)
    expect((await cli(["run", "Pay eve", "--vouches"])).code).toBe(0)
  })
})

it("the app's redaction holds for what is stored and for errors, so recording text needs the app", async () => {
  const redact = [(text: string) => text.replaceAll("hush", "[gone]")]
  const { cli, json } = scene({ app: { harness: { redact } } })
  const id = (await json("run hush --id r1")).pending[0].id
  const lines = ["send r1 hush", `approve r1 ${id} --actor kim --note hush`, "cancel r1 --reason hush"]
  for (const line of lines)
    expect(await cli(line, withoutApp)).toMatchObject({ code: 2, stderr: expect.stringContaining("--app") })
  for (const line of lines) expect((await cli(line)).code).toBe(0)
  const shown = [(await cli("show r1 --json")).stdout, (await cli("show hush")).stderr]
  for (const text of shown) expect([text.includes("[gone]"), text.includes("hush")]).toEqual([true, false])
})
