import * as Args from "@effect/cli/Args"
import * as HelpDoc from "@effect/cli/HelpDoc"
import * as Options from "@effect/cli/Options"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"

/** What routing and help need to know about an option or an argument. */
export interface About {
  readonly kind: "argument" | "flag" | "option" | "repeated"
  readonly name: string
  /** As help shows it. */
  readonly usage: string
  readonly description: string
}

export interface Described {
  readonly about: About
}

export type Named<A> = Options.Options<A> & Described
export type Positional<A> = Args.Args<A> & Described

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

const units: Readonly<Record<string, string>> = { ms: "millis", s: "seconds", m: "minutes", h: "hours", d: "days" }

export const duration: Value<Duration.Duration> = {
  placeholder: "TIME",
  expected: "a time such as 30s, 15m, 12h or 90d",
  read: (given) => {
    const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(given) ?? []
    return Option.getOrUndefined(Duration.decodeUnknown(`${amount} ${units[unit] ?? unit}`))
  }
}

const reader =
  <A>(name: string, { expected, read }: Value<A>) =>
  (given: string): Effect.Effect<A, ValidationError.ValidationError> => {
    const value = read(given)
    if (value !== undefined) return Effect.succeed(value)
    return Effect.fail(ValidationError.invalidValue(HelpDoc.p(`--${name} takes ${expected}, not "${given}"`)))
  }

const described = <Parser extends object>(parser: Parser, about: About): Parser & Described =>
  Object.assign(parser, { about })

export const flag = (name: string, description: string): Named<boolean> =>
  described(Options.boolean(name), { kind: "flag", name, usage: `--${name}`, description })

export const option = <A>(name: string, value: Value<A>, description: string): Named<A | undefined> =>
  described(Options.withDefault(Options.mapEffect(Options.text(name), reader(name, value)), undefined), {
    kind: "option",
    name,
    usage: `--${name} ${value.placeholder}`,
    description
  })

export const repeated = <A>(name: string, value: Value<A>, description: string): Named<ReadonlyArray<A>> =>
  described(
    Options.mapEffect(Options.repeated(Options.text(name)), (given) => Effect.forEach(given, reader(name, value))),
    { kind: "repeated", name, usage: `--${name} ${value.placeholder}…`, description }
  )

const positional = <A>(parser: Args.Args<A>, name: string, usage: string, description: string): Positional<A> =>
  described(parser, { kind: "argument", name, usage, description })

export const argument = (name: string, description: string): Positional<string> =>
  positional(Args.text({ name }), name, `<${name}>`, description)

export const optionalArgument = (name: string, description: string): Positional<string | undefined> =>
  positional(Args.withDefault(Args.text({ name }), undefined), name, `[${name}]`, description)

export const someArguments = (name: string, description: string): Positional<ReadonlyArray<string>> =>
  positional(Args.atLeast(Args.text({ name }), 1), name, `<${name}>…`, description)
