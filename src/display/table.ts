/** Rows as lines, with each column as wide as its widest cell. */
export const aligned = (rows: ReadonlyArray<ReadonlyArray<string>>, gap: string): Array<string> => {
  const widths: Array<number> = []
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length)
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join(gap)
      .trimEnd()
  )
}
