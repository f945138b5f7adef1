import { execFileSync } from "node:child_process"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import { Column, widthOf } from "../../src/cli/output/Column.js"
import { shellWord } from "../../src/cli/output/shellWord.js"
import { exact } from "../../src/display/characters.js"
import { jsonLines, pay, scene } from "./support.js"

const hidden = [..."\x1b\x07\b\r\x7f\x85\x9b\xad\u061c\u200b\u200f\u2028\u202e\u2066\u2800\u3164\ufeff\u{e0041}"]
const trick = `a${hidden.join("a")}a\x1b[2J\nFORGED\r\n  arguments │ FORGED${" ".repeat(60)}FORGED`

const expectHarmless = (text: string) => {
  expect(hidden.filter((character) => text.includes(character))).toEqual([])
  for (const line of text.split("\n").filter((line) => line.includes("FORGED"))) {
    expect(line).toMatch(/^ {2}[\d: ]*[a-z]* *[│┆] /)
  }
}

describe("text from a model or a tool", () => {
  const script = [
    { reasoning: trick, text: trick.split(""), calls: [{ name: trick, input: { [trick]: 1 } }, pay(18_000, trick)] },
    { text: trick }
  ]

  it("stays right of the bar and inside the terminal's width, in every command", async () => {
    const { cli } = scene({ script, afterPaying: Effect.fail(trick) })
    const onTerminal = async (line: string, ...typed: Array<string>) => {
      const { stdout, stderr } = await cli(line, { typed, columns: 60 })
      expect([stderr, stdout]).toEqual(["", expect.stringContaining("\\u202e")])
      expectHarmless(stdout)
      expect(stdout.split("\n").filter((line) => /[│┆]/.test(line) && line.length > 60)).toEqual([])
    }
    await onTerminal("run pay --id r1")
    await onTerminal("pending")
    await onTerminal("approve r1 --actor kim --resume", "y")
    const [{ id }] = JSON.parse((await cli("pending --json")).stdout)
    await onTerminal(`settle r1 ${id} --as failed --actor kim --resume`)
    for (const line of ["show r1 --full", "audit show r1", "resume r1"]) await onTerminal(line)
  })

  it("is escaped in JSON, which still reads back exactly", async () => {
    const { cli, paused } = scene({ script })
    await paused()
    for (const line of ["pending", "show r1", "resume r1", "audit show r1", "audit export"]) {
      const { stdout } = await cli(`${line} --json`)
      expect(hidden.filter((character) => stdout.includes(character))).toEqual([])
      expect(JSON.stringify(jsonLines(stdout))).toContain(JSON.stringify(trick))
    }
  })

  it("is harmless in a provider's error", async () => {
    const { stdout } = await scene({ script: [{ error: { reason: "auth", message: trick } }] }).cli("run x")
    expect(stdout).toContain("FORGED")
    expectHarmless(stdout)
  })

  it("is never cut short in an approval, and lookalike letters are pointed out", async () => {
    const to = `${"x".repeat(5_000)}\u0430nn`
    const { stdout } = await scene({ script: [{ calls: [pay(18_000, to)] }] }).cli("run pay")
    expect(stdout).toContain(`│   "to": "${to}",\n`)
    expect(stdout).toContain("Some characters are not ASCII")
  })
})

describe("escaping", () => {
  it("keeps every character and the width, however the text is split", () => {
    const unit = FastCheck.constantFrom("a", "word", " ", "\n", "\r", "漢", "😀", "\u202e", "x".repeat(45))
    const property = FastCheck.property(FastCheck.array(unit), FastCheck.integer({ min: 1, max: 9 }), (units, size) => {
      const text = units.join("")
      let written = ""
      const margins = { first: "|", broken: "|", wrapped: "|" }
      const column = new Column((laid) => (written += laid), { margins, width: 12, escape: exact })
      for (let at = 0; at < text.length; at += size) column.add(text.slice(at, at + size))
      column.end()
      const lines = written.split("\n").slice(0, -1)
      expect(lines.filter((line) => line[0] !== "|" || widthOf(line) > 13)).toEqual([])
      expect(lines.map((line) => line.slice(1)).join("")).toBe(exact(text.replace(/\r?\n/g, "")))
    })
    FastCheck.assert(property, { seed: 7, numRuns: 300 })
  })

  it("quotes a run's id so that a shell reads it back", () => {
    const ids = ["r1", "a b", "it's", "$(echo no)", "`echo no`; *", "\\'\u202e'"]
    const command = `printf '%s\\n' ${ids.map(shellWord).join(" ")}`
    const echoed = execFileSync("bash", ["--norc", "-c", command], { encoding: "utf8", env: { LC_ALL: "C.UTF-8" } })
    expect(echoed).toBe(`${ids.join("\n")}\n`)
  })
})
