import type { Json, JsonObject } from "../contract/Json.js"
import { describedWith, eitherOf } from "./acceptedSchema.js"
import { asObject, asObjects, asText, present } from "./fields.js"

/** What can be said of an object with no choice between shapes. */
interface Shape {
  readonly properties: ReadonlyArray<readonly [string, Json]>
  readonly required: ReadonlyArray<Json>
  readonly closed: boolean
}

const anyObject: Shape = { properties: [], required: [], closed: false }

const merged = (shapes: ReadonlyArray<Shape>, join: (schemas: Array<Json>) => Json): Shape["properties"] => {
  const byName = new Map<string, Array<Json>>()
  for (const [name, schema] of shapes.flatMap((shape) => shape.properties)) {
    if (!byName.get(name)?.push(schema)) byName.set(name, [schema])
  }
  return Array.from(byName, ([name, schemas]) => [name, join(schemas)])
}

const either = (shapes: ReadonlyArray<Shape>): Shape => ({
  properties: merged(shapes, eitherOf),
  required: shapes[0]?.required.filter((name) => shapes.every(({ required }) => required.includes(name))) ?? [],
  closed: shapes.length > 0 && shapes.every(({ closed }) => closed)
})

const all = (shapes: ReadonlyArray<Shape>): Shape => ({
  properties: merged(shapes, (schemas) => (schemas.length > 1 ? { allOf: schemas } : (schemas[0] ?? {}))),
  required: [...new Set(shapes.flatMap(({ required }) => required))],
  closed: shapes.some(({ closed }) => closed)
})

/** OpenAI and Anthropic refuse a root that combines schemas. This one has the properties of them all instead. */
export const flatRoot = (root: JsonObject): JsonObject => {
  const { anyOf, oneOf, allOf, not, enum: values, const: value, $ref, if: when, then, else: otherwise, ...plain } = root
  const conditions = present({ anyOf, oneOf, allOf, not, enum: values, const: value, if: when, then, else: otherwise })
  const hasConditions = Object.keys(conditions).length > 0
  if (!hasConditions && $ref === undefined) return root

  const definitionOf = (schema: JsonObject) => asObject(asObject(root.$defs)?.[asText(schema.$ref)?.slice(8) ?? ""])
  const shapes = new Map<JsonObject, Shape>()
  const shapeOf = (schema: JsonObject): Shape => {
    const known = shapes.get(schema)
    if (known) return known
    // Stands in for a schema that refers to itself.
    shapes.set(schema, anyObject)
    const each = (list: Json | undefined) => asObjects(list).map(shapeOf)
    const shape = all([
      {
        properties: Object.entries(asObject(schema.properties) ?? {}).map(([name, member]) => [name, member ?? {}]),
        required: Array.isArray(schema.required) ? schema.required : [],
        closed: schema.additionalProperties === false && schema.patternProperties === undefined
      },
      ...each([definitionOf(schema) ?? null, ...asObjects(schema.allOf)]),
      either(each(schema.anyOf)),
      either(each(schema.oneOf))
    ])
    shapes.set(schema, shape)
    return shape
  }

  const { properties, required, closed } = shapeOf(root)
  return {
    ...plain,
    description: describedWith(root, `the object as a whole must fit ${JSON.stringify({ $ref, ...conditions })}`),
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
    ...(closed && { additionalProperties: false })
  }
}
