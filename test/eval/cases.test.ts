import { mkdirSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, JSONSchema } from "effect"
import { Cases, EvalCase } from "effect-harness/eval"
import { describe, expect, it } from "vitest"
import { folderForFile } from "../support/temporary.js"

const folder = folderForFile()

const saved = (name: string, content: string | Buffer) => {
  writeFileSync(join(folder, name), content)
  return join(folder, name)
}
const load = (paths: string | Array<string>) => Effect.runPromise(Cases.load(paths))
const loadFault = (paths: string | Array<string>) => Effect.runPromise(Effect.flip(Cases.load(paths)))
const fault = (text: string, file: string) => Effect.runSync(Effect.flip(Cases.parse(text, file)))

const cases = [
  { id: "a", task: "Café ☕\nsecond line", expect: { forbiddenEffects: ["refund"] } },
  { id: "b", turns: [{ task: "Hi", approvals: [{ tool: "refund", verdict: "reject" }] }] }
]

const clean = {
  json: JSON.stringify(cases, null, 2),
  jsonl: cases.map((each) => JSON.stringify(each)).join("\n"),
  yaml: `- id: a
  task: |-
    Café ☕
    second line
  expect: { forbiddenEffects: [refund] }
- id: b
  turns:
    - task: Hi
      approvals: [{ tool: refund, verdict: reject }]`
}

const savings: Record<string, (text: string) => string> = {
  "as it is": (text) => text,
  "with a BOM": (text) => `\uFEFF${text}`,
  "with CRLF": (text) => `${text}\n`.replaceAll("\n", "\r\n"),
  "with CR alone": (text) => text.replaceAll("\n", "\r"),
  "with blank lines": (text) => `\n\n${text.replace(/\n(?! +(?:Café|second))/g, "\n\n\n")}\n  \n`,
  "with all three": (text) => `\uFEFF\n${text.replace(/\n(?! +(?:Café|second))/g, "\n\n")}\n\n`.replaceAll("\n", "\r\n")
}

describe.each(Object.entries(clean))("a %s file", (extension, text) => {
  it.each(Object.entries(savings))("reads %s", async (_, save) => {
    expect(await load(saved(`suite.${extension}`, save(text)))).toEqual(cases)
    expect(Effect.runSync(Cases.parse(save(text), `SUITE.${extension.toUpperCase()}`))).toEqual(cases)
  })

  it.each(["", "\uFEFF\r\n"])("is refused when it is %j", (empty) => {
    expect(fault(empty, `x.${extension}`).message).toBe(`x.${extension}: It holds no case`)
  })
})

it("applies defaults under each case's own fields and expectations", () => {
  const text = `
defaults: { tenantId: acme, expect: { maxSteps: 3, effects: [] } }
cases:
  - &first { id: a, task: x }
  - { <<: *first, id: b, tenantId: globex, expect: { maxSteps: 9 } }
---
id: c
task: z
---`
  expect(Effect.runSync(Cases.parse(text, "x.yml"))).toEqual([
    { id: "a", task: "x", tenantId: "acme", expect: { maxSteps: 3, effects: [] } },
    { id: "b", task: "x", tenantId: "globex", expect: { maxSteps: 9, effects: [] } },
    { id: "c", task: "z" }
  ])
})

it.each([
  ["expect: { maxSteps: many }", "expect.maxSteps", 'Expected number, actual "many"'],
  ["expect: { forbidenEffects: [x] }", "expect.forbidenEffects", "is unexpected"],
  ["expect: { effects: refund }", "expect.effects", 'Expected a list, actual "refund"'],
  ["expect: { effects: [{ tool: x, inputs: {} }] }", "expect.effects[0].inputs", "is unexpected"],
  ["expect: { effects: [{ tool: x, input: { n: { $over: 1 } } }] }", "expect.effects[0].input", "no operator $over"],
  ["expect: { effects: [{ tool: x, input: { n: { $gt: a } } }] }", "expect.effects[0].input", "$gt takes a number"],
  ['expect: { output: { matches: "(" } }', "expect.output.matches", "Invalid regular expression"],
  ["approvals: [{ tool: x, verdict: yes }]", "approvals[0].verdict", 'Expected "approve" or "reject", actual "yes"'],
  ["approvals: [{ tool: x }]", "approvals[0].verdict", "is missing"],
  ["toolResults: [{ tool: x }]", "toolResults[0]", "Expected one of output, error and uncertain"],
  ["budget: { maxDuration: soon }", "budget.maxDuration", '"2 minutes"'],
  ["turns: [{ task: x }]", "task", "not both"]
])("names the file, line, case and field of %s", (entry, field, why) => {
  const error = fault(`- { id: fine, task: x }\n\n- id: bad\n  task: x\n  ${entry}`, "suite.yaml")
  expect(error).toMatchObject({ _tag: "InvalidEvalFile", file: "suite.yaml", case: "bad", field })
  expect(error.message).toContain(`suite.yaml:3: case bad: ${field}: `)
  expect(error.message).toContain(why)
})

it.each([
  ["x.jsonl", '{"id":"a","task":"x"}\n\n{"task":"y"}', "x.jsonl:3: case #2: id: is missing"],
  ["x.jsonl", '{"id":"a","task":"x"}\n\n{"id":', "x.jsonl:3: "],
  ["x.json", '[{"id":"a"}]', "x.json: case a: task: Expected a task, or turns"],
  ["x.json", '[{"id":"a","turns":[]}]', "x.json: case a: turns: Expected at least one turn"],
  ["x.json", '[\n{"id":"a",\n}]', "x.json:3: "],
  ["x.json", "```json\n[]\n```", "```json [] ```"],
  ["x.json", "[null]", "x.json: case #1: Expected an object, actual null"],
  ["x.json", '{"defaults":{"id":"a"},"cases":[]}', "x.json: defaults.id: is unexpected"],
  ["x.json", `${"[".repeat(5_000)}${"]".repeat(5_000)}`, "nested too deeply"],
  ["x.yaml", "id: a\ntask: x\ntask: y", "x.yaml: Map keys must be unique at line 3"],
  [
    "x.json",
    '{"id":"a","task":"x","expect":{"maxSteps":1},\n"expect" :{}}',
    'x.json:2: The key "expect" is given twice'
  ],
  ["x.jsonl", '\n{"id":"a","task":"}","data":{"n":1,"\\u006e":2}}', 'x.jsonl:2: The key "\\u006e" is given twice'],
  ["x.jsonl", clean.json, "x.jsonl: Expected a whole JSON value on each line"],
  ["x.yaml", "&a [*a]", "nested too deeply"],
  ["x.yaml", "id: a\ntask: !env TASK", "Unresolved tag"],
  ["x.csv", "id,task", "x.csv: Expected a name that ends in .json"]
])("explains a broken %s (%#)", (file, text, message) => {
  expect(fault(text, file).message).toContain(message)
})

it("takes one key in several objects, and text that only looks like a key", () => {
  const given = { id: "id", task: '"id": {\\', data: { id: { id: 1 }, list: [{ n: 1 }, { n: 2 }], n: "n" } }
  expect(Effect.runSync(Cases.parse(JSON.stringify(given), "x.json"))).toEqual([given])
})

it("refuses a file that is missing, too large or not UTF-8", async () => {
  expect((await loadFault(join(folder, "absent.yaml"))).message).toContain("ENOENT")
  const large = saved("large.json", "")
  truncateSync(large, 65 * 1024 * 1024)
  expect((await loadFault(large)).message).toContain("larger than")
  expect((await loadFault(saved("latin.yaml", Buffer.from("id: a\ntask: café", "latin1")))).message).toMatch(/utf-8/i)
})

it("reads a folder in order of name, and refuses an id that two files use", async () => {
  mkdirSync(join(folder, "suite"))
  saved("suite/2.json", '{"id":"b","task":"x"}')
  const first = saved("suite/1.yaml", "{ id: a, task: x }")
  saved("suite/README.md", "Notes")
  expect((await load(join(folder, "suite"))).map(({ id }) => id)).toEqual(["a", "b"])
  const again = saved("again.yaml", "{ id: a, task: y }")
  expect((await loadFault([first, again])).message).toBe(
    `${again}:1: case a: id: An earlier case in ${first} has the same id`
  )
})

it("has a JSON Schema, for editors", () => {
  expect(JSONSchema.make(EvalCase)).toMatchObject({ required: ["id"], additionalProperties: false })
})
