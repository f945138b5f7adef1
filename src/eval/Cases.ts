import { readdir, stat } from "node:fs/promises"
import { extname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Yaml from "yaml"
import { CaseDefaults, EvalCase } from "./EvalCase.js"
import {
  attempt,
  attemptAsync,
  checker,
  type InvalidEvalFile,
  invalidFile,
  type Place,
  parseJson,
  plain,
  readText,
  withoutBom
} from "./files.js"

/** A JSON value, a line of JSON or a YAML document. */
interface Document {
  readonly value: unknown
  readonly lineOf: (path: ReadonlyArray<string | number>) => number | undefined
}

type Reader = (file: string, text: string) => Effect.Effect<ReadonlyArray<Document>, InvalidEvalFile>

const readJson: Reader = (file, text) =>
  Effect.map(parseJson({ file }, text), (value) => [{ value, lineOf: () => undefined }])

const readJsonLines: Reader = (file, text) =>
  /^\s*[[{] *\n/.test(text)
    ? Effect.fail(
        invalidFile({ file }, { message: "Expected a whole JSON value on each line. Or name the file .json" })
      )
    : Effect.forEach(
        text.split("\n").flatMap((json, index) => (json.trim() === "" ? [] : [{ json, line: index + 1 }])),
        ({ json, line }) => Effect.map(parseJson({ file, line }, json), (value) => ({ value, lineOf: () => line }))
      )

const readYaml: Reader = (file, text) =>
  attempt({ file }, () => {
    const lineCounter = new Yaml.LineCounter()
    // Each use of an anchor counts, and one block is often shared by every case.
    const options = { maxAliasCount: 10_000 }
    return Yaml.parseAllDocuments(text, { lineCounter, merge: true }).flatMap((document): Array<Document> => {
      const [fault] = [...document.errors, ...document.warnings]
      if (fault) throw new Error(fault.message.replace(/:\n.*/s, ""))
      const value: unknown = document.toJS(options)
      const lineOf: Document["lineOf"] = (path) => {
        const node = document.getIn(path, true)
        return Yaml.isNode(node) && node.range ? lineCounter.linePos(node.range[0]).line : undefined
      }
      return value === null ? [] : [{ value, lineOf }]
    })
  })

const readers = new Map([
  [".json", readJson],
  [".jsonl", readJsonLines],
  [".ndjson", readJsonLines],
  [".yaml", readYaml],
  [".yml", readYaml]
])

const readerFor = (file: string): Reader | undefined => readers.get(extname(file).toLowerCase())

const checkCase = checker(EvalCase)
const checkSuite = checker(
  Schema.Struct({ defaults: Schema.optional(CaseDefaults), cases: Schema.Array(Schema.Unknown) })
)

interface Found {
  readonly place: Place
  readonly case: EvalCase
}

const withDefaults = (defaults: typeof CaseDefaults.Type = {}, own: EvalCase): EvalCase => ({
  ...defaults,
  ...own,
  ...(defaults.expect && { expect: { ...defaults.expect, ...own.expect } })
})

const casesIn = Effect.fnUntraced(function* (file: string, { value, lineOf }: Document, before: number) {
  const isSuite = Predicate.hasProperty(value, "cases") || Predicate.hasProperty(value, "defaults")
  const whole = { file, line: lineOf([]) }
  yield* plain(whole, value)
  const { defaults, cases } = yield* Either.mapLeft(checkSuite(isSuite ? value : { cases: [value].flat() }), (fault) =>
    invalidFile(whole, fault)
  )
  return yield* Effect.forEach(cases, (entry, index) => {
    const line = lineOf(isSuite ? ["cases", index] : Array.isArray(value) ? [index] : [])
    const named = Predicate.hasProperty(entry, "id") && typeof entry.id === "string" && entry.id !== ""
    const place = { file, line, case: named ? String(entry.id) : `#${before + index + 1}` }
    return Either.mapBoth(checkCase(entry), {
      onLeft: (fault) => invalidFile(place, fault),
      onRight: (own): Found => ({ place, case: withDefaults(defaults, own) })
    })
  })
})

const findIn = Effect.fnUntraced(function* (file: string, text: string) {
  const read = readerFor(file)
  if (read === undefined) {
    return yield* invalidFile({ file }, { message: `Expected a name that ends in ${[...readers.keys()].join(", ")}` })
  }
  const found: Array<Found> = []
  for (const document of text.trim() === "" ? [] : yield* read(file, withoutBom(text).replace(/\r\n?/g, "\n"))) {
    for (const each of yield* casesIn(file, document, found.length)) found.push(each)
  }
  return found.length > 0 ? found : yield* invalidFile({ file }, { message: "It holds no case" })
})

const distinct = (found: ReadonlyArray<Found>): Effect.Effect<Array<EvalCase>, InvalidEvalFile> => {
  const files = new Map<string, string>()
  for (const { place, case: each } of found) {
    const other = files.get(each.id)
    if (other !== undefined) {
      return Effect.fail(invalidFile(place, { field: "id", message: `An earlier case in ${other} has the same id` }))
    }
    files.set(each.id, place.file)
  }
  return Effect.succeed(found.map((each) => each.case))
}

const filesAt = (path: string): Effect.Effect<Array<string>, InvalidEvalFile> =>
  attemptAsync(path, async () => {
    if (!(await stat(path)).isDirectory()) return [path]
    const names = (await readdir(path)).filter((name) => !name.startsWith(".") && readerFor(name) !== undefined)
    if (names.length === 0) throw new Error("The folder holds no case file")
    return names.sort().map((name) => join(path, name))
  })

/** The cases in a text. The extension of `file` gives the format, and errors name it. */
export const parse = (text: string, file: string): Effect.Effect<Array<EvalCase>, InvalidEvalFile> =>
  Effect.flatMap(findIn(file, text), distinct)

/** The cases in JSON, JSON Lines and YAML files. A folder stands for the case files directly in it. */
export const load = (paths: string | ReadonlyArray<string>): Effect.Effect<Array<EvalCase>, InvalidEvalFile> =>
  Effect.forEach([paths].flat(), filesAt).pipe(
    Effect.flatMap((files) =>
      Effect.forEach(files.flat(), (file) => Effect.flatMap(readText(file), (text) => findIn(file, text)))
    ),
    Effect.flatMap((found) => distinct(found.flat()))
  )
