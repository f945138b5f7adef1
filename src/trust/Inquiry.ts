import { clip } from "../contract/describe.js"
import type { Json, JsonObject } from "../contract/Json.js"
import type { ToolSpec } from "../contract/Tool.js"
import type { AskOrigins, Origin, Origins } from "./contract.js"
import { linksIn } from "./links.js"
import type { Provenance } from "./Provenance.js"
import { isKnownPath, valuesAt } from "./paths.js"

const MAX_RECORDED = 20
const MAX_VALUE_LENGTH = 200

export const shortened = (origin: Origin): Origin => ({ ...origin, value: clip(origin.value, MAX_VALUE_LENGTH) })

export interface Subject {
  readonly tool: string
  readonly input: Json
  readonly tools: ReadonlyMap<string, { readonly spec: ToolSpec }>
  /** Called only once a rule asks, so that other runs index nothing. */
  readonly provenance: () => Provenance
}

/** Answers what a rule asks about the origins of one call's input, and keeps the answers for the record. */
export class Inquiry {
  readonly #found = new Map<string, Origin>()

  constructor(readonly subject: Subject) {}

  readonly origins: AskOrigins = (path, { links = false } = {}) => {
    const { tool, input, tools } = this.subject
    const schema: JsonObject = tools.get(tool)?.spec.inputSchema ?? {}
    const others = Array.from(tools.values(), ({ spec }) => spec.inputSchema)
    if (!isKnownPath(path, schema, others)) throw new Error(`the input of ${tool} has no field ${path}`)
    const values = valuesAt(input, path, schema)
    const provenance = this.subject.provenance()
    return Array.from(new Set(links ? values.flatMap(linksIn) : values), (value) => {
      const origin = { path, value, ...provenance.originOf(value) }
      this.#found.set(JSON.stringify([path, value]), origin)
      return structuredClone(origin)
    })
  }

  get untrusted(): Origins {
    return [...this.#found.values()].filter(({ trusted }) => !trusted)
  }

  /** The untrusted first, so that a long list cannot hide them. */
  get record(): Origins | undefined {
    if (this.#found.size === 0) return undefined
    return [...new Set([...this.untrusted, ...this.#found.values()])].slice(0, MAX_RECORDED).map(shortened)
  }
}
