import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { createGoogleGenerativeAI } from "@ai-sdk/google"
import { Effect } from "effect"
import { Provider } from "effect-harness"
import { AiSdkProvider } from "effect-harness/ai-sdk"
import { FakeProvider } from "effect-harness/testing"
import { expect, it } from "vitest"
import { knownCapabilities, modelCapabilities } from "../../src/contract/Capability.js"
import { bridges } from "../effect-ai/languageModels.js"
import { formats } from "../model/formats.js"

const page = fileURLToPath(new URL("../../docs/providers.md", import.meta.url))
const unused = "http://127.0.0.1"

const providers = [
  ...Object.values(formats).map((adapter) => Provider.layerModel(adapter(unused))),
  AiSdkProvider.layer(createGoogleGenerativeAI({ baseURL: unused, apiKey: "dummy" })("gemini")),
  bridges.openai(unused),
  Provider.layerModel(async () => ""),
  FakeProvider.layer([])
]

it("the capabilities in the docs are what the manifests say (vitest -u writes it)", async () => {
  const services = await Effect.runPromise(
    Effect.forEach(providers, (layer) => Effect.provide(Provider.Provider, layer))
  )
  const lines = services.flatMap(({ manifest: { provider, capabilities } }) => {
    expect(capabilities).toEqual(expect.arrayContaining([...modelCapabilities]))
    const more = knownCapabilities.slice(modelCapabilities.length).filter((name) => capabilities.includes(name))
    return more.length === 0 ? [] : `- \`${provider.split(":")[0]}\`: \`${more.join("`, `")}\`\n`
  })
  const block = /(?<=<!-- capabilities -->\n)[\s\S]*(?=<!-- \/capabilities -->)/
  const text = readFileSync(page, "utf8")
  expect(text).toMatch(block)
  await expect(text.replace(block, lines.join(""))).toMatchFileSnapshot(page)
})
