import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Json } from "./Json.js"

/** Something native to a provider. The harness stores it untouched, whether or not it knows the schema. */
export const Extension = Schema.Struct({ schema: Schema.NonEmptyString, version: Schema.Int, data: Json })
export type Extension = typeof Extension.Type

/** Anything that can carry extensions: an event, a message, a part of one, an outcome's `providerMetadata`. */
export interface Carrier {
  readonly extensions?: ReadonlyArray<Extension> | undefined
}

/** One version of one extension, with its type. */
export interface Definition<A> {
  readonly schema: string
  readonly version: number
  readonly make: (data: A) => Extension
  /** The last extension of this schema and version whose data fits. */
  readonly read: (carrier: Carrier) => Option.Option<A>
  readonly readAll: (carrier: Carrier) => Array<A>
}

export const define = <A, I>(options: {
  readonly schema: string
  readonly version: number
  readonly data: Schema.Schema<A, I>
}): Definition<A> => {
  const { schema, version } = options
  const encode = Schema.encodeSync(options.data)
  const decode = Schema.decodeUnknownOption(options.data)
  const readAll = ({ extensions = [] }: Carrier): Array<A> =>
    extensions.flatMap((found) =>
      found.schema === schema && found.version === version ? Option.toArray(decode(found.data)) : []
    )
  return {
    schema,
    version,
    // The harness checks that this is JSON when the event that carries it arrives.
    make: (data) => ({ schema, version, data: encode(data) as Json }),
    read: (carrier) => Option.fromNullable(readAll(carrier).at(-1)),
    readAll
  }
}
