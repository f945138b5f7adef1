import { readFileSync, writeFileSync } from "node:fs"
import { cpus } from "node:os"
import { chartOf } from "./chart.js"
import { contestants, DEFAULT, SDK, scaling } from "./workloads.js"

const docs = new URL("../docs/", import.meta.url)
const digits = (value) => Number(value.toPrecision(3)).toLocaleString("en")

const amount = (measure, value) => {
  if (measure === "bytes" || measure === "heap")
    return value < 1e6 ? `${digits(value / 1e3)} kB` : `${digits(value / 1e6)} MB`
  return value < 1_000 ? `${digits(value)} µs` : `${digits(value / 1_000)} ms`
}

/** Half the distance between the quartiles, as a share of the median. */
const spread = ({ median, low, high, rounds }) => (rounds > 1 ? ` ±${Math.round((50 * (high - low)) / median)}%` : "")

const cell = ({ measure, results, base }, name) => {
  const result = results[name]
  if (result === undefined) return "–"
  const figure =
    name === base || !results[base] ? amount(measure, result.median) : (result.median / results[base].median).toFixed(2)
  return figure + spread(result)
}

const targetCell = ({ measure, targets }) => {
  if (targets === undefined) return "–"
  const distinct = [...new Set([targets[SDK], targets[DEFAULT]])]
  return distinct.map((target) => (measure === "bytes" ? amount(measure, target) : target)).join(", ")
}

export const lineFor = (title, row) =>
  [
    title,
    ...Object.entries(row.results).map(
      ([name, { median }]) => `  ${name.padEnd(18)} ${amount(row.measure, median).padEnd(10)} ${cell(row, name)}`
    )
  ].join("\n")

const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")

const versionOf = (folder, name) =>
  JSON.parse(readFileSync(new URL(`${folder}node_modules/${name}/package.json`, import.meta.url), "utf8")).version

const setting = () => {
  const { dependencies } = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"))
  const versions = [
    `effect ${versionOf("../", "effect")}`,
    ...Object.keys(dependencies).map((name) => `${name} ${versionOf("", name)}`)
  ]
  return `Measured on Node ${process.versions.node}, ${process.platform} ${process.arch}, ${cpus().length} cores, with ${versions.join(", ")}.`
}

/** Puts the figures between their markers in docs/performance.md, and draws the chart. */
export const writeDocs = (rows) => {
  const names = Object.keys(contestants)
  const ours = names.filter((name) => !contestants[name].peer)
  const main = rows.filter(({ title }) => title !== undefined)
  const rowOf = (id) => rows.find((row) => row.id === id)
  const blocks = {
    results: table(
      ["workload", ...names, "target: SDK, layerConfig"],
      main.map((row) => [row.title, ...names.map((name) => cell(row, name)), targetCell(row)])
    ),
    scaling: table(
      ["size", ...ours],
      Object.entries(scaling).map(([id, size]) => [size, ...ours.map((name) => cell(rowOf(id), name))])
    ),
    setting: setting()
  }
  const page = new URL("performance.md", docs)
  const filled = readFileSync(page, "utf8").replace(
    /<!-- (\w+) -->[\s\S]*?<!-- end -->/g,
    (_, name) => `<!-- ${name} -->\n${blocks[name]}\n<!-- end -->`
  )
  writeFileSync(page, filled)
  writeFileSync(
    new URL("images/performance.svg", docs),
    chartOf(main.filter(({ targets, measure }) => targets && measure !== "import" && measure !== "bytes"))
  )
}
