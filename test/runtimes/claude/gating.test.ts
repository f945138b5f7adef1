import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Agent, Harness, Policy } from "effect-harness"
import { expect, it } from "vitest"
import { makeWorld, resultsIn, scenario, statusIs, ticket } from "./world.js"

const bash = (command: string, more = {}) => ({ name: "Bash", input: { command, ...more } })

const agent = Agent.make("support", {
  instructions: "Help.",
  nativePolicy: {
    Bash: ({ input }) => (/denied/.test(JSON.stringify(input)) ? Policy.deny("no") : Policy.allow),
    Edit: Policy.allow
  }
})

it(
  "does not let a denied call run on the grant of another with the same id",
  scenario(function* () {
    // The SDK refuses the first call's input, so its grant is never used up.
    const calls = [{ name: "Bash", input: {} }, bash("touch denied"), bash("touch allowed")]
    const turns = [{ calls: calls.map((call) => ({ ...call, id: "same" })) }, "Done"]
    const world = yield* makeWorld(() => turns, { builtInTools: ["Bash"] })
    const outcome = yield* world.on(Harness.run(agent, ticket))
    expect(readdirSync(world.folder)).toEqual(["allowed"])
    statusIs(outcome, "succeeded")
  })
)

it(
  "runs an approved call after a resume, whatever the form of its id",
  scenario(function* () {
    const turns = [{ calls: [{ ...bash("touch approved"), id: "functions.Bash:0" }] }, "Done"]
    const world = yield* makeWorld(() => turns, { builtInTools: ["Bash"] })
    const asking = Agent.make("support", { instructions: "Help." })
    const paused = yield* world.on(Harness.run(asking, ticket))
    const outcome = yield* world.on(Harness.resume(asking, yield* world.decide(paused)))
    expect(readdirSync(world.folder)).toEqual(["approved"])
    statusIs(outcome, "succeeded")
  })
)

it(
  "runs no call whose input was too deep for a rule to see",
  scenario(function* () {
    const padding = JSON.parse(`${"[".repeat(80)}${"]".repeat(80)}`)
    const world = yield* makeWorld(() => [{ calls: [bash("touch denied", { padding })] }, "Done"], {
      builtInTools: ["Bash"]
    })
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    expect(existsSync(join(world.folder, "denied"))).toBe(false)
    expect((yield* world.journal).map(({ kind }) => kind)).not.toContain("tool.started")
  })
)

const payAndFail = { calls: [bash("echo paid >> log; exit 28")] }

it(
  "takes a built-in write's error as uncertain, so the model cannot repeat it unasked",
  scenario(function* () {
    const world = yield* makeWorld(() => [payAndFail, "Done"], { builtInTools: ["Bash"] })
    const paused = yield* world.on(Harness.run(agent, ticket))
    expect(paused).toMatchObject({ pending: [{ kind: "uncertain_effect", reason: expect.stringContaining("28") }] })
    expect(world.asked).toHaveLength(1)

    statusIs(yield* world.on(Harness.resume(agent, yield* world.settle(paused, "done"))), "succeeded")
    expect(readFileSync(join(world.folder, "log"), "utf8")).toBe("paid\n")
  })
)

it(
  "tells the model of an error where the SDK did not start the write, or the tool is declared idempotent",
  scenario(function* () {
    const edit = (folder: string) => ({
      name: "Edit",
      input: { file_path: join(folder, "terms.txt"), old_string: "60", new_string: "90" }
    })
    const world = yield* makeWorld((folder) => [{ calls: [edit(folder)] }, payAndFail, "Done"], {
      builtInTools: ["Bash", "Edit"],
      nativeEffects: { Bash: "idempotent" }
    })
    writeFileSync(join(world.folder, "terms.txt"), "30 days")
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    expect(resultsIn(world.asked[2])).toMatchObject([{ status: "failed" }, { status: "failed" }])
  })
)
