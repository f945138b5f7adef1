import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { roundedIn } from "../../contract/exactNumbers.js"
import type { Json } from "../../contract/Json.js"

/** An option or an argument. */
export interface Param<A = unknown> {
  readonly kind: "argument" | "flag" | "option" | "repeated"
  readonly name: string
  /** As help shows it. */
  readonly usage: string
  readonly description: string
  /** From the words that were given for it, or else what is wrong with them. */
  readonly read: (words: ReadonlyArray<string>) => Either.Either<A, string>
  /** It takes all the arguments that are left. */
  readonly variadic?: boolean | undefined
}

/** A kind of value. `read` gives undefined for text that is not one. */
export interface Value<A> {
  readonly placeholder: string
  readonly expected: string
  readonly read: (text: string) => A | undefined
}

export const text = (placeholder: string): Value<string> => ({ placeholder, expected: "text", read: (given) => given })

export const oneOf = <const A extends string>(placeholder: string, words: ReadonlyArray<A>): Value<A> => ({
  placeholder,
  expected: `one of ${words.join(", ")}`,
  read: (given) => words.find((word) => word === given)
})

const number = (placeholder: string, expected: string, form: RegExp, min: number, max: number): Value<number> => ({
  placeholder,
  expected,
  read: (given) => (form.test(given) && Number(given) >= min && Number(given) <= max ? Number(given) : undefined)
})

export const whole = (min: number, max?: number): Value<number> =>
  number("N", `a whole number from ${min}${max ? ` to ${max}` : ""}`, /^\d+$/, min, max ?? Number.MAX_SAFE_INTEGER)

const decimal = /^\d*\.?\d+$/
export const dollars: Value<number> = number("USD", "an amount such as 0.50", decimal, 0, Number.MAX_SAFE_INTEGER)
export const share = (max: number = Number.MAX_SAFE_INTEGER): Value<number> =>
  number("SHARE", "a share such as 0.2", decimal, 0, max)

export const jsonValue: Value<Json> = {
  placeholder: "JSON",
  expected: "JSON whose numbers can be kept exactly",
  read: (given) => (roundedIn(given) ? undefined : Option.getOrUndefined(Option.liftThrowable(JSON.parse)(given)))
}

export const label: Value<readonly [string, string]> = {
  placeholder: "KEY=VALUE",
  expected: "a key and a value, such as ticket=4711",
  read: (given) => {
    const at = given.indexOf("=")
    return at > 0 ? [given.slice(0, at), given.slice(at + 1)] : undefined
  }
}

const units: Readonly<Record<string, string>> = { ms: "millis", s: "seconds", m: "minutes", h: "hours", d: "days" }

export const duration: Value<Duration.Duration> = {
  placeholder: "TIME",
  expected: "a time such as 30s, 15m, 12h or 90d",
  read: (given) => {
    const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(given) ?? []
    return Option.getOrUndefined(Duration.decodeUnknown(`${amount} ${units[unit] ?? unit}`))
  }
}

const readAll = <A>(name: string, { expected, read }: Value<A>, words: ReadonlyArray<string>) =>
  Either.all(
    words.map((word): Either.Either<A, string> => {
      const value = read(word)
      return value === undefined ? Either.left(`--${name} takes ${expected}, not "${word}"`) : Either.right(value)
    })
  )

export const flag = (name: string, description: string): Param<boolean> => ({
  kind: "flag",
  name,
  usage: `--${name}`,
  description,
  read: (words) => Either.right(words.length > 0)
})

export const option = <A>(name: string, value: Value<A>, description: string): Param<A | undefined> => ({
  kind: "option",
  name,
  usage: `--${name} ${value.placeholder}`,
  description,
  read: (words) => Either.map(readAll(name, value, words), ([only]) => only)
})

export const repeated = <A>(name: string, value: Value<A>, description: string): Param<ReadonlyArray<A>> => ({
  kind: "repeated",
  name,
  usage: `--${name} ${value.placeholder}…`,
  description,
  read: (words) => readAll(name, value, words)
})

export const optionalArgument = (name: string, description: string): Param<string | undefined> => ({
  kind: "argument",
  name,
  usage: `[${name}]`,
  description,
  read: ([word]) => Either.right(word)
})

export const argument = (name: string, description: string): Param<string> => ({
  kind: "argument",
  name,
  usage: `<${name}>`,
  description,
  read: ([word]) => Either.fromNullable(word, () => `Missing argument <${name}>`)
})

export const someArguments = (name: string, description: string): Param<ReadonlyArray<string>> => {
  const first = argument(name, description)
  return {
    ...first,
    usage: `${first.usage}…`,
    variadic: true,
    read: (words) => Either.map(first.read(words), () => words)
  }
}
