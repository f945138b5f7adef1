import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { Effect } from "effect"
import { Provider } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { knownCapabilities } from "../../src/contract/Capability.js"
import { bridges } from "../effect-ai/languageModels.js"
import { formats } from "../model/formats.js"

const page = fileURLToPath(new URL("../../docs/providers.md", import.meta.url))
const unused = "http://127.0.0.1"

const providers = [
  ...Object.values(formats).map((adapter) => Provider.layerModel(adapter(unused))),
  bridges.openai(unused),
  Provider.layerModel(async () => ""),
  FakeProvider.layer([])
]

/** Padded as the formatter pads it, so that neither undoes the other. */
const markdownTable = (header: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<string>>) => {
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)))
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n")
}

it("the capability table in the docs is what the manifests say (vitest -u writes it)", async () => {
  const services = await Effect.runPromise(
    Effect.forEach(providers, (layer) => Effect.provide(Provider.Provider, layer))
  )
  const manifests = services.map(({ manifest }) => manifest)
  const table = markdownTable(
    ["capability", ...manifests.map(({ provider }) => `\`${provider}\``)],
    knownCapabilities.map((name) => [
      `\`${name}\``,
      ...manifests.map(({ capabilities }) => (capabilities.includes(name) ? "yes" : "no"))
    ])
  )
  const block = /(?<=<!-- capabilities -->\n)[\s\S]*(?=<!-- \/capabilities -->)/
  const text = readFileSync(page, "utf8")
  expect(text).toMatch(block)
  await expect(text.replace(block, `${table}\n`)).toMatchFileSnapshot(page)
})
