/** The generation in a Claude id as any cloud spells it, such as 4.5. A Claude that names none counts as the newest. */
export const claudeVersion = (id: string | undefined): number | undefined => {
  const found = /claude(?:-[a-z]+)*(?:-v?(\d{1,2})(?!\d)(?:[-.](\d)(?!\d))?)?/i.exec(id ?? "")
  if (found === null) return undefined
  return found[1] === undefined ? Number.POSITIVE_INFINITY : Number(`${found[1]}.${found[2] ?? 0}`)
}

/** Messages requires a cap, and thinking counts towards it. Every model accepts 4,096, and Claude 4 and later 32,000. */
export const defaultCapFor = (id: string | undefined, thinkingBudgetTokens = 0): number =>
  Math.max(4_096 + thinkingBudgetTokens, (claudeVersion(id) ?? 0) >= 4 ? 32_000 : 0)
