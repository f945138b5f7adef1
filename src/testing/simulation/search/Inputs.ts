import * as Arbitrary from "effect/Arbitrary"
import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import * as Schema from "effect/Schema"
import type * as Tool from "../../../agent/Tool.js"
import { demand } from "../../../contract/checks.js"
import { isJsonObject, type Json, type JsonObject } from "../../../contract/Json.js"
import type { Edge } from "../Plan.js"
import { numbersIn, type Path, partsOf, valueAt, withValueAt } from "../paths.js"
import { Drawn, type Source } from "./Drawn.js"
import { passes } from "./finalTurn.js"
import { fromJsonSchema } from "./fromJsonSchema.js"

const TRIES = 20
const SAMPLES = { seed: 1, numRuns: 100 }

/** An input in two parts: the fields from the user's own arbitrary, with what shrinks them, and the rest. */
export interface Input {
  readonly narrowed: FastCheck.Value<unknown> | { readonly value: Json } | undefined
  readonly free: JsonObject
}

const asObject = (value: unknown): JsonObject => {
  const json: Json = JSON.parse(JSON.stringify(value) ?? "null")
  return isJsonObject(json) ? json : {}
}

export const jsonOf = ({ narrowed, free }: Input): JsonObject => ({ ...asObject(narrowed?.value), ...free })

/** People set their limits at round numbers, so those and their neighbours are likely. */
const roundNumber = ({ pick }: Source): number =>
  pick([1, 1, 1, 1, 5, 5, 2, 2.5, 3]) * pick([1, 10, 100, 100, 1e3, 1e3, 1e4, 1e4, 1e4, 1e5, 1e6]) +
  pick([0, 0, 1, 1, -1])

/** Simplest first: 0, 1, 10, 11, 100, 101 and so on. */
const simplerNumbers = (amount: number): Array<number> => {
  const size = Math.abs(amount)
  const powers = Array.from({ length: 7 }, (_, exponent) => 10 ** exponent).flatMap((power) => [power, power + 1])
  const simpler = [0, ...powers, Number(size.toPrecision(1)), Math.floor(size)].filter((other) => other < size)
  return [...(amount < 0 ? [1] : []), ...simpler.map((other) => other && Math.sign(amount) * other)]
}

/** What a model may send to one tool. */
export class Inputs {
  /** From the Effect Schema, which knows refinements and annotations, for as long as that works. */
  #typed: FastCheck.Arbitrary<unknown> | undefined
  readonly #untyped: FastCheck.Arbitrary<unknown>
  /** The numbers that the user's arbitrary takes from a range, and not from a list, by their path. */
  readonly #ranges = new Map<string, readonly [number, number]>()

  constructor(
    readonly tool: Tool.Any,
    readonly narrowing: FastCheck.Arbitrary<unknown> | undefined
  ) {
    const { schema, spec, name } = tool
    this.#untyped = fromJsonSchema(spec.inputSchema)
    this.#typed =
      schema && Either.getOrUndefined(Either.try(() => Arbitrary.make(schema).map((a) => Schema.encodeSync(schema)(a))))
    const samples = narrowing ? FastCheck.sample(narrowing, SAMPLES).flatMap((one) => numbersIn(asObject(one))) : []
    for (const key of new Set(samples.map(([path]) => String(path)))) {
      const seen = new Set(samples.flatMap(([path, amount]) => (String(path) === key ? amount : [])))
      if (seen.size > SAMPLES.numRuns / 3) this.#ranges.set(key, [Math.min(...seen), Math.max(...seen)])
    }
    // A test in which no call gets past the schema would pass, and show nothing.
    const drawn = FastCheck.sample(new Drawn((source) => this.#fresh(source), jsonOf), { ...SAMPLES, numRuns: 5 })
    const advice = narrowing ? `inputs.${name} gives none` : `give some with the option inputs: { ${name}: arbitrary }`
    demand(
      drawn.some((json) => this.#fits({ narrowed: undefined, free: json })),
      `no input was found that ${name} takes: ${advice}`
    )
  }

  /** Often the same as an earlier one, or about the same things. Now and then it does not fit the schema. */
  draw(source: Source, own: ReadonlyArray<Input>, all: ReadonlyArray<Input>): Input {
    if (own.length > 0 && source.chance(0.3)) return source.pick(own)
    let input = this.#fresh(source)
    const change = (changed: Input): void => {
      if (this.#fits(changed)) input = changed
    }
    if (own.length > 0 && source.chance(0.4)) change({ ...input, narrowed: source.pick(own).narrowed })
    const earlier = all.length > 0 && source.chance(0.75) ? jsonOf(source.pick(all)) : {}
    for (const [path, part] of partsOf(input.free)) {
      const before = valueAt(earlier, path)
      if (typeof part === "string" && typeof before === "string") change(this.#with(input, path, before))
      // A number may be an id as well as an amount.
      if (typeof part !== "number") continue
      if (typeof before === "number" && source.chance(0.3)) change(this.#with(input, path, before))
      else if (source.chance(0.9)) change(this.#with(input, path, roundNumber(source)))
    }
    return this.narrowing === undefined && source.chance(0.03) ? { ...input, free: {} } : input
  }

  /** The numbers of an input that may be moved to where the rule changes its answer. */
  edgesOf({ narrowed, free }: Input): Array<Edge> {
    return [
      ...numbersIn(free).map(([path]) => ({ path })),
      ...numbersIn(asObject(narrowed?.value)).flatMap(([path]) => {
        const within = this.#ranges.get(String(path))
        return within ? { path, within } : []
      })
    ]
  }

  moved(input: Input, { path, within }: Edge, amount: number): Input {
    if (within === undefined) return this.#with(input, path, amount)
    // The user's arbitrary did not give this value, so it has no context, and shrinks no further.
    const value = withValueAt(asObject(input.narrowed?.value), path, amount)
    return { ...input, narrowed: { value } }
  }

  /** Texts are left alone, since one call's may have to match another's. */
  *smaller(input: Input): Iterable<Input> {
    const { narrowed, free } = input
    for (const [path, part] of partsOf(free)) {
      const simpler = typeof part === "number" ? simplerNumbers(part) : part === true ? [false] : []
      yield* [undefined, ...simpler].map((value) => this.#with(input, path, value)).filter((one) => this.#fits(one))
    }
    if (narrowed === undefined || !("context" in narrowed) || this.narrowing === undefined) return
    for (const next of this.narrowing.shrink(narrowed.value, narrowed.context)) yield { free, narrowed: next }
  }

  /** With one text in place of another wherever it was generated, if the tool takes that. */
  renamed(input: Input, from: string, to: string): Input {
    const places = partsOf(input.free).filter(([, part]) => part === from)
    const changed = places.reduce((sofar, [path]) => this.#with(sofar, path, to), input)
    return places.length > 0 && this.#fits(changed) ? changed : input
  }

  #with(input: Input, path: Path, value: Json | undefined): Input {
    return { ...input, free: asObject(withValueAt(input.free, path, value)) }
  }

  #fits(input: Input): boolean {
    return passes((json) => this.tool.check(json), jsonOf(input))
  }

  #fresh(source: Source): Input {
    for (let tries = 1; ; tries++) {
      const narrowed = this.narrowing && source.draw(this.narrowing)
      if (narrowed && this.#fits({ narrowed, free: {} })) return { narrowed, free: {} }
      const given = asObject(narrowed?.value)
      const rest = Object.entries(this.#generate(source, tries)).filter(([name]) => !Object.hasOwn(given, name))
      const input = { narrowed, free: Object.fromEntries(rest) }
      if (tries === TRIES || this.#fits(input)) return input
    }
  }

  #generate(source: Source, tries: number): JsonObject {
    try {
      if (this.#typed && tries <= TRIES / 2) return asObject(source.draw(this.#typed).value)
    } catch {
      this.#typed = undefined
    }
    return asObject(source.draw(this.#untyped).value)
  }
}
