export const percent = (share: number): string => {
  // 1,999 of 2,000 must not read as all, nor 1 as none.
  const rounded = Math.round(share * 1000) / 10
  return `${share > 0 && share < 1 ? Math.min(99.9, Math.max(0.1, rounded)) : rounded}%`
}

export const duration = (millis: number | undefined): string => {
  if (millis === undefined) return "unknown"
  return millis < 1000 ? `${Math.round(millis)} ms` : `${(millis / 1000).toFixed(1)} s`
}
