import type { Json } from "../contract/Json.js"
import type { Source } from "./contract.js"
import { echoOf } from "./echo.js"
import { leavesOf } from "./paths.js"
import { TextIndex } from "./TextIndex.js"

/** Something that the model was given. */
export interface Reading {
  readonly source: Source
  readonly texts: ReadonlyArray<string>
  /** For every value in its texts, or for just these. */
  readonly vouches: boolean | ReadonlyArray<string>
  /** Of a result, each form that its call's input had. */
  readonly inputs?: ReadonlyArray<Json> | undefined
}

type Entry = Pick<Reading, "source"> & { readonly isEcho: (value: string) => boolean }

const entryOf = ({ source, inputs = [] }: Reading): Entry => {
  let isEcho: Entry["isEcho"] | undefined
  return {
    source,
    isEcho: (value) => {
      // Without the keys too, since a tool may join two fields into one value.
      isEcho ??= echoOf([...leavesOf(inputs, () => false), ...leavesOf(inputs, () => true)])
      return isEcho(value)
    }
  }
}

const firstOf = (entries: Iterable<Entry>, value: string, count: number): Array<Source> => {
  const found = new Set<Source>()
  for (const { source, isEcho } of entries) if (!isEcho(value) && found.add(source).size === count) break
  return [...found]
}

/** Where values have been seen. A result that only repeats its call's input is no sighting. */
export class Sightings {
  readonly #vouching = new TextIndex<Entry>()
  readonly #named = new Map<string, Array<Entry>>()
  readonly #others = new TextIndex<Entry>()

  add(reading: Reading): void {
    const { texts, vouches } = reading
    const entry = entryOf(reading)
    for (const text of texts) (vouches === true ? this.#vouching : this.#others).add(entry, text)
    for (const value of typeof vouches === "boolean" ? [] : vouches) {
      const entries = this.#named.get(value)
      if (entries) entries.push(entry)
      else this.#named.set(value, [entry])
    }
  }

  voucherOf(value: string): Source | undefined {
    return firstOf(this.#named.get(value) ?? [], value, 1)[0] ?? firstOf(this.#vouching.sourcesOf(value), value, 1)[0]
  }

  mentionsOf(value: string, count: number): Array<Source> {
    return firstOf(this.#others.sourcesOf(value), value, count)
  }
}
