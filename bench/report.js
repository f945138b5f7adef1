import { readFileSync, writeFileSync } from "node:fs"
import { cpus } from "node:os"
import { chartOf } from "./chart.js"
import { contestants, scaling } from "./workloads.js"

const docs = new URL("../docs/", import.meta.url)
const digits = (value) => Number(value.toPrecision(3)).toLocaleString("en")

const amount = (measure, value) => {
  if (measure === "bytes" || measure === "heap")
    return value < 1e6 ? `${digits(value / 1e3)} kB` : `${digits(value / 1e6)} MB`
  return value < 1_000 ? `${digits(value)} µs` : `${digits(value / 1_000)} ms`
}

/** Half the distance between the quartiles, as a share of the median. */
const spread = ({ median, low, high, rounds }) => (rounds > 1 ? ` ±${Math.round((50 * (high - low)) / median)}%` : "")

const cell = ({ measure, results }, name) => {
  const result = results[name]
  if (result === undefined) return "–"
  const figure =
    name === "floor" || !results.floor
      ? amount(measure, result.median)
      : (result.median / results.floor.median).toFixed(2)
  return figure + spread(result)
}

export const lineFor = (row) =>
  [
    row.title,
    ...Object.entries(row.results).map(
      ([name, { median }]) => `  ${name.padEnd(16)} ${amount(row.measure, median).padEnd(10)} ${cell(row, name)}`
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
  const main = rows.filter(({ id }) => !(id in scaling))
  const blocks = {
    results: table(
      ["workload", ...names, "target"],
      main.map((row) => [row.title, ...names.map((name) => cell(row, name)), row.target ?? "–"])
    ),
    scaling: table(
      ["size", ...ours],
      rows.filter(({ id }) => id in scaling).map((row) => [row.title, ...ours.map((name) => cell(row, name))])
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
    chartOf(main.filter(({ target, id }) => target && id !== "import"))
  )
}
