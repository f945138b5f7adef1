/** The largest output cap that each family takes, first match first. The price list does not have these. */
const ceilings: ReadonlyArray<readonly [RegExp, number]> = [
  [/claude-(?:3-[57]|3\.[57])/, 8_192],
  [/claude-(?:[123]|instant)|gpt-3|gpt-4(?:-|$)|gpt-4o-2024-05/, 4_096],
  [/claude-opus-4(?:[-.][01])?(?:$|[-@]20)/, 32_000],
  [/claude-\w+-4(?:[-.][05])?(?:$|[-@]20)/, 64_000],
  [/claude-/, 128_000],
  [/gpt-4o|gpt-[\d.]+-chat/, 16_384],
  [/gpt-4\.1|gpt-oss|deepseek-(?:reasoner|r1)|grok-[3-9]/, 32_768],
  [/gpt-[5-9]/, 128_000],
  [/(?:^|\/)o[134](?:-|$)|gemini-(?:2\.5|[3-9])/, 65_536]
]

/** For any other model. A larger cap is refused by many servers, and a smaller one cuts ordinary answers. */
const UNKNOWN_CEILING = 8_192

export const ceilingOf = (model = ""): number => ceilings.find(([family]) => family.test(model))?.[1] ?? UNKNOWN_CEILING
