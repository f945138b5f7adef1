import { accessSync, constants, mkdirSync, writeFileSync } from "node:fs"
import { dirname, extname } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Struct from "effect/Struct"
import { describeError } from "../../contract/describe.js"
import type { Eval, EvalCase, Report } from "../../eval/index.js"
import { type App, Provider } from "../../index.js"
import { reachableFrom } from "../../teams/team.js"
import { ExitCode, setupError, usageError } from "../exit.js"
import { Host } from "../Host.js"
import type { Screen } from "../output/Screen.js"
import { define, type Leaf } from "../parse/define.js"
import {
  dollars,
  duration,
  flag,
  option,
  repeated,
  share,
  someArguments,
  text,
  type Value,
  whole
} from "../parse/params.js"
import { agentOf, catalogueOf, demandApp } from "../setup/app.js"
import { agentName, app, json } from "../setup/settings.js"

const formats: Readonly<Record<string, Report.Format>> = {
  ".json": "json",
  ".html": "html",
  ".md": "markdown",
  ".xml": "junit"
}

const reportFile: Value<{ readonly path: string; readonly format: Report.Format }> = {
  placeholder: "FILE",
  expected: "a file that ends in .json, .html, .md or .xml",
  read: (path) => {
    const format = formats[extname(path).toLowerCase()]
    return format && { path, format }
  }
}

const writing = (path: string, write: () => void) =>
  Effect.try({
    try: write,
    catch: (error) => setupError(`${path} cannot be written: ${describeError(error)}. Check --out`)
  })

const prepareFolder = (path: string) =>
  writing(path, () => {
    mkdirSync(dirname(path), { recursive: true })
    accessSync(dirname(path), constants.W_OK)
  })

const pick = (cases: ReadonlyArray<EvalCase>, ids: ReadonlyArray<string>, tags: ReadonlyArray<string>) => {
  const strayId = ids.find((id) => !cases.some((each) => each.id === id))
  const strayTag = tags.find((tag) => !cases.some((each) => each.tags?.includes(tag)))
  if (strayId) return Effect.fail(usageError(`There is no case ${strayId}. Check --case`))
  if (strayTag) return Effect.fail(usageError(`No case has the tag ${strayTag}. Check --tag`))
  const wanted = (each: EvalCase) => ids.includes(each.id) || tags.some((tag) => each.tags?.includes(tag))
  return Effect.succeed(ids.length + tags.length === 0 ? cases : cases.filter(wanted))
}

/** Sets the providers up now, so that a missing key is an error line and not a report full of failed trials. */
const providersOf = (app: App.App) =>
  Effect.map(
    catalogueOf(app),
    (catalogue) => (name: string) => Effect.map(catalogue.provider(name), Layer.succeed(Provider.Provider))
  )

const progressOn = (err: Screen) => (progress: Eval.Progress) => {
  const { done, total } = progress
  const line = `${done} of ${total} trials`
  if (err.isTerminal) err.verbatim(done < total ? `\r${line}` : `\r${" ".repeat(line.length)}\r`)
}

export const evaluate: Leaf = define(
  {
    name: "eval",
    summary: "Run test cases on the app's providers, and gate on the result",
    details: ["Exit code: 0 passed the gate, 1 did not. Your database is not used."]
  },
  {
    paths: someArguments("cases", "Files or folders of cases, in YAML, JSON or JSON Lines"),
    app,
    agent: agentName,
    providers: repeated("provider", text("NAME"), "The others are compared with the first [the app's first]"),
    baseline: option("baseline", text("FILE"), "Compare with a saved JSON report instead"),
    ids: repeated("case", text("ID"), "Only this case"),
    tags: repeated("tag", text("TAG"), "Only cases with this tag"),
    trials: option("trials", whole(1), "Of each case on each provider [1]"),
    concurrency: option("concurrency", whole(1), "How many trials run at once [4]"),
    timeout: option("timeout", duration, "For each trial [10m]"),
    maxCostUsd: option("max-cost", dollars, "For the whole evaluation"),
    judge: option("judge", text("NAME"), "The provider that grades rubrics"),
    runWrites: repeated("run-write", text("TOOL"), "Let this write really run, on the app's services"),
    minPassRate: option("min-pass-rate", share(1), "Gate: of all trials [1, or 0 with a baseline]"),
    maxRegressions: option("max-regressions", whole(0), "Gate: cases that may do worse than the baseline [0]"),
    tolerance: option("tolerance", share(1), "Gate: how far a case's pass rate may move [0]"),
    maxErrors: option("max-errors", whole(0), "Gate: trials that may end in an error [0]"),
    maxCostIncrease: option("max-cost-increase", share(), "Gate: 0.2 allows a fifth more per trial"),
    maxLatencyIncrease: option("max-latency-increase", share(), "Gate: likewise, of the 95th percentile"),
    allowMissingCases: flag("allow-missing-cases", "Gate: let some of the baseline's cases go unrun"),
    files: repeated("out", reportFile, "Save the report, as .json, .html, .md or JUnit .xml"),
    json
  },
  Effect.fnUntraced(function* (given) {
    const { trials, concurrency, timeout, maxCostUsd, runWrites, files } = given
    const { minPassRate, maxRegressions, tolerance, maxErrors, maxCostIncrease, maxLatencyIncrease } = given
    const gate = { minPassRate, maxRegressions, tolerance, maxErrors, maxCostIncrease, maxLatencyIncrease }
    const { out, err } = yield* Host
    const { Cases, Eval, Report, Scorecard } = yield* Effect.promise(() => import("../../eval/index.js"))
    const cases = yield* pick(yield* Cases.load(given.paths), given.ids, given.tags)
    const baseline = given.baseline === undefined ? undefined : yield* Scorecard.load(given.baseline)
    const app = yield* demandApp(given.app)
    const agent = yield* agentOf(app, given.agent)
    const strayTool = runWrites.find((name) => !reachableFrom(agent).some(({ tools }) => tools.has(name)))
    if (strayTool) return yield* usageError(`Agent ${agent.name} has no tool ${strayTool}. Check --run-write`)
    // Before anything is spent.
    for (const { path } of files) yield* prepareFolder(path)

    const layerOf = yield* providersOf(app)
    const names = given.providers.length > 0 ? given.providers : Object.keys(app.providers).slice(0, 1)
    const report = yield* Eval.run({
      ...{ agent, cases, baseline, trials, concurrency, timeout, maxCostUsd, runWrites },
      providers: yield* Effect.all(Object.fromEntries(names.map((name) => [name, layerOf(name)]))),
      judge: given.judge === undefined ? undefined : yield* layerOf(given.judge),
      gate: { ...gate, allowMissingCases: given.allowMissingCases },
      environment: app.services,
      harness: Struct.pick(app.harness ?? {}, "limits", "prices", "redact"),
      onProgress: progressOn(err)
    })

    if (given.json) out.json(report)
    else out.verbatim(Report.render(report, "terminal", { color: out.color }))
    for (const { path, format } of files) yield* writing(path, () => writeFileSync(path, Report.render(report, format)))
    return report.passed ? ExitCode.ok : ExitCode.failed
  })
)
