import { Effect, Schema } from "effect"

const Refund = Schema.Struct({
  cents: Schema.Int.check(Schema.isGreaterThan(0)),
  currency: Schema.String.pipe(Schema.withDecodingDefaultKey(Effect.succeed("usd")))
})

export const input = Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(Refund))
