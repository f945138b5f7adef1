import { existsSync } from "node:fs"
import { join } from "node:path"
import { Agent, Harness, Policy } from "effect-harness"
import { ClaudeAgentExtensions } from "effect-harness/claude-agent"
import { expect } from "vitest"
import { clerk, delegate, lookup, makeWorld, resultsIn, scenario, statusIs, ticket, withSubagent } from "./world.js"

/** The two capabilities that the kit cannot check from outside. */
export const capabilityChecks = {
  native_tool_gating: scenario(function* () {
    const touch = (file: string) => ({ name: "Bash", input: { command: `touch ${file}` } })
    const world = yield* makeWorld(() => [{ calls: [touch("denied"), touch("allowed")] }, "Done"], {
      builtInTools: ["Bash"]
    })
    const agent = Agent.make("support", {
      instructions: "Help.",
      nativePolicy: { Bash: ({ input }) => (/denied/.test(JSON.stringify(input)) ? Policy.deny("no") : Policy.allow) }
    })
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    expect(["denied", "allowed"].map((file) => existsSync(join(world.folder, file)))).toEqual([false, true])
    expect(resultsIn(world.asked[1])).toContainEqual({ status: "failed", reason: expect.stringMatching(/Denied: no$/) })

    const journal = yield* world.journal
    expect(journal.flatMap(ClaudeAgentExtensions.builtInTool.readAll)).toEqual([{ name: "Bash" }, { name: "Bash" }])
    expect(journal.flatMap(ClaudeAgentExtensions.permissionDenial.readAll)).toEqual([
      { tool: "Bash", toolUseId: "call_0_0", reason: "no", by: "harness" }
    ])
    const ended = journal.flatMap((event) => (event.kind === "tool.completed" ? event.data.result.status : []))
    expect(ended).toEqual(["denied", "completed"])
  }),

  subagents: scenario(function* () {
    const script = withSubagent(
      [{ calls: [delegate()] }, "All is well"],
      [{ calls: [lookup("A1")], usage: { inputTokens: 500, outputTokens: 50 } }, "A1 has shipped"]
    )
    const world = yield* makeWorld(() => script, { subagents: { clerk } })
    const agent = Agent.make("support", { instructions: "Help.", tools: world.tools, requires: ["subagents"] })
    const { usage, output } = statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    expect(output).toBe("All is well")
    expect(usage).toMatchObject({ steps: 4, toolCalls: 2, inputTokens: 530, outputTokens: 65 })
    expect(world.ran).toEqual(["lookup A1"])
    expect(resultsIn(world.asked[2])).toEqual([
      { status: "completed", output: expect.stringMatching(/^lookup of A1 is done/) }
    ])
    expect(JSON.stringify(resultsIn(world.asked[3]))).toContain("A1 has shipped")

    const journal = yield* world.journal
    const subagents = journal.flatMap(ClaudeAgentExtensions.subagent.readAll)
    expect(subagents).toMatchObject([
      { name: "clerk", status: "started", toolUseId: "call_0_0" },
      { name: "clerk", status: "completed" }
    ])
    const bySubagent = { purpose: "subagent", agentId: subagents[0]?.agentId }
    const byMain = { purpose: "main", promptId: expect.any(String) }
    expect(journal.flatMap(ClaudeAgentExtensions.trace.readAll)).toMatchObject([byMain, bySubagent, bySubagent, byMain])
    expect(journal.flatMap((event) => (event.kind === "tool.proposed" ? [event.data.nested] : []))).toEqual([
      undefined,
      true
    ])
  })
}
