import * as Effect from "effect/Effect"
import { knownCapabilities, meets } from "../../contract/Capability.js"
import type { CapabilityManifest } from "../../index.js"
import { ExitCode } from "../exit.js"
import { Host } from "../Host.js"
import type { Screen } from "../output/Screen.js"
import { define, type Leaf } from "../parse/define.js"
import { repeated, text } from "../parse/params.js"
import { type Catalogue, catalogueOf, demandApp } from "../setup/app.js"
import { app, json } from "../setup/settings.js"

interface Available {
  readonly name: string
  readonly manifest: CapabilityManifest
  /** By agent: what it requires and this provider lacks. */
  readonly missing: Readonly<Record<string, ReadonlyArray<string>>>
}

const examine = ({ provider, agents }: Catalogue, name: string) =>
  provider(name).pipe(
    Effect.map(({ manifest }): Available => {
      const lacks = (capability: string) => !meets(manifest, capability)
      const missing = Object.fromEntries(agents.map((agent) => [agent.name, agent.requires.filter(lacks)]))
      return { name, manifest, missing }
    }),
    Effect.catchTag("ProviderUnavailable", ({ message }) => Effect.succeed({ name, error: message }))
  )

const showMatrix = (out: Screen, { agents }: Catalogue, providers: ReadonlyArray<Available>): void => {
  const row = (heading: string, cell: (provider: Available) => string) => [heading, ...providers.map(cell)]
  const all = new Set<string>([...knownCapabilities, ...providers.flatMap(({ manifest }) => manifest.capabilities)])
  const verdict = (lacking: ReadonlyArray<string> = []) => (lacking.length > 0 ? `lacks ${lacking.join(", ")}` : "fits")
  out.table([
    row("", ({ name }) => name),
    row("kind", ({ manifest }) => manifest.provider),
    ...Array.from(all, (name) => row(name, ({ manifest }) => (manifest.capabilities.includes(name) ? "yes" : "-"))),
    ...agents.map(({ name }) => row(`agent ${name}`, ({ missing }) => verdict(missing[name])))
  ])
}

export const capabilities: Leaf = define(
  {
    name: "capabilities",
    summary: "Compare the app's providers with each other and with what its agents require",
    details: ["It sets each provider up, and calls no model."]
  },
  { app, providers: repeated("provider", text("NAME"), "Only this provider, which must then be available"), json },
  Effect.fnUntraced(function* (given) {
    const { out } = yield* Host
    const catalogue = yield* catalogueOf(yield* demandApp(given.app))
    const names = given.providers.length > 0 ? given.providers : catalogue.providerNames
    const providers = yield* Effect.forEach(names, (name) => examine(catalogue, name))
    const available = providers.filter((provider) => "manifest" in provider)
    const unavailable = providers.filter((provider) => "error" in provider)
    if (given.json) out.json(providers)
    else {
      if (available.length > 0) showMatrix(out, catalogue, available)
      if (available.length > 0 && unavailable.length > 0) out.line()
      for (const { error } of unavailable) out.line(error, "yellow")
    }
    return given.providers.length > 0 && unavailable.length > 0 ? ExitCode.setup : ExitCode.ok
  })
)
